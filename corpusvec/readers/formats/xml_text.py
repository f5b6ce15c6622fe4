"""The running text of an XML element. The element names are those of TEI, JATS, DocBook, TMX and XHTML."""

from corpusvec.readers.formats.xml_tree import Element, get_name

_TOKEN_NAMES = {"w", "tok", "token", "word", "wf"}
_SPACED_NAMES = {*_TOKEN_NAMES, "xref", "lb", "cb", "gap"}
_INLINE_NAMES = {
    *_SPACED_NAMES,
    *("pc", "c", "mw", "hi", "emph", "foreign", "name", "persname", "placename", "orgname", "rs", "choice", "pb"),
    *("italic", "bold", "underline", "sc", "sub", "sup", "emphasis", "a", "b", "i", "u", "em", "strong", "span"),
}
_SENTENCE_NAMES = {"p", "para", "paragraph", "s", "sentence", "l", "head", "title"}
_BLOCK_NAMES = {
    *_SENTENCE_NAMES,
    *("div", "sec", "section", "chapter", "lg", "sp", "speaker", "list", "list-item", "item", "ul", "ol", "li", "br"),
    *("table", "row", "cell", "tr", "td", "th", "blockquote", "disp-quote", "h1", "h2", "h3", "h4", "h5", "h6"),
}
_FLOATING_NAMES = {"note", "fn", "footnote", "fig", "figure", "table-wrap"}
"""These interrupt a sentence, so their text is moved after the rest."""
_SKIPPED_NAMES = {
    *("teiheader", "fw", "ref-list", "object-id", "math", "mml:math", "tex-math", "script", "style"),
    *("bpt", "ept", "ph", "it"),
}
_METADATA_NAMES = {"id", "docno", "url", "link", "author", "date", "time", "language", "lang"}
"""These are skipped between blocks, and read inside a sentence."""


def extract_text(element: Element) -> str:
    """Return the text in `element`, with a line break between blocks and none at an inline element."""
    if not len(element):
        return element.text or ""
    parts: list[str] = []
    elements = [element]
    for current in elements:
        _append_text(current, parts, elements, is_inline=False)
        parts.append("\0")
    blocks = (" ".join(block.split()) for block in "".join(parts).split("\0"))
    return "\n".join(filter(None, blocks))


def _append_text(element: Element, parts: list[str], floating: list[Element], *, is_inline: bool) -> None:
    """Append the strings in `element` to `parts`, with NUL between blocks."""
    parts.append(element.text or "")
    if not len(element):
        return
    parent_name = get_name(element).lower()
    is_sentence = is_inline or parent_name in _SENTENCE_NAMES or has_own_text(element)
    # The last alternative of a <choice> is the corrected or expanded form.
    for child in element[-1:] if parent_name == "choice" else element:
        name = get_name(child).lower()
        if name in _FLOATING_NAMES:
            floating.append(child)
        elif name in _SKIPPED_NAMES or (name in _METADATA_NAMES and not is_sentence):
            parts.append(" ")
        else:
            is_child_inline = name in _INLINE_NAMES or (is_sentence and name not in _BLOCK_NAMES)
            padding = " " if name in _SPACED_NAMES and child.get("break") != "no" else ""
            parts.append(padding if is_child_inline else "\0")
            _append_text(child, parts, floating, is_inline=is_child_inline)
            parts.append(("" if name in _TOKEN_NAMES else padding) if is_child_inline else "\0")
        parts.append(child.tail or "")


def has_own_text(element: Element) -> bool:
    """Return whether `element` has text outside its children."""
    return bool((element.text or "").strip()) or any(child.tail and not child.tail.isspace() for child in element)


def is_text_markup(name: str) -> bool:
    """Return whether an element with this lowercase `name` structures or annotates running text."""
    return any(name in names for names in (_INLINE_NAMES, _BLOCK_NAMES, _FLOATING_NAMES, _METADATA_NAMES))
