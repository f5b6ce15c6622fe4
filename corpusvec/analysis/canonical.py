"""Canonical correlation analysis of two sets of vectors. The axes on which they agree have the least sampling noise."""

import numpy as np

from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.normalization import center_rows
from corpusvec.linalg.whitening import PrincipalAxes

_MAX_ANCHOR_COUNT = 20_000


def project_on_canonical_axes(
    first: np.ndarray, second: np.ndarray, axis_count: int
) -> tuple[Float32Matrix, Float32Matrix, np.ndarray]:
    """Project the centered directions of two matrices on their most correlated pairs of axes.

    Args:
        first: One vector for each word, in descending order of frequency. The axes are fitted to the first rows.
        second: Another vector for each of the same words.
        axis_count: The maximum number of axes.

    Returns:
        The projections of `first` and of `second`, and the correlation on each axis.
    """
    first, second = center_rows(first), center_rows(second)
    anchors = first[:_MAX_ANCHOR_COUNT], second[:_MAX_ANCHOR_COUNT]
    first_map, second_map = (PrincipalAxes.from_gram(rows.T @ rows, ridge=1).build_pca_matrix(0.5) for rows in anchors)
    left, correlations, right = np.linalg.svd(first_map.T @ (anchors[0].T @ anchors[1]) @ second_map)
    return (
        first @ (first_map @ left[:, :axis_count]).astype(np.float32),
        second @ (second_map @ right[:axis_count].T).astype(np.float32),
        correlations[:axis_count],
    )
