"""WikiExtractor's output: a <doc> element for each page, which is not well-formed XML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from corpusvec.readers.formats.base import Reader, parse_wiki_language
from corpusvec.readers.formats.elements import unescape
from corpusvec.readers.records import MALFORMED, build_truncated_record, convert_rows_to_records
from corpusvec.readers.stream import FileRange, InputStream

_OPENING_TAG = re.compile(rb'\s*<doc id="([^"\n]*)"[^\n]*? title="([^\n]*?)"(?: \w+="[^"\n]*")*>\n')


@dataclass(frozen=True)
class WikiExtractorReader(Reader):
    """Reads each <doc> element as a document, without the line that repeats its title."""

    url: str
    """The URL of the first page."""

    @property
    def lang(self) -> str | None:
        return parse_wiki_language(self.url) or super().lang

    @property
    def has_titles(self) -> bool:
        return True

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        for block, _ in self.stream.iter_record_blocks(b"\n</doc>", file_range):
            *documents, remainder = block.split(b"\n</doc>")
            yield convert_rows_to_records([self._parse_document(document) for document in documents])
            if remainder.strip():
                self.stream.report_truncation("it ends before </doc>")
                yield build_truncated_record()

    @staticmethod
    def _parse_document(document: bytes) -> tuple[Any, ...]:
        opening = _OPENING_TAG.match(document + b"\n")
        if not opening or b"\n<doc id=" in document[opening.end() :]:
            return document, None, None, MALFORMED
        text = document[opening.end() :]
        first_line, _, other_lines = text.partition(b"\n")
        title = unescape(opening[2])
        return unescape(other_lines if unescape(first_line) == title else text), opening[1], title, None


def detect_format(stream: InputStream, head: bytes) -> Reader | None:
    """Return a reader for `stream` if it is in this format, judging by `head`, its first lines, or else None."""
    opening = _OPENING_TAG.match(head)
    return WikiExtractorReader(stream, opening[0].partition(b' url="')[2].decode(errors="replace")) if opening else None
