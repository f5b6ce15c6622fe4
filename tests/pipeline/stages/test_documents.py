import json
import random
from importlib.metadata import version

import pyarrow.parquet as pq
import pytest
from xxhash import xxh3_128_intdigest

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stages.documents import cleaning_cache, deduplication
from corpusvec.pipeline.tools.local_documents import read_local_documents
from corpusvec.readers import preflight
from tests.dumps import build_dump, build_page, write_file


@pytest.fixture
def run_documents(run_pipeline):
    def run_stage(inputs, *overrides, out=None):
        return run_pipeline(inputs, *overrides, until="documents", out=out)["documents"]

    return run_stage


def read_sorted_rows(files):
    return sorted(tuple(row.values()) for file in files for row in pq.read_table(file.path).to_pylist())


def test_newest_revision_is_kept(tmp_path, run_documents):
    unchanged_pages = [build_page(4, "Same."), build_page(5, "", redirect="Page 4")]
    write_file(
        tmp_path / "old.xml",
        build_dump(build_page(1, "Old."), build_page(2, "Merged."), build_page(3, "Blanked."), *unchanged_pages),
    )
    newer = [
        build_page(1, "New.", title="Moved", year=2021),
        build_page(2, "", redirect="A&B", year=2021),
        build_page(3, "", year=2021),
    ]
    write_file(tmp_path / "new.xml", build_dump(*newer, *unchanged_pages, build_page(6, "Old.")))
    write_file(
        tmp_path / "other.xml",
        build_dump(build_page(1, "Another wiki."), build_page(2, "Same."), host="other.example.org"),
    )
    write_file(tmp_path / "stubs.xml", build_dump(build_page(6, "")))
    output = run_documents(tmp_path, "documents.markup=plain")
    assert sorted(row[4] for row in read_sorted_rows(output.list_parts())) == ["Another wiki.", "New.", "Old.", "Same."]
    assert (output.counters["read"], output.counters["kept"]) == (14, 4)
    assert output.counters["dropped"] == {"older_revision": 3, "duplicate": 2, "redirect": 3, "empty": 2}
    redirects = read_sorted_rows((output.folder / "_redirects").list_children())
    assert sorted(row[1:] for row in redirects) == [("Page 2", "A&B"), ("Page 5", "Page 4")]


def test_local_reader_deduplicates(tmp_path, monkeypatch):
    monkeypatch.setattr(deduplication, "KEYS_PER_BUCKET", 2)
    file = write_file(
        tmp_path / "dump",
        build_dump(build_page(1, "Old."), build_page(2, "B."), build_page(2, "B."), build_page(1, "A.", year=2021)),
    )
    for deduplicate, expected in [(True, ["B.", "A."]), (False, ["Old.", "B.", "B.", "A."])]:
        recipe = Recipe.build({"inputs": [str(file)], "documents": {"markup": "plain", "deduplicate": deduplicate}})
        assert [text for batch in read_local_documents(recipe) for text in batch["text"].to_pylist()] == expected


def test_deduplication_is_order_independent(tmp_path, run_documents, monkeypatch):
    rng = random.Random(0)
    posts = [{"id": number, "text": f"post {rng.randrange(150)}"} for number in range(600)]
    results = []
    for split_bytes, keys_per_bucket in [(10**6, 10**6), (4000, 250)]:
        rng.shuffle(posts)
        file = write_file(tmp_path / "posts", "".join(json.dumps(post) + "\n" for post in posts))
        monkeypatch.setattr(deduplication, "KEYS_PER_BUCKET", keys_per_bucket)
        output = run_documents(file, f"documents.split_bytes={split_bytes}")
        results.append(read_sorted_rows(output.list_parts()))
        assert output.counters["dropped"] == {"duplicate": 600 - len(results[-1])}
    assert results[0] == results[1]
    assert sorted(row[4] for row in results[0]) == sorted({post["text"] for post in posts})
    assert len(read_sorted_rows(run_documents(file, "documents.deduplicate=false").list_parts())) == 600


def test_reposts_are_deduplicated(tmp_path, run_documents):
    rng = random.Random(1)
    chains = [[f"post {rng.randrange(120)}" for _ in range(rng.choice([1, 2, 2, 4]))] for _ in range(80)] * 2
    results = []
    for split_bytes in (10**6, 1500):
        rng.shuffle(chains)
        file = write_file(tmp_path / "posts", "\n".join("//@someone:".join(chain) for chain in chains))
        output = run_documents(file, "documents.markup=weibo", f"documents.split_bytes={split_bytes}")
        results.append(read_sorted_rows(output.list_parts()))
        assert output.counters["kept"] == len(results[-1])
    assert results[0] == results[1]
    texts = [row[4] for row in results[0]]
    assert sorted("\n".join(texts).split("\n")) == sorted({post for chain in chains for post in chain})
    assert {chain[0] for chain in chains if len(chain) == 1} <= set(texts)
    assert all(row[2] % 2**64 == xxh3_128_intdigest(row[4].encode()) >> 64 for row in results[0])


@pytest.mark.parametrize("max_anchors", [10**6, 60])
def test_cleaning_cache_matches_rebuild(tmp_path, run_documents, monkeypatch, max_anchors):
    monkeypatch.setattr(cleaning_cache, "MAX_ANCHORS", max_anchors)
    settings = ["documents.markup=weibo", "documents.split_bytes=6000"]
    posts = [f"post {number % 250} http://t.cn/A{number} {'//@a:first' * (number % 2)}" for number in range(300)] + [
        "http://t.cn/B"
    ]
    file = write_file(tmp_path / "corpus" / "posts", "\n".join(posts))
    assert run_documents(file.parent, *settings, out=tmp_path / "run").counters["cleaned"] == 301
    write_file(file, "\n".join(["new http://t.cn/C", *posts[20:], "post 7 changed"]))
    refreshed = run_documents(file.parent, *settings, out=tmp_path / "run")
    rebuilt = run_documents(file.parent, *settings)
    assert read_sorted_rows(refreshed.list_parts()) == read_sorted_rows(rebuilt.list_parts())
    assert refreshed.counters == rebuilt.counters | {"cleaned": 2, "reused": 281}


@pytest.fixture
def malformed_file(tmp_path):
    return write_file(tmp_path / "posts", "".join(f'{{"text": "post {number}"}}\n' for number in range(199)) + "oops\n")


def test_bad_records_are_stored(tmp_path, run_documents, malformed_file):
    output = run_documents(tmp_path, out=tmp_path / "out")
    assert (output.counters["kept"], output.counters["dropped"]) == (199, {"malformed": 1})
    sample = json.loads((output.folder / "_bad_records.jsonl").read())
    assert sample == {"source": str(malformed_file), "reason": "malformed", "record": 200}


def test_output_is_not_input(tmp_path, run_documents, malformed_file):
    output = run_documents(tmp_path, out=tmp_path / "out")
    assert run_documents(tmp_path, out=tmp_path / "out").manifest == output.manifest


def test_bad_record_limit(tmp_path, run_documents, malformed_file):
    with pytest.raises(CorpusvecError, match="posts: 1 of 200 records are bad"):
        run_documents(tmp_path, "documents.max_bad_share=0")


def test_limits_apply_to_reused_output(tmp_path, run_documents, malformed_file):
    output = run_documents(tmp_path, out=tmp_path / "out")
    with pytest.raises(CorpusvecError, match=r"posts: 1 of 200 records are bad.*Record 200 does not parse"):
        run_documents(tmp_path, "documents.max_bad_share=0.004", out=tmp_path / "out")
    limits = ["documents.max_bad_share=0.005", "documents.split_bytes=99", "documents.max_record_mb=1"]
    assert run_documents(tmp_path, *limits, out=tmp_path / "out").manifest == output.manifest


def test_all_failed_files_reported(tmp_path, run_documents, monkeypatch):
    monkeypatch.setattr(preflight, "FILES_PER_TASK", 1)
    for name in "abc":
        write_file(tmp_path / name, '{"text": "one"}\n{"text": "tw')
    write_file(tmp_path / "d", '{"text": "one"}\n{"text": 2}\n{"text": 3}\n')
    with pytest.raises(CorpusvecError, match=r"(?s)^4 files.*/a is truncated.*2 more.*/b\n.*/c\n.*/d: 2 of 3"):
        run_documents(tmp_path)


def test_skipped_file_counts(tmp_path, run_documents):
    for name in ("notes.md", "a.png", "b.jpg", ".lock"):
        write_file(tmp_path / "corpus" / name, "Words.")
    counters = run_documents(tmp_path).counters
    assert (counters["files"], counters["skipped_files"]) == (1, 3)
    assert counters["skipped_as"] == {"a binary file": 2, "a side file": 1}


def test_duplicates_spread_over_buckets(tmp_path, run_documents):
    file = write_file(
        tmp_path / "posts", "".join(json.dumps({"id": index, "text": "the same"}) + "\n" for index in range(400))
    )
    output = run_documents(file, "documents.deduplicate=false", "documents.split_bytes=1000000")
    [part] = deduplication.DocumentPart.list_parts(output.folder)
    state = deduplication.PartState(0, deduplication.DocumentPart(part.directory, part.name, record_count=400), [])
    sizes = [len(keys["row"]) for _, keys in deduplication._emit_keys(deduplication._TEXT_RULE, 4, state)]
    assert sum(sizes) == 400
    assert max(sizes) <= 101


def test_manifest_records_detected_formats(tmp_path, run_documents):
    write_file(tmp_path / "corpus" / "a.txt", "El niño come en la montaña.".encode("cp1252"))
    write_file(tmp_path / "corpus" / "b.md", "Words.")
    output = run_documents(tmp_path / "corpus")
    assert output.counters["formats"] == {"text": 1, "markdown": 1}
    assert output.counters["encodings"] == {"cp1252": 1, "utf-8": 1}
    assert version("chardet") in json.dumps(output.manifest)
