"""Conversions between Arrow string arrays and byte buffers, and vectorized regular expression helpers."""

import html
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_ENTITY = re.compile(r"&(?:amp;){0,3}(#?[A-Za-z0-9]{1,31};)")  # Reddit escapes its entities a second time.
# Terminal escape sequences (ECMA-48): control sequences such as colors, control strings, and short escapes.
_ESCAPE_SEQUENCE = r"(?:\x1b\[[0-?]*|\x{9b}[0-?]+)[!-/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[!-/]*[0-~]"


def to_bytes(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return a read-only view of the UTF-8 bytes of `texts`, and their int64 offsets. A null is an empty string."""
    texts = texts.cast(pa.large_string())
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    _, offsets, data = texts.fill_null("").buffers() if texts.null_count else texts.buffers()
    first_index = 0 if texts.null_count else texts.offset
    view = np.frombuffer(data or b"", np.uint8)
    # numba treats a writable array as a different type, and would compile each kernel again.
    view.flags.writeable = False
    return view, np.frombuffer(offsets, np.int64)[first_index : first_index + len(texts) + 1].copy()


def from_bytes(data: np.ndarray, offsets: np.ndarray) -> pa.Array:
    """Wrap UTF-8 `data` and int64 `offsets` as a string array without copying."""
    buffers = pa.py_buffer(offsets), pa.py_buffer(data)
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)


def join_lines(texts: pa.Array) -> str:
    """Join `texts` with newlines, so that a regular expression can process all of them in one call."""
    single_list = pa.LargeListArray.from_arrays([0, len(texts)], texts.cast(pa.large_string()))
    return str(pc.binary_join(single_list, pa.scalar("\n", pa.large_string()))[0].as_py())


def split_lines(text: str) -> pa.Array:
    """Split `text` at newlines into a string array."""
    return pc.split_pattern(pa.array([text], pa.large_string()), "\n").values


def replace_all(texts: pa.Array, pattern: str, replacement: str) -> pa.Array:
    """Replace each match of the RE2 `pattern` in `texts` with `replacement`. RE2 never backtracks."""
    return pc.replace_substring_regex(texts, pattern, replacement)


def remove_escape_sequences(texts: pa.Array) -> pa.Array:
    """Remove terminal escape sequences from `texts`."""
    data, offsets = to_bytes(texts)
    data = data[offsets[0] : offsets[-1]]
    # Scanning for ESC and U+009B is much faster than running the pattern.
    if (data == 0x1B).any() or (data[np.flatnonzero(data[:-1] == 0xC2) + 1] == 0x9B).any():
        return replace_all(texts, _ESCAPE_SEQUENCE, "")
    return texts


def transform_matching(texts: pa.Array, pattern: str, transform: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Apply `transform` only to those `texts` that match the RE2 `pattern`, and return all texts."""
    is_match = pc.match_substring_regex(texts, pattern)
    return pc.replace_with_mask(texts, is_match, transform(texts.filter(is_match))) if is_match.true_count else texts


def substitute(pattern: Any, replacement: Any, texts: pa.Array) -> pa.Array:
    """Call `pattern.sub(replacement, text)` on each of `texts`. Unlike RE2, `re` and `regex` support lookaround."""
    return pa.array([pattern.sub(replacement, text) for text in texts.to_pylist()], texts.type)


def decode_entities(texts: pa.Array) -> pa.Array:
    """Decode the HTML character references in `texts`, including those that were escaped repeatedly."""
    decode = partial(substitute, _ENTITY, lambda entity: html.unescape(f"&{entity[1]}"))
    return transform_matching(texts, _ENTITY.pattern, lambda matching: decode(replace_all(matching, "&nbsp;", " ")))
