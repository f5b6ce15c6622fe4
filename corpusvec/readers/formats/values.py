"""The record model of JSON, XML, CSV and Parquet: dictionaries, lists and scalars, addressed by dotted keys."""

import re
from collections.abc import Iterator
from typing import Any

FieldPath = tuple[str, ...]
"""The keys that lead to a value. List indices are not part of it."""

MAX_DEPTH = 200
"""Values are read to this nesting depth at least. Deeper ones raise `RecursionError` at the interpreter's limit."""
OWN_TEXT = "#text"
"""The key of an XML element's text, next to its attributes."""
ANY_KEY = "*"
"""The path segment for the members of an object that maps ids to records."""

_SPAN_KEYS = ("text", "content", "plain_text")
_DIGIT = re.compile(r"\d")


def is_id_map(value: dict[str, Any]) -> bool:
    """Return whether `value` maps ids to objects, as `{"d1": {...}, "d2": {...}}` does."""
    if len(value) < 2 or not all(isinstance(member, dict) for member in value.values()):
        return False
    return 2 * sum(bool(_DIGIT.search(key)) for key in value) > len(value)


def get_values(value: Any, key: str) -> list[Any]:
    """Look up a dotted key through nested objects and lists.

    Args:
        value: A record, or a part of one.
        key: The key, with a dot between levels.

    Returns:
        The matching values in order. It is empty if the key is missing, and a null on the way matches as None.
    """
    if isinstance(value, dict):
        if key in value:
            return [value[key]]
        outer_key, separator, inner_key = key.partition(".")
        if outer_key == ANY_KEY:
            return get_values(list(value.values()), inner_key)
        return get_values(value[outer_key], inner_key) if separator and outer_key in value else []
    if isinstance(value, list):
        return [match for item in value for match in get_values(item, key)] if value else [None]
    return [None] if value is None else []


def get_text(value: Any) -> str | None:
    """Convert a field's value to text.

    Args:
        value: A string, a null, a list of paragraphs, or a list of formatted spans or typed message parts.

    Returns:
        The text, with a line break between paragraphs and none between spans. None if `value` is of another type.
    """
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, dict):
        return value.get(OWN_TEXT)
    if not isinstance(value, list):
        return None
    if any(isinstance(item, dict) and "type" in item and OWN_TEXT not in item for item in value):
        return _join_spans(value)
    blocks = list(map(get_text, value))
    return None if None in blocks else "\n".join(filter(None, blocks))


def _join_spans(spans: list[Any]) -> str | None:
    """Concatenate spans. Typed parts with no bare string and no whitespace between them are separate blocks."""
    has_bare_strings = any(isinstance(span, str) for span in spans)
    parts: list[str] = []
    for span in spans:
        if isinstance(span, dict):
            if "id" in span and not span.keys().isdisjoint(_SPAN_KEYS):
                return None  # A list of records.
            span = next((span[key] for key in _SPAN_KEYS if key in span), None)
        if text := get_text(span):
            if parts and not (has_bare_strings or parts[-1][-1].isspace() or not text[0].isalnum()):
                parts.append("\n")
            parts.append(text)
    return "".join(parts)


def get_label(record: dict[str, Any], key: str | None) -> str | None:
    """Return the scalar under the dotted `key` as a string, or None if there is none."""
    if key is None:
        return None
    value = record[key] if key in record else next(iter(get_values(record, key)), None)
    if isinstance(value, str):
        return value
    if isinstance(value, dict):  # MongoDB writes {"$oid": "..."}.
        value = value.get(OWN_TEXT, next(iter(value.values()), None))
    return None if value is None or isinstance(value, dict | list) else str(value)


def iterate_strings(value: Any, key: str, in_list: bool = False) -> Iterator[tuple[str, str, bool]]:
    """Yield each string in `value`, with its innermost key and whether it belongs to an object in a list."""
    if isinstance(value, str):
        yield key, value, in_list
    elif isinstance(value, dict):
        for inner_key, member in value.items():
            if member and isinstance(member, str | dict | list):
                yield from iterate_strings(member, key if inner_key == OWN_TEXT else inner_key, in_list)
    elif isinstance(value, list) and value and not isinstance(value[0], float):
        for item in value:
            yield from iterate_strings(item, key, in_list or isinstance(item, dict))
