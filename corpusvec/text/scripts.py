"""The scripts that need a word segmenter, as the contents of character classes.

They consist of literal ranges, so `re`, `regex`, RE2 and Oniguruma all accept them.
"""

HAN = "\u3007\u3400-\u9fff\uf900-\ufaff"
"""Han characters of the Basic Multilingual Plane."""
KANA = "\u3041-\u3096\u309d\u309e\u30a1-\u30fa\u30fc-\u30fe"
JAPANESE = f"{HAN}\u3005\u3006{KANA}"
HANGUL = "\uac00-\ud7a3"
"""Precomposed syllables."""
SOUTHEAST_ASIAN = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u0edc-\u0edf\u1000-\u103f\u1050-\u108f\u1780-\u17d3"
"""The letters and marks of Thai, Lao, Burmese and Khmer, without their digits and punctuation."""

_SUPPLEMENTARY_HAN = "\U00020000-\U0003ffff"
_SOUTHEAST_ASIAN_BLOCKS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_HANGUL_JAMO = "\u1100-\u11ff\u3131-\u318e"
_CJK_SYMBOLS = "\u2e80-\u30ff\uff00-\uffef"

UNSPACED = f"{JAPANESE}{_SUPPLEMENTARY_HAN}{_SOUTHEAST_ASIAN_BLOCKS}{HANGUL}{_HANGUL_JAMO}"
"""The scripts in which a token need not follow a space. Korean is one, as particles attach to their words."""
UNSPACED_PROSE = f"{HAN}{_SUPPLEMENTARY_HAN}{_SOUTHEAST_ASIAN_BLOCKS}{_CJK_SYMBOLS}"
"""The scripts whose lines wrap between any two characters, with their punctuation. Korean wraps at spaces."""
