"""Arrow IPC files (Feather) and streams, in which Hugging Face's `datasets` stores its tables."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import pyarrow as pa

from corpusvec.errors import CorpusvecError
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.formats.base import Reader
from corpusvec.readers.formats.columnar import ColumnarReader, get_batch_size
from corpusvec.readers.stream import FileRange

_FILE_SIGNATURE = b"ARROW1\0\0"
_STREAM_SIGNATURE = b"\xff\xff\xff\xff"  # The continuation marker of the first message.

_IpcReader: TypeAlias = pa.ipc.RecordBatchFileReader | pa.ipc.RecordBatchStreamReader


@dataclass(frozen=True)
class ArrowReader(ColumnarReader):
    """Reads a record from each row of an Arrow file or stream. Tasks take its batches round-robin."""

    @property
    def is_splittable(self) -> bool:
        return False

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        return map(self.convert_batch, file_range.select_round_robin(self.read_columns(self.column_names)))

    def read_columns(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with _open_arrow(self.stream.file) as (reader, _):
            yield from _iter_batches(reader, names)

    def read_schema(self) -> pa.Schema:
        with _open_arrow(self.stream.file) as (reader, _):
            return reader.schema

    def sample(self, file_range: FileRange) -> tuple[Iterable[pa.RecordBatch], Fraction]:
        batches: list[pa.RecordBatch] = []
        width = file_range.end - file_range.start
        with _open_arrow(self.stream.file) as (reader, source):
            for batch_count, stored in enumerate(_iter_stored_batches(reader), 1):
                batches += map(self.convert_batch, _split_batch(stored, self.column_names))
                if isinstance(reader, pa.ipc.RecordBatchFileReader):
                    covered = Fraction(batch_count, reader.num_record_batches)
                else:
                    covered = Fraction(source.tell(), self.stream.file.size)
                if covered >= width:
                    return batches, covered
        return batches, Fraction(1)


def detect_format(file: InputFile, start: bytes) -> Reader | None:
    """Return a reader for `file`, which begins with `start`, or None if it is not in an Arrow format.

    Raises:
        CorpusvecError: The file is damaged or has no text column.
    """
    # Any binary file may begin with the marker, but a stream's first message is small and padded to 8 bytes.
    is_stream = start.startswith(_STREAM_SIGNATURE) and len(start) > 8 and start[4] % 8 == 0 and start[7] == 0
    if not (is_stream or start.startswith(_FILE_SIGNATURE)):
        return None
    with _open_arrow(file) as (reader, _):
        return ArrowReader.from_schema(file, reader.schema, lambda names: _iter_batches(reader, names))


@contextmanager
def _open_arrow(file: InputFile) -> Iterator[tuple[_IpcReader, pa.NativeFile]]:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    try:
        with file.location.open() as source:
            is_file = source.read(len(_FILE_SIGNATURE)) == _FILE_SIGNATURE
            source.seek(0)
            yield (pa.ipc.open_file if is_file else pa.ipc.open_stream)(source, options=options), source
    except (OSError, pa.ArrowException) as error:
        raise CorpusvecError(f"{file} is damaged or truncated: {str(error).splitlines()[0]}") from None


def _iter_stored_batches(reader: _IpcReader) -> Iterator[pa.RecordBatch]:
    if isinstance(reader, pa.ipc.RecordBatchFileReader):
        return map(reader.get_batch, range(reader.num_record_batches))
    return iter(reader)


def _iter_batches(reader: _IpcReader, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    for stored in _iter_stored_batches(reader):
        yield from _split_batch(stored, names)


def _split_batch(stored: pa.RecordBatch, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Yield slices of the top-level columns that contain `names`. A stored batch may be a whole table."""
    selected = [column for column in stored.schema.names if any(f"{name}.".startswith(f"{column}.") for name in names)]
    batch_size = get_batch_size(len(stored), stored.get_total_buffer_size())
    columns = stored.select(selected)
    columns.validate(full=True)  # Arrow uses the stored offsets unchecked.
    for start in range(0, len(stored), batch_size):
        yield columns.slice(start, batch_size)
