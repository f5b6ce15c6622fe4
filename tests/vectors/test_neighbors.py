"""Batch neighbor search, checked against SciPy's cosine distances."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.spatial.distance import cdist

from corpusvec.cli.main import main
from corpusvec.errors import CorpusvecError
from corpusvec.vectors import Vectors
from corpusvec.vectors.exports import neighbors


def make_vectors(word_count, dim=7):
    rng = np.random.default_rng(word_count)
    matrix = rng.normal(size=(word_count, dim)) * rng.lognormal(size=(word_count, 1))
    return Vectors([f"w{index}" for index in range(word_count)], matrix)


@pytest.mark.parametrize(("word_count", "count"), [(1, 3), (2, 1), (5, 9), (6, 2), (7, 6), (97, 200), (301, 10)])
@pytest.mark.parametrize("as_words", [False, True])
def test_neighbors_match_scipy(word_count, count, as_words):
    vectors = make_vectors(word_count)
    expected = 1 - cdist(vectors.matrix, vectors.matrix, "cosine")
    expected_indices = np.argsort(-expected)[:, int(as_words) :][:, :count]
    indices, cosines = vectors.find_neighbors(vectors.words if as_words else vectors.matrix, count)
    assert indices.shape == expected_indices.shape
    assert np.allclose(cosines, np.take_along_axis(expected, expected_indices, axis=1), atol=1e-6)
    assert np.allclose(cosines, np.take_along_axis(expected, indices, axis=1), atol=1e-6)


def test_ties_go_to_lower_index():
    matrix = np.eye(3)[np.random.default_rng(0).integers(3, size=40)]
    indices, _ = Vectors(map(str, range(40)), matrix).find_neighbors([[3, 2, 1], [0, 0, 0]], 20)
    assert indices.tolist() == [np.argsort(matrix.argmax(axis=1), kind="stable")[:20].tolist(), list(range(20))]


def test_mixed_queries():
    vectors = Vectors(["cat", "dog", "car"], [[1, 0], [0.9, 0.1], [0, 1]])
    assert vectors.find_neighbors(["Cat", [1, 0], "car"], 1)[0].tolist() == [[1], [0], [1]]
    assert vectors.find_neighbors("cat", 2)[0].tolist() == [[1, 2]]
    assert vectors.find_neighbors([], 2)[1].shape == (0, 2)


@pytest.mark.parametrize(
    ("queries", "count", "message"),
    [(["w1", "zebra"], 1, "zebra"), (np.ones((2, 3)), 1, "shape"), ([[np.nan] * 7], 1, "NaN"), (["w1"], 0, "count")],
)
def test_invalid_query_is_rejected(queries, count, message):
    with pytest.raises(CorpusvecError, match=message):
        make_vectors(9).find_neighbors(queries, count)


def test_similar_rejects_matrix():
    vectors = make_vectors(9)
    with pytest.raises(CorpusvecError, match="find_neighbors"):
        vectors.similar(vectors.matrix[:2])


def test_command_writes_parquet(tmp_path, monkeypatch):
    monkeypatch.setattr(neighbors, "_MAX_BATCH_WORDS", 4)
    vectors = make_vectors(9)
    vectors.save(tmp_path / "vectors")
    for count in "3", "2":
        assert main(["neighbors", str(tmp_path / "vectors"), "-n", count, "-o", str(tmp_path / "out.parquet")]) == 0
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [
        {"word": word, "rank": rank, "neighbor": neighbor, "cosine": pytest.approx(cosine, abs=1e-6)}
        for word in vectors.words
        for rank, (neighbor, cosine) in enumerate(vectors.similar(word, 2), 1)
    ]


def test_command_keeps_foreign_file(tmp_path):
    make_vectors(9).save(tmp_path / "vectors")
    (tmp_path / "out.parquet").write_text("mine")
    assert main(["neighbors", str(tmp_path / "vectors"), "-o", str(tmp_path / "out.parquet")]) != 0
    assert (tmp_path / "out.parquet").read_text() == "mine"
