import numpy as np
import pytest

from corpusvec.analysis.numerals import find_numerals
from corpusvec.analysis.occurrences import add_windows, gather_windows, sample_occurrences
from corpusvec.analysis.permutation import FOLD_COUNT, compute_q_values, compute_z_scores


def simulate_folds(mean_weights, changed_count=0, word_count=600):
    """Return the fold sums and weights of Gaussian observations. The first words have another mean on side 2."""
    rng = np.random.default_rng(0)
    weights = rng.poisson(np.repeat(mean_weights, FOLD_COUNT), (word_count, 2 * FOLD_COUNT)).astype(float)
    means = np.repeat(rng.normal(size=(word_count, 1, 20)), 2 * FOLD_COUNT, axis=1)
    means[:changed_count, FOLD_COUNT:] += 0.7
    return weights[..., None] * means + np.sqrt(weights)[..., None] * rng.normal(size=means.shape), weights


@pytest.mark.parametrize("mean_weights", [(5, 5), (1, 1), (200, 2)])
def test_null_z_scores_are_standard(mean_weights):
    z_scores, histogram = compute_z_scores(*simulate_folds(mean_weights))
    assert abs(np.nanmean(z_scores)) < 0.15
    assert 0.85 < np.nanstd(z_scores) < 1.15
    assert (compute_q_values(z_scores, histogram) <= 0.05).sum() <= 1  # One null experiment in 20 has a discovery.


@pytest.mark.parametrize("mean_weights", [(5, 5), (200, 2)])
def test_changed_means_are_discovered(mean_weights):
    is_significant = compute_q_values(*compute_z_scores(*simulate_folds(mean_weights, 60))) <= 0.05
    assert is_significant[:60].sum() >= 55
    assert is_significant[60:].sum() <= 8


def test_word_in_few_folds_is_untested():
    sums, weights = simulate_folds((5, 5), word_count=2)
    weights[0, 3:FOLD_COUNT] = 0
    assert np.isnan(compute_q_values(*compute_z_scores(sums, weights))).tolist() == [True, False]


def test_identical_contexts_are_not_significant():
    sums, weights = simulate_folds((5, 9), word_count=50)
    sums = weights[..., None] * np.float32(0.1) * np.arange(20)
    assert compute_q_values(*compute_z_scores(sums, weights)).min() > 0.05


def test_each_document_has_unit_weight():
    words = np.array([0] * 10 + [1, -1, 2] + [0, 1, 1], np.int32)
    hashes = np.array([7, 8], np.uint64)
    indices, _, weights = sample_occurrences(words, np.array([0, 13, 16]), hashes, np.array([1.0, 1, 0]), 4)
    assert words[indices].tolist() == [0, 0, 0, 0, 1, 0, 1, 1]
    assert weights.tolist() == [0.25] * 4 + [1, 1, 0.5, 0.5]


def test_windows_stop_at_sentence_boundaries():
    ids = np.arange(16, dtype=np.int32)
    starts, ends = np.array([[1, 8], [2, 10]], np.int32)
    windows = gather_windows(ids, np.array([0, 3, 3, 16], np.int32), starts, ends)
    assert [sorted(window[window >= 0]) for window in windows] == [[0, 2], [3, 4, 5, 6, 7, 10, 11, 12, 13, 14]]


def test_window_sums_have_unit_length():
    windows = np.full((3, 10), -1, np.int32)
    windows[0, :3] = 0, 1, 2
    windows[1, 0] = 1
    sums = np.zeros((1, 2))
    weights = np.zeros(1)
    add_windows(windows, np.zeros(3, np.int32), np.float32([1, 0.5, 1]), np.float32([[3, 0], [0, 4]]), sums, weights)
    assert (sums[0], weights[0]) == (pytest.approx([0.6, 1.3]), 1.5)


def test_numerals():
    numerals = ["1954", "3.5", "20th", "1990s", "12月", "一九五八年", "三十", "百分之五", "第三届", "五月"]
    words = ["mp3", "covid-19", "5g", "一定", "十分", "万岁", "first"]
    assert find_numerals(numerals + words).tolist() == [True] * len(numerals) + [False] * len(words)
