import numpy as np
import pytest

from corpusvec.train.dewe.completion import complete_matrix

MU = 2.0


@pytest.fixture(scope="module")
def solution():
    """The paper's T, W and H, the residual W' H T - M, and the losses including |M|^2."""
    rng = np.random.default_rng(0)
    m = rng.random((30, 30))
    t = (rng.random((8, 30)) < 0.3).astype(float)
    word_map, h, losses = complete_matrix(m @ t.T, t.T, rank=4, mu=MU, iteration_count=2000)
    w = word_map @ (m @ t.T).T
    return t, w, h, w.T @ h @ t - m, np.array(losses) + np.sum(m**2)


def test_loss_matches_formula(solution):
    _, w, h, residual, losses = solution
    assert losses[-1] == pytest.approx(np.sum(residual**2) + MU * (np.sum(w**2) + np.sum(h**2)))


def test_loss_decreases_monotonically(solution):
    *_, losses = solution
    assert np.all(np.diff(losses) < 1e-9)
    assert losses[-1] < losses[0]


def test_gradients_vanish(solution):
    t, w, h, residual, _ = solution
    np.testing.assert_allclose(h @ t @ residual.T + MU * w, 0, atol=1e-6)
    np.testing.assert_allclose(w @ residual @ t.T + MU * h, 0, atol=1e-6)
