"""Orthonormalization of a tall matrix's columns through the eigendecomposition of its Gram matrix."""

import numpy as np

from corpusvec.linalg import Float32Matrix, Float64Matrix
from corpusvec.linalg.dense_matmul import map_row_blocks, rotate_rows
from corpusvec.linalg.whitening import PrincipalAxes

RANK_TOLERANCE = 1e-6
"""Singular values below this fraction of the largest are float32 rounding error."""


def compute_gram(matrix: Float32Matrix, weights: Float32Matrix | None = None) -> Float64Matrix:
    """Return X' diag(`weights`) X for X = `matrix`, computed on all cores. The default weights are 1."""

    def compute_block(rows: Float32Matrix, row_weights: Float32Matrix | None = None) -> Float32Matrix:
        rows = rows if row_weights is None else rows * np.sqrt(row_weights[:, None])
        return rows.T @ rows

    arrays = [matrix] if weights is None else [matrix, weights]
    return np.sum(map_row_blocks(compute_block, *arrays), axis=0, dtype=np.float64)


def find_orthonormal_basis(gram: Float64Matrix) -> tuple[Float64Matrix, Float64Matrix]:
    """Find the change of basis R for which X @ R is the left singular vectors of X.

    Args:
        gram: X'X.

    Returns:
        R, and the singular values of X in descending order. Both are zero beyond the numerical rank.
    """
    variances, axes = PrincipalAxes.from_gram(gram)
    variances, axes = variances[::-1], axes[:, ::-1]
    singular_values = np.sqrt(np.where(variances > RANK_TOLERANCE**2 * variances[0], variances, 0))
    return np.divide(axes, singular_values, out=np.zeros_like(axes), where=singular_values > 0), singular_values


def orthonormalize_columns(
    matrix: Float32Matrix, weights: Float32Matrix | None = None
) -> tuple[Float64Matrix, Float64Matrix]:
    """Replace a matrix with its left singular vectors, in place. This is PCA whitening without centering.

    Args:
        matrix: The matrix to overwrite.
        weights: The weight of each row in the inner product. The default is 1.

    Returns:
        The singular values that `matrix` had, and its right singular vectors as columns.
    """
    basis, singular_values = find_orthonormal_basis(compute_gram(matrix, weights))
    rotate_rows(matrix, basis)
    return singular_values, basis * singular_values
