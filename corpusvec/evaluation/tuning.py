"""The objective that hyperparameter search maximizes."""

from collections.abc import Callable, Sequence

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation.benchmark_loader import read_benchmarks
from corpusvec.evaluation.predictions import SimilarityModel
from corpusvec.evaluation.scores import evaluate
from corpusvec.fetch.catalog import resolve_resource_names


def make_tuning_scorer(files: Sequence[str]) -> Callable[[SimilarityModel], float]:
    """Return a function that computes a model's mean score on the benchmark `files`, using the first metric of each.

    The function raises `CorpusvecError` if the model covers too few items for any score to be defined.
    """
    benchmarks = read_benchmarks(resolve_resource_names(files))

    def compute_objective(model: SimilarityModel) -> float:
        scores = [evaluate(model, benchmark, intervals=False)[0].score for benchmark in benchmarks]
        if not (defined_scores := [value for value in scores if value is not None]):
            raise CorpusvecError(f"the vectors cover too little of {', '.join(files)} to tune on")
        return float(np.mean(defined_scores))

    return compute_objective
