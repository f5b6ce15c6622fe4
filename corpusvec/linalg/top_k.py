"""Exact top-k cosine search. Selection is fused with the matrix product, so no matrix of scores is stored."""

import numpy as np
from numpy.typing import NDArray

from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.dense_matmul import TILE_ROWS, multiply_tile, pack_panels
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.native.kernels import inline_kernel, kernel, map_in_threads
from corpusvec.native.simd import SIMD_WIDTH, broadcast, load, maximum, multiply_add, reduce_sum, store

_QUERY_BLOCK_SIZE = 16 * SIMD_WIDTH
_CACHE_BLOCK_ROWS = 16 * TILE_ROWS
_BELOW_ANY_COSINE = -2.0


def find_top_cosines(
    queries: Float32Matrix,
    matrix: Float32Matrix,
    inverse_norms: NDArray[np.float32],
    count: int,
    excluded_rows: NDArray[np.int64],
) -> tuple[NDArray[np.int64], Float32Matrix]:
    """Find the rows of `matrix` with the highest cosine for each query, on all cores.

    Args:
        queries: Finite vectors of any norm.
        matrix: The candidates, C-contiguous. They are not copied.
        inverse_norms: 1 / |row| for each row of `matrix`.
        count: The number of results for each query. Each query must have as many candidates.
        excluded_rows: For each query, a row that is not a candidate, or -1.

    Returns:
        Row indices and cosines, each of shape (len(queries), count), highest first. Ties go to the lower index.
    """
    indices = np.full((len(queries), count), -1, np.int64)
    cosines = np.full((len(queries), count), _BELOW_ANY_COSINE, np.float32)
    if not indices.size:
        return indices, cosines
    # A read-only view, so that memory-mapped and writable matrices share one compiled kernel.
    rows = np.pad(matrix, [(0, TILE_ROWS), (0, 0)]) if len(matrix) < TILE_ROWS else matrix.view(np.ndarray)
    rows.flags.writeable = False

    def search_block(start: int) -> None:
        block = slice(start, start + _QUERY_BLOCK_SIZE)
        panels = pack_panels(normalize_rows(queries[block]).T)
        _fill_heaps(panels, rows, np.asarray(inverse_norms), excluded_rows[block], indices[block], cosines[block])
        order = np.lexsort((indices[block], -cosines[block]))
        indices[block] = np.take_along_axis(indices[block], order, axis=1)
        cosines[block] = np.take_along_axis(cosines[block], order, axis=1)

    map_in_threads(search_block, range(0, len(queries), _QUERY_BLOCK_SIZE))
    return indices, cosines


@kernel
def _fill_heaps(
    panels: Float32Matrix,
    rows: Float32Matrix,
    inverse_norms: NDArray[np.float32],
    excluded_rows: NDArray[np.int64],
    indices: NDArray[np.int64],
    cosines: Float32Matrix,
) -> None:
    """Keep each query's best rows in a min-heap. A SIMD lane is a query, so one test rejects a whole tile."""
    depth = rows.shape[1]
    row_count = len(inverse_norms)
    query_count = len(indices)
    # The negated root of each heap. The lanes that pad the last panel accept nothing.
    negated_thresholds = np.full(len(panels) * SIMD_WIDTH, _BELOW_ANY_COSINE, np.float32)
    negated_thresholds[:query_count] = -cosines[:, 0]
    products = np.empty((TILE_ROWS, SIMD_WIDTH), np.float32)
    zero = broadcast(np.float32(0))
    for block_start in range(0, row_count, _CACHE_BLOCK_ROWS):
        for panel in range(len(panels)):
            first_query = panel * SIMD_WIDTH
            for start in range(block_start, min(block_start + _CACHE_BLOCK_ROWS, row_count), TILE_ROWS):
                first_row = min(start, len(rows) - TILE_ROWS)  # The last tile overlaps the previous one.
                tile = multiply_tile(rows, first_row, panels, first_query * depth, depth, zero)
                bias = load(negated_thresholds, first_query)
                excess = zero
                for offset, sums in enumerate(tile):
                    scale = broadcast(inverse_norms[min(first_row + offset, row_count - 1)])
                    excess = maximum(excess, multiply_add(sums, scale, bias))
                    store(products, offset * SIMD_WIDTH, sums)
                if reduce_sum(excess) == 0:
                    continue
                for row in range(start, min(start + TILE_ROWS, row_count)):
                    for query in range(first_query, min(first_query + SIMD_WIDTH, query_count)):
                        cosine = products[row - first_row, query - first_query] * inverse_norms[row]
                        if cosine > -negated_thresholds[query] and row != excluded_rows[query]:
                            _replace_root(indices[query], cosines[query], row, cosine)
                            negated_thresholds[query] = -cosines[query, 0]


@inline_kernel
def _replace_root(indices: NDArray[np.int64], cosines: NDArray[np.float32], index: int, cosine: float) -> None:
    """Replace the worst entry of a heap and sift down. Among equal cosines, the higher index is worse."""
    parent = 0
    child = 1
    while child < len(indices):
        if child + 1 < len(indices) and (cosines[child + 1], indices[child]) < (cosines[child], indices[child + 1]):
            child += 1
        if cosines[child] >= cosine:  # `index` is higher than any in the heap.
            break
        indices[parent] = indices[child]
        cosines[parent] = cosines[child]
        parent = child
        child = 2 * parent + 1
    indices[parent] = index
    cosines[parent] = cosine
