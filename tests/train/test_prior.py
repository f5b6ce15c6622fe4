"""The corpus's vectors are a rotation of known vectors, so the expected position of every word is known."""

import numpy as np
import pytest
from scipy.stats import ortho_group

from corpusvec.errors import CorpusvecError
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.train.prior import merge_with_prior
from corpusvec.vectors import Vectors

WORDS = [f"w{number}" for number in range(900)]
TRUTH = np.random.default_rng(0).normal(size=(900, 16)).astype(np.float32)
ROTATED = TRUTH @ ortho_group.rvs(16, random_state=0)
PRIOR = Vectors(WORDS[:800], TRUTH[:800], counts=np.full(800, 10_000))


def make_corpus_vectors(matrix=ROTATED, counts=None):
    """Return vectors that lack the prior's first 300 words, and have 100 words that the prior lacks."""
    return Vectors(WORDS[300:], matrix[300:], counts=np.full(600, 50) if counts is None else counts)


def compute_cosines_to_truth(vectors, rows):
    return np.vecdot(normalize_rows(vectors[WORDS[rows]]), normalize_rows(TRUTH[rows]))


@pytest.fixture(scope="module")
def merged():
    return merge_with_prior(make_corpus_vectors(), PRIOR)


def test_vocabularies_are_merged(merged):
    assert sorted(merged.words) == sorted(WORDS)


def test_absent_words_are_unchanged(merged):
    assert np.array_equal(merged[WORDS[:300]], TRUTH[:300])


def test_corpus_maps_to_prior_space(merged):
    assert compute_cosines_to_truth(merged, slice(300, 900)).min() > 0.98


def test_shared_words_keep_norms(merged):
    assert np.allclose(np.linalg.norm(merged[WORDS[300:800]], axis=1), np.linalg.norm(TRUTH[300:800], axis=1))


def test_counts_are_sorted(merged):
    assert (np.diff(merged.counts) <= 0).all()


def test_frequent_words_move_further():
    matrix, counts = ROTATED.copy(), np.full(600, 50)
    matrix[300:304], counts[:4] = ROTATED[0], [2, 50, 300, 5000]
    result = merge_with_prior(make_corpus_vectors(matrix, counts), PRIOR)
    gains = [result.similarity(word, "w0") - PRIOR.similarity(word, "w0") for word in WORDS[300:304]]
    assert gains[0] < 0.01 < gains[1] < gains[2] < gains[3]
    assert result.similarity("w303", "w0") > 0.95


def test_uppercase_prior_without_counts():
    cased = Vectors([word.upper() for word in PRIOR.words], PRIOR.matrix)
    result = merge_with_prior(make_corpus_vectors(), cased)
    assert np.array_equal(result[cased.words], cased.matrix)
    assert compute_cosines_to_truth(result, slice(300, 900)).min() > 0.98


def test_untrained_word_keeps_prior():
    matrix = ROTATED.copy()
    matrix[300] = 0
    assert np.allclose(merge_with_prior(make_corpus_vectors(matrix), PRIOR)["w300"], TRUTH[300], atol=1e-5)


def test_disjoint_prior_is_rejected():
    with pytest.raises(CorpusvecError, match="covers 0% of the corpus's tokens"):
        merge_with_prior(make_corpus_vectors(), Vectors(["uno", "dos"], TRUTH[:2]))
