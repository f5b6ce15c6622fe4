"""The patterns that distinguish prose from ids, labels and markup, shared by all readers and checks."""

import re

_UNSPACED_LETTER = "[\u0e01-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3\u3041-\u30ff\u3400-\u9fff]"
_LETTER = r"[^\W\d_]"
_INDIC_CHARACTER = "[\u0900-\u0dff]"  # Includes vowel signs, which `\w` does not match.

_TWO_WORDS = re.compile(rf"\S \S|[，。！？]|{_UNSPACED_LETTER}{{10}}")
_THREE_WORDS = re.compile(rf"{_LETTER}[,;:.!?]? \S{{0,30}}{_LETTER}[,;:.!?]? {_LETTER}|{_UNSPACED_LETTER}{{6}}")
_WORD = rf"{_LETTER}{{1,24}}+(?:{_INDIC_CHARACTER}{_LETTER}{{0,24}}+){{0,24}}+"
_FIVE_WORDS = re.compile(rf"{_UNSPACED_LETTER}{{8}}|(?<![\w\\-])(?:{_WORD} ){{5}}")
_PROSE_PREFIX_LENGTH = 1000


def has_several_words(text: str) -> bool:
    """Return whether `text` is more than a single item, such as a token or a code."""
    return bool(_TWO_WORDS.search(text))


def is_prose(text: str) -> bool:
    """Return whether `text` has three consecutive words and is not a name in title case."""
    prefix = text[:_PROSE_PREFIX_LENGTH]
    return bool(_THREE_WORDS.search(prefix)) and not (prefix.istitle() and prefix.isascii())


def find_phrases(text: str) -> list[str]:
    """Return the distinct runs of five words in `text`, or of eight letters in a script without spaces."""
    return list(dict.fromkeys(map(str.strip, _FIVE_WORDS.findall(text))))
