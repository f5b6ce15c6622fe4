"""Vectorized statistics for the percentile bootstrap (Efron 1979).

A resample is a column of `weights` that counts how often each item was drawn, so items are sorted only once.
"""

from collections.abc import Callable, Iterator

import numpy as np

_RESAMPLE_COUNT = 1000
_MAX_BLOCK_ELEMENTS = 1 << 17

Statistic = Callable[[np.ndarray], np.ndarray]
"""Maps weights of shape (items, resamples) to one value per resample."""


def compute_observed(statistic: Statistic, item_count: int) -> float | None:
    """Evaluate `statistic` on the original `item_count` items. Return None if it is undefined, as for a single pair."""
    value = float(statistic(np.ones((item_count, 1)))[0])
    return value if np.isfinite(value) else None


def compute_bootstrap_distribution(statistic: Statistic, item_count: int) -> np.ndarray:
    """Evaluate `statistic` on each bootstrap resample of `item_count` items."""
    return np.concatenate([statistic(weights) for weights in iter_resample_weights(item_count)])


def iter_resample_weights(item_count: int) -> Iterator[np.ndarray]:
    """Yield blocks of resample weights. They depend only on `item_count`, so resamples are paired across models."""
    rng = np.random.default_rng(item_count)
    block_size = max(1, _MAX_BLOCK_ELEMENTS // item_count)
    for start in range(0, _RESAMPLE_COUNT, block_size):
        resample_count = min(block_size, _RESAMPLE_COUNT - start)
        flat_indices = rng.integers(item_count, size=(item_count, resample_count)) * resample_count + np.arange(
            resample_count
        )
        yield (
            np.bincount(flat_indices.ravel(), minlength=item_count * resample_count)
            .reshape(item_count, resample_count)
            .astype(np.float64)
        )


def compute_percentile_interval(values: np.ndarray) -> tuple[float, float] | None:
    """Return the central 95% interval of the finite `values`, or None if there are none."""
    values = values[np.isfinite(values)]
    if not len(values):
        return None
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def make_pearson(predicted: np.ndarray, gold: np.ndarray) -> Statistic:
    """Return the statistic for Pearson's correlation of `predicted` and `gold`."""
    return lambda weights: _compute_weighted_correlation(predicted[:, None], gold[:, None], weights)


def make_spearman(predicted: np.ndarray, gold: np.ndarray) -> Statistic:
    """Return the statistic for Spearman's correlation of `predicted` and `gold`.

    Tied values, including copies of an item in a resample, get their mean rank.
    """
    first = _TieGroups(predicted)
    second = _TieGroups(gold)
    return lambda weights: _compute_weighted_correlation(
        first.compute_ranks(weights), second.compute_ranks(weights), weights
    )


def make_average_precision(predicted: np.ndarray, gold: np.ndarray) -> Statistic:
    """Return the statistic for the average precision of the scores `predicted` against the binary labels `gold`.

    AP = sum over distinct thresholds n of (recall[n] - recall[n - 1]) * precision[n].
    """

    def statistic(weights: np.ndarray) -> np.ndarray:
        recall, precision = compute_precision_recall(predicted, gold, weights)
        return (np.diff(recall, axis=0, prepend=0) * precision).sum(axis=0)

    return statistic


def compute_precision_recall(
    predicted: np.ndarray, gold: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the precision-recall curve of each resample.

    Args:
        predicted: The score of each item.
        gold: The label of each item, 0 or 1.
        weights: The resamples, of shape (items, resamples).

    Returns:
        Recall and precision, each of shape (thresholds, resamples), in order of descending threshold.
    """
    ties = _TieGroups(-predicted)
    true_positives = ties.compute_cumulative_weights(weights * gold[:, None])[1:]
    predicted_positives = ties.compute_cumulative_weights(weights)[1:]
    with np.errstate(invalid="ignore"):
        return true_positives / true_positives[-1], true_positives / np.maximum(predicted_positives, 1)


def make_accuracy(correct_counts: np.ndarray, question_counts: np.ndarray) -> Statistic:
    """Return the statistic for accuracy, where each item is a group with `correct_counts` of `question_counts`."""
    return lambda weights: correct_counts @ weights / (question_counts @ weights)


class _TieGroups:
    """Sorts `values` into groups of equal values."""

    def __init__(self, values: np.ndarray) -> None:
        self.order = np.argsort(values, kind="stable")
        _, self.group_ids, sizes = np.unique(values, return_inverse=True, return_counts=True)
        self.last_indices = np.cumsum(sizes) - 1

    def compute_cumulative_weights(self, weights: np.ndarray) -> np.ndarray:
        """Return the cumulative `weights` at the end of each group, after an initial row of zeros."""
        totals = np.zeros((len(self.last_indices) + 1, weights.shape[1]))
        totals[1:] = np.cumsum(weights[self.order], axis=0)[self.last_indices]
        return totals

    def compute_ranks(self, weights: np.ndarray) -> np.ndarray:
        """Return mean ranks under `weights`, up to an affine transformation, which does not affect a correlation."""
        totals = self.compute_cumulative_weights(weights)
        return (totals[:-1] + totals[1:])[self.group_ids]


def _compute_weighted_correlation(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    def sum_products(*factors: np.ndarray) -> np.ndarray:
        return np.einsum(",".join(["ir"] * len(factors)) + "->r", *factors)

    total = weights.sum(axis=0)
    first, second = (values - sum_products(weights, values) / total for values in (first, second))
    with np.errstate(invalid="ignore", divide="ignore"):
        norm_product = np.sqrt(sum_products(weights, first, first) * sum_products(weights, second, second))
        return np.clip(sum_products(weights, first, second) / norm_product, -1, 1)
