"""Wikimedia Enterprise snapshots: JSON Lines with a page a line. A snapshot may contain several versions of a page."""

from dataclasses import replace
from typing import Any

from corpusvec.readers.formats.base import Reader
from corpusvec.readers.formats.jsonl import JsonLinesReader, infer_layout, parse_first_objects, parse_line
from corpusvec.readers.formats.layout import RecordLayout, Row
from corpusvec.readers.formats.values import get_label
from corpusvec.readers.records import EMPTY, MALFORMED, NO_TEXT, OTHER_NAMESPACE
from corpusvec.readers.stream import InputStream


class EnterpriseReader(JsonLinesReader):
    """Reads the pages of a Wikimedia Enterprise snapshot."""

    def _convert_lines(self, lines: list[bytes]) -> list[Row]:
        pages = map(parse_line, lines)
        return [self._convert_page(page) if isinstance(page, dict) else ("", None, None, MALFORMED) for page in pages]

    def _convert_page(self, page: dict[str, Any]) -> Row:
        [(text, identifier, title, dropped, *group)] = self.layout.extract_rows([page])
        if get_label(page, "namespace.identifier") not in (None, "0"):
            text, dropped = "", OTHER_NAMESPACE
        elif dropped == NO_TEXT and "name" in page:  # Empty fields are left out of a snapshot.
            text, dropped = "", EMPTY
        wiki = get_label(page, "is_part_of.identifier")
        key = f"{wiki}|{identifier}" if wiki and identifier else None
        version = (ascii(get_label(page, name)) for name in ("date_modified", "version.identifier"))
        return text, identifier, title, dropped, next(iter(group), None), key, *version, ""


def detect_format(stream: InputStream, head: bytes) -> Reader | None:
    """Return a reader for `stream` if it is in this format, judging by `head`, its first lines, or else None."""
    pages = parse_first_objects(head) if b'"article_body"' in head else []
    if not any(isinstance(page.get("article_body"), dict) for page in pages):
        return None
    if not (layout := infer_layout(pages, stream.file, is_line_per_record=True)):
        return None
    columns = replace(layout.columns, unread=())  # The abstract and the HTML repeat the wikitext.
    return EnterpriseReader(stream, columns, RecordLayout(columns))
