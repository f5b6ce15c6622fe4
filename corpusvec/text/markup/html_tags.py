"""The classes of HTML element names that text extraction distinguishes."""

BLOCK_SEPARATOR = "\f"
"""Marks a block boundary. It is HTML white space, so the parser leaves it in place, even between table rows."""

BLOCK_TAGS = frozenset({
    *("p", "div", "br", "hr", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "li", "dl", "dt", "dd", "table"),
    *("caption", "tr", "td", "th", "blockquote", "center", "pre", "section", "article", "main", "header", "footer"),
    *("aside", "nav", "figure", "figcaption", "address", "details", "summary", "form", "fieldset", "legend"),
})  # fmt: skip

FORMATTING_TAGS = frozenset(
    {"a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"}
)
"""While one of these is unclosed, the HTML parser clones it into every following block."""

INLINE_TAGS = FORMATTING_TAGS | {
    *("span", "sub", "sup", "kbd", "mark", "abbr", "cite", "q", "del", "ins", "img", "wbr", "ruby", "rt", "rp"),
    *("html", "head", "body", "meta", "link", "tbody", "thead", "tfoot", "col", "colgroup", "o:p"),
}

RAW_TEXT_TAGS = frozenset({"script", "style", "title", "iframe", "textarea", "noembed", "noframes"})
"""The HTML parser recognizes no markup in these until their end tag."""

NON_PROSE_TAGS = RAW_TEXT_TAGS | {"svg", "math", "noscript", "template", "select", "button", "nav", "footer"}
"""Removed together with their content."""

KNOWN_TAGS = BLOCK_TAGS | INLINE_TAGS | NON_PROSE_TAGS

VOID_TAGS = frozenset(
    {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track", "wbr"}
)
