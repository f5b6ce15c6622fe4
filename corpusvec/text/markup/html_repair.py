"""Rewrites the HTML on which a standard parser would lose text.

The HTML standard lets an unclosed comment, attribute value or hidden element extend to the end of the document, and
ignores the slash of `<title/>`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from html import escape
from operator import itemgetter
from typing import NamedTuple

from corpusvec.text.markup.html_tags import (
    BLOCK_TAGS,
    KNOWN_TAGS,
    NON_PROSE_TAGS,
    RAW_TEXT_TAGS,
    VOID_TAGS,
)
from corpusvec.text.markup.source_code import MAX_PROSE_SYNTAX_DENSITY, measure_syntax_density

MAX_ATTRIBUTE_COUNT = 256

_END_TAG_REQUIRED = NON_PROSE_TAGS | {"main", "header", "aside", "pre", "ruby"}
# The parser merges the attributes of repeated <html> and <body> tags in quadratic time, and never ends <plaintext>.
_IGNORED_TAGS = frozenset({"html", "body", "plaintext", "xmp", "frameset"})


def _build_alternation(names: Iterable[str]) -> str:
    """Build a pattern for any of `names`, grouped by first letter because `re` tries alternatives one by one."""
    suffixes = defaultdict(list)
    for name in sorted(names):
        suffixes[name[0]].append(name[1:])
    groups = (f"[{initial}{initial.upper()}](?i:{'|'.join(endings)})" for initial, endings in suffixes.items())
    return rf"(?:{'|'.join(groups)})(?=[\s/>])"


_NAME = r"[a-zA-Z][^\s/<>]*+"
# A closing quote that is followed by a bare word is the opening quote of a later attribute.
_VALUE = r"""(?:"[^"]*+"|'[^']*+')(?=[\s/>]|[\w-]++=)|[^\s<>"'][^\s<>]*+|(?=>)"""
_ATTRIBUTES = rf"(?:[\s/]*+[^\s/<>=]++(?:\s*+=\s*+(?:{_VALUE}))?+){{0,{MAX_ATTRIBUTE_COUNT}}}+"
_HARMLESS_MARKUP = (
    rf"<(?:/?+(?!{_build_alternation(_END_TAG_REQUIRED | _IGNORED_TAGS)}){_NAME}(?:>|{_ATTRIBUTES}\s*+>)"
    rf"|{_build_alternation(VOID_TAGS)}{_ATTRIBUTES}[\s/]*+>"
    r"|(?!!--|!\[CDATA\[)[!?][^<>]*+>|(?![a-zA-Z/!?]))"
)
_NEXT_TOKEN = re.compile(
    rf"[^<]*+(?:{_HARMLESS_MARKUP}[^<]*+)*+"
    rf"(?P<token><(?:(?P<comment>!--)|(?P<cdata>!\[CDATA\[(?:(?P<data>(?:[^\]<]|<(?!!\[)|\](?!\]>))*+)\]\]>)?)"
    rf"|(?P<slash>/?)(?P<name>{_NAME})(?:(?P<valid>{_ATTRIBUTES}[\s/]*+>)|(?P<invalid>[^<>]*+>))|))",
    re.ASCII,
)
# `<!-->` ends Internet Explorer's conditional comments.
_COMMENT_BOUNDARY = re.compile(r"(?P<end>--!?>)|<!--(?!>)")
_RAW_TEXT_BOUNDARIES = {name: re.compile(rf"<(?P<end>/)?{name}(?=[\s/>])", re.IGNORECASE) for name in RAW_TEXT_TAGS}
_STRING_OR_COMMENT = re.compile(r"""["'`]|//|/\*|^\s*+\*""")
_CODE_SAMPLE_LENGTH = 2000
_BLOCK_TAG = re.compile(rf"</?{_build_alternation(BLOCK_TAGS | {'head', 'body'})}")
_UNAMBIGUOUS_NAME = _build_alternation(KNOWN_TAGS - _END_TAG_REQUIRED)
_DOUBTFUL_TAG = re.compile(rf"<(?=[a-zA-Z])(?!{_UNAMBIGUOUS_NAME}\s*+/?>)({_NAME})([^<>=]*+)>")
_DOUBTFUL_END_TAG = re.compile(rf"</(?!{_UNAMBIGUOUS_NAME})({_NAME})")
_TAG_SYNTAX = re.compile(r"(?:\s++(?:open|hidden|controls|markdown|nowrap|noshade|compact))*+\s*+/?")


class RepairedHtml(NamedTuple):
    """The result of `repair_html`."""

    html: str
    element_names: set[str]
    """Which of the elements that hide or select content occur in `html`."""


def escape_literal_tags(text: str) -> str:
    """Escape what only looks like a tag, such as `List<T>`, `a<b and c>d` or a lone `<template>`.

    Args:
        text: Text that may contain tags, such as a table cell or rendered Markdown.

    Returns:
        The text as HTML.
    """
    if not _DOUBTFUL_TAG.search(text):
        return text
    closed_names = set(_DOUBTFUL_END_TAG.findall(text.lower()))

    def escape_literal(tag: re.Match[str]) -> str:
        is_markup = _TAG_SYNTAX.fullmatch(tag[2]) if tag[2].strip() else tag[1].lower() in closed_names
        return tag[0] if is_markup else "&lt;" + tag[0][1:]

    return _DOUBTFUL_TAG.sub(escape_literal, text)


def repair_html(html: str) -> RepairedHtml:
    """Remove comments and raw text elements, and neutralize unclosed, self-closed and malformed markup.

    Args:
        html: The HTML source.

    Returns:
        HTML in which every element that hides or selects content by its name has an end tag.
    """
    parts: list[str] = []
    open_tag_indices: dict[str, list[int]] = defaultdict(list)
    names_without_end_tag: set[str] = set()
    offset = 0
    while token := _NEXT_TOKEN.match(html, offset):
        parts.append(html[offset : token.start("token")])
        offset = token.end()
        markup = token["token"]
        name = (token["name"] or "").lower()
        if token["comment"]:
            boundary = _COMMENT_BOUNDARY.search(html, offset - 2)
            if boundary and boundary["end"]:
                offset = boundary.end()
            else:
                parts.append("&lt;!--")
        elif token["cdata"]:
            parts.append(escape(token["data"] or ""))
        elif not name or (token["invalid"] and "=" not in markup and name not in KNOWN_TAGS):
            parts.append("&lt;" + markup[1:])
        elif markup.endswith("/>") or name in _IGNORED_TAGS:
            parts.append("<br>" if name in BLOCK_TAGS else "")
        elif token["slash"]:
            parts.append(f"</{name}>")
            del open_tag_indices[name][-1:]
        elif name in RAW_TEXT_TAGS:
            offset = _skip_raw_text(html, offset, name, names_without_end_tag)
        else:
            if name in _END_TAG_REQUIRED:
                open_tag_indices[name].append(len(parts))
            parts.append(markup if token["valid"] else f"<{name}>")
    for name, indices in open_tag_indices.items():
        for index in indices:
            parts[index] = "<br>" if name in BLOCK_TAGS else " "
    return RepairedHtml("".join([*parts, html[offset:]]), set(open_tag_indices) - RAW_TEXT_TAGS)


def _skip_raw_text(html: str, start: int, name: str, names_without_end_tag: set[str]) -> int:
    """Return the offset after the raw text element whose content begins at `start`, or where its prose resumes."""
    boundaries = _RAW_TEXT_BOUNDARIES[name].finditer(html, start)
    boundary = next(boundaries, None)
    if boundary and boundary["end"]:
        return boundary.start()
    limit = boundary.start() if boundary else len(html)
    block = _BLOCK_TAG.search(html, start, limit)
    code_end = block.start() if block else limit
    sample = html[start : min(code_end, start + _CODE_SAMPLE_LENGTH)]
    if name not in ("script", "style") or not _is_source_code(sample):
        return start
    # Source code may mention its own start tag in a string or a comment.
    line = html[max(start, limit - _CODE_SAMPLE_LENGTH) : limit].rpartition("\n")[2]
    if name not in names_without_end_tag and _STRING_OR_COMMENT.search(line):
        if end_tag := next(filter(itemgetter("end"), boundaries), None):
            return end_tag.start()
        names_without_end_tag.add(name)
    return code_end


def _is_source_code(text: str) -> bool:
    # A license comment or a long string dilutes the syntax of a real script.
    return text.lstrip().startswith(("/*", "//", "{", "[")) or measure_syntax_density(text) > MAX_PROSE_SYNTAX_DENSITY
