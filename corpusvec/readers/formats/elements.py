"""Finds XML elements in bytes. Dumps are too large for a tree, and a parser cannot start in the middle of one."""

import html
import re

import pyarrow as pa
import pyarrow.compute as pc

_COMMON_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&amp;": "&"}
_OTHER_ENTITY = "&(?:[^lgqa]|l[^t]|g[^t]|q[^u]|a[^m])"
_MARKUP = re.compile(rb"<!\[CDATA\[(.*?)(?:\]\]>|\Z)|</?[A-Za-z][^<>]*+>|&#?\w{1,32};", re.DOTALL)


def find_element_content(xml: bytes, tag: bytes, start: int = 0, end: int | None = None) -> bytes | None:
    """Return the escaped content of the first element `tag` in `xml[start:end]`, or None if missing or incomplete."""
    end = len(xml) if end is None else end
    while (start := xml.find(b"<" + tag, start, end)) >= 0:
        start += len(tag) + 1
        if xml[start : start + 1] in b"> /\t\n":
            content_start = xml.find(b">", start, end) + 1
            if xml[content_start - 2 : content_start] == b"/>":
                return b""
            content_end = xml.find(b"</" + tag + b">", content_start, end) if content_start else -1
            return xml[content_start:content_end] if content_end >= 0 else None
    return None


def unescape(escaped: bytes) -> bytes:
    """Convert `escaped`, an element's content, to text. Nested tags become line breaks."""
    return _MARKUP.sub(_replace_markup, escaped) if b"&" in escaped or b"<" in escaped else escaped


def unescape_all(escaped: pa.Array) -> pa.Array:
    """Apply `unescape` to the `escaped` texts, which have no tags. MediaWiki's four entities are replaced in Arrow."""
    texts = escaped
    for entity, character in _COMMON_ENTITIES.items():
        texts = pc.replace_substring(texts, entity, character)
    has_other_entity = pc.match_substring_regex(escaped, _OTHER_ENTITY).fill_null(False)
    if has_other_entity.true_count:
        unescaped = list(map(unescape, escaped.filter(has_other_entity).to_pylist()))
        texts = pc.replace_with_mask(texts, has_other_entity, pa.array(unescaped, pa.binary()))
    return texts


def _replace_markup(match: re.Match[bytes]) -> bytes:
    if match[1] is not None:
        return match[1]
    return b"\n" if match[0].startswith(b"<") else html.unescape(match[0].decode()).encode()
