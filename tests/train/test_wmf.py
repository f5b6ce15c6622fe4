from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse

from corpusvec.contexts.settings import SppmiSettings
from corpusvec.train.wmf import WmfSettings
from corpusvec.train.wmf.fit import CountMatrix, extract_vectors, fit_wmf
from corpusvec.train.wmf.steps import CsrBlock

PMI = SppmiSettings(shift=1, smoothing=0.75)


def generate_word_counts(size, seed=0, scale=60):
    """Symmetric, with Zipf's frequencies and a few hidden topics."""
    rng = np.random.default_rng(seed)
    topics, frequency = rng.standard_normal((size, 5)) / 2, np.arange(1, size + 1) ** -0.5
    upper = np.triu(rng.poisson(scale * np.outer(frequency, frequency) * np.exp(topics @ topics.T)))
    return upper + np.triu(upper, 1).T


def fit_dense(dense, rank, *, blocks=1, keys=None, **settings):
    boundaries = np.linspace(0, len(dense), blocks + 1, dtype=int)
    rows = [(start, sparse.csr_array(dense[start:stop])) for start, stop in pairwise(boundaries)]
    csr_blocks = [CsrBlock.from_csr(int(start), part.indptr, part.indices, part.data) for start, part in rows]
    keys = np.random.PCG64(1).random_raw(len(dense)) if keys is None else keys
    return extract_vectors(
        fit_wmf(
            CountMatrix([[block].copy for block in csr_blocks], dense.sum(0), 1),
            keys,
            rank,
            WmfSettings(**settings),
            PMI,
        )
    )


def compute_weights_and_targets(counts, settings):
    """Return the dense weights and targets of the documented objective."""
    observed_weights, totals = counts**settings.power, counts.sum(0)
    noise, smoothed = observed_weights.sum(0) ** 0.75, totals**0.75
    with np.errstate(divide="ignore"):
        pmi = np.log(counts / np.outer(totals, smoothed / smoothed.sum()))
    return observed_weights + settings.negatives * np.outer(observed_weights.sum(1), noise / noise.sum()), np.maximum(
        pmi + settings.depth, 0
    )


def solve_exact_als(weights, targets, rank):
    def solve(weights, targets, fixed):
        return np.array(
            [np.linalg.solve(fixed.T * w @ fixed, w * t @ fixed) for w, t in zip(weights, targets, strict=True)]
        )

    contexts = np.linalg.svd(targets)[2][:rank].T
    for _ in range(30):
        words = solve(weights, targets, contexts)
        contexts = solve(weights.T, targets.T, words)
    return words @ contexts.T


@pytest.mark.parametrize(("size", "rank"), [(60, 4), (230, 6), (120, 40)])
def test_reaches_exact_als_loss(size, rank):
    counts, settings = generate_word_counts(size), {"penalty": 0, "sweeps": 60, "depth": 1.0, "negatives": 3}
    weights, targets = compute_weights_and_targets(counts, WmfSettings(**settings))
    words, contexts = fit_dense(counts, rank, **settings)
    actual, exact = words @ contexts.T, solve_exact_als(weights, targets, rank)
    assert np.sum(weights * (actual - targets) ** 2) < 1.03 * np.sum(weights * (exact - targets) ** 2)


def test_fits_better_than_svd():
    counts = generate_word_counts(700)
    weights, targets = compute_weights_and_targets(counts, WmfSettings())
    left, values, right = np.linalg.svd(targets)
    words, contexts = fit_dense(counts, 10, penalty=0)
    plain = left[:, :10] * values[:10] @ right[:10]
    assert np.sum(weights * (words @ contexts.T - targets) ** 2) < np.sum(weights * (plain - targets) ** 2)


def test_penalty_shrinks_rare_words():
    unpenalized, penalized = (
        np.matmul(w, c.T) for w, c in (fit_dense(generate_word_counts(300), 8, penalty=p) for p in (0, 130))
    )
    norm_ratios = np.linalg.norm(penalized, axis=1) / np.linalg.norm(unpenalized, axis=1)
    assert norm_ratios[-50:].mean() < norm_ratios[:50].mean() < 1


def test_block_count_invariance():
    np.testing.assert_allclose(
        fit_dense(generate_word_counts(500), 20, blocks=7), fit_dense(generate_word_counts(500), 20), atol=1e-5
    )


def test_word_order_invariance():
    counts = generate_word_counts(400)
    keys = np.random.PCG64(2).random_raw(400)
    order = np.random.default_rng(0).permutation(400)
    expected = fit_dense(counts, 30, keys=keys)[0][order]
    actual = fit_dense(counts[order][:, order], 30, keys=keys[order])[0]
    assert np.linalg.norm(expected @ expected.T - actual @ actual.T) < 0.01 * np.linalg.norm(expected @ expected.T)


@pytest.mark.parametrize("size", [2, 12, 300])
@pytest.mark.parametrize("penalty", [0, 130])
def test_rank_deficient_matrix(size, penalty):
    counts = np.pad(generate_word_counts(size), (0, 1))
    words, contexts = fit_dense(counts, 320, penalty=penalty)
    assert np.isfinite([words, contexts]).all()
    assert words[:-1].any(axis=1).all()
    assert not words[-1].any()


@pytest.mark.parametrize("seed", range(4))
def test_skewed_counts_converge(seed):
    counts, rng = generate_word_counts(400, seed, scale=8), np.random.default_rng(seed)
    first, second = rng.integers(0, 400, (2, 40))
    counts[first, second] = counts[second, first] = 10**7
    counts[0] = counts[:, 0] = counts[0] + 1
    weights, targets = compute_weights_and_targets(counts, WmfSettings())
    words, contexts = fit_dense(counts, 16, sweeps=30)
    assert np.sum(weights * (words @ contexts.T - targets) ** 2) < 0.5 * np.sum(weights * targets**2)
