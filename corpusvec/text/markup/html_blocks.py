"""Marks the block boundaries in HTML source, and flattens nesting on which the parser would take quadratic time."""

import re
from collections import Counter

import numpy as np

from corpusvec.native.kernels import inline_kernel, kernel
from corpusvec.text.markup.html_tags import (
    BLOCK_SEPARATOR,
    BLOCK_TAGS,
    FORMATTING_TAGS,
    INLINE_TAGS,
    NON_PROSE_TAGS,
    VOID_TAGS,
)

MAX_DEPTH = 2000
_FORMATTING_DEPTH_COST = 40
# The parser interns the names of tags and attributes in a hash table of a fixed size.
_MAX_NAME_COUNT = 1500
_NAME_BUCKET_COUNT = 8191
_END_TAG_SEARCH_DEPTH = 8
_NAME_RADIX = 257
_NAME_MODULUS = 2**53 - 111

_BLOCK = 1
_FORMATTING = 2
_NO_DEPTH = 4
_LIST_ITEM = 8
_TAGS_BY_FLAG = {
    _BLOCK: BLOCK_TAGS,
    _FORMATTING: FORMATTING_TAGS,
    _NO_DEPTH: VOID_TAGS | {"p", "tr", "td", "th", "option", "rt", "rp"},
    _LIST_ITEM: frozenset({"li", "dd", "dt"}),
}
_TAG = re.compile(r"<(/?)([a-zA-Z][^\s/<>]*+)[^<>]*+>")


def _hash_name(name: str) -> int:
    return sum(byte * _NAME_RADIX**power for power, byte in enumerate(name.encode()[::-1])) % _NAME_MODULUS


_NAMES = sorted(frozenset().union(*_TAGS_BY_FLAG.values()), key=_hash_name)
_NAME_HASHES = np.array([_hash_name(name) for name in _NAMES])
_NAME_FLAGS = np.array([sum(flag for flag, tags in _TAGS_BY_FLAG.items() if name in tags) for name in _NAMES])
_SEPARATOR_BYTE = ord(BLOCK_SEPARATOR)


def mark_blocks(html: str) -> bytes:
    """Insert `BLOCK_SEPARATOR` before each start and end tag of a block.

    Args:
        html: HTML without comments and raw text elements. Past `MAX_DEPTH` levels of nesting, its tags are removed.

    Returns:
        The HTML as UTF-8.
    """
    source = np.frombuffer(html.encode(errors="replace"), np.uint8)
    marked = np.empty(len(source) + len(source) // 2 + 1, np.uint8)
    size = _insert_separators(source, _NAME_HASHES, _NAME_FLAGS, marked)
    return marked[:size].tobytes() if size >= 0 else _flatten_html(html).encode(errors="replace")


@inline_kernel
def _scan_name(source: np.ndarray, index: int) -> tuple[int, int]:
    """Return the case-insensitive hash of the name at `index`, and the index after it."""
    name = 0
    while index < len(source) and source[index] > 32 and source[index] != 47 and not 60 <= source[index] <= 62:  # /<=>
        name = (name * _NAME_RADIX + (source[index] | 32)) % _NAME_MODULUS
        index += 1
    return name, index


@inline_kernel
def _register_name(is_bucket_used: np.ndarray, name: int) -> int:
    """Mark the bucket of `name`, and return 1 if it was unused."""
    is_new = not is_bucket_used[name % _NAME_BUCKET_COUNT]
    is_bucket_used[name % _NAME_BUCKET_COUNT] = True
    return int(is_new)


@inline_kernel
def _register_attributes(is_bucket_used: np.ndarray, source: np.ndarray, index: int) -> int:
    """Register the attribute names from `index` to the end of the tag, and return how many were new."""
    new_count = quote = 0
    is_value = False
    while index < len(source) and source[index] != ord("<") and (quote or source[index] != ord(">")):
        byte = source[index]
        if quote or byte == ord('"') or byte == ord("'"):
            quote = 0 if byte == quote else quote or byte
            is_value = False
        elif byte == ord("=") or byte <= 32:
            is_value = byte == ord("=")
        elif not is_value and byte != ord("/"):
            name, index = _scan_name(source, index)
            new_count += _register_name(is_bucket_used, name)
            continue
        index += 1
    return new_count


@kernel
def _insert_separators(source: np.ndarray, name_hashes: np.ndarray, name_flags: np.ndarray, marked: np.ndarray) -> int:
    """Copy `source` to `marked` with separators, and return its size, or -1 if it exceeds the parser's limits.

    The stack overestimates the parser's stack of open elements: an end tag removes at most one entry.
    """
    stack = np.zeros(MAX_DEPTH + 2, np.int64)
    is_bucket_used = np.zeros(_NAME_BUCKET_COUNT, np.bool_)
    top = depth = name_count = size = 0
    for offset in range(len(source)):
        byte = source[offset]
        if byte == ord("<") and offset + 2 < len(source):
            is_end_tag = source[offset + 1] == ord("/")
            index = offset + 1 + is_end_tag
            name = 0
            if ord("a") <= source[index] | 32 <= ord("z"):
                name, index = _scan_name(source, index)
                name_count += _register_name(is_bucket_used, name) + _register_attributes(is_bucket_used, source, index)
            known_index = min(int(np.searchsorted(name_hashes, name)), len(name_hashes) - 1)
            flags = name_flags[known_index] if name_hashes[known_index] == name else 0
            if flags & _BLOCK:
                marked[size] = _SEPARATOR_BYTE
                size += 1
            cost = _FORMATTING_DEPTH_COST if flags & _FORMATTING else 1
            if is_end_tag and name:
                search_depth = _END_TAG_SEARCH_DEPTH if flags & (_BLOCK | _FORMATTING) else 1
                for level in range(top, max(0, top - search_depth), -1):
                    if stack[level] == name:
                        for above in range(level, top):
                            stack[above] = stack[above + 1]
                        top -= 1
                        depth -= cost
                        break
            elif name and not flags & _NO_DEPTH and not (flags & _LIST_ITEM and stack[top] == name):
                top += 1
                stack[top] = name
                depth += cost
            if depth > MAX_DEPTH or name_count > _MAX_NAME_COUNT:
                return -1
        marked[size] = byte
        size += 1
    return size


def _flatten_html(html: str) -> str:
    """Replace every tag with a separator or nothing, except the outermost tags of non-prose elements."""
    open_counts: Counter[str] = Counter()

    def flatten_tag(tag: re.Match[str]) -> str:
        name = tag[2].lower()
        if name not in NON_PROSE_TAGS:
            return "" if name in INLINE_TAGS else BLOCK_SEPARATOR
        if not tag[1]:
            open_counts[name] += 1
            return f"<{name}>" if open_counts[name] == 1 else ""
        open_counts[name] = max(0, open_counts[name] - 1)
        return "" if open_counts[name] else f"</{name}>"

    return _TAG.sub(flatten_tag, html)
