"""CirrusSearch dumps: JSON Lines in which each page follows a line that tells the search engine to index it."""

import re
from dataclasses import replace
from typing import Any

from corpusvec.readers.formats.base import Reader
from corpusvec.readers.formats.columns import Columns
from corpusvec.readers.formats.fields import fold_name, get_configured_names
from corpusvec.readers.formats.jsonl import JsonLinesReader, parse_first_objects, parse_line
from corpusvec.readers.formats.layout import RecordLayout, Row
from corpusvec.readers.formats.values import get_label
from corpusvec.readers.records import MALFORMED, NOT_WIKITEXT, OTHER_NAMESPACE, REDIRECT
from corpusvec.readers.stream import InputStream

_INDEX_ACTION = re.compile(rb'\s*\{\s*"index"\s*:\s*\{[^{}]*\}\s*\}[ \t]*(?:\n|\Z)')


class CirrusSearchReader(JsonLinesReader):
    """Reads the pages of a CirrusSearch dump, and skips the index actions between them."""

    def _convert_lines(self, lines: list[bytes]) -> list[Row]:
        pages = (parse_line(line) for line in lines if not _INDEX_ACTION.match(line))
        return [self._convert_page(page) if isinstance(page, dict) else ("", None, None, MALFORMED) for page in pages]

    def _convert_page(self, page: dict[str, Any]) -> Row:
        [(text, identifier, title, dropped, *group)] = self.layout.extract_rows([page])
        wiki = page.get("wiki")
        namespace = str(page.get("namespace") or 0)
        target = page.get("redirect_target")
        if namespace != "0":
            text, dropped = "", OTHER_NAMESPACE
        elif target or page.get("page_type") == "redirect":
            text, dropped = "", REDIRECT
        elif page.get("content_model", "wikitext") != "wikitext":
            text, dropped = "", NOT_WIKITEXT
        # Older dumps give the page id only in the line above, which may be another task's.
        key = f"{wiki}|{identifier}" if wiki and identifier else f"|{wiki}|{namespace}|{title}"
        version = (ascii(page.get(name)) for name in ("timestamp", "version"))
        target = get_label(page, "redirect_target.title" if isinstance(target, dict) else "redirect_target")
        return text, identifier, title, dropped, next(iter(group), None), key, *version, target or ""


def detect_format(stream: InputStream, head: bytes) -> Reader | None:
    """Return a reader for `stream` if it is in this format, judging by `head`, its first lines, or else None."""
    if not _INDEX_ACTION.match(head):
        return None
    file = stream.file
    pages = [page for page in parse_first_objects(head) if "index" not in page]
    names = list(dict.fromkeys(name for page in pages for name in page))
    is_detected = not file.settings.text_columns and file.settings.markup != "plain"
    # In `text` the references run on from the prose with nothing to mark them, so the wikitext is better.
    default = "source_text" if is_detected and "source_text" in names else "text"
    spellings = {fold_name(name): name for name in names}
    texts = [spellings.get(fold_name(name), name) for name in get_configured_names(file, [])] or [default]
    columns = Columns.from_sample(texts, names, pages, file)
    columns = replace(
        columns, id="page_id", title="title", has_titles=True, is_rendered=is_detected and default == "text"
    )
    return CirrusSearchReader(stream, columns, RecordLayout(columns))
