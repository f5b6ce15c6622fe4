"""Extracts the prose of HTML, one block per line."""

import re
from collections.abc import Iterable
from html import unescape
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.text.markup.html_repair import RepairedHtml, escape_literal_tags, repair_html
from corpusvec.text.markup.html_tags import BLOCK_SEPARATOR, KNOWN_TAGS, NON_PROSE_TAGS
from corpusvec.text.markup.source_code import MAX_PROSE_SYNTAX_DENSITY, measure_syntax_density
from corpusvec.text.markup.wrapping import join_broken_lines
from corpusvec.text.strings import to_bytes

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_MAIN_SELECTOR = "main:not([hidden]), [role=main]"
_CONTENT_SELECTOR = f"{_MAIN_SELECTOR}, article:not(aside *, nav *, footer *, [hidden] *)"
_NON_PROSE_SELECTORS_BY_TAG = {
    **{tag: tag for tag in NON_PROSE_TAGS},
    "aside": "aside:not(main *, article *)",
    "header": "body > header",
    "ruby": "rt, rp",
}
_NON_PROSE_ATTRIBUTE_SELECTOR = (
    "[hidden], [aria-hidden=true], [role]:is([role=navigation], [role=banner], [role=contentinfo], [role=search]),"
    # Sphinx's anchors and formulas, and the footnote marks of rendered Markdown.
    "[class]:is(.headerlink, .math, .footnote-reference, .footnote-definition-label)"
)

_CODE_CLASS = re.compile(r"code|highlight|lang-|language-|brush|prettyprint|literal-block|listing|src-", re.IGNORECASE)
_MAX_SYNTAX_DENSITY_NEAR_CODE = 0.05
_BLANK_LINE = re.compile(r"\n[ \t>]*+\n")

_HTML_EVIDENCE = rf"<(?i:/(?:{'|'.join(sorted(KNOWN_TAGS))})>|(?:br|hr) ?/?>|p>|(?:a|img|p|div|span|font) [a-z-]+=)"
_LINE_BREAK_TAG = re.compile("<[bB][rR] ?/?>")
_PARAGRAPH_END_TAG = re.compile("</(?:p|div|li|pre)>", re.IGNORECASE)


def extract_html_text(html: str, *, is_fragment: bool = False) -> str:
    """Extract the prose of an HTML page, without navigation, scripts and code blocks.

    Args:
        html: The HTML source. If its `<main>` elements have most of its text, only they and its articles are read.
        is_fragment: Whether `html` is text that may contain tags, such as a table cell or rendered Markdown.

    Returns:
        The text, with one heading, paragraph, list item or table cell per line.
    """
    from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

    from corpusvec.text.markup.html_blocks import mark_blocks

    source = repair_html(escape_literal_tags(html) if is_fragment else html.replace(BLOCK_SEPARATOR, " "))
    # With mutation events, each <option> rescans its <select>.
    body = LexborHTMLParser(mark_blocks(source.html), options=LexborDocumentOptions.WO_EVENTS).body
    if body is None:
        return ""
    roots = [] if is_fragment else _find_main_content(body)
    text = _extract_text(roots, source)
    # A <main> that omits most of the page's paragraphs is misplaced.
    if not text or 2 * len(text) < sum(len(paragraph.text()) for paragraph in body.css("p")):
        text = _extract_text([body], source) or text
    blocks: Iterable[str] = filter(str.strip, text.split(BLOCK_SEPARATOR))
    if not text.isascii():
        blocks = (block if block.isascii() else join_broken_lines(block) for block in blocks)
    return "\n".join(map(" ".join, map(str.split, blocks)))


def strip_html(texts: pa.Array, evidence: str = _HTML_EVIDENCE) -> pa.Array:
    """Remove the HTML from those texts that contain any, such as some cells of a table.

    Args:
        texts: A string array.
        evidence: An RE2 pattern that a text must match to be treated as HTML.

    Returns:
        The cleaned texts, or `texts` itself if none matches `evidence`.
    """
    # Few texts have a "<" at all, and NumPy finds those far faster than the pattern would.
    data, offsets = to_bytes(texts)
    bracket_offsets = np.flatnonzero(data[offsets[0] : offsets[-1]] == ord("<")) + offsets[0]
    is_html = np.diff(np.searchsorted(bracket_offsets, offsets)) > 0
    if is_html.any():
        is_html[np.flatnonzero(is_html)] = np.asarray(pc.match_substring_regex(texts.filter(is_html), evidence))
    if not is_html.any():
        return texts
    cleaned = [_extract_cell_text(text) for text in texts.filter(is_html).to_pylist()]
    return pc.replace_with_mask(texts, pa.array(is_html), pa.array(cleaned, texts.type))


def _extract_cell_text(text: str) -> str:
    lines = _LINE_BREAK_TAG.split(text)
    if not any("<" in line for line in lines):
        # Line breaks are often the only tags, and need no parser.
        return unescape("\n".join(filter(None, map(str.strip, lines))))
    if not _PARAGRAPH_END_TAG.search(text):
        text = text.replace("\n", "\n" + BLOCK_SEPARATOR)
    return extract_html_text(text, is_fragment=True)


def _find_main_content(body: "LexborNode") -> list["LexborNode"]:
    """Return the outermost `<main>` and `<article>` elements, or none if the page has no `<main>`."""
    if not body.css_first(_MAIN_SELECTOR):
        return []
    roots = []
    nested_ids: set[int] = set()
    for element in body.css(_CONTENT_SELECTOR):
        if element.mem_id not in nested_ids:
            roots.append(element)
            nested_ids.update(nested.mem_id for nested in element.css(_CONTENT_SELECTOR))
    return roots


def _extract_text(roots: list["LexborNode"], source: RepairedHtml) -> str:
    """Return the prose under `roots`, with block separators. All else is removed from the tree."""
    tag_selector = ",".join(filter(None, map(_NON_PROSE_SELECTORS_BY_TAG.get, source.element_names)))
    is_balanced: dict[str | None, bool] = {}
    for root in roots:
        non_prose = root.css(tag_selector) if tag_selector else []
        for element in root.css(_NON_PROSE_ATTRIBUTE_SELECTOR):
            # An unclosed element extends to the end of its parent, over text that it was not meant to hide.
            is_last = element.next is None
            if is_last and element.tag not in is_balanced:
                is_balanced[element.tag] = _is_tag_balanced(source.html, str(element.tag))
            if not is_last or is_balanced[element.tag]:
                non_prose.append(element)
        for element in non_prose:
            if element.mem_id != root.mem_id:
                element.decompose(recursive=False)
        if "pre" in source.element_names:
            for element in reversed(root.css("pre")):
                element.replace_with(_extract_preformatted_prose(element))
    text = BLOCK_SEPARATOR.join(root.text() for root in roots)
    return "" if text.isspace() else text


def _is_tag_balanced(html: str, name: str) -> bool:
    slashes = re.findall(rf"<(/?){re.escape(name)}[\s>]", html, re.IGNORECASE)
    return 2 * slashes.count("/") >= len(slashes)


def _extract_preformatted_prose(pre: "LexborNode") -> str:
    """Return the paragraphs of a `<pre>` element that are neither marked as source code nor dense in its syntax."""
    classes = (element.attrs.get("class") for element in (pre, pre.parent) if element)
    if any(_CODE_CLASS.search(names or "") for names in classes):
        return BLOCK_SEPARATOR
    text = pre.text()
    code_length = sum(len(child.text()) for child in pre.iter() if child.tag == "code")
    if 2 * code_length > len(text.strip()):
        return BLOCK_SEPARATOR
    paragraphs = _BLANK_LINE.split(text)
    densities = list(map(measure_syntax_density, paragraphs))
    has_code = max(densities) > MAX_PROSE_SYNTAX_DENSITY
    max_density = _MAX_SYNTAX_DENSITY_NEAR_CODE if has_code else MAX_PROSE_SYNTAX_DENSITY
    prose = (paragraph for paragraph, density in zip(paragraphs, densities, strict=True) if density <= max_density)
    return BLOCK_SEPARATOR.join([*prose, ""]) or BLOCK_SEPARATOR
