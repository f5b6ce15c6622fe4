"""JSON Lines: an object a line."""

import html
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import orjson
import pyarrow as pa

from corpusvec.readers.discovery import InputFile
from corpusvec.readers.formats.base import Reader
from corpusvec.readers.formats.fields import SAMPLE_SIZE, FieldSample
from corpusvec.readers.formats.layout import (
    LayoutReader,
    RecordLayout,
    Row,
    build_depth_error,
    get_common_parent,
    has_id,
)
from corpusvec.readers.records import MALFORMED, NO_TEXT, build_truncated_record
from corpusvec.readers.stream import FileRange, InputStream

# Control characters inside strings are common in scraped posts, and harmless.
DECODER = json.JSONDecoder(strict=False)
_OBJECT = re.compile(rb'\s*\{\s*"')
_MULTILINE_VALUE = re.compile(rb"\s*(?:\[[\s\[]*\{|\{\s*\n)")
_WIKIEXTRACTOR_KEYS = {"id", "revid", "url", "title", "text"}


@dataclass(frozen=True)
class JsonLinesReader(LayoutReader):
    """Reads a JSON value from each line that is not blank."""

    is_escaped: bool = False
    """Whether the text has HTML entities, as WikiExtractor's has."""

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        for block, is_last in self.stream.iter_record_blocks(b"\n", file_range):
            lines = block.split(b"\n")
            is_truncated = is_last and _OBJECT.match(lines[-1]) and isinstance(parse_line(lines[-1]), bytes)
            if is_truncated:
                self.stream.report_truncation("its last line is unfinished")
                lines.pop()
            try:
                rows = self._convert_lines([line for line in lines if line and not line.isspace()])
            except RecursionError:
                raise build_depth_error(self.stream.file) from None
            yield self.build_batch(rows)
            if is_truncated:
                yield build_truncated_record()

    def _convert_lines(self, lines: list[bytes]) -> list[Row]:
        rows: list[Row] = []
        for value_type, values in groupby(map(parse_line, lines), type):
            if value_type is bytes:
                rows += [(line, None, None, MALFORMED) for line in values]
            elif self.layout.record_path:
                for value in values:
                    rows += list(self.layout.find_rows(value)) or [("", None, None, NO_TEXT)]
            else:
                rows += self.layout.extract_rows(values)
        return [(row if row[3] else (html.unescape(row[0]), *row[1:])) for row in rows] if self.is_escaped else rows


def detect_format(stream: InputStream, head: bytes) -> Reader | None:
    """Return a reader for `stream` if it is in this format, judging by `head`, its first lines, or else None."""
    objects = parse_first_objects(head)
    is_single_line = b"\n" not in head.strip()
    layout = infer_layout(objects, stream.file, is_line_per_record=not is_single_line) if objects else None
    if layout is None or (is_single_line and layout.record_path):
        return None
    is_escaped = {key for value in objects for key in value} == _WIKIEXTRACTOR_KEYS
    return JsonLinesReader(stream, layout.columns, layout, is_escaped)


def infer_layout(values: Sequence[Any], file: InputFile, *, is_line_per_record: bool) -> RecordLayout | None:
    """Infer the layout of JSON values.

    A record is the innermost object around the text that has an id. Without one, it is a top-level value if the file
    has several, and else the innermost array item.

    Args:
        values: The first top-level values, or the first items of a top-level array.
        file: The file, with its settings.
        is_line_per_record: Whether a top-level value that has an id is the record, whatever it contains.

    Returns:
        The layout, or None if no text field is selected.

    Raises:
        CorpusvecError: The values are nested too deeply.
    """
    try:
        sample = FieldSample(values)
        if not (text_paths := sample.select_text_paths(file)):
            return None
        parent = get_common_parent(text_paths)
        ancestors = [parent[:depth] for depth in range(len(parent), 0, -1)]
        candidates = [path for path in ancestors if has_id(sample, path, file)]
        if is_line_per_record and has_id(sample, (), file):
            candidates = []
        elif len(values) == 1 and not is_line_per_record:
            items = [path for path in ancestors if path in sample.list_lengths]
            candidates = [path for path in candidates if not items or len(path) >= len(items[-1])] + items
        return RecordLayout.from_sample(sample, values, text_paths, next(iter(candidates), ()), file)
    except RecursionError:
        raise build_depth_error(file) from None


def parse_first_objects(head: bytes) -> list[dict[str, Any]]:
    """Return the objects on the first lines of `head`, or none if it is not JSON Lines."""
    # An array, or an object that is spread over lines, may have complete objects on its lines too.
    if b"{" not in head or _MULTILINE_VALUE.match(head):
        return []
    lines = [line for line in head.split(b"\n", SAMPLE_SIZE)[:SAMPLE_SIZE] if line.strip()]
    objects = [value for line in lines if _OBJECT.match(line) and isinstance(value := parse_line(line), dict)]
    if _OBJECT.match(head) and lines[0].rstrip().endswith((b"[", b"{")):
        return []
    return objects if _OBJECT.match(head) or len(objects) >= len(lines) / 2 else []


def parse_line(line: bytes) -> Any:
    """Return the JSON value on `line`, or `line` itself if it is not JSON."""
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        # Python writes NaN and lone surrogates, which orjson rejects. Invalid bytes are kept, to be counted later.
        with suppress(ValueError, RecursionError):
            return DECODER.decode(line.decode(errors="surrogateescape").lstrip("\ufeff").rstrip(" ,"))
        return line
