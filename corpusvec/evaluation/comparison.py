"""Compares models on the items that all of them cover, with paired bootstrap intervals for the differences."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation import bootstrap
from corpusvec.evaluation.benchmark_loader import Source
from corpusvec.evaluation.benchmarks import Analogies, Benchmark
from corpusvec.evaluation.predictions import BenchmarkPredictions, SimilarityModel, predict_benchmark
from corpusvec.evaluation.scores import resolve_benchmarks

MAIN_METRICS = ("spearman", "3cosadd", "accuracy", "ndcg@10")

ModelPredictions = list[list[BenchmarkPredictions]]
"""One model's predictions, indexed by benchmark and then by metric."""


@dataclass(frozen=True)
class Difference:
    """The difference between the scores of two models, with its paired bootstrap interval.

    Example:
        ```python
        result = comparison.difference("old", "new")
        print(result.difference, result.low, result.high, result.significant)
        ```
    """

    first: str
    """The name of the first model."""
    second: str
    """The name of the second model."""
    difference: float
    """The score of `second` minus the score of `first`."""
    low: float
    """The lower bound of the 95% interval."""
    high: float
    """The upper bound of the 95% interval."""
    significant: bool
    """Whether the 95% interval excludes zero."""


@dataclass(frozen=True)
class Comparison:
    """The scores of several models on one benchmark and metric, as returned by `compare`.

    Example:
        ```python
        for comparison in corpusvec.compare({"old": old, "new": new}, "simlex999"):
            print(comparison.name, comparison.scores)
        ```
    """

    name: str
    """The name of the benchmark, or `mean`."""
    metric: str
    """The name of the metric, as in `Score.metric`, or `mean`."""
    total: int
    """The number of items in the benchmark."""
    covered: int
    """The number of items that every model covers. Only these are scored."""
    scores: dict[str, float | None]
    """The score of each model, or None where it is undefined."""
    intervals: dict[str, tuple[float, float] | None]
    """The 95% bootstrap interval of each model's score. Empty if any score is undefined."""
    differences: tuple[Difference, ...]
    """The difference for each pair of models."""
    teachers: dict[str, str] = field(default_factory=dict)
    """The name of the sentence encoder of each distilled model."""

    def difference(self, first: str, second: str) -> Difference | None:
        """Look up the difference between two models, in either order.

        Args:
            first: The name of the baseline model.
            second: The name of the other model.

        Returns:
            The score of `second` minus that of `first`, or None if the pair has no defined difference.
        """
        for candidate in self.differences:
            if (candidate.first, candidate.second) == (first, second):
                return candidate
            if (candidate.first, candidate.second) == (second, first):
                return Difference(
                    first, second, -candidate.difference, -candidate.high, -candidate.low, candidate.significant
                )
        return None


def compare(
    models: Mapping[str, SimilarityModel], benchmarks: Iterable[Benchmark | Source] | Benchmark | Source
) -> list[Comparison]:
    """Compare models on the benchmark items that all of them cover.

    Args:
        models: Two or more models, by name.
        benchmarks: One or more files, directories, names from `corpusvec fetch`, or loaded benchmarks.

    Returns:
        One comparison for each benchmark and metric. If there are several Spearman, 3CosAdd or accuracy scores, a last
        one named `mean` compares their average.

    Raises:
        CorpusvecError: There are fewer than two models, a benchmark cannot be read, or a model does not support its
            type.

    Example:
        ```python
        [comparison] = corpusvec.compare({"old": old, "new": new}, "pairs.tsv")
        print(comparison.difference("old", "new").significant)
        ```
    """
    if len(models) < 2:
        raise CorpusvecError("a comparison needs at least two different models")
    loaded_benchmarks = resolve_benchmarks(benchmarks)
    comparisons = compare_predictions(
        {name: predict_benchmarks(model, loaded_benchmarks) for name, model in models.items()}
    )
    teachers = {name: teacher for name, model in models.items() if (teacher := getattr(model, "teacher", None))}
    return [replace(comparison, teachers=teachers) for comparison in comparisons]


def predict_benchmarks(model: SimilarityModel, benchmarks: Iterable[Benchmark]) -> ModelPredictions:
    """Return the predictions of `model` on each of `benchmarks`."""
    return [predict_benchmark(model, benchmark) for benchmark in benchmarks]


def compare_predictions(models: Mapping[str, ModelPredictions]) -> list[Comparison]:
    """Compare `models` as `compare` does, but from their predictions, so that they need not be in memory together."""
    comparisons = []
    averaged = []
    for benchmark_predictions in zip(*models.values(), strict=True):
        benchmark = benchmark_predictions[0][0].benchmark
        # Metrics that any model lacks, such as SCWS in context, are skipped.
        for metric_predictions in zip(*benchmark_predictions, strict=False):
            predictions_by_model = dict(zip(models, metric_predictions, strict=True))
            all_items = np.ones(len(metric_predictions[0].values), bool)
            overall, resampled = _compare_on_items(benchmark.name, predictions_by_model, all_items)
            comparisons.append(overall)
            if resampled is not None and overall.metric in MAIN_METRICS:
                averaged.append((overall, resampled))
            kind_masks = benchmark.kind_masks if isinstance(benchmark, Analogies) else {}
            for kind, item_mask in kind_masks.items():
                comparisons.append(_compare_on_items(f"{benchmark.name}: {kind}", predictions_by_model, item_mask)[0])
    if len(averaged) > 1:
        parts = [part for part, _ in averaged]
        means = np.mean([np.array(list(part.scores.values())) for part in parts], axis=0)
        total = sum(part.total for part in parts)
        covered = sum(part.covered for part in parts)
        mean = Comparison("mean", "mean", total, covered, dict(zip(models, means.tolist(), strict=True)), {}, ())
        comparisons.append(_add_intervals(mean, np.mean([resampled for _, resampled in averaged], axis=0)))
    return comparisons


def _compare_on_items(
    name: str, predictions_by_model: Mapping[str, BenchmarkPredictions], item_mask: np.ndarray
) -> tuple[Comparison, np.ndarray | None]:
    """Compare on the masked items that all models cover. Also return the bootstrap scores, if all are defined."""
    shared_mask = np.logical_and.reduce(
        [item_mask, *(predictions.covered for predictions in predictions_by_model.values())]
    )
    scores = {model: predictions.compute_score(shared_mask) for model, predictions in predictions_by_model.items()}
    [metric] = {predictions.metric for predictions in predictions_by_model.values()}
    comparison = Comparison(name, metric, int(item_mask.sum()), int(shared_mask.sum()), scores, {}, ())
    if None in scores.values():
        return comparison, None
    resampled = np.array(
        [predictions.compute_bootstrap_scores(shared_mask) for predictions in predictions_by_model.values()]
    )
    return _add_intervals(comparison, resampled), resampled


def _add_intervals(comparison: Comparison, resampled: np.ndarray) -> Comparison:
    names = list(comparison.scores)
    scores = np.array(list(comparison.scores.values()))
    differences = []
    for first, second in combinations(range(len(names)), 2):
        if bounds := bootstrap.compute_percentile_interval(resampled[second] - resampled[first]):
            low, high = bounds
            score_difference = float(scores[second] - scores[first])
            differences.append(
                Difference(names[first], names[second], score_difference, low, high, low > 0 or high < 0)
            )
    intervals = dict(zip(names, map(bootstrap.compute_percentile_interval, resampled), strict=True))
    return replace(comparison, intervals=intervals, differences=tuple(differences))
