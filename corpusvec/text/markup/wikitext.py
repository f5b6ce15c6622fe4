"""Converts wikitext to prose. The scanner resolves nested markup, and linear-time RE2 patterns remove the rest."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.native.kernels import kernel
from corpusvec.text.markup import scanner
from corpusvec.text.markup.scanner_tables import build_scanner_tables
from corpusvec.text.strings import decode_entities, from_bytes, replace_all, to_bytes

_SPACE, _NEWLINE, _TAB, _CARRIAGE_RETURN = b" \n\t\r"

_RESIDUAL_MARKUP = "|".join(
    [
        r"^[ \t:]*(?:[|!]|\{\|).*",  # rows of a table or fields of a template that was never closed
        r"^[*#:;= \t]+|=+[ \t\r]*$|^-{4,}",  # list, heading and rule marks
        r"__[A-Z_]+__",
        r"(?:https?|ftp)://[!#-'*-;=?-Z_a-z~]+",
        r"\{\{(?:[^{|\n.]*(?:\|(?:[a-z_0-9]+ *=)?|\n *\|.*))?|\|[a-z_0-9]+ *=",  # name and fields of an open template
        r"\[\[(?:[^\[|\n: ]+:[^\[|\n]*(?:\|[a-z0-9]+\b)*\|)?",  # the name and options of an open file link
    ]
)
# Punctuation that remains around dropped templates: `Paris (; ) is`, `Paris (; French) is`.
_EMPTY_BRACKETS = r" ?[(（][ ,;:，；：、]*[)）]|([(（]) *[,;，；、][ ,;，；、]*"


def clean_wikitext(texts: pa.Array, lang: str, namespaces: tuple[str, ...]) -> tuple[pa.Array, Counter[str]]:
    """Convert wikitext pages to prose.

    Args:
        texts: The pages' wikitext.
        lang: The language code, which selects template and namespace names.
        namespaces: The dump's local names of the file and category namespaces.

    Returns:
        The prose of each page, and the count of dropped templates by name.
    """
    out, offsets, dropped_names = scanner.scan_wikitext(*to_bytes(texts), *build_scanner_tables(lang, namespaces))
    prose = decode_entities(replace_all(from_bytes(out, offsets), f"(?m){_RESIDUAL_MARKUP}", ""))
    prose = replace_all(prose, _EMPTY_BRACKETS, r"\1")
    prose = from_bytes(*_collapse_whitespace(*to_bytes(prose)))
    template_counts: Counter[str] = Counter()
    for name, count in Counter(dropped_names.split(b"|")).items():
        template_counts[" ".join(name.decode().lower().replace("_", " ").split())] += count
    del template_counts[""]
    return pc.utf8_trim_whitespace(prose), template_counts


@kernel
def _collapse_whitespace(data: np.ndarray, input_offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Replace each whitespace run with a newline if it contains one, and otherwise with its first byte."""
    out = np.empty(input_offsets[-1] - input_offsets[0], np.uint8)
    offsets = np.zeros_like(input_offsets)
    size = np.uint64(0)
    for text in range(len(input_offsets) - 1):
        in_run = False
        for position in range(input_offsets[text], input_offsets[text + 1]):
            byte = data[np.uint64(position)]
            is_whitespace = (byte == _SPACE) | (byte == _NEWLINE) | (byte == _TAB) | (byte == _CARRIAGE_RETURN)
            out[size - np.uint64(in_run & (byte == _NEWLINE))] = byte
            size += np.uint64(not (in_run & is_whitespace))
            in_run = is_whitespace
        offsets[text + 1] = size
    return out, offsets
