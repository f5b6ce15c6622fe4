"""A model's predictions for each item of a benchmark, before aggregation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation import bootstrap
from corpusvec.evaluation.benchmarks import (
    Analogies,
    Benchmark,
    LabelledTexts,
    PairsInContext,
    SimilarVsRelated,
    WordPairs,
)
from corpusvec.evaluation.retrieval import METRIC as RETRIEVAL_METRIC
from corpusvec.evaluation.retrieval import Retrieval, rank_documents
from corpusvec.evaluation.sentence_pairs import SentencePairs
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.vectors import Vectors
from corpusvec.vectors.table import compute_unit_vectors, get_inverse_norms
from corpusvec.vectors.words import WordSpace, get_word_index

_CONTEXT_WINDOW = 10


class SimilarityModel(Protocol):
    """The interface that `evaluate` needs for word pairs. `Vectors` implements it."""

    def similarities(self, first: Sequence[str], second: Sequence[str]) -> np.ndarray:
        """Return the similarity of each word in `first` with its partner in `second`, or NaN if either is unknown."""
        ...


@dataclass(frozen=True)
class BenchmarkPredictions:
    """A model's predictions on `benchmark` for one `metric`."""

    benchmark: Benchmark
    metric: str
    values: np.ndarray
    """A pair's similarity, a query's nDCG, or 1 (correct) or 0 for an analogy or text. NaN marks a missing one."""
    in_vocabulary: np.ndarray | None = None
    """If vectors were estimated so that every item has a prediction, a mask of the items that count as covered."""

    @property
    def covered(self) -> np.ndarray:
        """A mask of the items that have a prediction."""
        return ~np.isnan(self.values)

    def compute_score(self, item_mask: np.ndarray) -> float | None:
        """Compute the metric over `item_mask`. Return None if it is undefined, as for a single pair."""
        return bootstrap.compute_observed(*self._build_statistic(item_mask)) if item_mask.any() else None

    def compute_bootstrap_scores(self, item_mask: np.ndarray) -> np.ndarray:
        """Compute the metric on each bootstrap resample of the items in `item_mask`."""
        return bootstrap.compute_bootstrap_distribution(*self._build_statistic(item_mask))

    def _build_statistic(self, item_mask: np.ndarray) -> tuple[bootstrap.Statistic, int]:
        answers = self.values[item_mask]
        benchmark = self.benchmark
        if isinstance(benchmark, Analogies):
            # Questions with the same target pair are correlated, so pairs are resampled (cluster bootstrap).
            _, groups = np.unique(benchmark.target_pair_ids[item_mask], return_inverse=True)
            return bootstrap.make_accuracy(np.bincount(groups, answers), np.bincount(groups)), int(groups.max()) + 1
        if isinstance(benchmark, LabelledTexts | Retrieval):  # Both are means over items.
            return bootstrap.make_accuracy(answers, np.ones(len(answers))), len(answers)
        assert isinstance(benchmark, WordPairs | SentencePairs)
        assert benchmark.gold is not None
        make_statistic = (
            bootstrap.make_average_precision if self.metric == "average-precision" else bootstrap.make_spearman
        )
        return make_statistic(answers, benchmark.gold[item_mask]), len(answers)


def predict_benchmark(
    model: SimilarityModel, benchmark: Benchmark, *, guess: bool = False
) -> list[BenchmarkPredictions]:
    """Run a model on every item of a benchmark.

    Args:
        model: Vectors, or any similarity model if the benchmark contains word pairs.
        benchmark: The benchmark.
        guess: Whether to estimate vectors for the unknown words of word pairs.

    Returns:
        The predictions for each metric of the benchmark.

    Raises:
        CorpusvecError: The model does not support this type of benchmark, or sentence pairs have no ratings.
    """
    if isinstance(benchmark, SentencePairs | LabelledTexts | Retrieval):
        if not isinstance(model, Vectors):
            raise CorpusvecError(f"{benchmark.name} contains texts, which require dense vectors")
        if isinstance(benchmark, Retrieval):
            return [_predict_rankings(model, benchmark)]
        return [
            _predict_sentence_pairs(model, benchmark)
            if isinstance(benchmark, SentencePairs)
            else _predict_labels(model, benchmark)
        ]
    if isinstance(benchmark, Analogies):
        from corpusvec.evaluation import analogies

        if not isinstance(model, WordSpace):
            raise CorpusvecError(f"{benchmark.name} contains analogies, which require a model with vectors")
        covered, is_correct = analogies.solve_analogies(model, benchmark.questions)
        answers = np.where(covered, is_correct, np.nan)
        return [
            BenchmarkPredictions(benchmark, metric, row) for metric, row in zip(analogies.METRICS, answers, strict=True)
        ]
    assert isinstance(benchmark, WordPairs)
    answers = np.asarray(model.similarities(benchmark.first, benchmark.second), dtype=np.float64)
    metric = "average-precision" if type(benchmark) is SimilarVsRelated else "spearman"
    if not isinstance(model, Vectors):
        return [BenchmarkPredictions(benchmark, metric, answers)]
    is_known = ~np.isnan(answers)
    sides = (benchmark.first, benchmark.second)
    if guess:
        first, second = (_look_up_unit_vectors(model, words, guess) for words in sides)
        answers = np.where(is_known, answers, _compute_rounded_cosines(first, second))
    predictions = [BenchmarkPredictions(benchmark, metric, answers, is_known if guess else None)]
    if isinstance(benchmark, PairsInContext):
        first, second = (
            _look_up_unit_vectors(model, words, guess) + _embed_contexts(model, contexts)
            for words, contexts in zip(sides, (benchmark.first_contexts, benchmark.second_contexts), strict=True)
        )
        cosines = np.where(np.isnan(answers), np.nan, _compute_rounded_cosines(first, second))
        predictions.append(replace(predictions[0], metric="spearman-in-context", values=cosines))
    return predictions


def _predict_sentence_pairs(vectors: Vectors, pairs: SentencePairs) -> BenchmarkPredictions:
    if pairs.gold is None:
        raise CorpusvecError(f"{pairs.name} has no ratings to score against")
    first = vectors.embed(pairs.first)
    second = vectors.embed(pairs.second)
    return BenchmarkPredictions(
        pairs, "spearman", _compute_rounded_cosines(first, second), _has_words(first) & _has_words(second)
    )


def _predict_rankings(vectors: Vectors, benchmark: Retrieval) -> BenchmarkPredictions:
    queries = vectors.embed(benchmark.queries)
    has_words = np.asarray(queries.any(axis=1))
    scores = benchmark.score_rankings(rank_documents(vectors, queries, benchmark.documents))
    return BenchmarkPredictions(benchmark, RETRIEVAL_METRIC, scores * has_words, has_words)


def _predict_labels(vectors: Vectors, benchmark: LabelledTexts) -> BenchmarkPredictions:
    from corpusvec.evaluation.classifier import score_classification

    embeddings = vectors.embed(benchmark.texts)
    test_rows = slice(None) if benchmark.test_mask is None else benchmark.test_mask
    return BenchmarkPredictions(
        benchmark, "accuracy", score_classification(embeddings, benchmark), _has_words(embeddings)[test_rows]
    )


def _has_words(embeddings: np.ndarray) -> np.ndarray:
    return np.asarray(embeddings.any(axis=1))


def _compute_rounded_cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compute row-wise cosines, rounded so that equal pairs tie."""
    return np.vecdot(normalize_rows(first.astype(np.float64)), normalize_rows(second.astype(np.float64))).round(12)


def _look_up_unit_vectors(vectors: Vectors, words: list[str], guess: bool) -> np.ndarray:
    return compute_unit_vectors(vectors, words, get_word_index(vectors).find_rows(words, ignore_case=True), guess=guess)


def _embed_contexts(vectors: Vectors, sentences: list[str]) -> np.ndarray:
    """Compute the SIF-weighted mean unit vector of the words around the marked word of each sentence."""
    context_words = np.full((len(sentences), 2 * _CONTEXT_WINDOW), "", dtype=object)
    for row, sentence in zip(context_words, sentences, strict=True):
        before, _, rest = sentence.partition("<b>")
        window_words = before.split()[-_CONTEXT_WINDOW:] + rest.partition("</b>")[2].split()[:_CONTEXT_WINDOW]
        row[: len(window_words)] = window_words
    rows = get_word_index(vectors).find_rows(context_words.ravel(), ignore_case=True).reshape(context_words.shape)
    weights = np.where(rows >= 0, get_word_index(vectors).compute_weights(rows), 0)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    return np.einsum(
        "pw,pwd->pd", (weights * get_inverse_norms(vectors)[rows]).astype(np.float32), vectors.matrix[rows]
    )
