"""Exact co-occurrence counting, one matrix row at a time.

Each row is summed in a sparse accumulator (Gilbert, Moler and Schreiber 1992): a dense array of sums with a two-level
bitmap of its nonzeros, which yields them in column order without hashing or sorting. Finished rows are packed at about
three bytes per nonzero: the gap from the previous column and then the value, both as LEB128 varints.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from corpusvec.contexts.pair_arrays import BOUNDARY, Ids
from corpusvec.contexts.phrase_windows import MAX_PHRASE_SPAN, Shapes, write_window_contexts
from corpusvec.native.kernels import kernel
from corpusvec.native.simd import prefetch_read
from corpusvec.text.phrases.settings import MAX_WORDS

Int64Array = NDArray[np.int64]
Bytes = NDArray[np.uint8]
SparseAccumulator = tuple[Int64Array, Int64Array, Int64Array]

_MAX_BYTES_PER_CELL = 15  # The longest varints of an int32 gap and an int64 value.
_MERGE_THRESHOLD_BYTES = 128 << 20
_PREFETCH_DISTANCE = 12  # In occurrences of the row's word.


class PackedRows(NamedTuple):
    """Consecutive matrix rows in the packed encoding."""

    cell_counts: Ids
    """The number of nonzeros in each row."""
    data: Bytes


class CsrRows(NamedTuple):
    """Consecutive matrix rows in CSR form."""

    first_row: int
    """The index of the first row, relative to the start of its block."""
    offsets: Ids
    columns: Ids
    values: Int64Array


def count_windows(
    ids: Ids,
    weights: Int64Array,
    row_edges: Int64Array,
    shapes: Shapes | None = None,
    token_weights: Bytes | None = None,
) -> Iterator[PackedRows]:
    """Count the weighted window co-occurrences in a token sequence.

    Args:
        ids: The word id of each token, with a `BOUNDARY` after each sentence, including the last.
        weights: The weight of each distance from 1 to the window size.
        row_edges: The boundaries of the row ranges. The last is the vocabulary size.
        shapes: The `TokenLattice.shapes` of `ids`, if the vocabulary has phrases.
        token_weights: A multiplier for the pairs of each token. The default is 1.

    Yields:
        One block of counts per row range.
    """
    starts, positions = _index_occurrences(ids, row_edges[-1])
    accumulator = _create_accumulator(row_edges[-1])
    sum_rows = partial(_sum_windows, ids) if shapes is None else partial(_sum_lattice_windows, ids, shapes)
    for start_row, end_row in pairwise(row_edges):
        yield PackedRows(*sum_rows(weights, token_weights, starts[start_row : end_row + 1], positions, accumulator))


def count_pairs(
    words: Ids, contexts: Ids, weights: Ids, row_edges: Int64Array, column_count: int
) -> Iterator[PackedRows]:
    """Sum the `weights` of the pairs (`words[i]`, `contexts[i]`).

    Yields one block with `column_count` columns for each range of `row_edges`.
    """
    starts, positions = _index_occurrences(words, row_edges[-1])
    accumulator = _create_accumulator(column_count)
    for start_row, end_row in pairwise(row_edges):
        yield PackedRows(*_sum_pairs(contexts, weights, starts[start_row : end_row + 1], positions, accumulator))


def sum_blocks(blocks: Iterable[PackedRows], row_count: int, column_count: int) -> PackedRows:
    """Return the sum of `blocks`, each of shape (`row_count`, `column_count`).

    Peak memory depends on the size of the sum, not on the number of blocks.
    """
    buffered = [PackedRows(np.zeros(row_count, np.int32), np.empty(0, np.uint8))]
    pending_bytes = 0
    for block in blocks:
        buffered.append(block)
        pending_bytes += block.data.nbytes + block.cell_counts.nbytes
        if pending_bytes > max(_MERGE_THRESHOLD_BYTES, buffered[0].data.nbytes):
            buffered = [_merge_blocks(buffered, column_count)]
            pending_bytes = 0
    return _merge_blocks(buffered, column_count)


def unpack_rows(block: PackedRows, cells_per_batch: int) -> Iterator[CsrRows]:
    """Yield the rows of `block` in CSR form, in batches of about `cells_per_batch` nonzeros."""
    offsets = np.concatenate([[0], np.cumsum(block.cell_counts, dtype=np.int64)])
    split_rows = np.searchsorted(offsets, np.arange(0, offsets[-1], cells_per_batch))
    byte_offset = 0
    for start_row, end_row in pairwise(np.unique([0, *split_rows, len(block.cell_counts)])):
        batch_offsets = (offsets[start_row : end_row + 1] - offsets[start_row]).astype(np.int32)
        columns, values, byte_offset = _unpack_cells(block.data, byte_offset, batch_offsets)
        yield CsrRows(start_row, batch_offsets, columns, values)


def _merge_blocks(blocks: list[PackedRows], column_count: int) -> PackedRows:
    cursors = np.cumsum([0] + [len(block.data) for block in blocks[:-1]], dtype=np.int64)
    cell_counts = np.stack([block.cell_counts for block in blocks])
    data = np.concatenate([block.data for block in blocks])
    return PackedRows(*_sum_blocks(cell_counts, data, cursors, _create_accumulator(column_count)))


def _create_accumulator(column_count: int) -> SparseAccumulator:
    """Allocate a row's sums, a bitmap of the nonzero sums, and a bitmap of that bitmap's nonzero 64-bit words."""
    return (
        np.zeros(column_count, np.int64),
        np.zeros((column_count >> 6) + 1, np.int64),
        np.zeros((column_count >> 12) + 1, np.int64),
    )


@kernel
def accumulate_columns(sums: Int64Array, columns: Ids, values: Int64Array) -> None:
    """Add `values` to `sums[columns]` in place, like `np.add.at`, which can be many times slower."""
    for cell in range(len(columns)):
        sums[np.uint64(columns[cell])] += values[cell]


@kernel
def _index_occurrences(ids: Ids, vocabulary_size: int) -> tuple[Int64Array, Ids]:
    """Counting-sort the token positions by word: word w occurs at `positions[starts[w]:starts[w + 1]]`."""
    starts = np.zeros(vocabulary_size + 2, np.int64)
    for word in ids:
        if word != BOUNDARY:
            starts[word + 2] += 1
    for word in range(vocabulary_size):
        starts[word + 2] += starts[word + 1]
    positions = np.zeros(starts[-1] + _PREFETCH_DISTANCE, np.int32)
    for position in range(len(ids)):
        word = ids[position]
        if word != BOUNDARY:
            positions[starts[word + 1]] = position
            starts[word + 1] += 1
    return starts[:-1], positions


@kernel
def _accumulate_cell(
    sums: Int64Array, column_bitmap: Int64Array, summary_bitmap: Int64Array, column: int, value: int
) -> None:
    """Add `value` to `sums[column]` and set the column's bits in both bitmaps."""
    sums[np.uint64(column)] += value
    column_bitmap[np.uint64(column >> 6)] |= 1 << (column & 63)
    summary_bitmap[np.uint64(column >> 12)] |= 1 << (column >> 6 & 63)


@kernel
def _write_varint(data: Bytes, byte_offset: int, number: int) -> int:
    """Write `number` as a LEB128 varint at `data[byte_offset]`, and return the offset after it."""
    while number >= 128:
        data[np.uint64(byte_offset)] = number & 127 | 128
        number >>= 7
        byte_offset += 1
    data[np.uint64(byte_offset)] = number
    return byte_offset + 1


@kernel
def _read_varint(data: Bytes, byte_offset: int) -> tuple[int, int]:
    """Return the LEB128 varint at `data[byte_offset]` and the offset after it."""
    number = shift = 0
    while True:
        byte = np.int64(data[np.uint64(byte_offset)])
        number |= int(byte & 127) << shift
        byte_offset += 1
        if byte < 128:
            return number, byte_offset
        shift += 7


@kernel
def _flush_row(accumulator: SparseAccumulator, data: Bytes, byte_offset: int) -> tuple[int, int]:
    """Pack the row into `data[byte_offset:]`, clear `accumulator`, and return the nonzero count and the end offset."""
    sums, column_bitmap, summary_bitmap = accumulator
    cell_count = previous_column = 0
    for summary_index in range(len(summary_bitmap)):
        summary_bits = summary_bitmap[summary_index]
        summary_bitmap[summary_index] = 0
        while summary_bits:
            bitmap_index = summary_index << 6 | trailing_zeros(summary_bits)  # type: ignore[call-arg]
            summary_bits &= summary_bits - 1
            column_bits = column_bitmap[bitmap_index]
            column_bitmap[bitmap_index] = 0
            while column_bits:
                column = bitmap_index << 6 | trailing_zeros(column_bits)
                column_bits &= column_bits - 1
                byte_offset = _write_varint(data, byte_offset, column - previous_column)
                byte_offset = _write_varint(data, byte_offset, sums[np.uint64(column)])
                sums[np.uint64(column)] = 0
                previous_column = column
                cell_count += 1
    return cell_count, byte_offset


@kernel
def _allocate_output(starts: Int64Array, cells_per_occurrence: int, column_count: int) -> Bytes:
    """Allocate a buffer for the worst case. Only the pages that are written use physical memory."""
    max_cells = 0
    for row in range(len(starts) - 1):
        max_cells += min(column_count, cells_per_occurrence * (starts[row + 1] - starts[row]))
    return np.empty(max_cells * _MAX_BYTES_PER_CELL, np.uint8)


@kernel
def _sum_windows(
    ids: Ids,
    weights: Int64Array,
    token_weights: Bytes | None,
    starts: Int64Array,
    positions: Ids,
    accumulator: SparseAccumulator,
) -> tuple[Ids, Bytes]:
    """Count the window contexts of each row in `starts`, and return the fields of a `PackedRows`."""
    sums, column_bitmap, summary_bitmap = accumulator
    window = len(weights)
    cell_counts = np.zeros(len(starts) - 1, np.int32)
    data = _allocate_output(starts, 2 * window, len(sums))
    end = 0
    for row in range(len(cell_counts)):
        if starts[row] == starts[row + 1]:
            continue
        for occurrence in range(starts[row], starts[row + 1]):
            prefetch_read(ids, positions[occurrence + _PREFETCH_DISTANCE] - window)
            prefetch_read(ids, positions[occurrence + _PREFETCH_DISTANCE] + window)
            factor = 1 if token_weights is None else token_weights[positions[occurrence]]
            for step in (-1, 1):
                position = positions[occurrence]
                for distance in range(window):
                    position += step
                    column = ids[position]  # Index -1 wraps around to the final BOUNDARY.
                    if column == BOUNDARY:
                        break
                    _accumulate_cell(sums, column_bitmap, summary_bitmap, column, factor * weights[distance])
        cell_counts[row], end = _flush_row(accumulator, data, end)
    return cell_counts, data[:end]


@kernel
def _sum_lattice_windows(
    ids: Ids,
    shapes: Shapes,
    weights: Int64Array,
    token_weights: Bytes | None,
    starts: Int64Array,
    positions: Ids,
    accumulator: SparseAccumulator,
) -> tuple[Ids, Bytes]:
    """Count like `_sum_windows`, in a token lattice with phrases."""
    sums, column_bitmap, summary_bitmap = accumulator
    window = len(weights)
    contexts = np.empty(2 * MAX_PHRASE_SPAN + 1, np.int32)
    offsets = np.empty(2 * MAX_PHRASE_SPAN + 1, np.int32)
    cell_counts = np.zeros(len(starts) - 1, np.int32)
    data = _allocate_output(starts, 2 * window, len(sums))
    end = 0
    for row in range(len(cell_counts)):
        if starts[row] == starts[row + 1]:
            continue
        pair_count = 0
        for occurrence in range(starts[row], starts[row + 1]):
            for prefetch_position in (
                positions[occurrence + _PREFETCH_DISTANCE] - window - MAX_WORDS,
                positions[occurrence + _PREFETCH_DISTANCE] + window,
            ):
                prefetch_read(ids, prefetch_position)
                prefetch_read(shapes, 3 * prefetch_position)
            context_count = write_window_contexts(ids, shapes, positions[occurrence], window, contexts, offsets, 0)
            pair_count += context_count
            factor = 1 if token_weights is None else token_weights[positions[occurrence]]
            for pair in range(context_count):
                _accumulate_cell(
                    sums,
                    column_bitmap,
                    summary_bitmap,
                    contexts[pair],
                    factor * weights[np.uint64(abs(offsets[pair]) - 1)],
                )
        # The worst case is too large to preallocate, so the buffer grows where phrases are unusually dense.
        if end + min(pair_count, len(sums)) * _MAX_BYTES_PER_CELL > len(data):
            data = np.concatenate((data, np.empty(len(data) + len(sums) * _MAX_BYTES_PER_CELL, np.uint8)))
        cell_counts[row], end = _flush_row(accumulator, data, end)
    return cell_counts, data[:end]


@kernel
def _sum_pairs(
    contexts: Ids, weights: Ids, starts: Int64Array, positions: Ids, accumulator: SparseAccumulator
) -> tuple[Ids, Bytes]:
    """Sum the explicit pairs of each row in `starts`, and return the fields of a `PackedRows`."""
    sums, column_bitmap, summary_bitmap = accumulator
    cell_counts = np.zeros(len(starts) - 1, np.int32)
    data = _allocate_output(starts, 1, len(sums))
    end = 0
    for row in range(len(cell_counts)):
        for occurrence in range(starts[row], starts[row + 1]):
            prefetch_read(contexts, positions[occurrence + _PREFETCH_DISTANCE])
            prefetch_read(weights, positions[occurrence + _PREFETCH_DISTANCE])
            _accumulate_cell(
                sums, column_bitmap, summary_bitmap, contexts[positions[occurrence]], weights[positions[occurrence]]
            )
        cell_counts[row], end = _flush_row(accumulator, data, end)
    return cell_counts, data[:end]


@kernel
def _sum_blocks(
    block_cell_counts: Ids, packed: Bytes, cursors: Int64Array, accumulator: SparseAccumulator
) -> tuple[Ids, Bytes]:
    """Sum the blocks in `packed`, advancing their byte `cursors`. `block_cell_counts` has shape (blocks, rows)."""
    sums, column_bitmap, summary_bitmap = accumulator
    # The output fits in len(packed) bytes: merging never lengthens a gap, nor a sum beyond its terms.
    cell_counts = np.zeros(block_cell_counts.shape[1], np.int32)
    data = np.empty(len(packed), np.uint8)
    end = 0
    for row in range(len(cell_counts)):
        for block in range(len(cursors)):
            byte_offset = cursors[block]
            column = 0
            for _ in range(block_cell_counts[block, row]):
                gap, byte_offset = _read_varint(packed, byte_offset)
                value, byte_offset = _read_varint(packed, byte_offset)
                column += gap
                _accumulate_cell(sums, column_bitmap, summary_bitmap, column, value)
            cursors[block] = byte_offset
        cell_counts[row], end = _flush_row(accumulator, data, end)
    return cell_counts, data[:end]


@kernel
def _unpack_cells(data: Bytes, byte_offset: int, offsets: Ids) -> tuple[Ids, Int64Array, int]:
    """Decode the rows with CSR `offsets`, and return their columns, their values and the end offset in `data`."""
    columns = np.empty(offsets[-1], np.int32)
    values = np.empty(offsets[-1], np.int64)
    for row in range(len(offsets) - 1):
        column = 0
        for cell in range(offsets[row], offsets[row + 1]):
            gap, byte_offset = _read_varint(data, byte_offset)
            values[cell], byte_offset = _read_varint(data, byte_offset)
            column += gap
            columns[cell] = column
    return columns, values, byte_offset
