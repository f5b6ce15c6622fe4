"""The base classes of lexicons, which provide words, links between words, and class memberships."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from corpusvec.errors import CorpusvecError
from corpusvec.files.encoding import read_lines
from corpusvec.text.rules import TextRules
from sparkutils.storage.location import Location

MAX_LINKS = 200_000_000
"""The limit on links per relation. A group of n words has n^2 links, so one huge group could exhaust memory."""


class Lexicon:
    """A set of words and relations between them. The base class has no relations.

    Attributes:
        kind: The type of lexicon: `list`, `wordnet`, `cilin` or `hownet`.
        source: The file or directory that was read.
        words: The distinct words, in the row order of all matrices.
        index: The row of each word.

    Raises:
        CorpusvecError: `words` is empty.
    """

    kind: ClassVar[str] = "list"

    def __init__(self, source: Location, words: Iterable[str]) -> None:
        self.source = source
        self.words = list(dict.fromkeys(words))
        self.index = {word: row for row, word in enumerate(self.words)}
        if not self.words:
            raise CorpusvecError(f"{source} contains no words")

    def get_links(self, relation: str) -> csr_array:
        """Return the word-by-word matrix of similarities, at most 1, between words linked by `relation`.

        The relations are "synonyms", "hypernyms" (in both directions), "related", "antonyms", and
        "indirect antonyms", which are the synonyms of antonyms. An unsupported relation has no links.
        """
        return csr_array((len(self.words), len(self.words)), dtype=np.float32)

    def get_concepts(self) -> csr_array:
        """Return the word-by-class matrix of membership weights in the taxonomy's classes."""
        return csr_array((len(self.words), 0), dtype=np.float32)

    def find_lemma(self, form: str) -> str | None:
        """Return the lemma of `form` if it is an unlisted inflection of a listed word, and otherwise None."""
        return None

    def _build_symmetric_links(self, pairs: Iterable[Sequence[str]]) -> csr_array:
        """Return a word-by-word matrix that links each of `pairs` in both directions."""
        endpoints = np.array([self.index[word] for pair in pairs for word in pair], np.int32)
        linked = csr_array(
            (np.ones(len(endpoints) // 2, bool), (endpoints[::2], endpoints[1::2])), (len(self.words),) * 2
        )
        return (linked + linked.T).astype(np.float32)

    def _build_membership_matrix(self, memberships: Iterable[tuple[str, Hashable, float]]) -> csr_array:
        """Build a word-by-group matrix from (word, group, weight) triples. Weights of duplicates are summed."""
        groups: dict[Hashable, int] = {}
        entries = [
            (self.index[word], groups.setdefault(group, len(groups)), value) for word, group, value in memberships
        ]
        rows, columns, weights = np.array(entries).reshape(-1, 3).T
        return csr_array((weights, (rows.astype(int), columns.astype(int))), (len(self.words), len(groups)), np.float32)

    def _link_group_members(self, first: csr_array, second: csr_array) -> csr_array:
        """Link the members of each group of `first` to those of the same group of `second`."""
        first, second = first.astype(bool), second.astype(bool)
        if first.sum(axis=0) @ second.sum(axis=0) > MAX_LINKS:
            raise CorpusvecError(f"{self.source} has groups so large that they make over {MAX_LINKS:,} links")
        return (first @ second.T).astype(np.float32)


class Taxonomy(Lexicon, ABC):
    """A Chinese lexicon that defines a word similarity measure, and so can be evaluated like vectors."""

    def similarities(self, first: Sequence[str], second: Sequence[str]) -> np.ndarray:
        """Return the similarity of the closest senses of each pair from `first` and `second`, or NaN if unknown."""
        pairs = (
            (self._find_listed_word(first_word), self._find_listed_word(second_word))
            for first_word, second_word in zip(first, second, strict=True)
        )
        scores = [
            self._compute_similarity(first_word, second_word) if first_word and second_word else np.nan
            for first_word, second_word in pairs
        ]
        return np.round(scores, 12)  # Keeps floating-point error from breaking ties.

    @abstractmethod
    def _compute_similarity(self, first: str, second: str) -> float: ...

    def _find_listed_word(self, word: str) -> str | None:
        return word if word in self.index else self._words_by_normalized_form.get(self._rules.normalize(word))

    @cached_property
    def _rules(self) -> TextRules:
        return TextRules(lang="zh")

    @cached_property
    def _words_by_normalized_form(self) -> dict[str, str]:
        return dict(zip(self._rules.normalize_all(self.words), self.words, strict=True))


def iter_records(file: Location, pattern: re.Pattern[str], expected: str) -> Iterator[re.Match[str]]:
    """Match the lines of a file, skipping blank lines, comments and a header line.

    Args:
        file: The text file.
        pattern: Must match each entire line, after stripping.
        expected: A description of a valid line, for the error message.

    Yields:
        The match of each line.

    Raises:
        CorpusvecError: A line other than the first does not match.
    """
    lines = [(number, line.strip()) for number, line in enumerate(read_lines(file, skip_bad=True), 1)]
    content_lines = [(number, line) for number, line in lines if line.strip(',;/"\t ') and not line.startswith("# ")]
    for number, line in content_lines:
        if match := pattern.fullmatch(line):
            yield match
        elif number != content_lines[0][0]:
            raise CorpusvecError(f"{file}, line {number}: expected {expected}, got {line[:60]!r}")
