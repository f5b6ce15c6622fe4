import json

import numpy as np
import pytest
from gensim.models import KeyedVectors

from corpusvec.errors import CorpusvecError
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.text.rules import TextRules
from corpusvec.vectors import Vectors, table
from corpusvec.vectors.words import get_word_index


def test_queries_match_gensim():
    words = [f"w{row}" for row in range(300)]
    matrix = np.random.default_rng(0).normal(size=(300, 12))
    vectors = Vectors(words, matrix)
    reference = KeyedVectors(12)
    reference.add_vectors(words, matrix)
    assert vectors.similarity("w1", "w2") == pytest.approx(reference.similarity("w1", "w2"), abs=1e-6)
    assert np.array_equal(vectors[["w3", "w1"]], reference[["w3", "w1"]])
    for actual, expected in [
        (vectors.similar("w7"), reference.most_similar("w7")),
        (vectors.similar(matrix[7], 3), reference.similar_by_vector(matrix[7], 3)),
        (vectors.analogy("w1", "w2", "w3"), reference.most_similar(["w2", "w3"], ["w1"])),
        (
            vectors.similar(["w2", matrix[3]], negative="w1"),
            reference.most_similar(["w2", normalize_rows(matrix[3])], ["w1"]),
        ),
        (
            vectors.similar(positive=["w2", "w3"], negative=["w4", "w5"]),
            reference.most_similar(["w2", "w3"], ["w4", "w5"]),
        ),
    ]:
        assert list(dict(actual)) == list(dict(expected))
        assert dict(actual) == pytest.approx(dict(expected), abs=1e-5)


def test_queries_are_normalized():
    vectors = Vectors(["台湾", "html5"], np.eye(2), rules=TextRules(lang="zh"))
    assert get_word_index(vectors).find_rows(["臺灣", "ＨＴＭＬ５", "猫"]).tolist() == [0, 1, -1]


def test_missing_word_suggestion():
    vectors = Vectors(["台湾", "html5"], np.eye(2), rules=TextRules(lang="zh"))
    with pytest.raises(CorpusvecError, match="did you mean 'html5'"):
        vectors.similar("html4", guess=False)


def test_lookup_prefers_exact_case():
    vectors = Vectors(["us", "US", "Paris"], np.eye(3))
    assert get_word_index(vectors).find_rows(["US", "paris"]).tolist() == [1, 2]


def test_caseless_lookup_prefers_frequent():
    vectors = Vectors(["us", "US", "Paris"], np.eye(3))
    assert get_word_index(vectors).find_rows(["US", "PARIS"], ignore_case=True).tolist() == [0, 2]


def test_zero_row_cosine():
    vectors = Vectors(["a", "b", "c"], [[0, 0], [1, 0], [1, 1]])
    assert vectors.similar("a", 5) == [("b", 0), ("c", 0)]
    assert np.array_equal(vectors.similarities(["a", "a"], ["b", "x"]), [0, np.nan], equal_nan=True)


def test_loaded_vectors_survive_overwrite(tmp_path):
    words = ["a b", "c\nd"]
    rules = TextRules(lang="es", lowercase=False)
    contexts = Vectors(["x/amod"], [[5, 6]])
    Vectors(words, [[1, 2], [3, 4]], rules=rules, counts=[2**33 + 1, 1], contexts=contexts).save(tmp_path)
    loaded = Vectors.load(tmp_path)
    assert isinstance(loaded.matrix.base, np.memmap)
    Vectors(["other"], [[9]]).save(tmp_path)
    assert (loaded.words, loaded.rules, loaded.counts.tolist()) == (words, rules, [2**33 + 1, 1])
    assert (loaded.matrix.tolist(), loaded.contexts["x/amod"].tolist()) == ([[1, 2], [3, 4]], [5, 6])
    assert Vectors.load(tmp_path).contexts is None


def test_load_resolves_run_result(tmp_path):
    for name in ("plain", "retrofitted", "release"):
        Vectors([name], [[1]]).save(tmp_path / name)

    def load_words(**current):
        (tmp_path / "current.json").write_text(json.dumps({"format": 1, **current}))
        return Vectors.load(tmp_path).words

    assert load_words(stages={"vectors": "plain"}) == ["plain"]
    assert load_words(stages={"vectors": "plain", "retrofitted": "retrofitted"}) == ["retrofitted"]
    assert load_words(stages={"vectors": "plain"}, result="release") == ["release"]
    with pytest.raises(CorpusvecError, match="stopped before"):
        load_words(stages={"tokens": "x"})


def test_truncated_matrix_is_rejected(tmp_path):
    Vectors(["a", "b"], np.eye(2)).save(tmp_path)
    (tmp_path / "matrix.npy").write_bytes((tmp_path / "matrix.npy").read_bytes()[:-4])
    with pytest.raises(CorpusvecError, match="damaged"):
        Vectors.load(tmp_path)


def test_newer_format_is_rejected(tmp_path):
    Vectors(["a", "b"], np.eye(2)).save(tmp_path)
    (tmp_path / "vectors.json").write_text('{"format": 99}')
    with pytest.raises(CorpusvecError, match="format 99"):
        Vectors.load(tmp_path)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e300])
def test_non_finite_matrix_is_rejected(value):
    with pytest.raises(CorpusvecError, match="vector of 'b' contains NaN, infinity"):
        Vectors(["a", "b"], [[1, 2], [3, value]])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_query_is_rejected(value):
    with pytest.raises(CorpusvecError, match="query vector contains NaN"):
        Vectors(["a", "b"], np.eye(2)).similar("a", negative=np.array([1, value]))


@pytest.mark.parametrize("eager_bytes", [0, 1000])
@pytest.mark.parametrize(
    "query",
    [lambda v: v["b"], lambda v: v.similar("a"), lambda v: v.embed("a"), lambda v: v.similarities(["a"], ["b"])],
)
def test_saved_nan_is_rejected(tmp_path, monkeypatch, eager_bytes, query):
    monkeypatch.setattr(table, "_MAX_EAGER_CHECK_BYTES", eager_bytes)
    Vectors(["a", "b"], np.eye(2)).save(tmp_path)
    np.save(tmp_path / "matrix.npy", np.float32([[1, 0], [np.nan, 1]]))
    with pytest.raises(CorpusvecError, match="vector of 'b' contains NaN"):
        query(Vectors.load(tmp_path))
