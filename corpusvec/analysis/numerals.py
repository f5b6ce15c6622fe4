"""Recognizes numbers and dates, whose contexts differ between any two periods without a change of meaning."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_HAN_DIGIT = "[〇○零一二两兩三四五六七八九十廿百千万萬亿億]"
_NUMERAL_PATTERN = "|".join(
    [
        r"\PL*\pN\PL*(?:st|nd|rd|th|s|\p{Han}{1,3})?",
        rf"第\p{{Nd}}+\p{{Han}}{{0,2}}|(?:第|.分之){_HAN_DIGIT}\p{{Han}}*",
        # One Han digit begins many ordinary words, so it needs a unit.
        rf"{_HAN_DIGIT}{{2}}\p{{Han}}*|{_HAN_DIGIT}[年月日号號点點届屆]?",
    ]
)


def find_numerals(words: Sequence[str]) -> NDArray[np.bool_]:
    """Return whether each of `words` is a number, an ordinal or a date, in digits or in Chinese characters."""
    encoded = pa.array([word.encode(errors="replace") for word in words], pa.string())
    return np.asarray(pc.match_substring_regex(encoded, f"^(?:{_NUMERAL_PATTERN})$"))
