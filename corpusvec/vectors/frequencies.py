"""Word frequencies of a vocabulary, from its counts or else estimated, whatever the order of its words.

Without counts, Zipf's law gives the frequency from the row if the words are demonstrably in frequency order. Otherwise
the frequencies are those of the `wordfreq` library, and those of unlisted words are estimated from length.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import islice, pairwise, repeat
from typing import NamedTuple

import numpy as np

_ZIPF_OFFSET = 2.7
_HEAD_SIZE = 100
"""The number of leading words that are examined to decide whether a vocabulary is in frequency order."""
_MIN_Z_SCORE = 4.0
_MAX_SORTED_FRACTION = 0.8
_PROFILE_SIZE = 5000
"""The number of most frequent words by which a language is identified."""
_MIN_COVERAGE_TO_REORDER = 0.05


class WordFrequencies(NamedTuple):
    """The relative frequency of each word of a vocabulary."""

    values: np.ndarray
    order: np.ndarray | None
    """The rows from the most frequent word down, or None if that is the order of the rows."""
    is_partial: bool = False
    """Whether they come from a word list, which may lack the language or the most frequent words of the vocabulary."""


class LanguageMatch(NamedTuple):
    """How a distribution q of words compares with a language's, p, over that language's most frequent words."""

    bhattacharyya: float
    """sum(sqrt(p * q))."""
    recall: float
    """The fraction of those words that q has, each weighted by sqrt(p)."""


def normalize_counts(counts: np.ndarray) -> WordFrequencies:
    """Convert corpus `counts`, in any order, to frequencies. A count of 0 is treated as 1."""
    counts = np.maximum(counts, 1)
    is_descending = (counts[:-1] >= counts[1:]).all()
    return WordFrequencies(counts / counts.sum(), None if is_descending else np.argsort(-counts, kind="stable"))


def estimate_frequencies(words: Sequence[str], lang: str | None) -> WordFrequencies:
    """Estimate the frequencies of words that have no counts.

    Args:
        words: The vocabulary, in any order.
        lang: Its language code, or None to detect it.

    Returns:
        Positive frequencies. The rows keep their order unless there is evidence for another.
    """
    zipf = 1 / (np.arange(len(words)) + _ZIPF_OFFSET)
    zipf /= zipf.sum()
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    if not words or _is_frequency_ordered(words[:_HEAD_SIZE], lengths):
        return WordFrequencies(zipf, None)
    if _is_frequency_ordered(words[: -_HEAD_SIZE - 1 : -1], lengths[::-1]):
        return WordFrequencies(zipf[::-1], np.arange(len(words))[::-1])

    reference = _look_up_frequencies([word.casefold() for word in words], lang)
    is_listed = reference > 0
    # Words of one length share the Zipf frequencies of the ranks that they would have if sorted by length.
    by_length = np.bincount(np.sort(lengths), zipf)[lengths] / np.bincount(lengths)[lengths]
    values = np.where(is_listed, reference, by_length * (1 - is_listed.mean()))
    if len(words) < _HEAD_SIZE or reference.sum() < _MIN_COVERAGE_TO_REORDER:
        return WordFrequencies(values, None, is_partial=True)
    is_uppercase = np.fromiter(map(str.isupper, words), bool, len(words))  # The rarest casing of most words.
    return WordFrequencies(values, np.lexsort((is_uppercase, -reference)), is_partial=True)


def match_languages(frequencies: Mapping[str, float]) -> dict[str, LanguageMatch]:
    """Compare a distribution of words with that of each language that `wordfreq` has.

    Args:
        frequencies: The relative frequency of each casefolded word.

    Returns:
        A match for each language code.
    """
    scores = {}
    for lang, (profile, roots) in _load_language_profiles().items():
        observed = np.fromiter(map(frequencies.get, profile, repeat(0)), np.float64, len(profile))
        scores[lang] = LanguageMatch(float(roots @ np.sqrt(observed)), float(roots @ (observed > 0) / roots.sum()))
    return scores


@cache
def _load_language_profiles() -> dict[str, tuple[list[str], np.ndarray]]:
    """Load the most frequent words of each language, and the square roots of their frequencies."""
    import wordfreq

    profiles = {}
    for lang, path in sorted(wordfreq.available_languages("small").items()):
        bands = enumerate(wordfreq.read_cBpack(path))
        profile = dict(islice(((word, band) for band, words in bands for word in words), _PROFILE_SIZE))
        # A word of band b has the frequency 10 ** (-b / 100).
        profiles[lang] = list(profile), 10 ** (-np.fromiter(profile.values(), np.float64, len(profile)) / 200)
    return profiles


def _look_up_frequencies(words: list[str], lang: str | None) -> np.ndarray:
    """Return wordfreq's frequency of each casefolded word, or 0."""
    import wordfreq

    paths = wordfreq.available_languages("best")
    if lang not in paths:
        scores = match_languages(dict.fromkeys(words, 1.0))
        lang = max(scores, key=lambda code: scores[code].recall)
    # `get_frequency_dict` would keep the whole list in memory for the life of the process.
    bands = enumerate(wordfreq.read_cBpack(paths[lang]))
    table: dict[str, float] = {}
    for band, band_words in bands:
        table.update(zip(band_words, repeat(wordfreq.cB_to_freq(-band))))
    return np.fromiter(map(table.get, words, repeat(0)), np.float64, len(words))


def _is_frequency_ordered(head: Sequence[str], lengths: np.ndarray) -> bool:
    """Test by Zipf's law of abbreviation: the first words are shorter than the next, and those than the rest.

    Words that are sorted alphabetically or by length may pass that test too, and are excluded.
    """
    if len(lengths) < 3 * _HEAD_SIZE:
        return False
    head_lengths = lengths[:_HEAD_SIZE]
    ascending = np.mean([first.lower() <= second.lower() for first, second in pairwise(head)])
    if max(ascending, 1 - ascending) > _MAX_SORTED_FRACTION or (np.diff(head_lengths) >= 0).all():
        return False
    middle, tail = np.split(np.log1p(lengths[_HEAD_SIZE:]), [min(10 * _HEAD_SIZE, len(lengths) // 3)])
    head_mean = np.log1p(head_lengths).mean()
    is_significant = tail.mean() - head_mean > _MIN_Z_SCORE * tail.std() / np.sqrt(_HEAD_SIZE)
    return bool(is_significant and head_mean < middle.mean() < tail.mean())
