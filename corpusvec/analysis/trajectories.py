"""Follows words through the periods of a run whose groups are dates or numbers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from corpusvec.linalg.normalization import normalize_rows
from corpusvec.vectors import Vectors
from corpusvec.vectors.words import get_word_index

_MIN_PERIOD_COUNT = 3
_MAX_PERIOD_COUNT = 10
_MIN_OCCURRENCES = 5


class TrajectoryPoint(NamedTuple):
    """A word in one period."""

    period: str
    """A group, or a range of groups."""
    per_million: float
    """Its count per million tokens."""
    position: float | None
    """Its vector's projection on the line from its old vector (0) to its new one (1), or None if it is too rare."""


def list_periods(groups: Sequence[str]) -> list[str]:
    """Merge consecutive `groups` into at most 10 ranges. There are none unless 3 or more groups contain a number."""
    if len(groups) < _MIN_PERIOD_COUNT or not all(any(map(str.isdigit, group)) for group in groups):
        return []
    ranges = np.array_split(groups, min(len(groups), _MAX_PERIOD_COUNT))
    return [f"{names[0]}..{names[-1]}" if len(names) > 1 else str(names[0]) for names in ranges]


def compute_trajectories(
    words: Sequence[str], old: Vectors, new: Vectors, periods: Sequence[str], load_period: Callable[[str], Vectors]
) -> list[list[TrajectoryPoint]]:
    """Locate words in each period between their old and their new use.

    Args:
        words: The words. One that is not in the vocabulary gets no points.
        old: The vectors of one group of a run.
        new: The vectors of another group of that run.
        periods: The result of `list_periods`.
        load_period: Returns the vectors of a period.

    Returns:
        The points of each word, in the order of `periods`.
    """
    rows = get_word_index(old).find_rows(words)
    origins = normalize_rows(old.matrix[rows])
    directions = normalize_rows(new.matrix[rows]) - origins
    squared_lengths = np.vecdot(directions, directions)
    trajectories: list[list[TrajectoryPoint]] = [[] for _ in words]
    for period in periods:
        vectors = load_period(period)
        counts = np.asarray(vectors.counts)
        rates = 1e6 * counts[rows] / max(counts.sum(), 1)
        projections = np.vecdot(normalize_rows(vectors.matrix[rows]) - origins, directions)
        for index in np.flatnonzero(rows >= 0):
            has_position = counts[rows[index]] >= _MIN_OCCURRENCES and squared_lengths[index] > 0
            position = float(projections[index] / squared_lengths[index]) if has_position else None
            trajectories[index].append(TrajectoryPoint(period, float(rates[index]), position))
    return trajectories
