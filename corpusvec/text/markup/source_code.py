"""Distinguishes unmarked source code from prose by the density of its syntax."""

import re

MAX_PROSE_SYNTAX_DENSITY = 0.25

_SYNTAX = re.compile(r"[{}=\\|]|\b[(\[]|;$|\n *+(?:[$%] |#|>>> )| --?[a-z]|::|->|</|/\*|// ", re.MULTILINE)


def measure_syntax_density(text: str) -> float:
    """Count the tokens of source code syntax per word.

    Args:
        text: Any text. In scripts without spaces, two characters count as a word.

    Returns:
        The density, which for prose is at most `MAX_PROSE_SYNTAX_DENSITY`.
    """
    word_count = max(1, len(text.split()), (len(text.encode()) - len(text)) / 4)
    return len(_SYNTAX.findall("\n" + text)) / word_count
