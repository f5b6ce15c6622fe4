"""Finds pairs of words that share a stem, and the rule that relates them, such as replacing "ed" with "ing"."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusvec.train.hash_rng import derive_keys
from corpusvec.train.subwords.settings import SubwordSettings

_MAX_RELATIVES_PER_STEM = 40  # The most frequent are used, so that time is linear in the vocabulary size.
_HASH_BASE = np.uint64(0x9E3779B97F4A7C15)


class StemPairs(NamedTuple):
    """The rows of `words` and their `relatives`, with `rules`, a hash of each pair's two affixes."""

    words: NDArray[np.intp]
    relatives: NDArray[np.intp]
    rules: NDArray[np.uint64]


class StemIndex:
    """An index of every split of each of `words` into a stem and a possibly empty prefix or suffix.

    A stem is at least half of its word. `settings` further limits the lengths of stems and affixes.
    """

    def __init__(self, words: Sequence[str], settings: SubwordSettings) -> None:
        lengths = np.array([len(word) for word in words])
        min_stem_lengths = np.maximum.reduce([(lengths + 1) // 2, lengths - settings.longest])
        min_stem_lengths = np.maximum(min_stem_lengths, max(settings.shortest - 1, 1))
        # A prefix is a suffix of the reversed word.
        sides = [
            _split_words(words, lengths, min_stem_lengths, 1),
            _split_words([word[::-1] for word in words], lengths, min_stem_lengths, 2),
        ]
        rows, stems, affixes, initials = map(np.concatenate, zip(*sides, strict=True))
        order = np.lexsort([rows, stems])
        self._rows = rows[order]
        # Rehash, because linear combinations of polynomial hashes would collide.
        self._affixes = derive_keys(affixes[order], 0)
        self._initials = initials[order]
        _, starts, sizes = np.unique(stems[order], return_index=True, return_counts=True)
        shared_splits = np.flatnonzero(np.repeat(sizes > 1, sizes))
        self._splits = shared_splits[np.argsort(self._rows[shared_splits], kind="stable")]
        self._split_rows = self._rows[self._splits]
        self._group_starts, self._group_sizes = (np.repeat(values, sizes)[self._splits] for values in (starts, sizes))

    def find_stem_pairs(self, block: slice) -> StemPairs:
        """Return the pairs whose first word is in `block`, a slice of rows."""
        span = slice(*np.searchsorted(self._split_rows, [block.start, block.stop]))
        sizes = np.minimum(self._group_sizes[span], _MAX_RELATIVES_PER_STEM)
        word_splits = np.repeat(self._splits[span], sizes)
        relative_splits = np.repeat(self._group_starts[span] - np.cumsum(sizes) + sizes, sizes) + np.arange(
            len(word_splits)
        )
        # If two affixes start with the same letter, the pair is also found under a longer stem.
        is_longest_stem = self._initials[word_splits] != self._initials[relative_splits]
        word_splits, relative_splits = word_splits[is_longest_stem], relative_splits[is_longest_stem]
        rules = self._affixes[word_splits] * _HASH_BASE + self._affixes[relative_splits]
        return StemPairs(self._rows[word_splits], self._rows[relative_splits], rules)


def _split_words(
    words: Sequence[str], lengths: np.ndarray, min_stem_lengths: np.ndarray, seed: int
) -> tuple[np.ndarray, ...]:
    """Return, for each split, the word's row, the hashes of the stem and the suffix, and the suffix's first letter."""
    width = int(lengths.max()) + 1
    letters = np.array(words, f"U{width}").view(np.uint32).reshape(len(words), width)
    splits = []
    stems = np.full(len(words), seed, np.uint64)
    for stem_length in range(width):
        rows = np.flatnonzero((min_stem_lengths <= stem_length) & (stem_length <= lengths))
        suffixes = np.full(len(rows), seed, np.uint64)
        for column in letters[rows, stem_length : lengths[rows].max(initial=0)].T:
            suffixes = np.where(column > 0, suffixes * _HASH_BASE + column, suffixes)
        splits.append((rows, stems[rows], suffixes, letters[rows, stem_length]))
        stems = stems * _HASH_BASE + letters[:, stem_length]
    return tuple(map(np.concatenate, zip(*splits, strict=True)))
