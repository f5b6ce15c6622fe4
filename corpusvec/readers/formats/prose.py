"""Hard-wrapped text, or any text that `documents.format` calls prose: a file is a document."""

import re
from collections.abc import Iterator

import pyarrow as pa

from corpusvec.readers.formats.base import Reader
from corpusvec.readers.formats.whole_file import WholeFileReader
from corpusvec.readers.records import build_records
from corpusvec.readers.settings import MB
from corpusvec.readers.stream import FileRange, InputStream
from corpusvec.text.markup.wrapping import is_wrapped, unwrap_paragraphs

MAX_DOCUMENT_BYTES = 8 * MB
_SAMPLE_BYTES = 2**15
_PASSAGE_END = rb"(?:[.!?]|\xe3\x80\x82)\r?\n"  # The last is the Chinese full stop.
_PASSAGE = re.compile(rb".+?(?:%b|\Z)" % _PASSAGE_END, re.DOTALL)


class ProseReader(WholeFileReader):
    """Reads a hard-wrapped file as one document, with a paragraph on each line."""

    def transform_text(self, text: str) -> str:
        return unwrap_paragraphs(text)


class PassageReader(ProseReader):
    """Reads a large hard-wrapped file as many documents, split wherever a line ends a sentence."""

    @property
    def is_splittable(self) -> bool:
        return self.stream.is_splittable

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        for block, _ in self.stream.iter_record_blocks(_PASSAGE_END, file_range):
            yield build_records(
                text=[self.decode_document(passage) for passage in _PASSAGE.findall(block) if passage.strip()]
            )


def detect_format(stream: InputStream, head: bytes) -> Reader | None:
    """Return a reader for `stream` if it is in this format, judging by `head`, its first lines, or else None."""
    settings = stream.file.settings
    if settings.format:
        return ProseReader(stream)
    if settings.markup not in (None, "plain") or not is_wrapped(
        head[:_SAMPLE_BYTES].decode(errors="replace").split("\n")
    ):
        return None
    return ProseReader(stream) if stream.file.size <= MAX_DOCUMENT_BYTES else PassageReader(stream)
