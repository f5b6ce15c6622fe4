"""Helpers that measure and weight the similarity of words that share subwords."""

import numpy as np
from numpy.typing import NDArray

from corpusvec.linalg import Float32Matrix
from corpusvec.native.kernels import kernel


def apply_linear_ramp(values: np.ndarray, zero_point: float, one_point: float) -> np.ndarray:
    """Map `values` linearly from 0 at `zero_point` to 1 at `one_point`, and clip the result to [0, 1].

    Unlike a threshold, this keeps the vectors continuous under small changes of the corpus.
    """
    return np.clip((values - zero_point) / (one_point - zero_point), 0, 1)


@kernel
def compute_row_dots(
    left: Float32Matrix, left_rows: NDArray[np.intp], right: Float32Matrix, right_rows: NDArray[np.intp]
) -> Float32Matrix:
    """Return `(left[left_rows] * right[right_rows]).sum(axis=1)` without copying the rows."""
    dots = np.empty(len(left_rows), np.float32)
    for pair in range(len(dots)):
        first, second = left[left_rows[pair]], right[right_rows[pair]]
        total = np.float32(0)
        for axis in range(len(first)):
            total += first[axis] * second[axis]
        dots[pair] = total
    return dots
