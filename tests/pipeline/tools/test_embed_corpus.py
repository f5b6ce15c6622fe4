import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusvec.cli.main import main
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.tools.embed_corpus import embed_corpus
from corpusvec.pipeline.tools.record_ids import with_record_ids
from corpusvec.readers import stream
from corpusvec.readers.preflight import open_corpus
from corpusvec.readers.settings import DocumentSettings
from corpusvec.readers.splits import plan_tasks
from corpusvec.text.rules import TextRules
from corpusvec.vectors import Vectors

WORDS = ["cat", "dog", "fox", "saw", "axe", "hoe", "b"]
TEXTS = [f"{WORDS[number % 7]} {WORDS[number % 5]} {number}" for number in range(60)]


@pytest.fixture(scope="module")
def vectors():
    return Vectors(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 4)), rules=TextRules())


def write_texts(file, texts):
    if file.suffix == ".parquet":
        pq.write_table(pa.table({"text": texts}), file, row_group_size=7)
        return
    lines = {".jsonl": [json.dumps({"text": text}) for text in texts], ".csv": ["text", *texts]}.get(file.suffix, texts)
    content = "\r\n".join([*lines, ""]).encode()
    file.write_bytes(gzip.compress(content) if file.suffix == ".gz" else content)


def read_ids_and_texts(inputs, split_bytes):
    tasks = plan_tasks(open_corpus(list(map(str, inputs)), DocumentSettings()).readers, 3, split_bytes)
    batches = [
        batch for task in with_record_ids(tasks, map) for split in task for batch in split.reader.read(split.file_range)
    ]
    return sorted((row["id"], row["text"]) for batch in batches for row in batch.to_pylist())


@pytest.mark.parametrize("split_bytes", [1, 97, None])
@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "a.jsonl", "a.csv", "a.parquet"])
def test_ids_ignore_splitting(tmp_path, monkeypatch, name, split_bytes):
    monkeypatch.setattr(stream, "RECORD_BLOCK_BYTES", 50)
    texts = ["", "cat", "", "", *TEXTS, " ", "cat", ""] if "txt" in name else [*TEXTS, *TEXTS[:3]]
    write_texts(tmp_path / name, texts)
    size = split_bytes and max(split_bytes, (tmp_path / name).stat().st_size // 150)
    assert read_ids_and_texts([tmp_path], size) == sorted((str(number), text) for number, text in enumerate(texts, 1))


@pytest.mark.parametrize("split_bytes", [60, None])
def test_generated_ids_are_unique(tmp_path, split_bytes):
    records = [{"id": 50 + number, "text": text} for number, text in enumerate(TEXTS[:59])] + [{"text": "fox"}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    expected = [(str(record["id"]), record["text"]) for record in records[:-1]] + [("a.jsonl:60", "fox")]
    assert read_ids_and_texts([tmp_path], split_bytes) == sorted(expected)
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "b.txt").write_text("cat\ncat")
    assert read_ids_and_texts([tmp_path], split_bytes) == sorted(
        [*expected, ("more/b.txt:1", "cat"), ("more/b.txt:2", "cat")]
    )


@pytest.mark.slow
def test_one_embedding_per_record(spark, vectors, tmp_path, capsys):
    vectors.save(tmp_path / "vectors")
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    (corpus / "lines.txt").write_text("The cat.\n\nThe cat.\n!!!\n")
    page = "<page><title>T{0}</title><ns>0</ns><id>{0}</id><revision><text>{1}</text></revision></page>"
    # Cleaning twice would remove the template that the first pass takes out of <nowiki>.
    pages = page.format(7, "[[fox|dog]] &lt;nowiki&gt;{{saw}}&lt;/nowiki&gt;") + page.format(8, "#REDIRECT [[T7]]")
    (corpus / "wiki.xml").write_text(f"<mediawiki>{pages}</mediawiki>")
    (corpus / "tree.conllu").write_text("1\tAxe\t_\tNOUN\t_\t_\t0\troot\t_\t_\n\n")
    arguments = ["embed", str(tmp_path / "vectors"), "--input", str(corpus), "--out", str(tmp_path / "out")]
    assert main([*arguments, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["empty"] == {"empty": 1, "no_word": 1, "redirect": 1}

    embeddings = {row.id: row.embedding for row in spark.read.parquet(str(tmp_path / "out")).collect()}
    expected = {f"lines.txt:{line}": words for line, words in enumerate([["the", "cat"], [], ["the", "cat"], []], 1)}
    expected |= {"7": ["dog", "saw"], "8": [], "tree.conllu:1": ["axe"]}
    assert embeddings.keys() == expected.keys()
    assert np.allclose([embeddings[key] for key in expected], vectors.embed(list(expected.values())), atol=1e-6)


def test_nonempty_output_is_rejected(vectors, tmp_path, capsys):
    vectors.save(tmp_path / "vectors")
    (tmp_path / "a.txt").write_text("cat\n")
    (tmp_path / "out").mkdir()
    for name in "_SUCCESS", "part-000000-0000.parquet":
        (tmp_path / "out" / name).touch()
    assert main(["embed", str(tmp_path / "vectors"), f"--input={tmp_path}/a.txt", f"--out={tmp_path}/out"]) == 1
    assert "is not empty" in capsys.readouterr().err


@pytest.mark.slow
def test_retry_after_bad_records(spark, vectors, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"words": "cat"}\n' * 9 + '{"words": \n{"words": "dog"}\n')
    settings = {"documents.text_column": "words"}
    with pytest.raises(CorpusvecError, match=r"a\.jsonl.*1 of 11 records are bad"):
        embed_corpus(vectors, tmp_path / "a.jsonl", tmp_path / "out", settings=settings, spark=spark)
    assert not list(tmp_path.glob("out/*.parquet"))
    settings["documents.max_bad_share"] = 0.1
    result = embed_corpus(vectors, tmp_path / "a.jsonl", tmp_path / "out", settings=settings, spark=spark)
    assert (result.rows, result.empty) == (11, {"malformed": 1})
    assert pq.read_table(tmp_path / "out")["empty"].to_pylist() == [None] * 9 + ["malformed", None]
