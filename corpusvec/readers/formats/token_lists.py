"""Converts lists of tokens or integer ids to the `tokens` markup, in which spaces separate the tokens."""

import ast
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.readers.phrases import has_several_words
from corpusvec.text.markup import TOKEN_WHITESPACE

_WHITESPACE = re.compile(TOKEN_WHITESPACE)
_LIST_ITEM = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|-?\d++""")
# JSON and Python separate the items with commas, and NumPy with spaces.
_LIST_LITERAL = re.compile(rf"\s*\[\s*(?:(?:{_LIST_ITEM.pattern})[,\s]*+)*+\]\s*")


def is_token(value: Any) -> bool:
    """Return whether `value`, an item of a list, is an integer or a string without several words."""
    return type(value) is int or (isinstance(value, str) and not has_several_words(value))


def join_tokens(value: Any) -> str | None:
    """Join a list of tokens, replacing whitespace inside a token with `_`.

    Args:
        value: A list of strings, integers and nulls, or a single one of them.

    Returns:
        The tokens with spaces between them, or None if `value` is of another type.
    """
    tokens = [token for token in (value if isinstance(value, list) else [value]) if token is not None]
    if not set(map(type, tokens)) <= {str, int}:
        return None
    return " ".join(_WHITESPACE.sub("_", str(token)) for token in tokens)


def join_token_column(lists: pa.Array) -> pa.Array:
    """Apply `join_tokens` to an Arrow column of `lists`. The result is binary, as the UTF-8 is not yet validated."""
    if pa.types.is_integer(lists.type.value_type):
        lists = lists.cast(pa.list_(pa.string()))
    lists = lists.cast(pa.list_(pa.binary()))
    tokens = lists.values.fill_null(b"")
    separated = pc.binary_join(pa.ListArray.from_arrays(lists.offsets, tokens), b"_")
    if pc.match_substring_regex(separated, TOKEN_WHITESPACE).true_count:  # Far faster than a search of each token.
        tokens = pc.replace_substring_regex(tokens, TOKEN_WHITESPACE, "_")
    return pc.binary_join(pa.ListArray.from_arrays(lists.offsets, tokens), b" ")


def parse_list_literal(cell: str) -> list[str] | None:
    """Parse a table `cell` such as `['a', 'b']` or `[1 2]`, as pandas writes a list. Return None for any other text."""
    if not _LIST_LITERAL.fullmatch(cell):
        return None
    try:
        return list(map(_parse_list_item, _LIST_ITEM.findall(cell)))
    except (SyntaxError, ValueError):
        return None


def _parse_list_item(item: str) -> str:
    if item[0] not in "'\"":
        return item  # An integer keeps its leading zeros.
    return ast.literal_eval(item) if "\\" in item else item[1:-1]
