"""Compares two sets of vectors: added words, removed words, and words whose use changed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.analysis.document_sets import DocumentSet, split_documents
from corpusvec.analysis.excess import compute_excess, measure_canonical_distances, measure_distances, rank_frequencies
from corpusvec.analysis.numerals import find_numerals
from corpusvec.analysis.permutation import FALSE_DISCOVERY_RATE, MIN_FOLD_COUNT
from corpusvec.errors import CorpusvecError
from corpusvec.vectors import Vectors
from corpusvec.vectors.alignment import find_shared_rows
from corpusvec.vectors.table import rank_words
from corpusvec.vectors.words import compute_cosines, get_word_index
from sparkutils.executors.interface import Executor

_DRIFT_TOLERANCE = 1e-5  # Drift up to this value can result from float32 rounding.
_NEIGHBOR_COUNT = 6
_EXAMPLE_COUNT = 20
_QUERY_BATCH_SIZE = 32
_MIN_RELATED_COVERAGE = 0.5


@dataclass(frozen=True)
class MovedWord:
    """A word's change, as returned by `Diff.most_changed` and `Diff.describe_words`.

    Example:
        ```python
        moved = corpusvec.diff("runs/2023", "runs/2024").most_changed(1)[0]
        print(moved.word, moved.q_value, moved.before, moved.after)
        ```
    """

    word: str
    """The word."""
    drift: float | None
    """The cosine distance between its old vector and its aligned new vector. None unless both sides have the word."""
    excess: float | None
    """The size of the change: the robust z-score of its displacement among words of similar frequency."""
    drifting: bool
    """Whether its contexts differ significantly: `q_value` is at most 0.05."""
    before: list[str]
    """Its nearest neighbors in the old vectors."""
    after: list[str]
    """Its nearest neighbors in the new vectors."""
    q_value: float | None
    """The lowest false discovery rate at which the word is significant, or None if it was not tested."""
    counts: list[int | None]
    """Its old and new counts. A count is None if the vectors have no counts, and else 0 if they lack the word."""


class Diff:
    """The changes between two aligned sets of vectors, as returned by `corpusvec.diff`.

    Args:
        old: The earlier vectors.
        new: The later vectors, aligned with `old`. If the dimensions differ, drift is not computed.
        documents: The documents of `old` and of `new`, where they are known.
        executor: Runs the test. It is required if both document sets are known.
        min_count: Only words with at least this count on both sides are tested and ranked.

    Attributes:
        shared: The number of words in both vocabularies.
        tested: The number of words that were tested.
        notes: Sentences that qualify the result, such as why no word could be tested.

    Raises:
        CorpusvecError: `min_count` is given for vectors without counts.

    Example:
        ```python
        changes = corpusvec.diff("runs/2023", "runs/2024")
        print(changes.shared, changes.drifting, changes.new_words[:10])
        ```
    """

    def __init__(
        self,
        old: Vectors,
        new: Vectors,
        documents: Sequence[DocumentSet | None] = (None, None),
        executor: Executor | None = None,
        *,
        min_count: int = 0,
    ) -> None:
        self.old = old
        self.new = new
        self._old_rows = find_shared_rows(old, new)
        self._lost_rows = np.flatnonzero(find_shared_rows(new, old) < 0)
        self._drift, self._excess, self._z_scores, self._q_values = np.full((4, len(new)), np.nan)
        self._is_concentrated = np.zeros(len(new), bool)
        rows = np.flatnonzero(self._old_rows >= 0)
        self.shared = len(rows)
        self.tested = 0
        self._is_eligible = self._old_rows >= 0
        if min_count:
            if old.counts is None or new.counts is None:
                raise CorpusvecError("min_count requires word counts, which only runs and saved vectors have")
            self._is_eligible &= np.minimum(old.counts[self._old_rows], new.counts) >= min_count
        self._mismatch = self._describe_mismatch(rows)
        self.notes = [self._mismatch] if self._mismatch else []
        if new.dim != old.dim or not len(rows):
            self.notes.append("Cannot test for significance: the vectors differ in dimension or share no word.")
            return
        # The noise in a word's drift depends on the lower of its two frequencies.
        frequencies = np.minimum(rank_frequencies(new)[rows], rank_frequencies(old)[self._old_rows[rows]])
        rows = rows[np.argsort(-frequencies, kind="stable")]
        if obstacle := self._run_test(rows, documents, executor):
            self.notes.append(f"Cannot test for significance: {obstacle}. Words are ranked by their vectors alone.")
        pairs = old.matrix, new.matrix, self._old_rows[rows], rows
        distances = measure_distances(*pairs)
        self._drift[rows] = distances**2 / 2  # 1 - cosine, and 0 if both rows are zero.
        self._excess[rows] = compute_excess(distances if self.tested else measure_canonical_distances(*pairs))

    @property
    def new_words(self) -> list[str]:
        """The words that are only in `new`."""
        return [self.new.words[row] for row in np.flatnonzero(self._old_rows < 0)]

    @property
    def lost_words(self) -> list[str]:
        """The words that are only in `old`."""
        return [self.old.words[row] for row in self._lost_rows]

    @property
    def mean_drift(self) -> float | None:
        """The mean cosine distance of the shared words, or None if it is not defined."""
        known = self._drift[~np.isnan(self._drift)]
        return float(known.mean()) if len(known) else None

    @property
    def drifting(self) -> int | None:
        """The number of words whose use changed at a false discovery rate of 0.05, or None if that is unknown."""
        count = int((self._q_values <= FALSE_DISCOVERY_RATE).sum())
        # Unrelated corpora may share too few words to reject any, which is no evidence that nothing changed.
        return count if count or (self.tested and not self._mismatch) else None

    def rank_words(self) -> list[str]:
        """Return all the words that `most_changed` can list, in its order."""
        return [self.new.words[row] for row in self._ranking]

    def most_changed(self, count: int = 20) -> list[MovedWord]:
        """List the words whose use changed the most.

        Significant words come first, by `excess`; then the other tested words, by the test's statistic; then untested
        words with a positive `excess`. In each class, numerals and words concentrated in a few documents come last.

        Args:
            count: The maximum number of words.

        Returns:
            The first `count` words.

        Example:
            ```python
            for moved in changes.most_changed(5):
                print(moved.word, moved.excess, moved.q_value)
            ```
        """
        return self.describe_words([self.new.words[row] for row in self._ranking[: max(count, 0)]])

    def describe_words(self, words: Sequence[str]) -> list[MovedWord]:
        """Report chosen words, changed or not.

        Args:
            words: Words or phrases, which are normalized as the corpus was. One side or both may lack them.

        Returns:
            An entry for each word, in the same order.

        Example:
            ```python
            cloud, tablet = changes.describe_words(["cloud", "tablet"])
            ```
        """
        words = [words] if isinstance(words, str) else words
        new_rows = get_word_index(self.new).find_rows(words)
        is_shared = (new_rows >= 0) & (self._old_rows[new_rows] >= 0)
        old_rows = np.where(is_shared, self._old_rows[new_rows], get_word_index(self.old).find_rows(words))
        neighbors = _find_neighbors(self.old, old_rows), _find_neighbors(self.new, new_rows)
        entries = []
        for word, old_row, new_row, before, after in zip(words, old_rows, new_rows, *neighbors, strict=True):
            drift, excess, q_value = (
                None if new_row < 0 or np.isnan(values[new_row]) else float(values[new_row])
                for values in (self._drift, self._excess, self._q_values)
            )
            spelling = self.new.words[new_row] if new_row >= 0 else self.old.words[old_row] if old_row >= 0 else word
            is_drifting = q_value is not None and q_value <= FALSE_DISCOVERY_RATE
            counts = [_get_count(self.old, old_row), _get_count(self.new, new_row)]
            entries.append(MovedWord(spelling, drift, excess, is_drifting, before, after, q_value, counts))
        return entries

    def build_summary(self, words: Sequence[MovedWord]) -> dict[str, Any]:
        """Return the statistics as a JSON-serializable dict, with `words` and the most frequent new and lost words."""
        new = self.new_words
        lost = self.lost_words
        return {
            "shared": self.shared,
            "new": len(new),
            "lost": len(lost),
            "mean_drift": self.mean_drift,
            "drifting": self.drifting,
            "tested": self.tested,
            "notes": self.notes,
            "examples": {"new": new[:_EXAMPLE_COUNT], "lost": lost[:_EXAMPLE_COUNT]},
            "words": list(map(asdict, words)),
        }

    def build_table(self, words: Sequence[MovedWord]) -> pa.Table:
        """Return a row for each word of either vocabulary, with the neighbors of `words`. Both sets need counts."""
        all_words = [*self.new.words, *self.lost_words]
        lost_padding = np.full(len(self._lost_rows), np.nan)
        drift, excess, q_values = (
            np.append(values, lost_padding) for values in (self._drift, self._excess, self._q_values)
        )
        moved_indices = pc.index_in(pa.array(all_words), pa.array([moved.word for moved in words], pa.string()))
        return pa.table(
            {
                "word": all_words,
                "change": np.append(np.where(self._old_rows >= 0, "kept", "new"), np.full(len(lost_padding), "lost")),
                "count": np.append(np.asarray(self.new.counts), np.asarray(self.old.counts)[self._lost_rows]),
                "drift": pa.array(drift.astype(np.float32), from_pandas=True),
                "excess": pa.array(excess.astype(np.float32), from_pandas=True),
                "drifting": q_values <= FALSE_DISCOVERY_RATE,
                "before": pa.array([moved.before for moved in words], pa.list_(pa.string())).take(moved_indices),
                "after": pa.array([moved.after for moved in words], pa.list_(pa.string())).take(moved_indices),
                "q_value": pa.array(q_values, from_pandas=True),
            }
        )

    @cached_property
    def _ranking(self) -> np.ndarray:
        """The rows of `new` in the order of `most_changed`."""
        is_significant = self._q_values <= FALSE_DISCOVERY_RATE
        is_tested = ~np.isnan(self._q_values)
        has_moved = (self._drift > _DRIFT_TOLERANCE) & (is_tested | (self._excess > 0))
        scores = np.asarray(np.where(is_tested & ~is_significant, self._z_scores, self._excess))
        is_demoted = find_numerals(self.new.words) | self._is_concentrated
        order = np.lexsort((-scores, is_demoted, ~is_tested, ~is_significant))
        return order[(self._is_eligible & (is_significant | has_moved))[order]]

    def _describe_mismatch(self, shared_rows: np.ndarray) -> str | None:
        """Return a note if the two sides differ in language or share little of their text."""
        if self.old.rules and self.new.rules and self.old.rules.lang != self.new.rules.lang:
            cause = f"their languages are {self.old.rules.lang} and {self.new.rules.lang}"
        else:
            frequencies = [get_word_index(vectors).frequencies.values for vectors in (self.old, self.new)]
            coverage = max(
                values[rows].sum() / values.sum()
                for values, rows in zip(frequencies, (self._old_rows[shared_rows], shared_rows), strict=True)
            )
            if coverage >= _MIN_RELATED_COVERAGE:
                return None
            cause = f"the shared words cover at most {coverage:.0%} of their tokens"
        return f"The two sides look unrelated: {cause}. A shared spelling may not be the same word."

    def _run_test(
        self, rows: np.ndarray, documents: Sequence[DocumentSet | None], executor: Executor | None
    ) -> str | None:
        """Test the shared `rows`, which are in descending order of frequency, or return why that is impossible."""
        first, second = documents
        if not (first and second and executor):
            return "the test reads the tokens of two runs or groups, and at least one side has only vectors"
        # Imported here, so that comparing vector files does not load numba.
        from corpusvec.analysis.significance import MAX_CONTEXT_COUNT, build_context_vectors, compute_significance

        samples, shared_count = split_documents(first, second)
        sizes = [sample.size for sample in samples]
        if not any(sizes):
            return "both sides have the same documents"
        if min(sizes) >= MIN_FOLD_COUNT:
            old_rows = self._old_rows[rows]
            counts = np.array([np.asarray(self.old.counts)[old_rows], np.asarray(self.new.counts)[rows]])
            matrices = [self.old.matrix[old_rows[:MAX_CONTEXT_COUNT]], self.new.matrix[rows[:MAX_CONTEXT_COUNT]]]
            # Vectors that were fitted to both samples together are independent of the sides, and so are preferred.
            if samples[0].has_shared or samples[1].has_shared:
                matrices = [matrices[int(samples[0].has_shared)]] * 2
            elif first.tokens.folder == second.tokens.folder:
                matrices = [(matrices * counts[:, :MAX_CONTEXT_COUNT, None].astype(np.float32)).sum(axis=0)] * 2
            contexts = build_context_vectors(matrices[0], matrices[1], counts)
            words = [self.new.words[row] for row in rows]
            phrase_keys = sorted(set(self.old.phrases) & set(self.new.phrases))
            self._z_scores[rows], self._q_values[rows], self._is_concentrated[rows] = compute_significance(
                executor, samples, words, counts * self._is_eligible[rows], contexts, phrase_keys
            )
            self.tested = int(np.isfinite(self._q_values).sum())
        if not self.tested:
            return "no word occurs in enough of the {:,} and {:,} documents to compare".format(*sizes)
        if shared_count:
            self.notes.append(
                f"The sides share {shared_count:,} documents, so the test compares {sizes[0]:,} documents of the "
                f"first with {sizes[1]:,} different ones of the second."
            )
        return None


def _get_count(vectors: Vectors, row: int) -> int | None:
    return None if vectors.counts is None else int(vectors.counts[row]) if row >= 0 else 0


def _find_neighbors(vectors: Vectors, rows: np.ndarray) -> list[list[str]]:
    return [
        [word for word, _ in rank_words(vectors, cosines, _NEIGHBOR_COUNT, excluded_rows=[row])] if row >= 0 else []
        for block in np.split(rows, range(_QUERY_BATCH_SIZE, len(rows), _QUERY_BATCH_SIZE))
        for row, cosines in zip(block.tolist(), compute_cosines(vectors, block), strict=True)
    ]
