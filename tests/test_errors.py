"""Every documented function reports a bad path as a `CorpusvecError`."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import corpusvec

VECTORS = corpusvec.Vectors(["cat", "dog", "car"], np.eye(3, dtype=np.float32))
MODEL = corpusvec.SentenceModel({"cosine": 1.0}, 0.0, 0.0, 1.0)

READERS = {
    "load": corpusvec.load,
    "read_benchmark": corpusvec.read_benchmark,
    "read_sentence_pairs": corpusvec.read_sentence_pairs,
    "evaluate": lambda path: corpusvec.evaluate(VECTORS, [path]),
    "compare": lambda path: corpusvec.compare({"a": VECTORS, "b": VECTORS}, [path]),
    "retrofit": lambda path: corpusvec.retrofit(VECTORS, [path]),
    "model_load": corpusvec.SentenceModel.load,
    "run_input": lambda path: corpusvec.run([path], "out"),
    "run_recipe": lambda path: corpusvec.run("corpus.txt", "out", recipe=path),
    "embed_input": lambda path: corpusvec.embed_corpus(VECTORS, [path], "out"),
    "embed_vectors": lambda path: corpusvec.embed_corpus(path, "corpus.txt", "out"),
    "score_input": lambda path: corpusvec.score_table(VECTORS, [path], "out"),
}
WRITERS = {
    "save": VECTORS.save,
    "export": VECTORS.export,
    "model_save": MODEL.save,
    "run_out": lambda path: corpusvec.run("corpus.txt", path),
    "embed_out": lambda path: corpusvec.embed_corpus(VECTORS, "corpus.txt", path),
    "score_out": lambda path: corpusvec.score_table(VECTORS, "pairs.parquet", path),
}
INVALID_PATHS = {
    "unknown_scheme": "ftp://host/file",
    "no_bucket": "s3:///file",
    "credentials": "s3a://key:secret@bucket/file",
    "url_as_path": Path("s3a://bucket/file"),
    "under_a_file": "corpus.txt/file",
    "too_long": "x" * 300,
    "link_loop": "loop",
    "null_character": "a\0b",
    "not_a_path": 7,
}
UNREADABLE_PATHS = {"missing": "missing.txt", "empty_directory": "empty"}


@pytest.fixture(autouse=True)
def _set_up_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("corpus.txt").write_text("The cat and the dog are in the car.\n")
    Path("empty").mkdir()
    Path("loop").symlink_to("loop")
    pq.write_table(pa.table({"first": ["cat"], "second": ["dog"]}), "pairs.parquet")


@pytest.mark.parametrize("case", INVALID_PATHS | UNREADABLE_PATHS)
@pytest.mark.parametrize("function", READERS)
def test_bad_input_path(function, case):
    with pytest.raises(corpusvec.CorpusvecError):
        READERS[function]((INVALID_PATHS | UNREADABLE_PATHS)[case])


@pytest.mark.parametrize("case", INVALID_PATHS)
@pytest.mark.parametrize("function", WRITERS)
def test_bad_output_path(function, case):
    with pytest.raises(corpusvec.CorpusvecError):
        WRITERS[function](INVALID_PATHS[case])
