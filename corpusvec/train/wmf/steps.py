"""Kernels for one half-step of alternating least squares (ALS) on the weighted PMI objective.

With the column vectors c_j fixed, row i minimizes

    sum_j (weight_ij + background_i * background_j) * (w . c_j - target_ij)^2 + penalty_i * sum_k axis_penalty_k * w_k^2

where weight_ij and target_ij are zero for unobserved pairs. The column vectors are whitened under their background
weights, so the sum over all columns reduces to background_i * |w|^2 and only the nonzeros need visiting. Each row takes
one preconditioned gradient step with a line search, instead of solving its normal equations.

Rows are processed in bands, and columns in tiles, so that the rows of a band reuse column vectors from the CPU cache.
A group is `_GROUP_SIZE` consecutive nonzeros of a row, which share each load and store of the row's vector.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.bfloat16 import pack_bfloat16
from corpusvec.native.kernels import inline_kernel, kernel
from corpusvec.native.simd import (
    SIMD_WIDTH,
    allocate_aligned_zeros,
    broadcast,
    load,
    multiply_add,
    prefetch_read,
    reduce_sum,
    store,
    unpack_bfloat16,
)

Indices = NDArray[np.uint32]

LEVELS_PER_NAT = 1024
"""Counts are quantized to 16-bit levels: level = round(ln(count) * LEVELS_PER_NAT)."""
CHUNK_SIZE = 2 * SIMD_WIDTH
"""Vectors are padded to a multiple of this many dimensions, which is one cache line in bfloat16."""

_GROUP_SIZE = 4
_PREFETCH_GROUPS = 4
_BAND_ROWS = 192
_MIN_TILE_COLUMNS = 512
# The line search samples about _MIN_SAMPLE_SIZE + _SAMPLE_FRACTION * n of a row's n nonzeros.
_MIN_SAMPLE_SIZE = 16
_SAMPLE_FRACTION = 0.04


class CsrBlock(NamedTuple):
    """Consecutive rows of the count matrix in CSR format, with quantized counts.

    Attributes:
        first_row: The index of the block's first row in the full matrix.
        offsets: The CSR index pointer.
        columns: The column index of each nonzero.
        levels: The quantized logarithm of each count. See `LEVELS_PER_NAT`.
    """

    first_row: int
    offsets: NDArray[np.int32]
    columns: NDArray[np.int32]
    levels: NDArray[np.uint16]

    @classmethod
    def from_csr(
        cls, first_row: int, offsets: NDArray[np.int32], columns: NDArray[np.int32], counts: NDArray[Any]
    ) -> "CsrBlock":
        """Build the block that starts at `first_row` from the CSR arrays `offsets`, `columns` and `counts`."""
        logs = np.log(counts, dtype=np.float32)
        logs *= LEVELS_PER_NAT
        return cls(first_row, offsets, np.array(columns), np.rint(logs, out=logs).astype(np.uint16))


class AxisTerms(NamedTuple):
    """The terms of the objective that depend only on the row, or only on the column.

    Attributes:
        shifts: target_ij = max(ln(count_ij) - shift_i - shift_j, 0).
        background_weights: Every entry, observed or not, has the weight background_i * background_j added.
    """

    shifts: Float32Matrix
    background_weights: Float32Matrix


class LeastSquaresProblem(NamedTuple):
    """The inputs that stay constant during one half-step.

    Attributes:
        rows: The terms of the side being updated.
        columns: The terms of the fixed side. Its background weights sum to 1.
        level_weights: The weight of a nonzero, indexed by its level.
        row_weights: The sum of the weights of each row's nonzeros.
        row_penalties: The regularization strength of each row.
        axis_penalties: The regularization multiplier of each dimension.
        sampling_table: For each column, 1 / its vector's squared norm (scaled to a mean of 1) and a uniform draw.
        fixed_vectors: The whitened column vectors, from `pack_rows`.
        relaxation_factor: Multiplies the step size that the line search finds.
    """

    rows: AxisTerms
    columns: AxisTerms
    level_weights: Float32Matrix
    row_weights: Float32Matrix
    row_penalties: Float32Matrix
    axis_penalties: Float32Matrix
    sampling_table: Float32Matrix
    fixed_vectors: Float32Matrix
    relaxation_factor: float


class _Band(NamedTuple):
    """The nonzeros of up to `_BAND_ROWS` rows in CSR format. Rows are padded to full groups with zero weights."""

    offsets: NDArray[np.int64]
    columns: Indices
    weights: Float32Matrix
    weighted_targets: Float32Matrix
    """(weight + background weight) * target."""


@kernel
def pack_rows(bits: NDArray[np.uint32], packed: NDArray[np.uint32]) -> None:
    """Round the float32 bit patterns `bits` (n, width) to bfloat16, and write them to `packed` (n, width / 2)."""
    for row in range(len(bits)):
        for chunk in range(bits.shape[1] // CHUNK_SIZE):
            pack_bfloat16(bits[row, chunk * CHUNK_SIZE :], packed[row, chunk * SIMD_WIDTH :], SIMD_WIDTH)


@kernel
def sum_weights(block: CsrBlock, level_weights: Float32Matrix, sums: NDArray[np.float64]) -> None:
    """Sum `level_weights` over each row of `block`, and write the results to `sums`, indexed by matrix row."""
    for row in range(len(block.offsets) - 1):
        weight = 0.0
        for level in block.levels[block.offsets[row] : block.offsets[row + 1]]:
            weight += level_weights[level]
        sums[block.first_row + row] = weight


def update_rows(block: CsrBlock, problem: LeastSquaresProblem, vectors: Float32Matrix) -> None:
    """Take one gradient step on `problem` for each row of `block`, updating `vectors` (words, width) in place."""
    band_offsets = block.offsets[np.r_[: len(block.offsets) - 1 : _BAND_ROWS, -1]]
    capacity = np.diff(band_offsets).max() + (_BAND_ROWS + _PREFETCH_GROUPS + 1) * _GROUP_SIZE
    band = _Band(
        np.zeros(_BAND_ROWS + 1, np.int64), np.zeros(capacity, np.uint32), *np.zeros((2, capacity), np.float32)
    )
    schedule = np.zeros((capacity // _GROUP_SIZE + _PREFETCH_GROUPS, 2), np.uint32)
    gradients = allocate_aligned_zeros(_BAND_ROWS, vectors.shape[1])
    _update_bands(block, problem, vectors, band, schedule, gradients)


@kernel
def _update_bands(
    block: CsrBlock,
    problem: LeastSquaresProblem,
    vectors: Float32Matrix,
    band: _Band,
    schedule: Indices,
    gradients: Float32Matrix,
) -> None:
    """Implement `update_rows`, with `band`, `schedule` and `gradients` as scratch space."""
    row_count = len(block.offsets) - 1
    for band_start in range(0, row_count, _BAND_ROWS):
        band_size = min(_BAND_ROWS, row_count - band_start)
        first_row = block.first_row + band_start
        for row in range(band_size):
            band.offsets[row + 1] = _copy_row_to_band(block, problem, band_start + row, band, band.offsets[row])

        gradients[:] = 0
        group_count = _schedule_groups(band.columns, band.offsets[: band_size + 1], schedule)
        _accumulate_gradients(problem.fixed_vectors, band, schedule, group_count, vectors[first_row:], gradients)

        for row in range(band_size):
            matrix_row = first_row + row
            span = slice(band.offsets[row], band.offsets[row + 1])
            columns, weights = band.columns[span], band.weights[span]
            threshold = problem.row_weights[matrix_row] / np.float32(_MIN_SAMPLE_SIZE + len(columns) * _SAMPLE_FRACTION)
            sample_size = _sample_nonzeros(columns, weights, problem.sampling_table, threshold)
            _apply_gradient_step(
                problem,
                matrix_row,
                vectors[matrix_row],
                gradients[row],
                band.columns[span.start :],
                weights[:sample_size],
            )


@kernel
def _copy_row_to_band(block: CsrBlock, problem: LeastSquaresProblem, row: int, band: _Band, offset: int) -> int:
    """Write the columns, weights and weighted targets of `row` to `band` at `offset`, and return the padded end."""
    row_shift = problem.rows.shifts[block.first_row + row]
    row_background = problem.rows.background_weights[block.first_row + row]
    column_shifts, column_backgrounds = problem.columns
    level_weights = problem.level_weights
    span = slice(block.offsets[row], block.offsets[row + 1])
    columns, levels = block.columns[span], block.levels[span]
    band_columns = band.columns[offset:]
    weights = band.weights[offset:]
    weighted_targets = band.weighted_targets[offset:]
    for index in range(len(columns)):
        column = np.uint32(columns[index])
        weight = level_weights[levels[index]]
        log_count = np.float32(levels[index]) * np.float32(1 / LEVELS_PER_NAT)
        target = max(log_count - row_shift - column_shifts[column], np.float32(0))
        weighted_target = (weight + row_background * column_backgrounds[column]) * target
        band_columns[index] = column
        weights[index] = weight
        weighted_targets[index] = weighted_target
    padded_length = -(-len(columns) // _GROUP_SIZE) * _GROUP_SIZE
    for index in range(len(columns), padded_length):
        band_columns[index] = weights[index] = weighted_targets[index] = 0
    return offset + padded_length


@kernel
def _schedule_groups(columns: Indices, offsets: NDArray[np.int64], schedule: Indices) -> int:
    """Fill `schedule` with the (row, offset) of each group of a band, tile by tile, and return the group count."""
    cursors = offsets[:-1].copy()
    group_count = 0
    tile_end = _MIN_TILE_COLUMNS
    while group_count * _GROUP_SIZE < offsets[-1]:
        for row in range(len(cursors)):
            offset = cursors[row]
            while offset < offsets[row + 1] and columns[offset] < tile_end:
                schedule[group_count, 0], schedule[group_count, 1] = row, offset
                group_count += 1
                offset += _GROUP_SIZE
            cursors[row] = offset
        # Columns are sorted by frequency, and rare ones are shared by few rows, so later tiles can be wider.
        tile_end += max(_MIN_TILE_COLUMNS, tile_end // 16)
    # `_accumulate_gradients` reads one extra entry. A stale row from the previous band could be out of bounds.
    schedule[group_count] = 0
    return group_count


@kernel
def _accumulate_gradients(
    fixed_vectors: Float32Matrix,
    band: _Band,
    schedule: Indices,
    group_count: int,
    vectors: Float32Matrix,
    gradients: Float32Matrix,
) -> None:
    """Add sum_j (weighted_target_ij - weight_ij * w_i . c_j) * c_j to `gradients[i]` for each row i of `band`.

    The loop is software-pipelined: each iteration accumulates the previous group's residuals, computes the current
    group's dot products, and prefetches a later group.
    """
    stride = fixed_vectors.shape[1]
    _, columns, weights, weighted_targets = band
    zero = broadcast(np.float32(0))
    previous_group = _get_vector_offsets(columns, 0, stride)
    previous_row_offset = 0
    residuals = zero, zero, zero, zero
    for index in range(group_count + 1):
        row_offset = schedule[index, 0] * 2 * stride
        offset = schedule[index, 1]
        group = _get_vector_offsets(columns, offset, stride)
        prefetch_group = _get_vector_offsets(columns, schedule[index + _PREFETCH_GROUPS, 1], stride)
        dots = zero, zero, zero, zero
        for lane in range(0, stride, SIMD_WIDTH):
            dots = _accumulate_group_dots(fixed_vectors, group, prefetch_group, lane, vectors, row_offset, dots)
            low = load(gradients, previous_row_offset + 2 * lane)
            high = load(gradients, previous_row_offset + 2 * lane + SIMD_WIDTH)
            for member in range(_GROUP_SIZE):
                column_low, column_high = unpack_bfloat16(load(fixed_vectors, previous_group[member] + lane))
                low = multiply_add(column_low, residuals[member], low)
                high = multiply_add(column_high, residuals[member], high)
            store(gradients, previous_row_offset + 2 * lane, low)
            store(gradients, previous_row_offset + 2 * lane + SIMD_WIDTH, high)
        previous_group, previous_row_offset = group, row_offset
        residuals = (
            broadcast(weighted_targets[offset] - weights[offset] * reduce_sum(dots[0])),
            broadcast(weighted_targets[offset + 1] - weights[offset + 1] * reduce_sum(dots[1])),
            broadcast(weighted_targets[offset + 2] - weights[offset + 2] * reduce_sum(dots[2])),
            broadcast(weighted_targets[offset + 3] - weights[offset + 3] * reduce_sum(dots[3])),
        )


@kernel
def _sample_nonzeros(columns: Indices, weights: Float32Matrix, sampling_table: Float32Matrix, threshold: float) -> int:
    """Importance-sample one row's nonzeros for the curvature estimate, move them to the front, and return their count.

    Entry i is kept with probability min(1, weights[i] * squared_norm / threshold), and its weight is divided by that
    probability. The norm matters because missing a long column vector would make the step overshoot.
    """
    sample_size = np.uint32(0)
    for index in range(len(columns)):
        column, weight = columns[index], weights[index]
        min_weight = threshold * sampling_table[column, 0]
        columns[sample_size], weights[sample_size] = column, max(weight, min_weight)
        sample_size += np.uint32(weight > min_weight * sampling_table[column, 1])
    return int(sample_size)


@kernel
def _apply_gradient_step(
    problem: LeastSquaresProblem,
    row: int,
    vector: Float32Matrix,
    gradient: Float32Matrix,
    columns: Indices,
    weights: Float32Matrix,
) -> None:
    """Move `vector` along its Jacobi-preconditioned negative gradient, to the minimum of the quadratic on that line.

    `gradient` is the row's result from `_accumulate_gradients`, and is overwritten with the search direction.
    The curvature is estimated from the sample in `columns` and `weights`.
    """
    background = problem.rows.background_weights[row]
    penalty = problem.row_penalties[row]
    row_weight = problem.row_weights[row]
    fixed_vectors = problem.fixed_vectors
    stride = fixed_vectors.shape[1]
    axis_penalties = problem.axis_penalties

    slope = curvature = np.float32(0)
    for axis in range(len(vector)):
        diagonal_hessian = background + penalty * axis_penalties[axis]
        negative_gradient = gradient[axis] - diagonal_hessian * vector[axis]
        gradient[axis] = direction = negative_gradient / (diagonal_hessian + row_weight)
        slope += negative_gradient * direction
        curvature += diagonal_hessian * direction * direction

    zero = broadcast(np.float32(0))
    for offset in range(0, len(weights), _GROUP_SIZE):
        group = _get_vector_offsets(columns, offset, stride)
        prefetch_group = _get_vector_offsets(columns, offset + _PREFETCH_GROUPS * _GROUP_SIZE, stride)
        dots = zero, zero, zero, zero
        for lane in range(0, stride, SIMD_WIDTH):
            dots = _accumulate_group_dots(fixed_vectors, group, prefetch_group, lane, gradient, 0, dots)
        for member in range(min(_GROUP_SIZE, len(weights) - offset)):
            curvature += weights[offset + member] * reduce_sum(dots[member]) ** 2

    if curvature > 0:
        step_size = np.float32(problem.relaxation_factor * slope / curvature)
        for axis in range(len(vector)):
            vector[axis] += step_size * gradient[axis]


@inline_kernel
def _get_vector_offsets(columns: Indices, offset: int, stride: int) -> tuple[int, int, int, int]:
    """Return the element offsets of the column vectors of the group that starts at `columns[offset]`."""
    start = np.uint32(offset)
    return (
        columns[start] * stride,
        columns[start + 1] * stride,
        columns[start + 2] * stride,
        columns[start + 3] * stride,
    )


@inline_kernel
def _accumulate_group_dots(
    fixed_vectors: Float32Matrix,
    group: Any,
    prefetch_group: Any,
    lane: int,
    vectors: Float32Matrix,
    row_offset: int,
    dots: Any,
) -> Any:
    """Return `dots` plus one chunk of a row's products with `group`, and prefetch that chunk of `prefetch_group`."""
    for member in range(_GROUP_SIZE):
        prefetch_read(fixed_vectors, prefetch_group[member] + lane)
    low, high = load(vectors, row_offset + 2 * lane), load(vectors, row_offset + 2 * lane + SIMD_WIDTH)
    return (
        _accumulate_dot(load(fixed_vectors, group[0] + lane), low, high, dots[0]),
        _accumulate_dot(load(fixed_vectors, group[1] + lane), low, high, dots[1]),
        _accumulate_dot(load(fixed_vectors, group[2] + lane), low, high, dots[2]),
        _accumulate_dot(load(fixed_vectors, group[3] + lane), low, high, dots[3]),
    )


@inline_kernel
def _accumulate_dot(packed: Any, low: Any, high: Any, sums: Any) -> Any:
    column_low, column_high = unpack_bfloat16(packed)
    return multiply_add(column_high, high, multiply_add(column_low, low, sums))
