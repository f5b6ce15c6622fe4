"""Escapes text that would otherwise act on a terminal or a spreadsheet."""

import re

# Control characters but tab and line feed, the marks that reorder text, and surrogates, as in a non-UTF-8 file name.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# A leading quotation mark would open a quoted field, whose content may be a formula or swallow the next rows.
_ACTIVE_CELL = re.compile(r"""(?![-+]?[0-9.,]*\Z)[-+=@"＝＋－＠]""")


def escape_control_characters(text: str) -> str:
    """Return `text` with its control characters escaped as in JSON, so that JSON still reads back the same."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def escape_cell(text: str) -> str:
    """Return `text`, which has no tab or line feed, as a cell of a TSV file.

    Control characters are escaped, and an apostrophe precedes what a spreadsheet would evaluate as a formula.
    """
    return ("'" if _ACTIVE_CELL.match(text) else "") + escape_control_characters(text)
