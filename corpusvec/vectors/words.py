"""The vocabulary of dense or sparse vectors: word lookup with normalization, and word frequencies."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.vectors.frequencies import WordFrequencies, estimate_frequencies, normalize_counts
from corpusvec.vectors.word_tags import strip_tags

if TYPE_CHECKING:
    from corpusvec.text.rules import TextRules

_SEPARATORS = re.compile(r"[\s_-]+")
_WHITESPACE = re.compile(r"\s", re.ASCII)


class MissingWordError(CorpusvecError, KeyError):
    """Raised when a word is not in the vocabulary."""

    __str__ = CorpusvecError.__str__  # KeyError would put the message in quotes.


class WordIndex:
    """Maps words to rows and frequencies. Every table is built on first use.

    Args:
        words: The words, in row order.
        rules: The text rules of their corpus, by which queries are normalized.
        counts: Their corpus counts. Without them, frequencies are estimated.
        may_have_tags: Whether to look for tags such as `king_NOUN`. False for token lists.
    """

    def __init__(
        self,
        words: Iterable[str],
        rules: "TextRules | None" = None,
        counts: np.ndarray | None = None,
        *,
        may_have_tags: bool = True,
    ) -> None:
        self.words = words if isinstance(words, list) else _to_list(words)
        self.rules = rules
        self._counts = counts
        self._may_have_tags = may_have_tags

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def index(self) -> dict[str, int]:
        """The row of each word, exactly as it is spelled."""
        return _index_first_rows(self.words)

    @cached_property
    def untagged_words(self) -> list[str]:
        """The words without their tags: `king` for `/c/en/king`. This is `words` itself if they have no tags."""
        if not self._may_have_tags:
            return self.words
        return strip_tags(self.words, self.rules.lang if self.rules else "en")

    @cached_property
    def untagged_index(self) -> dict[str, int]:
        """The row of each of `untagged_words`. Of words that differ only in their tags, the first wins."""
        return self.index if self.untagged_words is self.words else _index_first_rows(self.untagged_words)

    @cached_property
    def caseless_index(self) -> dict[str, int]:
        """The row of each lowercased, untagged word. Of words that differ only in case, the most frequent wins."""
        lowered = [word.lower() for word in self.untagged_words]
        if lowered == self.untagged_words:
            return self.untagged_index
        index = _index_first_rows(lowered)
        if len(index) == len(self) or (order := self.frequencies.order) is None:
            return index
        return {lowered[row]: row for row in order[::-1].tolist()}

    @cached_property
    def caseless_rows(self) -> np.ndarray:
        """For each row, the row that represents its word when case is ignored."""
        if len(self.caseless_index) == len(self):
            return np.arange(len(self))
        return np.array([self.caseless_index[word.lower()] for word in self.untagged_words])

    @cached_property
    def frequencies(self) -> WordFrequencies:
        """The words' relative frequencies: from the counts if there are any, else estimated."""
        if self._counts is not None:
            return normalize_counts(self._counts)
        return estimate_frequencies(self.untagged_words, self.rules.lang if self.rules else None)

    def compute_weights(self, rows: np.ndarray, smoothing: float = 1e-3) -> np.ndarray:
        """Return the SIF weights of `rows`, smoothing / (smoothing + frequency) (Arora et al. 2017); 1 for row -1."""
        return smoothing / (smoothing + np.where(rows >= 0, self.frequencies.values[rows], 0))

    def find_row(self, word: str) -> int:
        """Return the row of `word`, or -1. See `find_rows`."""
        row = self.index.get(word)
        return int(self.find_rows([word])[0]) if row is None else row

    def find_rows(self, words: Iterable[str], *, ignore_case: bool = False) -> np.ndarray:
        """Look up each word as typed, else as the corpus would spell it, else in any case.

        Args:
            words: The queries. The parts of a phrase may be joined in any way, so `new york` finds `new_york`.
            ignore_case: Prefer the most frequent casing even to an exact match.

        Returns:
            An int64 row for each word, and -1 for one that is missing.
        """
        words = list(words)
        index = self.caseless_index if ignore_case else self.index
        keys = map(str.lower, words) if ignore_case else words
        rows = np.fromiter(map(index.get, keys, repeat(-1)), np.int64, len(words))
        if missing := [words[position] for position in np.flatnonzero(rows < 0).tolist()]:
            normalized = self.rules.normalize_all(missing) if self.rules else missing
            rows[rows < 0] = [self._find_normalized(word, ignore_case) for word in normalized]
        return rows

    def _find_normalized(self, word: str, ignore_case: bool) -> int:
        for spelling in [word] if word.isalnum() else _generate_spellings(word):
            if not ignore_case and spelling in self.untagged_index:
                return self.untagged_index[spelling]
            if spelling.lower() in self.caseless_index:
                return self.caseless_index[spelling.lower()]
        return -1 if self.untagged_words is self.words else self.index.get(word, -1)

    def get_row(self, word: str) -> int:
        """Return the row of `word`.

        Raises:
            MissingWordError: `word` is not in the vocabulary. The message suggests a word that is spelled similarly.
        """
        if (row := self.find_row(word)) >= 0:
            return row
        from difflib import get_close_matches

        candidates = [known for known in self.untagged_words if known[:2] == word[:2].lower()]
        matches = get_close_matches(word.lower(), candidates, n=1, cutoff=0.75)
        hint = f" (did you mean {matches[0]!r}?)" if matches else ""
        raise MissingWordError(f"{word!r} is not among the {len(self):,} words of these vectors{hint}")


class IdentifierIndex(WordIndex):
    """Maps ids to rows. An id has no spelling, so it matches only exactly. An integer stands for its decimal digits."""

    def find_rows(self, words: Iterable[str], *, ignore_case: bool = False) -> np.ndarray:
        """Return an int64 row for each of `words`, and -1 for one that is missing. `ignore_case` has no effect."""
        # Training replaced the whitespace inside a token.
        keys = (word if word in self.index else _WHITESPACE.sub("_", word) for word in map(str, words))
        return np.fromiter(map(self.index.get, keys, repeat(-1)), np.int64)

    def get_row(self, word: str) -> int:
        """Return the row of `word`. Raises `MissingWordError` if it is not in the vocabulary."""
        if (row := self.find_row(word)) < 0:
            raise MissingWordError(f"{str(word)!r} is not among the {len(self):,} ids of these vectors")
        return row


class WordSpace(ABC):
    """The base class of dense and sparse vectors, with the vocabulary `words` and its tokenization `rules`."""

    def __init__(self, words: Iterable[str], rules: "TextRules | None" = None) -> None:
        self.words = _to_list(words)
        self.rules = rules

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: str) -> bool:
        return self._word_index.find_row(word) >= 0

    def similarities(self, first: Sequence[str], second: Sequence[str]) -> np.ndarray:
        """Compute the cosines of pairs of words, ignoring letter case.

        Args:
            first: The first word of each pair.
            second: The second word of each pair.

        Returns:
            A float64 cosine for each pair, and NaN where a word is unknown.

        Example:
            ```python
            vectors.similarities(["cat", "car"], ["dog", "truck"])
            ```
        """
        left, right = (self._word_index.find_rows(words, ignore_case=True) for words in (first, second))
        is_known = (left >= 0) & (right >= 0)
        cosines = np.full(len(left), np.nan)
        # Rounding preserves ties: a word's cosine with itself is 1 only up to floating-point error.
        cosines[is_known] = self._compute_pair_cosines(left[is_known], right[is_known]).round(12)
        return cosines

    @cached_property
    def _word_index(self) -> WordIndex:
        return self._build_word_index()

    def _build_word_index(self) -> WordIndex:
        return WordIndex(self.words, self.rules)

    @abstractmethod
    def _compute_pair_cosines(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return the float64 cosine of each row in `left` with its partner in `right`."""

    @abstractmethod
    def _compute_cosines(self, rows: np.ndarray, others: np.ndarray | slice) -> np.ndarray:
        """See `compute_cosines`."""


def get_word_index(vectors: WordSpace) -> WordIndex:
    """Return the index of the words of `vectors`, which is cached with them."""
    return vectors._word_index


def compute_cosines(vectors: WordSpace, rows: np.ndarray, others: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Return the float32 matrix of the cosines of `rows` with `others`, which are all rows by default."""
    return vectors._compute_cosines(rows, others)


def split_compound(word: str) -> list[str]:
    """Split `word` at its spaces, underscores and hyphens."""
    return [word] if word.isalnum() else list(filter(None, _SEPARATORS.split(word)))


def _generate_spellings(word: str) -> Iterator[str]:
    yield word
    parts = _SEPARATORS.split(word.strip())
    if len(parts) > 1 and all(parts):
        yield "_".join(word.split())
        yield from (separator.join(parts) for separator in ("_", "-", " "))
        # Chinese phrases have nothing between their parts. Elsewhere, `a part` would find `apart`.
        if any(character >= "\u2e80" for character in word):
            yield "".join(parts)


def _to_list(words: Iterable[str]) -> list[str]:
    return words.to_pylist() if hasattr(words, "to_pylist") else list(words)


def _index_first_rows(words: list[str]) -> dict[str, int]:
    return dict(zip(reversed(words), range(len(words) - 1, -1, -1), strict=True))
