"""L2 normalization and mean centering of rows."""

import numpy as np

from corpusvec.linalg import Float32Matrix


def compute_inverse_norms(matrix: np.ndarray) -> np.ndarray:
    """Return 1 / |row| for each row of `matrix`, and 0 for a zero row, so that its cosines are 0 and never NaN."""
    norms = np.sqrt(np.vecdot(matrix, matrix))
    return np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)


def normalize_rows(matrix: np.ndarray) -> np.ndarray:
    """Return a copy of `matrix` with L2-normalized rows. Zero rows stay zero."""
    return matrix * compute_inverse_norms(matrix)[..., None]


def subtract_mean(rows: Float32Matrix) -> Float32Matrix:
    """Subtract the mean of the nonzero rows from each of them, in place.

    Args:
        rows: The matrix to center. With fewer rows than columns, the mean is shrunk by rows / columns.

    Returns:
        `rows`.
    """
    is_nonzero = rows.any(axis=1, keepdims=True)
    mean = rows.sum(axis=0, dtype=np.float64) / max(is_nonzero.sum(), rows.shape[1])
    np.subtract(rows, mean.astype(np.float32), out=rows, where=is_nonzero)
    return rows


def center_rows(matrix: Float32Matrix) -> Float32Matrix:
    """Return the rows of `matrix` normalized, mean-centered and normalized again. Zero rows stay zero."""
    return normalize_rows(subtract_mean(normalize_rows(matrix)))
