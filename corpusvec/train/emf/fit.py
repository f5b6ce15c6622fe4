"""Minimizes the EMF objective with Adam (Kingma and Ba 2015), and searches for KbEMF's gamma."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from corpusvec.linalg import Float32Matrix
from corpusvec.native.kernels import kernel, map_in_threads
from corpusvec.train.emf.objective import EmfObjective
from corpusvec.train.hash_rng import Keys, derive_keys, draw_uniform_rows
from corpusvec.train.svd import Svd

_INITIAL_LEARNING_RATE = 0.4
"""The norm of a row's first update. Scores are log odds for any corpus, so this needs no tuning."""
_ADAM_BETA1 = 0.7
_ADAM_BETA2 = 0.9
_ADAM_EPSILON = 1e-20
_BLOCK_ROWS = 4096
_BIAS_COORDINATE = 1.5
"""The initial last coordinate of every word vector. That of the contexts is set to give the required score shift."""
_PPMI_SHIFT = 0.5
"""Subtracted from scores in addition to ln k, because PPMI overestimates pairs with negative PMI."""


class Factors(NamedTuple):
    """The fitted vectors of the `words` and `contexts`, and the `losses` at the start of each iteration."""

    words: Float32Matrix
    contexts: Float32Matrix
    losses: list[float]


def initialize_from_svd(svd: Svd, negatives: float, keys: tuple[Keys, Keys]) -> tuple[Float32Matrix, Float32Matrix]:
    """Compute initial factors whose product approximates PPMI - ln k. The last dimension provides the constant.

    Args:
        svd: The SVD of the PPMI matrix.
        negatives: The number of negative samples, k.
        keys: Random keys of the words and of the contexts, to initialize dimensions beyond the matrix's rank.

    Returns:
        The word vectors and the context vectors.
    """
    words, contexts = svd.left * np.sqrt(svd.values), svd.right * np.sqrt(svd.values)
    # A dimension that is zero in both factors has a zero gradient, so it gets small random values.
    is_zero = svd.values == 0
    for index, factor in enumerate((words, contexts)):
        factor[:, is_zero] = draw_uniform_rows(derive_keys(keys[index], index), is_zero.sum()) / 100
    words[:, -1], contexts[:, -1] = _BIAS_COORDINATE, -(np.log(negatives) + _PPMI_SHIFT) / _BIAS_COORDINATE
    return np.ascontiguousarray(words), np.ascontiguousarray(contexts)


def fit_emf(
    objective: EmfObjective,
    initial_factors: tuple[Float32Matrix, Float32Matrix],
    *,
    gamma: float,
    iteration_count: int,
    keys: tuple[Keys, Keys] | None = None,
    progress: Callable[[float, float], None] = lambda fraction, loss: None,
) -> Factors:
    """Minimize the objective with Adam and a linearly decaying learning rate.

    Each row has a single second moment, so its updates do not depend on the scale of its counts.

    Args:
        objective: The function to minimize.
        start: The initial word and context vectors. They are not modified.
        gamma: The weight of the lexicon penalty.
        rounds: The number of iterations.
        keys: Random keys of the words and of the contexts, to sample the gradients. With None, gradients are exact.
        progress: Called after each iteration with the completed fraction and the loss.

    Returns:
        The fitted vectors and the losses.
    """
    factors = [factor.copy() for factor in initial_factors]
    losses = []
    moments = [(np.zeros_like(factor), np.zeros(len(factor))) for factor in factors]
    for iteration in range(iteration_count):
        sample_keys = keys and (derive_keys(keys[0], 2 * iteration), derive_keys(keys[1], 2 * iteration + 1))
        loss, *gradients = objective.compute_gradient(factors[0], factors[1], gamma, sample_keys)
        losses.append(loss)
        bias_correction = np.sqrt(1 - _ADAM_BETA2 ** (iteration + 1)) / (1 - _ADAM_BETA1 ** (iteration + 1))
        learning_rate = _INITIAL_LEARNING_RATE * (1 - iteration / iteration_count) * bias_correction
        blocks: list[tuple] = [
            (learning_rate, *(array[offset : offset + _BLOCK_ROWS] for array in (factor, gradient, *moment)))
            for factor, gradient, moment in zip(factors, gradients, moments, strict=True)
            for offset in range(0, len(factor), _BLOCK_ROWS)
        ]
        map_in_threads(lambda block: _apply_adam_update(*block), blocks)
        progress((iteration + 1) / iteration_count, loss)
    return Factors(factors[0], factors[1], losses)


def search_gamma(score: Callable[[float], float]) -> dict[float, float]:
    """Search for the gamma that maximizes `score`, and return the score of every value evaluated.

    The search evaluates the powers of ten from 0.01 to 100, and then refines twice on both sides of the best value.
    """
    scores = {10.0**power: score(10.0**power) for power in range(-2, 3)}
    for factor in (10**0.5, 10**0.25):
        best = max(scores, key=scores.__getitem__)
        scores |= {gamma: score(gamma) for gamma in (best / factor, best * factor) if 0.01 <= gamma <= 100}
    return scores


@kernel
def _apply_adam_update(
    learning_rate: float,
    rows: Float32Matrix,
    gradient: Float32Matrix,
    first_moment: Float32Matrix,
    second_moment: np.ndarray,
) -> None:
    """Apply one Adam update in place to `rows` (n, dim), `first_moment` (n, dim) and `second_moment` (n,)."""
    for row in range(len(rows)):
        squared_norm = np.float32(0)
        for axis in range(rows.shape[1]):
            squared_norm += gradient[row, axis] * gradient[row, axis]
        second_moment[row] = _ADAM_BETA2 * second_moment[row] + (1 - _ADAM_BETA2) * squared_norm
        step_size = np.float32(learning_rate / (np.sqrt(second_moment[row]) + _ADAM_EPSILON))
        for axis in range(rows.shape[1]):
            first_moment[row, axis] = (
                np.float32(_ADAM_BETA1) * first_moment[row, axis] + np.float32(1 - _ADAM_BETA1) * gradient[row, axis]
            )
            rows[row, axis] -= step_size * first_moment[row, axis]
