"""The evaluation stage: benchmark scores of the vectors, before and after retrofitting."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from corpusvec.evaluation.benchmark_loader import read_benchmarks
from corpusvec.evaluation.benchmarks import Analogies, Benchmark, WordPairs
from corpusvec.evaluation.defaults import resolve_benchmark_files
from corpusvec.evaluation.predictions import SimilarityModel
from corpusvec.evaluation.scores import evaluate
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from corpusvec.vectors import Vectors
from sparkutils.storage.location import Location


def plan_stage(recipe: Recipe) -> StageSpec:
    """Read the benchmarks of `recipe` and plan the stage. Raises `CorpusvecError` if one is missing or malformed."""
    settings = recipe.evaluation
    files = resolve_benchmark_files(settings.files, recipe.text.lang)
    needs = ["vectors"]
    if recipe.retrofit.lexicons:
        needs.append("retrofitted")
    if settings.explicit:
        needs.append("sppmi")
    # Benchmarks are read during planning, so that a malformed file fails the run immediately.
    build = partial(_build, read_benchmarks(files))
    fingerprint_settings = settings.model_dump(mode="json", exclude={"files"})
    return StageSpec(
        build, version=3, needs=needs, settings=fingerprint_settings, resources=[Location.parse(file) for file in files]
    )


def _build(benchmarks: Sequence[Benchmark], stage: StageContext) -> Counters:
    def compute_scores(model: SimilarityModel, selected: Sequence[Benchmark] = benchmarks) -> list[dict[str, Any]]:
        return [score.as_dict() for score in evaluate(model, selected, unknown=stage.recipe.evaluation.unknown)]

    trained = Vectors.load(stage.localize_output("vectors"))
    counters: Counters = {"benchmarks": len(benchmarks), "scores": compute_scores(trained)}
    if "retrofitted" in stage.outputs:
        counters |= {
            "scores": compute_scores(Vectors.load(stage.localize_output("retrofitted"))),
            "scores_before": counters["scores"],
        }
    if stage.recipe.evaluation.explicit:
        from corpusvec.pipeline.artifacts.matrices import read_matrix
        from corpusvec.pipeline.artifacts.token_ids import read_vocabulary
        from corpusvec.vectors.explicit import ExplicitVectors

        # With a prior, the words of the vectors differ from the rows of the matrix.
        words = read_vocabulary(stage.outputs["vocabulary"]).words
        explicit_vectors = ExplicitVectors(words, read_matrix(stage.outputs["sppmi"]), rules=trained.rules)
        word_benchmarks = [benchmark for benchmark in benchmarks if isinstance(benchmark, WordPairs | Analogies)]
        counters["scores_explicit"] = compute_scores(explicit_vectors, word_benchmarks)
    if notes := [note for benchmark in benchmarks for note in benchmark.notes]:
        counters["notes"] = notes
    return counters
