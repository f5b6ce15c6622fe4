"""JSON that is an array, an object with records at any depth, or a series of such values."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import pyarrow as pa

from corpusvec.errors import CorpusvecError
from corpusvec.readers.formats.base import Reader
from corpusvec.readers.formats.columns import Columns
from corpusvec.readers.formats.fields import SAMPLE_SIZE, FieldSample, is_below
from corpusvec.readers.formats.json_scanner import JsonScanner
from corpusvec.readers.formats.jsonl import infer_layout, parse_line
from corpusvec.readers.formats.layout import LayoutReader, RecordLayout, Row, build_depth_error
from corpusvec.readers.formats.token_lists import join_tokens
from corpusvec.readers.formats.values import ANY_KEY, FieldPath
from corpusvec.readers.records import NO_TEXT, TRUNCATED, split_into_batches
from corpusvec.readers.stream import FileRange, InputStream

# A comment or a code fence may precede the value.
_START = re.compile(
    r'(?:\s|//[^\n]*+|```\w*)*+(?=\[[\s\[]*+\{\s*"|\[\s*(?:"(?:[^"\\\n]|\\.)*+"\s*[,\]]|\]\s*\Z)|\{\s*")'
)
_ARRAY_OF_STRINGS = re.compile(r'\[\s*["\]]')
_ARRAY_OF_ARRAYS = re.compile(r'\s*\[\s*\[\s*(?:"|-?\d)')
_SAMPLE_BYTES = 2**19
_MAX_SAMPLE_CHUNKS = 64


@dataclass(frozen=True)
class JsonReader(LayoutReader):
    """Reads the records of a JSON file incrementally."""

    start: int
    """The character offset of the first value."""

    @property
    def is_splittable(self) -> bool:
        return False

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        return map(self.build_batch, file_range.select_round_robin(split_into_batches(self._read_rows())))

    def _read_rows(self) -> Iterator[Row]:
        scanner = JsonScanner(self.stream.iter_chunks(), self.start, self.stream.check_record_size)
        row_count = 0
        try:
            while scanner.peek_character():
                for rows in self._scan_value(scanner, ()):
                    row_count += len(rows)
                    yield from rows
        except EOFError:
            self.stream.report_truncation(f"its JSON ends in the middle, after {row_count} records")
            yield "", None, None, TRUNCATED
        except ValueError as error:
            cause = getattr(error, "msg", error)
            raise CorpusvecError(f"{self.stream.file} is not valid JSON after record {row_count}: {cause}") from None
        except RecursionError:
            raise build_depth_error(self.stream.file) from None

    def _scan_value(self, scanner: JsonScanner, path: FieldPath) -> Iterator[list[Row]]:
        """Convert the value at the cursor. Arrays, and the objects that enclose the records, are not decoded whole."""
        layout = self.layout
        character = scanner.peek_character()
        if character == "[" and path == layout.record_path:
            for value in scanner.decode_items():
                yield layout.extract_rows([value]) if type(value) is dict else list(layout.find_rows(value, path))
        elif character == "[":
            for _ in scanner.iterate_container():
                yield from self._scan_value(scanner, path)
        elif character == "{" and path != layout.record_path and is_below(layout.record_path, path):
            yield from self._scan_enclosing_object(scanner, path)
        else:
            yield list(layout.find_rows(scanner.decode_value(), path))

    def _scan_enclosing_object(self, scanner: JsonScanner, path: FieldPath) -> Iterator[list[Row]]:
        next_key = self.layout.record_path[len(path)]
        text_keys = {key.partition(".")[0] for key in self.columns.texts} - {next_key}
        direct_members = {}
        for key in scanner.iterate_container():
            character = scanner.peek_character()
            if next_key == ANY_KEY and character == "{":
                yield list(self.layout.find_rows({"id": key} | scanner.decode_value(), (*path, ANY_KEY)))
            elif key in text_keys or character not in "[{":
                direct_members[key] = scanner.decode_value()
            else:
                yield from self._scan_value(scanner, (*path, key))
        yield list(self.layout.find_rows(direct_members, path))


@dataclass(frozen=True)
class TokenArrayReader(JsonReader):
    """Reads arrays of tokens without keys: one on each line, or all in an enclosing array."""

    is_enclosed: bool

    def _scan_value(self, scanner: JsonScanner, path: FieldPath) -> Iterator[list[Row]]:
        is_enclosed = self.is_enclosed and scanner.peek_character() == "["
        for text in map(join_tokens, scanner.decode_items() if is_enclosed else [scanner.decode_value()]):
            yield [(text or "", None, None, NO_TEXT if text is None else None)]


def detect_format(stream: InputStream, head: bytes) -> Reader | None:
    """Return a reader for `stream` if it is in this format, judging by `head`, its first lines, or else None."""
    if head.lstrip()[:1] not in b"[{/`":
        return None
    text = head.decode(errors="surrogateescape")
    if token_reader := _detect_token_arrays(stream, head, is_enclosed=bool(_ARRAY_OF_ARRAYS.match(text))):
        return token_reader
    if not (start := _START.match(text)):
        return None
    offset = start.end()
    if _ARRAY_OF_STRINGS.match(text, offset):
        columns = Columns(("text",))
        return JsonReader(stream, replace(columns, texts=()), RecordLayout(columns, is_detected=True), offset)
    values = _sample_values(stream, [head[:_SAMPLE_BYTES]], offset)
    layout = infer_layout(values, stream.file, is_line_per_record=False)
    if layout is None and len(values) <= 1:  # The text may follow a long array of something else.
        values = _sample_values(stream, islice(stream.iter_chunks(), _MAX_SAMPLE_CHUNKS), offset)
        layout = infer_layout(values, stream.file, is_line_per_record=False)
    if layout:
        return JsonReader(stream, layout.columns, layout, offset)
    if not any(values):
        raise CorpusvecError(f"{stream.file} starts as JSON, but its first record is invalid, truncated or too large")
    raise FieldSample(values).build_error(stream.file)


def _detect_token_arrays(stream: InputStream, head: bytes, *, is_enclosed: bool) -> Reader | None:
    if is_enclosed:
        arrays, *_ = _scan_sample(stream, [head[:_SAMPLE_BYTES]], 0) or [[]]
    else:
        arrays = [parse_line(line) for line in head.split(b"\n", SAMPLE_SIZE)[:SAMPLE_SIZE] if line.strip()]
    if len(arrays) < 2 or not all(isinstance(array, list) for array in arrays[:2]):
        return None
    if not FieldSample(arrays).has_token_lists((), stream.file):
        return None
    columns = Columns(()).with_token_lists()
    return TokenArrayReader(stream, columns, RecordLayout(columns), 0, is_enclosed)


def _scan_sample(stream: InputStream, chunks: Iterable[bytes], offset: int) -> list[Any]:
    try:
        return JsonScanner([b"".join(chunks)], offset, lambda size: None).sample_values()
    except RecursionError:
        raise build_depth_error(stream.file) from None


def _sample_values(stream: InputStream, chunks: Iterable[bytes], offset: int) -> list[Any]:
    """The first top-level values. Those of an array are its items."""
    values = _scan_sample(stream, chunks, offset)
    while any(isinstance(value, list) for value in values):
        values = [item for value in values for item in (value if isinstance(value, list) else [value])][:SAMPLE_SIZE]
    return values
