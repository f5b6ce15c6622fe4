"""Converts marked-up text to prose, in which newlines separate blocks that no context window crosses."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from corpusvec.text.markup.html import extract_html_text, strip_html
from corpusvec.text.markup.markdown import extract_markdown_text
from corpusvec.text.markup.reddit import remove_reddit_markup

UNKNOWN = "unknown"
"""The markup of text for which the user specified none: plain text, unless a text contains HTML."""
TOKENS = "tokens"
"""The markup of token sequences: one per line, with whitespace between tokens, which are not modified."""
TOKEN_WHITESPACE = r"[ \t-\r]"
"""The characters that separate `TOKENS`. Inside an item of a token list, each is replaced with `_`."""

# The few tags of Weibo's mobile site are left to `clean_weibo`, which preserves their emoticons.
_NON_WEIBO_HTML = r"</(?i:p|div|strong|font|u|li|td|h[1-6]|section|script|style)>"


class CleaningResult(NamedTuple):
    """The result of `clean_markup`."""

    texts: pa.Array
    """One text per input text, empty if no prose remains."""
    dropped_templates: Counter[str]
    """The count of dropped wikitext templates by name."""


def clean_markup(texts: pa.Array, markup: str, lang: str, namespaces: Sequence[str] = ()) -> CleaningResult:
    """Remove the markup from texts.

    Args:
        texts: A string array.
        markup: `wikitext`, `html`, `markdown`, `weibo` or `UNKNOWN`. Any other markup leaves `texts` unchanged.
        lang: The language code.
        namespaces: A dump's local names of the file and category namespaces.

    Returns:
        The prose, and the counts of dropped templates.
    """
    if markup == "wikitext":
        from corpusvec.text.markup.wikitext import clean_wikitext

        prose, dropped_templates = clean_wikitext(texts, lang, tuple(namespaces))
        return CleaningResult(prose.cast(texts.type), dropped_templates)
    if markup in (UNKNOWN, "markdown"):
        texts = remove_reddit_markup(texts)
    if markup in ("html", "markdown"):
        extract_text = extract_html_text if markup == "html" else extract_markdown_text
        texts = pa.array([extract_text(text or "") for text in texts.to_pylist()], texts.type)
    elif markup == "weibo":
        from corpusvec.text.markup.weibo import clean_weibo

        texts = clean_weibo(strip_html(texts, _NON_WEIBO_HTML))
    elif markup == UNKNOWN:
        texts = strip_html(texts)
    return CleaningResult(texts, Counter())
