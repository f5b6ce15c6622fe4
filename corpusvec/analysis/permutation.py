"""A permutation test for a difference between two mean vectors, with false discovery rate control over many words.

A word's documents are split into folds, and each fold is one observation. With r_f the sum of fold f minus its weight
w_f times the word's overall mean, u_f = r_f / sqrt(w_f) has the same variance in every fold under the null hypothesis.
The statistic is the squared distance between the two means without its diagonal terms (Chen and Qin 2010):

    T = sum over f != g of a_f a_g <u_f, u_g>,  where a_f = +-sqrt(w_f) / (the total weight of f's side).
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

FOLD_COUNT = 16
"""The number of folds on each side."""
MIN_FOLD_COUNT = 4
"""A word is tested only if it occurs in this many folds of each side."""
FALSE_DISCOVERY_RATE = 0.05
"""A word is significant if its q-value is at most this."""

_PERMUTATION_COUNT = 255
_WORD_BATCH_SIZE = 256
_BINS_PER_UNIT = 1000
_MAX_Z_SCORE = 16  # A z-score among 256 values is below sqrt(256).
_BIN_COUNT = 2 * _MAX_Z_SCORE * _BINS_PER_UNIT
_MIN_STANDARD_DEVIATION = 1e-10  # Less than this is rounding error, as when every context of a word is the same.


def compute_z_scores(sums: np.ndarray, weights: np.ndarray) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Standardize each word's statistic by its permutation distribution.

    Args:
        sums: The weighted sum of the observations, of shape (words, 2 * `FOLD_COUNT`, dim). The first side's folds
            come first.
        weights: The sum of the weights, of shape (words, 2 * `FOLD_COUNT`).

    Returns:
        The z-score of each word, which is NaN if it occurs in too few folds, and a histogram of the z-scores of all
        the permutations. Histograms of different words can be added.
    """
    z_scores = np.full(len(sums), np.nan)
    null_histogram = np.zeros(_BIN_COUNT, np.int64)
    occupied_counts = (weights > 0).reshape(len(weights), 2, FOLD_COUNT).sum(axis=2)
    fold_counts = np.where(occupied_counts.min(axis=1) >= MIN_FOLD_COUNT, occupied_counts.sum(axis=1), 0)
    for fold_count in np.unique(fold_counts[fold_counts > 0]).tolist():
        all_rows = np.flatnonzero(fold_counts == fold_count)
        for rows in np.split(all_rows, range(_WORD_BATCH_SIZE, len(all_rows), _WORD_BATCH_SIZE)):
            folds = np.nonzero(weights[rows])[1].reshape(len(rows), fold_count)
            cells = rows[:, None], folds
            statistics = _compute_statistics(sums[cells], weights[cells], folds < FOLD_COUNT)
            deviations = np.maximum(statistics.std(axis=1, keepdims=True), _MIN_STANDARD_DEVIATION)
            standardized = (statistics - statistics.mean(axis=1, keepdims=True)) / deviations
            z_scores[rows] = standardized[:, 0]
            null_histogram += np.bincount(_find_bins(standardized[:, 1:].ravel()), minlength=_BIN_COUNT)
    return z_scores, null_histogram


def compute_q_values(z_scores: np.ndarray, null_histogram: np.ndarray) -> NDArray[np.float64]:
    """Return the Benjamini-Hochberg q-values of `z_scores` against the pooled `null_histogram`. NaN stays NaN."""
    from scipy.stats import false_discovery_control

    is_tested = ~np.isnan(z_scores)
    tail_counts = np.cumsum(null_histogram[::-1])[::-1]
    q_values = np.full(len(z_scores), np.nan)
    q_values[is_tested] = false_discovery_control(
        (1 + tail_counts[_find_bins(z_scores[is_tested])]) / (1 + tail_counts[0])
    )
    return q_values


def _compute_statistics(sums: np.ndarray, weights: np.ndarray, is_first_side: np.ndarray) -> np.ndarray:
    """Return T for the observed sides in column 0, and for each permutation in the other columns."""
    fold_count = weights.shape[1]
    total_weights = weights.sum(axis=1, keepdims=True)
    root_weights = np.sqrt(weights)
    means = sums.sum(axis=1) / total_weights
    residuals = (sums - weights[..., None] * means[:, None]) / root_weights[..., None]
    gram = residuals @ residuals.mT
    # Subtracting the estimated mean gives folds a covariance of -variance * sqrt(w_f w_g) / sum(w), which is undone.
    variances = np.trace(gram, axis1=1, axis2=2)[:, None] / (fold_count - 1)
    gram += (variances * root_weights / total_weights)[..., None] * root_weights[:, None]
    gram *= 1 - np.eye(fold_count)
    first_weights = (weights * is_first_side).sum(axis=1, keepdims=True)
    contrasts = root_weights / np.where(is_first_side, first_weights, first_weights - total_weights)
    permuted = (contrasts / np.linalg.norm(contrasts, axis=1, keepdims=True))[:, _generate_permutations(fold_count)]
    return np.asarray(np.vecdot(permuted @ gram, permuted))


@cache
def _generate_permutations(size: int) -> np.ndarray:
    """Return the identity and then `_PERMUTATION_COUNT` random permutations of range(`size`), as rows."""
    permutations = np.tile(np.arange(size), (1 + _PERMUTATION_COUNT, 1))
    permutations[1:] = np.random.default_rng(size).permuted(permutations[1:], axis=1)
    return permutations


def _find_bins(z_scores: np.ndarray) -> NDArray[np.int64]:
    return ((z_scores + _MAX_Z_SCORE) * _BINS_PER_UNIT).astype(np.int64)
