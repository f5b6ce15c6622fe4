"""Multithreaded products of a CSR matrix and a dense matrix.

The dense matrix is split into panels of 64 columns. One output row of a panel then fits in registers while it is
accumulated, and the panel's frequently used rows fit in the CPU cache.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.bfloat16 import pack_bfloat16
from corpusvec.native.kernels import kernel, map_in_threads
from corpusvec.native.simd import (
    SIMD_WIDTH,
    allocate_aligned_zeros,
    broadcast,
    load,
    multiply_add,
    prefetch_read,
    store,
    unpack_bfloat16,
)
from sparkutils.machine import get_cpu_count

_PANEL_WIDTH = 4 * SIMD_WIDTH
_PREFETCH_DISTANCE = 16  # In nonzeros.


def multiply(matrix: sparse.csr_array, dense: Float32Matrix, *, bfloat16: bool = False) -> Float32Matrix:
    """Return `matrix @ dense` in float32. With `bfloat16`, `dense` is rounded first, which is faster."""
    return multiply_panels(matrix, pack_panels(dense, bfloat16=bfloat16))[:, : dense.shape[1]]


def multiply_panels(matrix: sparse.csr_array, dense_panels: Float32Matrix) -> Float32Matrix:
    """Return the product of `matrix` and `dense_panels`, a result of `pack_panels`, including the padding columns."""
    result = np.zeros((matrix.shape[0], len(dense_panels) * _PANEL_WIDTH), np.float32)
    add_product(result, matrix, dense_panels)
    return result


def round_up_to_panels(width: int) -> int:
    """Return the smallest multiple of the panel width that is at least `width`."""
    return -(-width // _PANEL_WIDTH) * _PANEL_WIDTH


def pack_panels(dense: Float32Matrix, *, bfloat16: bool) -> Float32Matrix:
    """Split a dense matrix into zero-padded panels for `add_product`.

    Args:
        dense: The matrix to pack.
        bfloat16: Whether to round to bfloat16, and store two values in each element.

    Returns:
        An array indexed by panel, row and column.
    """
    row_count, width = dense.shape
    if width % _PANEL_WIDTH:
        dense = np.pad(dense, [(0, 0), (0, round_up_to_panels(width) - width)])
    dense = np.ascontiguousarray(dense, np.float32)
    panel_count = round_up_to_panels(width) // _PANEL_WIDTH
    stride = _PANEL_WIDTH // 2 if bfloat16 else _PANEL_WIDTH
    packed = allocate_aligned_zeros(panel_count * row_count, stride).reshape(panel_count, row_count, stride)
    spans = pairwise(np.linspace(0, row_count, get_cpu_count() + 1, dtype=np.int64))
    map_in_threads(lambda span: _pack_rows(dense.view(np.uint32), packed.view(np.uint32), *span), spans)
    return packed


def add_product(result: Float32Matrix, matrix: sparse.csr_array, dense_panels: Float32Matrix) -> None:
    """Add the product of `matrix` and `dense_panels` to `result`, which must be contiguous and of the padded width."""
    offsets, values = matrix.indptr.astype(np.int64), matrix.data.astype(np.float32, copy=False)
    boundaries = np.searchsorted(offsets, np.linspace(0, offsets[-1], 4 * get_cpu_count() + 1)[1:-1])
    spans = list(pairwise([0, *map(int, boundaries), matrix.shape[0]]))

    def run_task(task: tuple[int, tuple[int, int]]) -> None:
        panel, span = task
        _add_panel(offsets, matrix.indices, values, dense_panels[panel], result, panel * _PANEL_WIDTH, *span)

    # Tasks are ordered by panel, so that concurrent threads read the same panel from the CPU cache.
    map_in_threads(run_task, [(panel, span) for panel in range(len(dense_panels)) for span in spans])


@kernel
def _pack_rows(bits: NDArray[np.uint32], packed: NDArray[np.uint32], start: int, stop: int) -> None:
    """Copy rows `start` to `stop` of the float32 bit patterns `bits` into the panels `packed`."""
    for row in range(start, stop):
        for panel in range(len(packed)):
            source, target = bits[row, panel * _PANEL_WIDTH :], packed[panel, row]
            if len(target) == _PANEL_WIDTH:
                for lane in range(_PANEL_WIDTH):
                    target[lane] = source[lane]
            else:
                pack_bfloat16(source, target, _PANEL_WIDTH // 2)


@kernel
def _add_panel(
    offsets: NDArray[np.int64],
    columns: NDArray[np.int32],
    values: Float32Matrix,
    panel: Float32Matrix,
    result: Float32Matrix,
    result_column: int,
    start: int,
    stop: int,
) -> None:
    """Add rows `start` to `stop` of the CSR matrix times `panel` to `result`, starting at `result_column`."""
    stride = panel.shape[1]
    last_index = len(columns) - 1
    for row in range(start, stop):
        if offsets[row] == offsets[row + 1]:
            continue
        result_offset = row * result.shape[1] + result_column
        sum_0, sum_1 = load(result, result_offset), load(result, result_offset + SIMD_WIDTH)
        sum_2, sum_3 = load(result, result_offset + 2 * SIMD_WIDTH), load(result, result_offset + 3 * SIMD_WIDTH)
        for index in range(offsets[row], offsets[row + 1]):
            offset = columns[np.uint64(index)] * stride
            prefetch_offset = columns[np.uint64(min(index + _PREFETCH_DISTANCE, last_index))] * stride
            prefetch_read(panel, prefetch_offset)
            prefetch_read(panel, prefetch_offset + SIMD_WIDTH)
            if stride == _PANEL_WIDTH:
                prefetch_read(panel, prefetch_offset + 2 * SIMD_WIDTH)
                prefetch_read(panel, prefetch_offset + 3 * SIMD_WIDTH)
                dense_0, dense_1 = load(panel, offset), load(panel, offset + SIMD_WIDTH)
                dense_2, dense_3 = load(panel, offset + 2 * SIMD_WIDTH), load(panel, offset + 3 * SIMD_WIDTH)
            else:
                dense_0, dense_2 = unpack_bfloat16(load(panel, offset))
                dense_1, dense_3 = unpack_bfloat16(load(panel, offset + SIMD_WIDTH))
            value = broadcast(values[np.uint64(index)])
            sum_0, sum_1 = multiply_add(value, dense_0, sum_0), multiply_add(value, dense_1, sum_1)
            sum_2, sum_3 = multiply_add(value, dense_2, sum_2), multiply_add(value, dense_3, sum_3)
        store(result, result_offset, sum_0)
        store(result, result_offset + SIMD_WIDTH, sum_1)
        store(result, result_offset + 2 * SIMD_WIDTH, sum_2)
        store(result, result_offset + 3 * SIMD_WIDTH, sum_3)
