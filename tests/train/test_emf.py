import numpy as np
import pytest
from scipy.sparse import csr_array

from corpusvec.train.emf.fit import fit_emf, search_gamma
from corpusvec.train.emf.objective import EmfObjective

NEGATIVES = 3


def make_problem(size=12, dim=4, seed=0):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(3, (size, size + 2)) * (rng.random((size, size + 2)) < 0.7)
    links = np.triu(rng.random((size, size)) < 0.2, 1)
    factors = tuple(rng.normal(0, 0.4, (rows, dim)).astype(np.float32) for rows in counts.shape)
    return counts, (links + links.T).astype(np.float32), factors


def compute_reference_loss(counts, links, gamma, words, contexts):
    scores = words @ contexts.T
    bounds = counts + NEGATIVES * np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    laplacian = np.diag(links.sum(axis=1)) - links
    return (bounds * np.logaddexp(0, scores) - counts * scores).sum() + gamma * np.trace(words.T @ laplacian @ words)


@pytest.mark.parametrize("gamma", [0, 2.5])
def test_loss_matches_formula(gamma):
    counts, links, factors = make_problem()
    loss = EmfObjective(csr_array(counts), NEGATIVES, csr_array(links)).compute_gradient(*factors, gamma).loss
    exact = [factor.astype(np.float64) for factor in factors]
    assert loss == pytest.approx(compute_reference_loss(counts, links, gamma, *exact), rel=1e-5)


@pytest.mark.parametrize("gamma", [0, 2.5])
def test_gradients_match_finite_differences(gamma):
    counts, links, factors = make_problem()
    _, *gradients = EmfObjective(csr_array(counts), NEGATIVES, csr_array(links)).compute_gradient(*factors, gamma)
    exact = [factor.astype(np.float64) for factor in factors]
    for factor, gradient in zip(exact, gradients, strict=True):
        for index in np.ndindex(factor.shape):
            factor[index] += 1e-5
            above = compute_reference_loss(counts, links, gamma, *exact)
            factor[index] -= 2e-5
            below = compute_reference_loss(counts, links, gamma, *exact)
            factor[index] += 1e-5
            assert gradient[index] == pytest.approx((above - below) / 2e-5, abs=1e-3)


def test_sampled_gradient_is_unbiased():
    counts, _, factors = make_problem(size=600)
    objective = EmfObjective(csr_array(counts), NEGATIVES)
    rng = np.random.PCG64(1)
    samples = [objective.compute_gradient(*factors, 0, tuple(map(rng.random_raw, counts.shape))) for _ in range(64)]
    for factor, exact in list(enumerate(objective.compute_gradient(*factors, 0)))[1:]:
        single_sample, mean = samples[0][factor], np.mean([sample[factor] for sample in samples], axis=0)
        assert (
            np.linalg.norm(mean - exact) < np.linalg.norm(single_sample - exact) / 5
        )  # The error decreases as 1 / sqrt(64).


def test_scores_reach_shifted_pmi():
    counts, _, factors = make_problem(dim=20)
    words, contexts, losses = fit_emf(EmfObjective(csr_array(counts), NEGATIVES), factors, gamma=0, iteration_count=600)
    assert losses[-1] < losses[300] < losses[10] < losses[0]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    is_observed = counts > 0
    np.testing.assert_allclose(
        (words @ contexts.T)[is_observed], np.log(counts[is_observed] / expected[is_observed] / NEGATIVES), atol=0.02
    )


def test_gamma_attracts_linked_words():
    counts, links, factors = make_problem()
    objective = EmfObjective(csr_array(counts), NEGATIVES, csr_array(links))
    sources, targets = links.nonzero()
    plain, regularized = (fit_emf(objective, factors, gamma=gamma, iteration_count=100).words for gamma in (0, 10))
    assert (
        np.linalg.norm(regularized[sources] - regularized[targets])
        < np.linalg.norm(plain[sources] - plain[targets]) / 3
    )


def test_gamma_search_converges():
    scores = search_gamma(lambda gamma: -abs(np.log(gamma / 5.6)))
    assert max(scores, key=scores.get) == pytest.approx(5.6, rel=0.01)
