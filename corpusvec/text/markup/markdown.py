"""Extracts the prose of Markdown by rendering it to HTML, which Markdown may also contain."""

import re

from corpusvec.text.markup.html import extract_html_text

# YAML or TOML. Without a key on its first line, the block is prose between two thematic breaks.
_FRONT_MATTER = re.compile(
    r"""\A\s*+(---|\+\+\+)[ \t]*+\n(?:\#.*+\n|[ \t]*+\n)*+(?=["']?[\w.-]++["']?[ \t]*+[:=]|\[[\w.]++\]\n|\1)"""
    r"(?:.*+\n)*?(?:\1|\.\.\.)[ \t]*+$",
    re.MULTILINE,
)
# The template tags of Jekyll and Hugo, MDX's comments, and attributes such as {#id} at the end of a line.
_TEMPLATE_TAG = re.compile(
    r"\{(?:%[^%\n]*+%|\{[<%][^{}\n]*+\}|/\*[^*]*+\*/"
    r'|(?:[#.][a-zA-Z]|[a-z-]++="|-(?=\}))[^{}\n]*+(?=\}[ \t]*+(?:\n|$)))\}'
)
_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_MDX_STATEMENT = re.compile(
    r"""\n(?:import\s++(?:(?:[\w$]++,?\s*+)?(?:\{[^{}]*+\}\s*+|\* as \w++\s++)?from\s++)?["'][^"'\n]++["'];?[ \t]*+$"""
    r"|export (?:(?:const|let|var) [\w$]++ ?=|(?:default )?(?:async )?function ?[\w$]*+\(|default [\w$]++;|\{)"
    r".*+(?:\n.++|\n++(?=[ \t})\]]).++)*+)",
    re.MULTILINE,
)
_JSX_TAG = re.compile(rf"""<[A-Za-z][\w.]*+(?:\s++[\w:-]++(?:=(?:"[^"<]*+"|'[^'<]*+'|{_BRACES}))?)++\s*+/?>""")

_FENCE_LINE = re.compile(
    r"\n[ \t>]*+(?:(?:[-*+]|\d++[.)]) ++)?(?P<fence>`{3,}+|~{3,}+)(?P<info>[^`\n]*+)$", re.MULTILINE
)
# CommonMark extends these HTML blocks to their terminator, or else to the end of the document.
_HTML_BLOCK_START = re.compile(r"\n {0,3}<(script\b|pre\b|style\b|textarea\b|!--|\?)", re.IGNORECASE)
_HTML_BLOCK_TERMINATORS = {"!--": "-->", "?": "?>"}

# Pandoc's rule for inline math: no space just inside the dollar signs, and no digit after them.
_MATH_CANDIDATE = re.compile(
    r"\$(?<![A-Za-z0-9\\$]\$)(?:\$((?:[^$`\n]|\n(?!\n))++)\$|(?!\s)((?:[^$`\n]|\n(?!\n))++)(?<![\s\\]))\$(?![A-Za-z0-9])"
)
_TEX_SYNTAX = re.compile(r"\\[a-zA-Z]|[\^_={]")
_TEX_ARGUMENT = re.compile(r"\\[a-zA-Z]++|\{[^{}]*+\}")
_WORD = re.compile(r"[^\W\d_]{2}")
_PHRASE = re.compile(r"[^\W\d_]{2}[,.]? [^\W\d_]{2,}+[,.]? [^\W\d_]{2}|[\u3040-\u9fff]{3}")


def extract_markdown_text(markdown: str) -> str:
    """Extract the prose of CommonMark with GitHub's extensions, or of MDX.

    Args:
        markdown: The Markdown source.

    Returns:
        The text, one block per line, without front matter, code blocks, formulas, images and link targets.
    """
    import pyromark
    from pyromark import Options

    options = (
        Options.ENABLE_TABLES
        | Options.ENABLE_FOOTNOTES
        | Options.ENABLE_STRIKETHROUGH
        | Options.ENABLE_TASKLISTS
        | Options.ENABLE_GFM
        | Options.ENABLE_WIKILINKS
    )
    # Indentation at the start of a text does not mark a code block.
    markdown = "\n" + _FRONT_MATTER.sub("", markdown.replace("\r\n", "\n"), count=1).lstrip()
    markdown = _remove_fenced_code(markdown)
    markdown = _MDX_STATEMENT.sub("\n", _TEMPLATE_TAG.sub("", markdown))
    if "={" in markdown:
        markdown = _JSX_TAG.sub(lambda tag: "" if "={" in tag[0] else tag[0], markdown)
    markdown = _MATH_CANDIDATE.sub(_remove_formula, _escape_unclosed_html_blocks(markdown))
    # Indented code blocks may be prose, so they are classified by their content, as a bare <pre> is.
    html = pyromark.html(markdown, options=options).replace("<pre><code>", "<pre>")
    return extract_html_text(html, is_fragment=True)


def _remove_fenced_code(markdown: str) -> str:
    """Remove fenced code blocks. If a fence is unclosed, their extents are uncertain and all content is kept."""
    if "```" not in markdown and "~~~" not in markdown:
        return markdown
    parts = []
    offset = 0
    opening = None
    for line in _FENCE_LINE.finditer(markdown):
        if opening is None:
            opening = line
        elif line["fence"].startswith(opening["fence"]):
            if line["info"].strip():  # Only an opening fence has an info string, so the previous one is unclosed.
                parts.append(markdown[offset : opening.start()])
                offset = opening.end()
                opening = line
                continue
            parts.append(markdown[offset : opening.start("fence")] + "***")
            offset = line.end()
            opening = None
    if opening is None:
        return "".join([*parts, markdown[offset:]])
    return _FENCE_LINE.sub("", markdown)


def _escape_unclosed_html_blocks(markdown: str) -> str:
    if not _HTML_BLOCK_START.search(markdown):
        return markdown
    lowercase = markdown.lower()
    names = {name.lower() for name in _HTML_BLOCK_START.findall(markdown)}
    last_offsets = {name: lowercase.rfind(_HTML_BLOCK_TERMINATORS.get(name, f"</{name}>")) for name in names}

    def escape_unclosed(start: re.Match[str]) -> str:
        return start[0] if last_offsets[start[1].lower()] > start.start() else start[0].replace("<", "&lt;")

    return _HTML_BLOCK_START.sub(escape_unclosed, markdown)


def _remove_formula(candidate: re.Match[str]) -> str:
    """Return nothing for a formula, and the match itself for prose between two dollar signs."""
    content = candidate[1] or candidate[2]
    if _TEX_SYNTAX.search(content):
        return candidate[0] if _PHRASE.search(_TEX_ARGUMENT.sub("#", content)) else " "
    return candidate[0] if _WORD.search(content) else " "
