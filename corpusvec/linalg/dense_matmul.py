"""Dense matrix products. Each output row is bit-identical in any batch, which BLAS does not guarantee."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusvec.linalg import Float32Matrix, Float64Matrix
from corpusvec.native.kernels import Result, inline_kernel, kernel, map_in_threads
from corpusvec.native.simd import (
    SIMD_WIDTH,
    allocate_aligned_zeros,
    broadcast,
    load,
    multiply_add,
    round_up_to_lanes,
    store,
)

TILE_ROWS = 6
"""The rows of one register tile. Their accumulators fill twelve of AVX2's sixteen registers."""

_CACHE_BLOCK_ROWS = 32 * TILE_ROWS
_THREAD_BLOCK_ROWS = 4096


@inline_kernel
def multiply_tile(rows: Float32Matrix, first_row: int, panel: Float32Matrix, offset: int, depth: int, bias: Any) -> Any:
    """Multiply `TILE_ROWS` consecutive rows by a panel of `SIMD_WIDTH` columns, accumulating in registers.

    Args:
        rows: The left operand. A `depth` above its width continues into the following rows.
        first_row: The index of the tile's first row.
        panel: Contains the right operand as `depth` consecutive SIMD vectors.
        offset: The index of the operand's first element in `panel`.
        depth: The inner dimension of the product.
        bias: The SIMD vector that initializes every accumulator.

    Returns:
        One SIMD vector for each row of the tile.
    """
    sum_0 = sum_1 = sum_2 = sum_3 = sum_4 = sum_5 = bias
    # Unsigned indices avoid numba's check for negative ones.
    row = np.uint64(first_row)
    for index in range(depth):
        weights = load(panel, offset + index * SIMD_WIDTH)
        column = np.uint64(index)
        sum_0 = multiply_add(broadcast(rows[row, column]), weights, sum_0)
        sum_1 = multiply_add(broadcast(rows[row + np.uint64(1), column]), weights, sum_1)
        sum_2 = multiply_add(broadcast(rows[row + np.uint64(2), column]), weights, sum_2)
        sum_3 = multiply_add(broadcast(rows[row + np.uint64(3), column]), weights, sum_3)
        sum_4 = multiply_add(broadcast(rows[row + np.uint64(4), column]), weights, sum_4)
        sum_5 = multiply_add(broadcast(rows[row + np.uint64(5), column]), weights, sum_5)
    return sum_0, sum_1, sum_2, sum_3, sum_4, sum_5


def round_up_to_tiles(row_count: int) -> int:
    """Return the smallest multiple of `TILE_ROWS` that is at least `row_count`."""
    return -(-row_count // TILE_ROWS) * TILE_ROWS


def pack_panels(matrix: np.ndarray) -> Float32Matrix:
    """Return the columns of `matrix` as zero-padded panels for `multiply_tile`, of shape (n, depth, `SIMD_WIDTH`)."""
    depth, width = matrix.shape
    padded_matrix = np.pad(matrix, [(0, 0), (0, round_up_to_lanes(width) - width)])
    panels = allocate_aligned_zeros(padded_matrix.size // SIMD_WIDTH, SIMD_WIDTH).reshape(-1, depth, SIMD_WIDTH)
    panels[:] = padded_matrix.reshape(depth, -1, SIMD_WIDTH).swapaxes(0, 1)
    return panels


class LinearMap:
    """Right-multiplies rows by a fixed `matrix`, in float32."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._width = matrix.shape[1]
        self._panels = pack_panels(matrix)

    def __call__(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Return `rows @ matrix`, written to `out` if given. `out` may be `rows` itself."""
        out = np.empty((len(rows), self._width), np.float32) if out is None else out
        for start in range(0, len(rows), _CACHE_BLOCK_ROWS):
            block = rows[start : start + _CACHE_BLOCK_ROWS]
            tiles = np.zeros((round_up_to_tiles(len(block)), block.shape[1]), np.float32)
            tiles[: len(block)] = block
            out[start : start + len(block)] = _multiply_panels(tiles, self._panels)[: len(block), : self._width]
        return out


def map_row_blocks(function: Callable[..., Result], *arrays: NDArray[Any]) -> list[Result]:
    """Call `function` on matching blocks of rows of `arrays`, on all cores, and return its results in order."""
    starts = range(0, len(arrays[0]), _THREAD_BLOCK_ROWS)
    return map_in_threads(
        lambda start: function(*(array[start : start + _THREAD_BLOCK_ROWS] for array in arrays)), starts
    )


def rotate_rows(matrix: Float32Matrix, rotation: Float64Matrix, out: Float32Matrix | None = None) -> Float32Matrix:
    """Return `matrix @ rotation`, computed on all cores and written to `out`, or over `matrix` by default."""
    out = matrix[:, : rotation.shape[1]] if out is None else out
    map_row_blocks(LinearMap(rotation), matrix, out)
    return out


@kernel
def _multiply_panels(rows: Float32Matrix, panels: Float32Matrix) -> Float32Matrix:
    """Multiply `rows` (n, depth), n a multiple of `TILE_ROWS`, by `panels` (panel count, depth, `SIMD_WIDTH`)."""
    depth = rows.shape[1]
    width = len(panels) * SIMD_WIDTH
    out = np.empty((len(rows), width), np.float32)
    for row in range(0, len(rows), TILE_ROWS):
        for panel in range(len(panels)):
            tile = multiply_tile(rows, row, panels, panel * depth * SIMD_WIDTH, depth, broadcast(np.float32(0)))
            for offset, sums in enumerate(tile):
                store(out, (row + offset) * width + panel * SIMD_WIDTH, sums)
    return out
