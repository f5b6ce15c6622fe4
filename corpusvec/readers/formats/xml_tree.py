"""Parses fragments of XML with lxml, and repairs what exports and crawlers commonly get wrong.

No DTD is read and no declared entity is expanded, so parsing never opens a file or a connection.
"""

import html
import re
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from typing import TypeAlias

from lxml import etree

from corpusvec.readers.formats.values import MAX_DEPTH

Element: TypeAlias = etree._Element

INVALID_BYTE = "\ufdd0"
"""The noncharacter that stands for an undecodable byte in parsed text."""
PROLOG = re.compile(rb"(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*)?>)*+", re.DOTALL | re.IGNORECASE)

_CONTROLS_TO_SPACES = bytes(byte if byte >= 32 or byte in b"\t\n" else 32 for byte in range(256))
_INVALID_CHARACTERS = re.compile("[\ud800-\udfff]|([\ufffe\uffff])")
_FORBIDDEN_CHARACTERS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NAME = r"[^\W\d][\w.-]*+(?::[^\W\d][\w.-]*+)?+"
_CDATA = r"<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)"
_REFERENCE = re.compile(rf"{_CDATA}|&(?!(?:amp|lt|gt|quot|apos);)(?P<entity>#?\w{{1,32}};)?", re.DOTALL)
_ATTRIBUTE = re.compile(rf"""({_NAME})\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'<>]+))""")
_MARKUP = re.compile(
    rf"{_CDATA}|<!--.*?(?:-->|\Z)|<\?[^<>]*+>|<!DOCTYPE[^<>]*+>|\]\]>"
    rf"""|<(?P<closing>/?)(?P<name>{_NAME})(?P<attributes>(?:\s++{_NAME}\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s"'<>]++))*+)"""
    r"\s*+(?P<empty>/?)>|<",
    re.DOTALL,
)
_CLOSING_TAG = re.compile(rf"</({_NAME})\s*>")
_OPENING_TAG = re.compile(rf"<({_NAME})")
_PREFIX = re.compile(r"[<\s]([A-Za-z_][\w.-]{0,30}+):(?=[^\W\d])")
_HTML_VOID_NAMES = {"br", "hr", "img"}


def parse_fragment(content: bytes, opening_tags: bytes = b"", closing_tags: bytes = b"") -> Element:
    """Parse a part of an XML file.

    Args:
        content: UTF-8 without a prolog.
        opening_tags: The tags that are open where `content` starts.
        closing_tags: The tags that close what is open where `content` ends.

    Returns:
        An element that wraps the top-level elements.

    Raises:
        RecursionError: The elements are nested too deeply.
        lxml.etree.XMLSyntaxError: The content does not parse even when repaired.
    """
    content = b"".join([opening_tags, content, closing_tags])
    with suppress(etree.XMLSyntaxError):
        return _parse_wrapped(content)
    text = content.translate(_CONTROLS_TO_SPACES).decode(errors="surrogateescape")
    text = _INVALID_CHARACTERS.sub(lambda match: " " if match[1] else INVALID_BYTE, text)
    text = _REFERENCE.sub(_resolve_reference, text)
    with suppress(etree.XMLSyntaxError):
        return _parse_wrapped(text.encode())
    text = _balance_tags(text)
    prefixes = set(_PREFIX.findall(text)) - {"xml", "xmlns"}
    return _parse_wrapped(text.encode(), "".join(f' xmlns:{prefix}="urn:{prefix}"' for prefix in prefixes))


def _parse_wrapped(content: bytes, declarations: str = "") -> Element:
    parser = etree.XMLParser(
        resolve_entities=False,
        no_network=True,
        huge_tree=True,
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    return etree.fromstring(b"<_%b>%b</_>" % (declarations.encode(), content), parser)


def _resolve_reference(match: re.Match[str]) -> str:
    """Escape a bare ampersand, and resolve HTML's entities. Any other entity becomes a space."""
    if match["cdata"] is not None:
        return match[0]
    if not match["entity"]:
        return "&amp;"
    character = html.unescape(match[0])
    return " " if len(character) > 2 else html.escape(_FORBIDDEN_CHARACTERS.sub(" ", character))


def _balance_tags(text: str) -> str:
    """Close unclosed elements, drop unmatched closing tags, quote attributes and escape each `<` that opens no tag."""
    closed_names = set(_CLOSING_TAG.findall(text))
    opening_counts = Counter(_OPENING_TAG.findall(text))
    open_names: list[str] = []

    def repair_markup(match: re.Match[str]) -> str:
        name = match["name"]
        if match["cdata"] is not None:
            return html.escape(match["cdata"])
        if not name:
            return html.escape(match[0]) if match[0] in ("<", "]]>") else ""
        if match["closing"]:
            closing_tags = ""
            while name in open_names and not closing_tags.endswith(f"</{name}>"):
                closing_tags += f"</{open_names.pop()}>"
            return closing_tags
        values = {key: "".join(value) for key, *value in _ATTRIBUTE.findall(match["attributes"]) if key != "xmlns"}
        escaped = {key: value.replace("<", "&lt;").replace('"', "&quot;") for key, value in values.items()}
        attributes = "".join(f' {key}="{value}"' for key, value in escaped.items())
        if match["empty"] or (name not in closed_names and (opening_counts[name] > 1 or name in _HTML_VOID_NAMES)):
            return f"<{name}{attributes}/>"
        open_names.append(name)
        if len(open_names) > 2 * MAX_DEPTH:
            raise RecursionError
        return f"<{name}{attributes}>"

    return _MARKUP.sub(repair_markup, text) + "".join(f"</{name}>" for name in reversed(open_names))


def get_name(element: Element) -> str:
    """Return the name of `element` as the file spells it, with its prefix and without its namespace."""
    tag = element.tag
    return tag if tag[0] != "{" else _format_name(tag, element.prefix)


@lru_cache(maxsize=1024)
def _format_name(tag: str, prefix: str | None) -> str:
    return (f"{prefix}:" if prefix else "") + tag.rpartition("}")[2]
