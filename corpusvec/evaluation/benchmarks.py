"""The benchmark types."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from corpusvec.errors import CorpusvecError

# The Google set numbers its syntactic sections gram1 to gram9. The last four names are CA8's.
_SYNTACTIC = re.compile(r"(?i:gram(?![a-z])|gramma|synta|morph)|(?:prefix|suffix|A|AB)$")


@dataclass(frozen=True, eq=False)
class Benchmark:
    """The base class of all benchmarks, as returned by `read_benchmark`."""

    name: str
    """The name under which scores are reported."""
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    """Messages for the user about lines that the loader skipped."""


@dataclass(frozen=True, eq=False)
class WordPairs(Benchmark):
    """Word pairs with human ratings.

    Attributes:
        first: The first word of each pair.
        second: The second word of each pair.
        gold: The rating of each pair.
    """

    first: list[str]
    second: list[str]
    gold: np.ndarray


@dataclass(frozen=True, eq=False)
class PairsInContext(WordPairs):
    """Word pairs that were rated within sentences, as in SCWS.

    Attributes:
        first_contexts: The sentence of each first word, which is marked as `<b> word </b>`.
        second_contexts: The sentence of each second word.
    """

    first_contexts: list[str]
    second_contexts: list[str]


@dataclass(frozen=True, eq=False)
class SimilarVsRelated(WordPairs):
    """Word pairs whose `gold` is 1 if the words are similar (cup, mug) and 0 if they are only related (cup, coffee)."""


@dataclass(frozen=True, eq=False)
class Analogies(Benchmark):
    """Analogy questions of the form "a is to b as c is to d".

    Attributes:
        questions: The four words of each question.
        sections: The section name of each question.
    """

    questions: list[list[str]]
    sections: list[str]

    @cached_property
    def kind_masks(self) -> dict[str, np.ndarray]:
        """Masks of the semantic and syntactic questions. Empty unless the section names indicate both kinds."""
        syntactic = np.array([bool(_SYNTACTIC.match(section)) for section in self.sections])
        return {"semantic": ~syntactic, "syntactic": syntactic} if 0 < syntactic.sum() < len(syntactic) else {}

    @cached_property
    def target_pair_ids(self) -> np.ndarray:
        """An ID for each question, equal for questions that have the same c and d."""
        pair_ids: dict[str, int] = {}
        return np.array([pair_ids.setdefault(f"{c}\t{d}".lower(), len(pair_ids)) for _, _, c, d in self.questions])


@dataclass(frozen=True, eq=False)
class LabelledTexts(Benchmark):
    """A text classification benchmark, with one entry of `labels` for each of `texts`."""

    texts: list[str]
    labels: list[str]
    test_mask: np.ndarray | None = None
    """A mask of the test texts; the others are training data. If None, all are scored by cross-validation."""


def build_similar_vs_related(similar: Benchmark, related: Benchmark) -> SimilarVsRelated:
    """Build the similar-vs-related benchmark of Levy and Goldberg (2014). Pairs in both splits are excluded.

    Args:
        similar: The word pairs of the similarity split.
        related: The word pairs of the relatedness split.

    Returns:
        The pairs, labeled 1 and 0 respectively.

    Raises:
        CorpusvecError: A split does not contain word pairs, or has no pair that the other lacks.
    """
    if not isinstance(similar, WordPairs) or not isinstance(related, WordPairs):
        raise CorpusvecError(f"{similar.name} and {related.name} must both contain word pairs")
    similar_pairs = _get_distinct_pairs(similar)
    related_pairs = _get_distinct_pairs(related)
    labeled_pairs = [(pair, 1.0) for pair in similar_pairs if pair not in related_pairs]
    labeled_pairs += [(pair, 0.0) for pair in related_pairs if pair not in similar_pairs]
    gold = np.array([label for _, label in labeled_pairs])
    if len(set(gold)) < 2:
        raise CorpusvecError(f"{similar.name} and {related.name} must each contain pairs that the other lacks")
    first, second = ([pair[side] for pair, _ in labeled_pairs] for side in (0, 1))
    return SimilarVsRelated("similar-vs-related", first, second, gold)


def _get_distinct_pairs(benchmark: WordPairs) -> dict[tuple[str, str], None]:
    return dict.fromkeys(zip(map(str.lower, benchmark.first), map(str.lower, benchmark.second), strict=True))
