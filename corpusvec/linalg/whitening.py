"""PCA and ZCA whitening: scaling each principal axis by a negative power of its variance."""

from typing import NamedTuple

import numpy as np

from corpusvec.linalg import Float32Matrix, Float64Matrix
from corpusvec.linalg.normalization import center_rows, normalize_rows
from corpusvec.native.kernels import map_in_threads

_BLOCK_ROWS = 8192


class PrincipalAxes(NamedTuple):
    """The eigendecomposition of a Gram matrix X'X."""

    variances: Float64Matrix
    """The eigenvalues, in ascending order."""
    axes: Float64Matrix
    """The eigenvectors, as columns."""

    @classmethod
    def from_gram(cls, gram: np.ndarray, ridge: float = 0.0) -> "PrincipalAxes":
        """Decompose `gram` + `ridge` * I in float64. A ridge of 1 acts as one more unit row on each axis."""
        return cls(*np.linalg.eigh(gram + ridge * np.eye(len(gram))))

    def build_pca_matrix(self, power: float, *, unit: float = 1.0, floor: float = 0.0) -> Float64Matrix:
        """Build the map that projects rows onto the axes and scales each by (variance / `unit`) ** -`power`.

        Args:
            power: 0 only rotates, and 0.5 equalizes all variances.
            unit: The variance of an axis that keeps its scale.
            floor: Smaller variances are raised to this.

        Returns:
            The matrix to right-multiply rows by.
        """
        return self.axes * (np.maximum(self.variances, floor) / unit) ** -power

    def build_zca_matrix(self, power: float, *, unit: float = 1.0) -> Float64Matrix:
        """Return `build_pca_matrix(power, unit=unit)` followed by the rotation back to the original basis."""
        return self.build_pca_matrix(power, unit=unit) @ self.axes.T


def whiten_rows(matrix: Float32Matrix, power: float) -> Float32Matrix:
    """Center and ZCA-whiten the directions of rows, so that their common components do not dominate cosines.

    Args:
        matrix: The rows. They are not modified.
        power: Each principal axis is scaled by its variance ** -`power`.

    Returns:
        Unit rows in the original basis. Zero rows stay zero.
    """
    centered = center_rows(matrix)
    blocks = np.split(centered, range(_BLOCK_ROWS, len(centered), _BLOCK_ROWS))
    gram = np.stack(map_in_threads(lambda rows: rows.T @ rows, blocks)).sum(axis=0, dtype=np.float64)
    # Without the ridge, fewer rows than dimensions would all become orthogonal.
    whitening = PrincipalAxes.from_gram(gram, ridge=1).build_zca_matrix(power).astype(np.float32)
    map_in_threads(lambda rows: np.copyto(rows, normalize_rows(rows @ whitening)), blocks)
    return centered
