"""Reads and writes Parquet parts one row group at a time, so that memory use is independent of the file size."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sparkutils.errors import JobError
from sparkutils.storage.location import Location


@contextmanager
def open_part_writer(part: Location, schema: pa.Schema, **options: Any) -> Iterator[pq.ParquetWriter]:
    """Write the Parquet file `part` atomically, with page checksums to detect corruption.

    Args:
        part: The file, which is created only if the block succeeds.
        schema: The schema of its rows.
        **options: Further arguments for `pyarrow.parquet.ParquetWriter`.

    Yields:
        The writer.
    """
    defaults = {"compression": "snappy", "use_dictionary": False, "write_statistics": False}
    with (
        part.create() as stream,
        pq.ParquetWriter(stream, schema, write_page_checksum=True, **(defaults | options)) as writer,
    ):
        yield writer


def write_part(part: Location, schema: pa.Schema, batches: Iterable[pa.RecordBatch], **options: Any) -> int:
    """Write each of `batches` as a row group and return the row count. See `open_part_writer` for other arguments."""
    row_count = 0
    with open_part_writer(part, schema, **options) as writer:
        for batch in batches:
            if batch.num_rows:
                writer.write_batch(batch, row_group_size=batch.num_rows)
                row_count += batch.num_rows
    return row_count


def read_part(
    part: Location, columns: Sequence[str] | None = None, groups: Iterable[int] | None = None
) -> Iterator[pa.RecordBatch]:
    """Read a Parquet part.

    Args:
        part: The file.
        columns: The columns to read. The default is all.
        groups: The indices of the row groups to read. The default is all.

    Yields:
        One batch per row group.

    Raises:
        JobError: The file is corrupt or missing.
    """
    with _open_part(part) as file:
        group_indices = range(file.num_row_groups) if groups is None else groups
        for group in group_indices:
            yield from file.read_row_group(group, columns, use_threads=False).to_batches()


def count_row_groups(part: Location) -> int:
    """Return the number of row groups in `part`."""
    with _open_part(part) as file:
        return int(file.num_row_groups)


def count_stored_values(part: Location, column: str) -> int:
    """Return the number of values in `column` of `part`, reading only the footer.

    `column` is a path such as `ids.list.element`. An empty list counts as one value.
    """
    with _open_part(part) as file:
        chunks = (
            file.metadata.row_group(group).column(column_index)
            for group in range(file.num_row_groups)
            for column_index in range(file.metadata.num_columns)
        )
        return sum(chunk.num_values for chunk in chunks if chunk.path_in_schema == column)


def count_values(part: Location, column: str) -> Counter[Any]:
    """Count the occurrences of each value in `column` of `part`, which has either no nulls or no statistics.

    A row group is not read if its statistics show that it contains a single distinct value.
    """
    counts: Counter[Any] = Counter()
    with _open_part(part) as file:
        column_index = file.schema.names.index(column)
        for group_index, group in enumerate(map(file.metadata.row_group, range(file.num_row_groups))):
            statistics = group.column(column_index).statistics
            if statistics and statistics.has_min_max and statistics.min == statistics.max:
                counts[statistics.min] += group.num_rows
            else:
                value_counts = file.read_row_group(group_index, [column], use_threads=False)[column].value_counts()
                counts.update({row["values"]: row["counts"] for row in value_counts.to_pylist()})
    return counts


@contextmanager
def _open_part(part: Location) -> Iterator[pq.ParquetFile]:
    try:
        with part.open() as source:
            yield pq.ParquetFile(source, page_checksum_verification=True)
    except (OSError, pa.ArrowInvalid) as error:
        cause = str(error).splitlines()[0]
        raise JobError(f"{part} is damaged or lost ({cause}): delete its directory and run again") from None


def read_table(parts: Iterable[Location], schema: pa.Schema) -> pa.Table:
    """Read the columns of `schema` from all `parts` into one in-memory table."""
    return pa.Table.from_batches([batch for part in parts for batch in read_part(part, schema.names)], schema)


def add_utc_time_zone(schema: pa.Schema, file: pq.ParquetFile) -> pa.Schema:
    """Return `schema` with the INT96 columns of `file` in UTC. Spark stores instants so, and Arrow reads no zone."""
    int96_names = {column.path for column in file.schema if column.physical_type == "INT96"}
    return pa.schema(
        field.with_type(pa.timestamp("us", "UTC")) if field.name in int96_names else field for field in schema
    )
