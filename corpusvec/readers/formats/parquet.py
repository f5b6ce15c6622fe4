"""Parquet tables, such as Hugging Face's."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction

import pyarrow as pa
import pyarrow.parquet as pq

from corpusvec.errors import CorpusvecError
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.formats.base import Reader
from corpusvec.readers.formats.columnar import SAMPLE_ROWS, ColumnarReader, get_batch_size
from corpusvec.readers.settings import MB
from corpusvec.readers.stream import FileRange
from corpusvec.readers.tables.delta_parquet import DeltaParquetFile
from sparkutils.storage.parquet import add_utc_time_zone


@dataclass(frozen=True)
class ParquetReader(ColumnarReader):
    """Reads a record from each row of a Parquet file."""

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        with _open_parquet(self.stream.file) as table:
            for index, start, end in _iter_row_groups(table):
                # A row group can only be read from its start, so its batches are assigned round-robin.
                group_range = FileRange(
                    (file_range.start - start) / (end - start),
                    (file_range.end - start) / (end - start),
                    file_range.round_robin_count,
                )
                yield from group_range.select_round_robin(self._read_row_group(table, index))

    def read_columns(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with _open_parquet(self.stream.file) as table:
            for index, _, _ in _iter_row_groups(table):
                yield from _iter_batches(table, index, names)

    def read_schema(self) -> pa.Schema:
        with _open_parquet(self.stream.file) as table:
            return add_utc_time_zone(table.schema_arrow, table)

    def sample(self, file_range: FileRange) -> tuple[Iterable[pa.RecordBatch], Fraction]:
        batches = []
        covered = Fraction(0)
        with _open_parquet(self.stream.file) as table:
            for batch, fraction in self._iter_batches_from(table, file_range.start):
                batches.append(batch)
                covered += fraction
                if covered >= file_range.end - file_range.start:
                    break
        return batches, covered

    def _iter_batches_from(self, table: pq.ParquetFile, start: Fraction) -> Iterator[tuple[pa.RecordBatch, Fraction]]:
        """Yield batches with their file fractions. Row groups are weighted by bytes, as rows vary in length."""
        groups = list(map(table.metadata.row_group, range(table.num_row_groups)))
        total = sum(group.total_byte_size for group in groups)
        position = Fraction(0)
        for index, _, _ in _iter_row_groups(table):
            group_fraction = Fraction(groups[index].total_byte_size, total)
            if position + group_fraction <= start:
                position += group_fraction
                continue
            for batch in self._read_row_group(table, index):
                fraction = group_fraction * len(batch) / groups[index].num_rows
                position += fraction
                if position > start:
                    yield batch, fraction

    def _read_row_group(self, table: pq.ParquetFile, index: int) -> Iterator[pa.RecordBatch]:
        return map(self.convert_batch, _iter_batches(table, index, self.column_names))


def detect_format(file: InputFile) -> Reader | None:
    """Return a reader for `file`, or None if it is not Parquet. Raise `CorpusvecError` if it has no text column."""
    with file.location.open() as stored:
        if stored.read(4) != b"PAR1":
            return None
    with _open_parquet(file) as table:
        return ParquetReader.from_schema(
            file, table.schema_arrow, lambda names: table.iter_batches(SAMPLE_ROWS, columns=names, use_threads=False)
        )


@contextmanager
def _open_parquet(file: InputFile) -> Iterator[pq.ParquetFile]:
    try:
        with file.location.open() as stored:
            options: dict[str, object] = {"buffer_size": MB, "pre_buffer": False, "page_checksum_verification": True}
            options["coerce_int96_timestamp_unit"] = "us"  # Nanoseconds overflow outside the years 1678 to 2261.
            yield DeltaParquetFile(stored, file.delta, **options) if file.delta else pq.ParquetFile(stored, **options)
    except (OSError, pa.ArrowException) as error:
        raise CorpusvecError(f"{file} is damaged or truncated: {str(error).splitlines()[0]}") from None


def _iter_row_groups(table: pq.ParquetFile) -> Iterator[tuple[int, Fraction, Fraction]]:
    """Yield each row group's index, and its start and end as fractions of the rows."""
    first_row = 0
    total = table.metadata.num_rows
    for index in range(table.num_row_groups):
        if rows := table.metadata.row_group(index).num_rows:
            yield index, Fraction(first_row, total), Fraction(first_row + rows, total)
            first_row += rows


def _iter_batches(table: pq.ParquetFile, index: int, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Yield the columns `names` of the row group `index`."""
    group = table.metadata.row_group(index)
    return table.iter_batches(get_batch_size(group.num_rows, group.total_byte_size), [index], names, use_threads=False)
