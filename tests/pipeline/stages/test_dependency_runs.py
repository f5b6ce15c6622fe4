import json
import shutil
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusvec.bundled import get_gensim_data_path
from corpusvec.cli.main import main
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.artifacts.matrices import read_matrix
from corpusvec.pipeline.stages.parses import parse_cache
from corpusvec.text.parser.models import compute_model_digest
from corpusvec.text.tokenizer import SENTENCES_TYPE
from sparkutils.storage.manifests import MANIFEST_FILE
from tests.dumps import build_dump, build_page, write_file

pytestmark = pytest.mark.slow

ALL_ARCS = ("contexts.kind=dependency", "vocabulary.min_count=1", "contexts.min_count=1")


def read_rows(output):
    return pq.read_table(str(output.folder)).to_pylist()


def count_pairs(output):
    return Counter((row["word"], row["context"]) for row in read_rows(output))


def write_news(path, indices):
    articles = get_gensim_data_path("lee_background.cor").read_text().splitlines()
    path.write_text("".join(json.dumps({"id": str(index), "text": articles[index]}) + "\n" for index in indices))
    return path


def test_paper_example_pairs(run_pipeline, tmp_path):
    (tmp_path / "one.txt").write_text("Australian scientist discovers star with telescope")
    assert count_pairs(run_pipeline(tmp_path / "one.txt", *ALL_ARCS, until="pairs")["pairs"]) == Counter(
        [
            ("australian", "scientist/amod-1"),
            ("scientist", "australian/amod"),
            ("scientist", "discovers/nsubj-1"),
            ("discovers", "scientist/nsubj"),
            ("discovers", "star/dobj"),
            ("discovers", "telescope/prep_with"),
            ("star", "discovers/dobj-1"),
            ("telescope", "discovers/prep_with-1"),
        ]
    )


TREEBANK_TOKENS = ["1 Vino 0 root", "2-3 del _ _", "2 de 4 case", "3 el 4 det", "4 mar 1 obl", "5 . 1 punct"]
TREEBANK_LINES = ["{}\t{}\t_\t_\t_\t_\t{}\t{}\t_\t_\n".format(*token.split()) for token in TREEBANK_TOKENS]


@pytest.fixture
def treebank(tmp_path):
    return write_file(tmp_path / "es.conllu", "# text = Vino del mar.\n" + "".join(TREEBANK_LINES))


def test_treebank_needs_no_model(run_pipeline, tmp_path, treebank):
    outputs = run_pipeline(treebank, "text.lang=es", *ALL_ARCS, until="pairs", out=tmp_path / "run")
    expected = [("vino", "mar/prep_de"), ("mar", "vino/prep_de-1"), ("mar", "el/det"), ("el", "mar/det-1")]
    assert count_pairs(outputs["pairs"]) == Counter(expected)


def test_cached_treebank_is_renormalized(run_pipeline, tmp_path, treebank):
    run_pipeline(treebank, "text.lang=es", *ALL_ARCS, until="parses", out=tmp_path / "run")
    treebank.write_text("# text = Vino del mar.\n" + "".join(TREEBANK_LINES) + "\n" + TREEBANK_LINES[0])
    second_outputs = run_pipeline(
        treebank, "text.lang=es", "text.lowercase=false", *ALL_ARCS, until="parses", out=tmp_path / "run"
    )
    assert (second_outputs["parses"].counters["reused"], read_rows(second_outputs["parses"])[0]["words"][0][0]) == (
        1,
        "Vino",
    )


def test_invalid_treebank_head(run_pipeline, treebank):
    treebank.write_text("".join(TREEBANK_LINES).replace("\t4\t", "\t9\t"))
    with pytest.raises(CorpusvecError, match=r"es\.conllu: a CoNLL-U line has no head"):
        run_pipeline(treebank, "text.lang=es", *ALL_ARCS, until="parses")


def test_missing_model_fails_early(run_pipeline, tmp_path):
    with pytest.raises(CorpusvecError, match="spacy download no_such_model"):
        run_pipeline(
            write_news(tmp_path / "a.jsonl", [0]), *ALL_ARCS, "parser.model=no_such_model", out=tmp_path / "run"
        )
    assert not (tmp_path / "run" / "documents").exists()


def test_pairs_match_counts(run_pipeline, tmp_path, capsys):
    corpus = write_news(tmp_path / "news.jsonl", range(30))
    out = tmp_path / "run"
    settings = "contexts.kind=dependency", "vocabulary.min_count=2", "contexts.min_count=2", "contexts.subsample=0.01"
    written = count_pairs(run_pipeline(corpus, *settings, until="pairs", out=out)["pairs"])
    outputs = run_pipeline(corpus, *settings, "train.dim=8", until="vectors", out=out)
    words = read_rows(outputs["vocabulary"])
    contexts = read_rows(outputs["contexts"])
    matrix = read_matrix(outputs["cooccurrence"]).todok()
    assert {
        (words[word_id]["word"], contexts[context_id]["context"]): count
        for (word_id, context_id), count in matrix.items()
    } == written
    assert [row["count"] for row in contexts] == matrix.sum(axis=0).tolist()
    assert min(row["count"] for row in contexts) == 2
    assert not any(
        word == "the" and count > 400 for word, count in Counter(word_id for word_id, _ in written.elements()).items()
    )

    run_pipeline(corpus, *settings, "train.dim=32", "train.method=sgns", "train.epochs=30", until="vectors", out=out)
    main(["contexts", str(out), "The", "--json", "-n", "3"])
    assert [match["context"].endswith("/det-1") for match in json.loads(capsys.readouterr().out)] == [True] * 3


def test_resume_keeps_finished_shards(run_pipeline, tmp_path):
    corpus = [write_news(tmp_path / "a.jsonl", range(5)), write_news(tmp_path / "b.jsonl", range(5, 9))]
    settings = *ALL_ARCS, "documents.split_bytes=4096"
    first = run_pipeline(corpus, *settings, until="parses", out=tmp_path / "run")["parses"]
    expected = read_rows(first)
    (intact_part, corrupt_part, *_) = first.list_parts()
    written = intact_part.get_info().mtime_ns
    (first.folder / MANIFEST_FILE).delete()
    corrupt_part.write(intact_part.read())
    second = run_pipeline(corpus, *settings, until="parses", out=tmp_path / "run")["parses"]
    assert (read_rows(second), second.counters, intact_part.get_info().mtime_ns) == (expected, first.counters, written)


@pytest.mark.parametrize("keys_per_bucket", [1000, 10])
def test_only_new_documents_parsed(run_pipeline, tmp_path, monkeypatch, keys_per_bucket):
    monkeypatch.setattr(parse_cache, "KEYS_PER_BUCKET", keys_per_bucket)
    settings = *ALL_ARCS, "documents.deduplicate=false"
    run_pipeline(write_news(tmp_path / "old.jsonl", range(8)), *settings, until="parses", out=tmp_path / "run")
    new_corpus = write_news(tmp_path / "new.jsonl", [7, 20, 1, 2, 2, 21, 5, 0])
    refreshed = run_pipeline(new_corpus, *settings, until="parses", out=tmp_path / "run")["parses"]
    assert (refreshed.counters["parsed"], refreshed.counters["reused"]) == (2, 6)
    assert read_rows(refreshed) == read_rows(run_pipeline(new_corpus, *settings, until="parses")["parses"])


RELEASED_PAGES = [
    "The clerk wrote four papers. Nobody asked why.",
    "The river is {{convert|12|km|mi}} long. Boats carry grain to the sea.",
    "The crew rowed home. The ''Argo'''s sail was torn. They slept on the beach.",
    "Birds sing in the morning. Write to ann@example.org for the songs.",
]


def test_version_1_parses_reused(run_pipeline, tmp_path):
    """`parses-0.1` contains these pages as parsed by version 0.1. Two sentences are now tokenized differently."""
    shutil.copytree(Path(__file__).parents[1] / "stored/format-1", tmp_path / "run")
    stored = shutil.copytree(Path(__file__).with_name("parses-0.1"), tmp_path / "run/parses/fb56f984d431a4e2")
    manifest = json.loads((stored / MANIFEST_FILE).read_text())
    manifest["settings"]["model_digest"] = compute_model_digest("en_core_web_sm")
    (stored / MANIFEST_FILE).write_text(json.dumps(manifest))
    # Uppercase labels mark the sentences that are reused.
    part = pq.read_table(stored / "part-000000.parquet")
    marked = [[[label.upper() for label in sentence] for sentence in row] for row in part["labels"].to_pylist()]
    pq.write_table(part.set_column(6, "labels", pa.array(marked, SENTENCES_TYPE)), stored / "part-000000.parquet")

    corpus = write_file(
        tmp_path / "dump.xml",
        build_dump(*(build_page(page_id, text) for page_id, text in enumerate(RELEASED_PAGES, 1))),
    )
    settings = *ALL_ARCS, "text.lowercase=false"
    cached_output = run_pipeline(corpus, *settings, until="parses", out=tmp_path / "run")["parses"]
    assert (cached_output.counters["parsed"], cached_output.counters["reused"]) == (2, 2)
    actual = read_rows(cached_output)
    is_reused = [["".join(labels).isupper() for labels in row["labels"]] for row in actual]
    assert is_reused == [[True, True], [True, True], [True, False, True], [True, False]]
    fresh = read_rows(run_pipeline(corpus, *settings, until="parses")["parses"])
    for row in actual + fresh:
        row["labels"] = str(row["labels"]).upper()
    assert actual == fresh
