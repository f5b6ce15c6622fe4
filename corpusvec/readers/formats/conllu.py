"""CoNLL-U: each sentence is a document, which is left unchanged for the stages that read dependency trees."""

import re
from collections.abc import Iterator

import pyarrow as pa

from corpusvec.errors import CorpusvecError
from corpusvec.readers.formats.base import Reader
from corpusvec.readers.records import build_records, build_truncated_record
from corpusvec.readers.stream import FileRange, InputStream
from corpusvec.text.conllu import parse_forms

_START = re.compile(rb"(?:\s|#[^\n]*+)*+(?:1(?:-\d+)?|0\.1)(?:\t[^\t\n]*+){5}\t(?:\d+|_)(?:\t[^\t\n]*+){3}(?:\n|\Z)")
_BLANK_LINES = re.compile(rb"\n\s*\n")


class ConlluReader(Reader):
    """Reads and validates the sentences of a treebank."""

    def get_markup(self, lang: str) -> str:
        return "conllu"

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        # The separator ends at the next sentence, so that a run of blank lines matches only once.
        for block, is_last in self.stream.iter_record_blocks(rb"\n[ \t\r]{0,64}\n(?=[#\d])", file_range):
            sentences = [lines.strip(b" \n") + b"\n\n" for lines in _BLANK_LINES.split(block) if lines.strip()]
            if is_last and sentences and self.stream.file.settings.partial and not block.endswith(b"\n"):
                sentences.pop()
                yield build_truncated_record()
            batch = build_records(text=sentences)
            try:
                parse_forms(batch["text"].filter(batch["dropped"].is_null()))
            except CorpusvecError as error:
                raise CorpusvecError(f"{self.stream.file}: {error}") from None
            yield batch


def detect_format(stream: InputStream, head: bytes) -> Reader | None:
    """Return a reader for `stream` if it is in this format, judging by `head`, its first lines, or else None."""
    return ConlluReader(stream) if _START.match(head) or stream.file.settings.format else None
