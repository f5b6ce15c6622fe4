"""Infers tokenization rules from the vocabulary, for imported vectors that store none."""

import re

from corpusvec.text.rules import TextRules
from corpusvec.vectors.table import VectorTable, select_most_frequent
from corpusvec.vectors.words import get_word_index

_SAMPLE_SIZE = 5000
_SCRIPTS = {
    "ja": ("[\u3040-\u30ff]", 0.1),
    "ko": ("[\uac00-\ud7a3]", 0.3),
    "zh": ("[\u4e00-\u9fff]", 0.3),
    "th": ("[\u0e00-\u0e7f]", 0.3),
    "lo": ("[\u0e80-\u0eff]", 0.3),
    "my": ("[\u1000-\u109f]", 0.3),
    "km": ("[\u1780-\u17ff]", 0.3),
}
"""The languages that need a segmenter, each with its script and the minimum fraction of words in it."""
_KOREAN_WORD_WITH_PARTICLE = "..(?:[은는을를]|에서|으로)$"
_MIN_PARTICLE_FRACTION = 0.02
_MIN_CAPITALIZED_FRACTION = 0.02
_MIN_VOCALIZED_FRACTION = 0.3
_ARABIC_OR_HEBREW_VOWEL = "[\u05b0-\u05bd\u064b-\u0652]"


def sample_words(vectors: VectorTable) -> list[str]:
    """Return untagged words that represent `vectors` whatever their order: the most frequent, where those are known."""
    word_index = get_word_index(vectors)
    words = word_index.untagged_words
    if len(words) <= _SAMPLE_SIZE:
        return words
    if word_index.frequencies.is_partial:
        return words[:: len(words) // _SAMPLE_SIZE]
    return select_most_frequent(vectors, _SAMPLE_SIZE)[0]


def infer_rules(vectors: VectorTable) -> TextRules:
    """Return the rules under which a text is segmented and spelled as the words of `vectors` are."""
    sample = sample_words(vectors)

    def compute_fraction(pattern: str) -> float:
        return sum(map(bool, map(re.compile(pattern).search, sample))) / max(len(sample), 1)

    lang = next((lang for lang, (script, minimum) in _SCRIPTS.items() if compute_fraction(script) > minimum), "en")
    keeps_particles = lang == "ko" and compute_fraction(_KOREAN_WORD_WITH_PARTICLE) > _MIN_PARTICLE_FRACTION
    return TextRules(
        lang=lang,
        lowercase=compute_fraction("^[A-ZÀ-ÞΑ-ΩА-Я]") < _MIN_CAPITALIZED_FRACTION,
        simplify=compute_fraction("[們這個來為國說時會學]") <= compute_fraction("[们这个来为国说时会学]"),
        strip_marks=compute_fraction(_ARABIC_OR_HEBREW_VOWEL) < _MIN_VOCALIZED_FRACTION,
        segment_by="script" if keeps_particles else "dictionary",
    )
