"""The schema and construction of raw records, which every format passes to the cleaner."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.readers.stream import RECORD_BLOCK_BYTES

RECORDS_SCHEMA = pa.schema(
    [
        ("text", pa.string()),
        ("id", pa.string()),
        ("title", pa.string()),
        # The drop reason, or null. A bad record has whatever text could be read.
        ("dropped", pa.string()),
        # The value of `documents.group_column`, as the file spells it.
        ("group", pa.string()),
        # For wiki pages only: a unique page key, the revision, and the redirect target.
        ("page", pa.string()),
        ("timestamp", pa.int64()),
        ("revision", pa.int64()),
        ("target", pa.string()),
    ]
)
_MAX_CACHED_ROWS = 256
_MAX_INT64_DIGITS = 18
_ROW_OVERHEAD_BYTES = 32
_IS_TEXT = {field.name: field.type == pa.string() for field in RECORDS_SCHEMA}

EMPTY = "empty"
REDIRECT = "redirect"
OTHER_NAMESPACE = "other_namespace"
TRUNCATED = "cut_off"
NOT_WIKITEXT = "not_wikitext"
MALFORMED = "malformed"
NO_TEXT = "no_text_field"
BAD_ENCODING = "bad_encoding"
BAD = {
    MALFORMED: "does not parse",
    NO_TEXT: "lacks the text column, or has something other than text in it",
    BAD_ENCODING: "is not valid in the file's encoding: set documents.encoding, or convert mixed encodings to UTF-8",
}

Row = TypeVar("Row", bound=tuple[Any, ...])


class NoTextColumnError(CorpusvecError):
    """A file has records with named fields, and none of them is identified as the text."""


def build_records(**columns: Sequence[Any] | np.ndarray | pa.Array) -> pa.RecordBatch:
    """Build a batch of `RECORDS_SCHEMA`.

    Args:
        **columns: The values by column name, of which `text` is required. Text may be bytes, and a record with
            invalid UTF-8 is marked as bad. Numbers are arrays, or text that contains their digits.

    Returns:
        The batch, with nulls in the other columns.
    """
    row_count = len(columns["text"])
    arrays = (
        _build_null_columns(row_count).copy()
        if row_count <= _MAX_CACHED_ROWS
        else _build_null_columns.__wrapped__(row_count)
    )
    is_invalid = np.zeros(row_count, bool)
    for name, values in columns.items():
        if _IS_TEXT[name]:
            arrays[name] = _convert_to_strings(values, is_invalid)
        else:
            arrays[name] = pa.array(
                values if isinstance(values, np.ndarray) else parse_digits(pa.array(values, pa.binary()))
            )
    if np.count_nonzero(is_invalid):
        arrays["dropped"] = pc.if_else(is_invalid, BAD_ENCODING, arrays["dropped"])
    return pa.record_batch(list(arrays.values()), schema=RECORDS_SCHEMA)


@cache
def _build_null_columns(row_count: int) -> dict[str, pa.Array]:
    """Build a null array for each column. For a small file this costs as much as converting its text."""
    null_texts = pa.nulls(row_count, pa.string())
    null_numbers = pa.nulls(row_count, pa.int64())
    return {name: null_texts if is_text else null_numbers for name, is_text in _IS_TEXT.items()}


def convert_rows_to_records(rows: Sequence[tuple[Any, ...]]) -> pa.RecordBatch:
    """Build a batch from `rows`, each of which has the first columns of `RECORDS_SCHEMA`."""
    return (
        build_records(**dict(zip(RECORDS_SCHEMA.names, zip_longest(*rows), strict=False)))
        if rows
        else build_records(text=[])
    )


def build_truncated_record() -> pa.RecordBatch:
    """Build the dropped record that stands for the incomplete end of a truncated file."""
    return build_records(text=[""], dropped=[TRUNCATED])


def parse_digits(texts: pa.Array) -> np.ndarray:
    """Parse the digits of each id or timestamp in `texts` as one sortable number, or 0 if there are none."""
    digits = pc.binary_slice(
        pc.replace_substring_regex(texts.cast(pa.binary()).fill_null(b""), r"\D+", ""), 0, _MAX_INT64_DIGITS
    )
    return np.asarray(pc.utf8_lpad(digits.cast(pa.string()), 1, "0").cast(pa.int64()))


def split_into_batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Group `rows`, which start with their text, into lists of about `RECORD_BLOCK_BYTES`."""
    batch: list[Row] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row[0] or "") + _ROW_OVERHEAD_BYTES
        if size >= RECORD_BLOCK_BYTES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _convert_to_strings(values: Sequence[Any] | pa.Array, is_invalid: np.ndarray) -> pa.Array:
    """Convert `values` to strings. Those that are not UTF-8 are escaped, and marked in `is_invalid`."""
    try:
        return values.cast(pa.string()) if isinstance(values, pa.Array) else pa.array(values, pa.string())
    except (pa.ArrowInvalid, UnicodeError):
        escaped_values = values.to_pylist() if isinstance(values, pa.Array) else list(values)
    for row, value in enumerate(escaped_values):
        if value is not None:
            content = value.encode("utf-8", "surrogatepass") if isinstance(value, str) else value
            escaped_values[row] = content.decode("utf-8", "backslashreplace")
            is_invalid[row] |= escaped_values[row].encode() != content
    return pa.array(escaped_values, pa.string())
