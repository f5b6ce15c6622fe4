"""The semantic textual similarity (STS) task: train on rated pairs, and correlate predictions with test ratings."""

from dataclasses import dataclass

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation import bootstrap
from corpusvec.evaluation.sentence_pairs import SentencePairs
from corpusvec.sentences.model import SentenceModel
from corpusvec.sentences.scorer import SentenceScorer
from corpusvec.sentences.signals import DEFAULT_SIGNALS, PAPER_SIGNALS


@dataclass(frozen=True)
class StsResult:
    """The test results of `evaluate_sentences`.

    Example:
        ```python
        result = evaluate_sentences(scorer, train, test)
        print(result.pearson["best"], result.intervals["best"])
        ```
    """

    pearson: dict[str, float | None]
    """Pearson's correlation with the ratings for each method, or None where it is undefined.

    The methods are `euclidean` (negated distance), `cosine`, `alignment`, `combined` (a regression on those three) and
    `best` (a regression on the default signals).
    """
    intervals: dict[str, tuple[float, float] | None]
    """The 95% bootstrap interval of each correlation."""
    pairs: int
    """The number of test pairs."""
    words: int
    """The number of tokens in the test pairs."""
    known_words: int
    """The number of those tokens that are in the vocabulary."""
    model: SentenceModel
    """The trained model of the `best` method."""
    teacher: str | None = None
    """The sentence encoder that the vectors were distilled from."""


def evaluate_sentences(
    scorer: SentenceScorer, train: SentencePairs, test: SentencePairs, *, count_zeros: bool = False
) -> StsResult:
    """Train sentence similarity models on one set of pairs, and evaluate them on another.

    Args:
        scorer: Computes the similarity signals.
        train: Rated training pairs.
        test: Rated test pairs.
        count_zeros: Whether the alignment score averages over all words, instead of only those with a nonzero score.

    Returns:
        The correlation of each method, and the best model.

    Raises:
        CorpusvecError: A set has no ratings, or the training pairs are too few or all have the same rating.

    Example:
        ```python
        train, test = corpusvec.read_sentence_pairs("train.tsv"), corpusvec.read_sentence_pairs("test.tsv")
        result = evaluate_sentences(corpusvec.SentenceScorer(vectors), train, test)
        ```
    """
    train_gold = _get_ratings(train)
    test_gold = _get_ratings(test)
    paper_signals = (*PAPER_SIGNALS[:2], "alignment_all") if count_zeros else PAPER_SIGNALS
    names = (*paper_signals, *DEFAULT_SIGNALS, "words", "known_words")
    train_signals, test_signals = (scorer.signals(pairs.first, pairs.second, names) for pairs in (train, test))
    best_model = SentenceModel.fit(train_signals, train_gold, DEFAULT_SIGNALS)
    predictions = {
        "euclidean": -test_signals["euclidean"],
        "cosine": test_signals["cosine"],
        "alignment": test_signals[paper_signals[2]],
        "combined": SentenceModel.fit(train_signals, train_gold, paper_signals).predict(test_signals),
        "best": best_model.predict(test_signals),
    }
    statistics = {name: bootstrap.make_pearson(values, test_gold) for name, values in predictions.items()}
    pair_count = len(test_gold)
    return StsResult(
        pearson={name: bootstrap.compute_observed(statistic, pair_count) for name, statistic in statistics.items()},
        intervals={
            name: bootstrap.compute_percentile_interval(bootstrap.compute_bootstrap_distribution(statistic, pair_count))
            for name, statistic in statistics.items()
        },
        pairs=pair_count,
        words=int(test_signals["words"].sum()),
        known_words=int(test_signals["known_words"].sum()),
        model=best_model,
        teacher=scorer.vectors.teacher,
    )


def _get_ratings(pairs: SentencePairs) -> np.ndarray:
    if pairs.gold is None or not len(pairs.gold):
        raise CorpusvecError(f"{pairs.name} has no ratings: pass its gold file after it")
    return pairs.gold
