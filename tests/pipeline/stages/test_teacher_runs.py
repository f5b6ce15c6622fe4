"""Pipeline runs with a small pretrained sentence encoder as the teacher."""

import importlib.util
import json
from itertools import product

import numpy as np
import pytest

from corpusvec.cli.main import main
from corpusvec.errors import CorpusvecError
from corpusvec.vectors import Vectors
from tests.corpora import write_documents

TEACHER = "sentence-transformers/all-MiniLM-L6-v2"
SETTINGS = "text.lang=en", "vocabulary.min_count=1", "contexts.subsample=0"
# All words of a slot have the same contexts, so only the teacher can identify the synonyms.
SLOTS = ["doctor", "physician", "dog", "puppy"], ["bought", "purchased", "ate"], ["car", "automobile", "apple", "pear"]
TEXTS = ["the {} {} the {}".format(*words) for words in product(*SLOTS)]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("teacher")
    write_documents(data_directory / "corpus.jsonl", TEXTS)
    (data_directory / "pairs.txt").write_text("doctor physician 9\ncar automobile 8\ndog doctor 3\npear car 1\n")
    (data_directory / "list.txt").write_text("apple pear")
    return data_directory


@pytest.fixture(scope="module")
def train(run_pipeline, data_directory):
    def train(*settings):
        settings = *SETTINGS, f"evaluation.files=['{data_directory}/pairs.txt']", *settings
        outputs = run_pipeline(
            data_directory / "corpus.jsonl", *settings, out=data_directory / "out", recipe="distilled"
        )
        return Vectors.load(data_directory / "out"), outputs

    return train


def test_teacher_similarities_are_learned(train):
    vectors, _ = train()
    assert [vectors.similar(word)[0][0] for word in ("doctor", "dog", "car")] == ["physician", "puppy", "automobile"]
    query, paraphrase, unrelated = vectors.embed(
        ["Doctor bought car", "physician purchased automobile", "puppy ate pear"]
    )
    assert query @ paraphrase > query @ unrelated + 0.2


def test_teacher_is_reported(train, data_directory, capsys):
    vectors, outputs = train()
    assert [score["teacher"] for score in outputs["evaluation"].counters["scores"]] == [TEACHER]
    assert f"with the teacher {TEACHER}" in (data_directory / "out" / "report.html").read_text()
    vectors.replace(teacher=None).save(data_directory / "plain")
    out, plain, pairs = (str(data_directory / name) for name in ("out", "plain", "pairs.txt"))
    for command in (["evaluate", out, pairs], ["compare", plain, out, pairs]):
        for options in ([], ["--json"]):
            main([*command, *options])
            assert TEACHER in (printed := capsys.readouterr().out)
    assert json.loads(printed)[0]["teachers"] == {out: TEACHER}


def test_retrofit_preserves_teacher_norms(train, data_directory):
    plain = train()[0]
    (retrofitted, _) = train(f"retrofit.lexicons=['{data_directory}/list.txt']")
    assert retrofitted.teacher == TEACHER
    assert retrofitted.similarity("apple", "pear") > plain.similarity("apple", "pear")
    assert np.allclose(np.linalg.norm(retrofitted.matrix, axis=1), np.linalg.norm(plain.matrix, axis=1), atol=1e-5)


def test_encodings_are_reused(train):
    uninterrupted, outputs = train()
    matrix = np.array(uninterrupted.matrix)
    small_output = train("train.distill.snippets=10")[1]["encodings"]
    assert small_output.counters == {"words": 12, "snippets": 10, "encoded": 0, "reused": 22}

    # Simulate an interrupted run: a complete part, a temporary file, and no manifest.
    encodings_directory = outputs["encodings"].folder
    for directory in (encodings_directory, outputs["vectors"].folder):
        directory.delete()
    (encodings_directory / "part-000007.parquet").write(small_output.list_parts()[0].read())
    (encodings_directory / ".part-000008.parquet.tmp").write(b"half")
    small_output.folder.delete()
    resumed, outputs = train()
    assert outputs["encodings"].counters == {"words": 12, "snippets": 48, "encoded": 38, "reused": 22}
    assert np.array_equal(resumed.matrix, matrix)


def test_missing_extra_fails_early(run_pipeline, data_directory, monkeypatch, tmp_path):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "onnxruntime" else find_spec(name))
    with pytest.raises(CorpusvecError, match=r"needs onnxruntime: pip install '\.\[teacher\]'"):
        run_pipeline(data_directory / "corpus.jsonl", *SETTINGS, out=tmp_path / "out", recipe="distilled")
    assert not (tmp_path / "out").exists()
