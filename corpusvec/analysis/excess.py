"""Measures how far words moved between two sets of vectors, relative to words of similar frequency."""

import numpy as np

from corpusvec.analysis.canonical import project_on_canonical_axes
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.vectors import Vectors
from corpusvec.vectors.table import get_most_frequent_rows
from corpusvec.vectors.words import get_word_index

_MIN_STANDARD_DEVIATION = 0.05  # Lower bound on the standard deviation, for runs in which almost nothing changes.
_MIN_BAND_SIZE = 200
_BAND_GROWTH_FACTOR = 1.3
_MAD_TO_STANDARD_DEVIATION = 1.4826  # For a normal distribution.
_WORD_BATCH_SIZE = 4096
_CANONICAL_AXIS_COUNT = 32
_MIN_ANCHORS_PER_AXIS = 5


def measure_distances(old: np.ndarray, new: np.ndarray, old_rows: np.ndarray, new_rows: np.ndarray) -> np.ndarray:
    """Return the Euclidean distance between the directions of each of `old[old_rows]` and `new[new_rows]`."""
    distances = np.empty(len(old_rows), np.float32)
    for start in range(0, len(old_rows), _WORD_BATCH_SIZE):
        batch = slice(start, start + _WORD_BATCH_SIZE)
        differences = normalize_rows(new[new_rows[batch]]) - normalize_rows(old[old_rows[batch]])
        distances[batch] = np.linalg.norm(differences, axis=1)
    return distances


def measure_canonical_distances(
    old: np.ndarray, new: np.ndarray, old_rows: np.ndarray, new_rows: np.ndarray
) -> np.ndarray:
    """Apply `measure_distances` to `old` and `new` on their most correlated axes, if they are large enough to fit them.

    `old_rows` and `new_rows` must be in descending order of frequency.
    """
    if not _CANONICAL_AXIS_COUNT < old.shape[1] <= len(old_rows) / _MIN_ANCHORS_PER_AXIS:
        return measure_distances(old, new, old_rows, new_rows)
    old_projected, new_projected, _ = project_on_canonical_axes(old[old_rows], new[new_rows], _CANONICAL_AXIS_COUNT)
    rows = np.arange(len(old_rows))
    return measure_distances(old_projected, new_projected, rows, rows)


def rank_frequencies(vectors: Vectors) -> np.ndarray:
    """Return frequencies of `vectors` that decrease along their frequency order, as estimated ones may not."""
    frequencies = np.empty(len(vectors))
    descending = np.sort(get_word_index(vectors).frequencies.values)[::-1]
    frequencies[get_most_frequent_rows(vectors, len(vectors))] = descending
    return frequencies


def compute_excess(distances: np.ndarray) -> np.ndarray:
    """Compute robust z-scores, (distance - median) / (1.4826 MAD), of `distances` in bands of frequency rank."""
    edges = [0]
    while True:
        edge = max(edges[-1] + _MIN_BAND_SIZE, round(edges[-1] * _BAND_GROWTH_FACTOR))
        if edge >= len(distances) - _MIN_BAND_SIZE:
            break
        edges.append(edge)
    deviations = [band - np.median(band) for band in np.split(distances, edges[1:])]
    return np.concatenate(
        [
            band / max(_MAD_TO_STANDARD_DEVIATION * np.median(np.abs(band)), _MIN_STANDARD_DEVIATION)
            for band in deviations
        ]
    )
