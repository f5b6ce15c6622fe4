"""Benchmark scores, with coverage and bootstrap confidence intervals."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, get_args

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation import bootstrap
from corpusvec.evaluation.benchmark_loader import Source, read_benchmarks
from corpusvec.evaluation.benchmarks import Analogies, Benchmark, SimilarVsRelated
from corpusvec.evaluation.predictions import BenchmarkPredictions, SimilarityModel, predict_benchmark
from corpusvec.evaluation.settings import UnknownWordPolicy


@dataclass(frozen=True)
class Score:
    """A model's score on one benchmark and metric, as returned by `evaluate`.

    Example:
        ```python
        [score] = corpusvec.evaluate(vectors, "pairs.tsv")
        print(score.score, score.low, score.high, f"{score.covered}/{score.total}")
        ```
    """

    name: str
    """The name of the benchmark or section."""
    metric: str
    """`spearman`, `spearman-in-context`, `average-precision`, `3cosadd`, `3cosmul` or `accuracy`."""
    score: float | None
    """The value of the metric, or None if it is undefined, as when too few items are covered."""
    total: int
    """The number of items in the benchmark."""
    covered: int
    """The number of pairs or questions with all words in the vocabulary, or of texts with at least one word."""
    unknown: str
    """How the other items were scored: `skip`, `median`, `zero`, `guess`, or `wrong` for analogies."""
    low: float | None = None
    """The lower bound of the 95% bootstrap interval, if it was computed."""
    high: float | None = None
    """The upper bound of the 95% bootstrap interval, if it was computed."""
    sections: tuple["Score", ...] = ()
    """The score of each section of an analogy benchmark."""
    curve: tuple[tuple[float, float], ...] = ()
    """(recall, precision) at each threshold of the similar-vs-related test."""
    kinds: tuple["Score", ...] = ()
    """The scores of the semantic and the syntactic analogies, if the benchmark has both."""
    teacher: str | None = None
    """The sentence encoder that the vectors were distilled from, which was trained on far more than their corpus."""

    def as_dict(self) -> dict[str, Any]:
        """Return the fields as a JSON-serializable dict, omitting empty `sections`, `curve`, `kinds` and `teacher`."""
        values = asdict(replace(self, sections=(), kinds=()))
        values |= {key: [part.as_dict() for part in getattr(self, key)] for key in ("sections", "kinds")}
        optional = ("sections", "curve", "kinds", "teacher")
        return {key: value for key, value in values.items() if value or key not in optional}


def evaluate(
    model: SimilarityModel,
    benchmarks: Iterable[Benchmark | Source] | Benchmark | Source,
    *,
    unknown: UnknownWordPolicy = "skip",
    intervals: bool = True,
) -> list[Score]:
    """Score a model on benchmarks.

    Args:
        model: `Vectors`, or for word pairs any object with a `similarities(first, second)` method.
        benchmarks: One or more files, directories, names from `corpusvec fetch`, or loaded benchmarks.
        unknown: How to score a pair with an unknown word: `skip` it, assign the `median` similarity or `zero`, or
            `guess` the vector. With any value but `skip`, an analogy with an unknown word counts as incorrect.
        intervals: Whether to compute 95% bootstrap intervals.

    Returns:
        One score for each benchmark, except that analogies have two (3CosAdd, then 3CosMul) and SCWS has two (without,
        then with context).

    Raises:
        CorpusvecError: `unknown` is invalid, a benchmark cannot be read, or the model does not support its type.

    Example:
        ```python
        for score in corpusvec.evaluate(vectors, ["simlex999", "google"]):
            print(score.name, score.metric, score.score)
        ```
    """
    if unknown not in get_args(UnknownWordPolicy):
        raise CorpusvecError(f"unknown must be one of {', '.join(get_args(UnknownWordPolicy))}, got {unknown!r}")
    return [
        replace(score_predictions(predictions, unknown, intervals), teacher=getattr(model, "teacher", None))
        for benchmark in resolve_benchmarks(benchmarks)
        for predictions in predict_benchmark(model, benchmark, guess=unknown == "guess")
    ]


def resolve_benchmarks(benchmarks: Iterable[Benchmark | Source] | Benchmark | Source) -> list[Benchmark]:
    """Return `benchmarks` as a list of loaded benchmarks. If all are already loaded, they are returned unchanged."""
    sources = (
        [benchmarks]
        if isinstance(benchmarks, str | os.PathLike) or not isinstance(benchmarks, Iterable)
        else list(benchmarks)
    )
    loaded = [source for source in sources if isinstance(source, Benchmark)]
    return loaded if len(loaded) == len(sources) else read_benchmarks(sources)


def score_predictions(predictions: BenchmarkPredictions, unknown: str = "skip", intervals: bool = True) -> Score:
    """Aggregate `predictions` into a score. See `evaluate` for `unknown` and `intervals`."""
    benchmark = predictions.benchmark
    covered = predictions.covered
    if predictions.in_vocabulary is not None:
        unknown = "guess"
        covered = predictions.in_vocabulary
    elif unknown != "skip" and covered.any():
        # Models that cannot estimate vectors, such as lexicons, fall back to the median.
        unknown = "wrong" if isinstance(benchmark, Analogies) else {"guess": "median"}.get(unknown, unknown)
        fill_value = np.median(predictions.values[covered]) if unknown == "median" else 0.0
        predictions = replace(predictions, values=np.where(covered, predictions.values, fill_value))

    def score_subset(name: str, item_mask: np.ndarray) -> Score:
        scored_mask = item_mask & predictions.covered
        value = predictions.compute_score(scored_mask)
        bounds = None
        if intervals and value is not None:
            bounds = bootstrap.compute_percentile_interval(predictions.compute_bootstrap_scores(scored_mask))
        low, high = bounds or (None, None)
        return Score(
            name, predictions.metric, value, int(item_mask.sum()), int((item_mask & covered).sum()), unknown, low, high
        )

    score = score_subset(benchmark.name, np.ones(len(covered), dtype=bool))
    if isinstance(benchmark, Analogies) and any(benchmark.sections):
        sections = np.array(benchmark.sections)
        names = dict.fromkeys(benchmark.sections)
        return replace(
            score,
            sections=tuple(score_subset(name or "(none)", sections == name) for name in names),
            kinds=tuple(score_subset(kind, item_mask) for kind, item_mask in benchmark.kind_masks.items()),
        )
    if isinstance(benchmark, SimilarVsRelated) and score.score is not None:
        answers = predictions.values[predictions.covered]
        gold = benchmark.gold[predictions.covered]
        points = np.hstack(bootstrap.compute_precision_recall(answers, gold, np.ones((len(gold), 1))))
        return replace(score, curve=tuple((recall, precision) for recall, precision in points.round(4).tolist()))
    return score
