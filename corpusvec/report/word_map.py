"""A two-dimensional layout of the most frequent words that keeps nearest neighbors close together."""

import numpy as np

from corpusvec.linalg.normalization import normalize_rows
from corpusvec.vectors import Vectors

_MAX_WORDS = 2000
_NEIGHBOR_COUNT = 8
_ITERATION_COUNT = 150
_NEGATIVE_SAMPLE_COUNT = 16
_SUBSPACE_ITERATIONS = 10
_COORDINATE_RANGE = 1000  # Must match COORDINATE_RANGE in report.js.


def build_word_map(vectors: Vectors) -> dict[str, list]:
    """Lay out the most frequent words of `vectors`.

    Returns:
        Parallel lists under the keys `words`, `x` and `y` (from 0 to 1000), and `neighbors` (indices into `words`).
    """
    # A layout of fewer than three words is meaningless.
    if len(vectors) < 3:
        return {"words": [], "x": [], "y": [], "neighbors": []}
    unit_vectors = normalize_rows(vectors.matrix[:_MAX_WORDS])
    cosines = unit_vectors @ unit_vectors.T
    np.fill_diagonal(cosines, -2)
    neighbor_count = min(_NEIGHBOR_COUNT, len(unit_vectors) - 1)
    neighbors = np.argpartition(-cosines, neighbor_count - 1, axis=1)[:, :neighbor_count]
    order = np.argsort(-np.take_along_axis(cosines, neighbors, axis=1), axis=1)
    neighbors = np.take_along_axis(neighbors, order, axis=1)
    positions = _compute_layout(unit_vectors, neighbors)
    x, y = (
        np.rint(_COORDINATE_RANGE * (axis - axis.min()) / (np.ptp(axis) or 1)).astype(int)
        for axis in (positions.real, positions.imag)
    )
    return {
        "words": vectors.words[: len(unit_vectors)],
        "x": x.tolist(),
        "y": y.tolist(),
        "neighbors": neighbors.tolist(),
    }


def _compute_layout(unit_vectors: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Compute a force-directed layout with negative sampling, as in LargeVis and UMAP, from a PCA initialization.

    Positions are complex numbers, which halves the number of array operations.
    """
    rng = np.random.default_rng(0)
    word_count = len(unit_vectors)
    centered = unit_vectors - unit_vectors.mean(axis=0)
    axes = rng.normal(size=(unit_vectors.shape[1], 2)).astype(np.float32)
    for _ in range(_SUBSPACE_ITERATIONS):
        axes = np.linalg.qr(centered.T @ (centered @ axes))[0]
    projected = centered @ axes
    positions = projected[:, 0] + 1j * projected[:, -1]
    positions = (positions * 4 / (positions.std() or 1) + 0.01 * rng.normal(size=word_count)).astype(np.complex64)
    edge_weights = (1 / np.arange(1, neighbors.shape[1] + 1) ** 0.5).astype(np.float32)
    for learning_rate in np.linspace(0.5, 0.02, _ITERATION_COUNT, dtype=np.float32):
        differences = positions[neighbors] - positions[:, None]
        attractions = differences * (edge_weights / (1 + differences.real**2 + differences.imag**2))
        displacements = attractions.sum(axis=1)
        np.subtract.at(displacements, neighbors.ravel(), attractions.ravel())
        differences = (
            positions[:, None] - positions[rng.integers(word_count, size=(word_count, _NEGATIVE_SAMPLE_COUNT))]
        )
        squared_distances = differences.real**2 + differences.imag**2
        displacements += (differences * (4 / ((0.1 + squared_distances) * (1 + squared_distances)))).sum(axis=1)
        positions += learning_rate * displacements
    return positions
