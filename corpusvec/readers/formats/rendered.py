"""Wiki pages that others have turned into text, with tables, formulas or references left in."""

import pyarrow as pa
import pyarrow.compute as pc


def _build_balanced_pattern(depth: int) -> str:
    """Build a pattern for text with balanced braces. RE2 has no recursion, so `depth` is fixed."""
    inner = rf"|\{{{_build_balanced_pattern(depth - 1)}\}}" if depth else ""
    return rf"(?:[^{{}}\\]|\\.{inner})*"


_REPLACEMENTS = (
    (rf"\${{0,2}}\{{\\(?:display|text|script)style{_build_balanced_pattern(8)}\}}\${{0,2}}|\$\$[^$]+\$\$", " "),
    # Pandoc's rule distinguishes a formula from two prices: no space just inside the signs, and no digit after them.
    (r"\$[^$\s](?:[^$\n]*[^$\s])?\$(\D|$)", r" \1"),
    # Rows of Markdown tables.
    (r"(?m)^ *\|.*$|^.*\|.*\| *$", ""),
    # Each note in a list of references starts with a link back to where it is cited.
    (r"(?m)([.!?。！？]) *[\^↑] .*$", r"\1"),
)


def remove_tables_and_formulas(texts: pa.Array) -> pa.Array:
    """Return `texts` without TeX formulas, Markdown table rows and reference lists."""
    for pattern, replacement in _REPLACEMENTS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts
