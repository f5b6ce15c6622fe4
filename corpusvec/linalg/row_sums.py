"""Weighted sums of selected rows. Each sum is bit-identical in any batch, which BLAS does not guarantee."""

import numpy as np

from corpusvec.native.kernels import kernel
from corpusvec.native.simd import SIMD_WIDTH, broadcast, load, multiply_add, prefetch_read, store

_PREFETCH_DISTANCE = 4  # In rows.


@kernel
def add_weighted_sums(
    starts: np.ndarray, items: np.ndarray, weights: np.ndarray | None, rows: np.ndarray, out: np.ndarray
) -> None:
    """Add weighted sums of selected rows to `out`, which is a CSR-by-dense matrix product.

    Args:
        starts: Sum i covers the entries from `starts[i]` up to `starts[i + 1]`.
        items: The row index of each entry.
        weights: The weight of each entry, or None for weights of 1.
        rows: Contiguous float32 of shape (row count, dim).
        out: Contiguous float32 of shape (sum count, dim), modified in place.
    """
    dim = rows.shape[1]
    simd_dim = dim - dim % SIMD_WIDTH
    for group in range(len(out)):
        for index in range(starts[group], starts[group + 1]):
            row_offset = np.int64(items[index]) * dim
            prefetch_offset = np.int64(items[min(index + _PREFETCH_DISTANCE, len(items) - 1)]) * dim
            weight = np.float32(1) if weights is None else weights[index]
            for axis in range(0, simd_dim, SIMD_WIDTH):
                prefetch_read(rows, prefetch_offset + axis)
                total = multiply_add(broadcast(weight), load(rows, row_offset + axis), load(out, group * dim + axis))
                store(out, group * dim + axis, total)
            prefetch_read(rows, prefetch_offset + dim - 1)
            for axis in range(simd_dim, dim):
                out[group, axis] += weight * rows[items[index], axis]


@kernel
def compute_normalized_sums(starts: np.ndarray, items: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Write L2-normalized, unweighted sums to `out`, which must contain zeros.

    `starts`, `items` and `rows` are as for `add_weighted_sums`.
    """
    add_weighted_sums(starts, items, None, rows, out)
    for total in out:
        squared_norm = np.float32(0)
        for axis in range(len(total)):
            squared_norm += total[axis] * total[axis]
        if squared_norm > 0:
            scale = np.float32(1) / np.sqrt(squared_norm)
            for axis in range(len(total)):
                total[axis] *= scale
