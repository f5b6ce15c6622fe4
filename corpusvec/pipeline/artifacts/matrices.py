"""The co-occurrence and SPPMI matrices in Parquet: one row per word, with lists of context ids and values."""

import io
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from corpusvec.native.kernels import map_in_threads
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput
from sparkutils.storage.parquet import read_part, write_part

CELLS_PER_ROW_GROUP = 2_000_000
_CONTEXT_TOTALS_FILE = "_context_totals.npy"


class RowGroup(NamedTuple):
    """The rows of consecutive words in CSR form. Every word has a row, which may be empty."""

    first_row: int
    offsets: NDArray[np.int32]
    columns: NDArray[np.int32]
    values: NDArray[Any]


def write_rows(part: Location, groups: Iterable[RowGroup], value_type: pa.DataType) -> None:
    """Write each of `groups` as a row group of the Parquet file `part`, with values of `value_type`."""
    # Non-nullable lists are faster to write and read.
    fields = [
        ("word_id", pa.int32()),
        ("context_ids", pa.list_(pa.field("element", pa.int32(), nullable=False))),
        ("values", pa.list_(pa.field("element", value_type, nullable=False))),
    ]
    schema = pa.schema([pa.field(name, data_type, nullable=False) for name, data_type in fields])

    def to_record_batch(group: RowGroup) -> pa.RecordBatch:
        words = np.arange(group.first_row, group.first_row + len(group.offsets) - 1, dtype=np.int32)
        contexts = pa.ListArray.from_arrays(group.offsets, group.columns, fields[1][1])
        values = pa.ListArray.from_arrays(group.offsets, group.values, fields[2][1])
        return pa.record_batch([words, contexts, values], schema=schema)

    # Delta encoding shrinks sorted ids and small counts to a sixth, and is much faster than compression.
    delta_columns = ["context_ids", "values"] if pa.types.is_integer(value_type) else ["context_ids"]
    encodings = {f"{name}.list.element": "DELTA_BINARY_PACKED" for name in delta_columns}
    write_part(
        part,
        schema,
        map(to_record_batch, groups),
        compression="none",
        column_encoding=encodings,
        write_batch_size=1 << 16,
    )


def read_rows(part: Location) -> Iterator[RowGroup]:
    """Yield the row groups of the matrix file `part`."""
    for batch in read_part(part):
        contexts = batch["context_ids"]
        values = batch["values"]
        first_row = batch["word_id"][0].as_py()
        yield RowGroup(first_row, contexts.offsets.to_numpy(), contexts.values.to_numpy(), values.values.to_numpy())


def get_matrix_shape(output: StageOutput) -> tuple[int, int]:
    """Return (word count, context count) for the matrix in `output`."""
    return output.counters["words"], output.counters["contexts"]


def to_csr(groups: Iterable[RowGroup], column_count: int) -> sparse.csr_array:
    """Stack consecutive `groups` into one matrix with `column_count` columns."""
    _, offsets, indices, values = zip(*groups, strict=True)
    starts = np.cumsum(np.concatenate([[0], *map(np.diff, offsets)]))
    indptr = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    return sparse.csr_array((np.concatenate(values), np.concatenate(indices), indptr), (len(starts) - 1, column_count))


def read_matrix(output: StageOutput) -> sparse.csr_array:
    """Read the entire matrix in `output` into memory, as int64 counts or float32 SPPMI."""
    parts = map_in_threads(lambda part: list(read_rows(part)), output.list_parts())
    return to_csr((group for groups in parts for group in groups), get_matrix_shape(output)[1])


def write_context_totals(directory: Location, totals: NDArray[np.int64]) -> None:
    """Write `totals`, the column sums of the co-occurrence matrix, to `directory`."""
    with (directory / _CONTEXT_TOTALS_FILE).create() as stream:
        np.save(stream, totals)


def read_context_totals(directory: Location) -> NDArray[np.int64]:
    """Return the column sums of the co-occurrence matrix in `directory`."""
    return np.asarray(np.load(io.BytesIO((directory / _CONTEXT_TOTALS_FILE).read())))
