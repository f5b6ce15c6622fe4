"""Plain text: a document a line."""

from collections.abc import Iterator

import pyarrow as pa

from corpusvec.readers.formats.base import Reader
from corpusvec.readers.records import build_records
from corpusvec.readers.stream import FileRange, InputStream


class LineReader(Reader):
    """Reads each line that is not blank as a document."""

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        for block, _ in self.stream.iter_record_blocks(b"\n", file_range):
            yield build_records(text=[line for line in block.split(b"\n") if line and not line.isspace()])


def detect_format(stream: InputStream, head: bytes) -> Reader:
    """Return a reader for `stream`, whatever `head` contains: plain text is the last format that is tried."""
    return LineReader(stream)
