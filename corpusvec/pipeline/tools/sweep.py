"""Grid search: trains a recipe with each combination of settings and ranks the results on tuning sets."""

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation.benchmark_loader import read_benchmarks
from corpusvec.evaluation.benchmarks import Benchmark
from corpusvec.evaluation.comparison import MAIN_METRICS, Comparison, compare_predictions, predict_benchmarks
from corpusvec.fetch.catalog import resolve_resource_names
from corpusvec.files.overwrite_protection import OutputKind, check_output, open_output
from corpusvec.pipeline.executors import ExecutorName
from corpusvec.pipeline.ignored_settings import find_ignored_settings, warn_about_ignored_settings
from corpusvec.pipeline.input_defaults import with_input_defaults
from corpusvec.pipeline.recipe import Recipe, read_recipe
from corpusvec.pipeline.run import PlannedStage, ProgressListener, build_stages, create_run_executor, plan_stages
from corpusvec.pipeline.run_directory import RunDirectory
from corpusvec.pipeline.stages import FIRST_DRIVER_STAGE, STAGE_ORDER
from corpusvec.pipeline.table_input import TableCopies, store_tables
from corpusvec.settings import Overrides, parse_overrides
from corpusvec.vectors import Vectors
from sparkutils.storage.location import Location

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

MAX_COMBINATIONS = 500
BEST_RECIPE_FILE = "best.toml"

_HEADING = "# The best recipe of a corpusvec sweep"
_BEST_RECIPE = OutputKind("the best recipe of a sweep", rb"\A" + _HEADING.encode())
_DISTRIBUTED_STAGES = STAGE_ORDER[: STAGE_ORDER.index(FIRST_DRIVER_STAGE)]

Grid = Mapping[str, Sequence[str]]
"""Dotted names of settings, each with its values as they are written after `--set KEY=`."""


@dataclass(frozen=True)
class Candidate:
    """One combination of the grid: its `KEY=VALUE` overrides, the resulting recipe and its planned stages."""

    overrides: tuple[str, ...]
    recipe: Recipe
    planned_stages: dict[str, PlannedStage]

    @property
    def name(self) -> str:
        """The overrides, joined by spaces."""
        return " ".join(self.overrides)

    @property
    def result_key(self) -> str:
        """The path of the candidate's vectors, relative to the run directory."""
        return list(self.planned_stages.values())[-1].key

    def get_value(self, setting: str) -> Any:
        """Return the JSON value of `setting`, a dotted name, in this candidate's recipe."""
        value = self.recipe.model_dump(mode="json")
        for part in setting.split("."):
            value = value[part]
        return value


@dataclass(frozen=True)
class SweepResult:
    """The result of `run_sweep`."""

    ranking: list[Candidate]
    """The candidates by descending score. Ties keep the grid order."""
    comparisons: list[Comparison]
    """One comparison for each benchmark, and their mean if there are several. The last one determines the ranking."""
    best_recipe: Location
    """The TOML file of the best candidate."""


def run_sweep(
    recipe: str | PathLike[str] | None,
    out: str | PathLike[str],
    grid: Grid,
    files: Sequence[str],
    *,
    overrides: Overrides = (),
    best: str | PathLike[str] | None = None,
    executor: ExecutorName = "auto",
    master: str | None = None,
    spark: "SparkSession | None" = None,
    progress: ProgressListener | None = None,
) -> SweepResult:
    """Train every combination of `grid`, and write the best recipe. The served vectors of `out` do not change.

    Args:
        recipe: A TOML file, the name of a built-in recipe, or None for the defaults.
        out: The run directory.
        grid: The values to try, by dotted setting name.
        files: The paths or names of the tuning benchmarks.
        overrides: Settings that apply to every combination.
        best: The output path of the best recipe. The default is `best.toml` in `out`.
        executor: Where tasks run.
        master: A Spark master URL.
        spark: A Spark session to use, which is left open.
        progress: Receives progress events.

    Returns:
        The ranking and the scores.

    Raises:
        CorpusvecError: The grid is invalid or has a setting without effect, or no benchmark can be scored.
    """
    progress = progress or ProgressListener()
    run_directory = RunDirectory.parse(out)
    with run_directory.convert_errors():
        benchmarks = read_benchmarks(resolve_resource_names(files))
    first_combination = [f"{key}={value}" for key, values in grid.items() for value in values[:1]]
    inputs = read_recipe(recipe, parse_overrides(overrides) | parse_overrides(first_combination)).inputs
    predictions = {}
    with ExitStack() as stack:
        copies, spark = stack.enter_context(store_tables(inputs, run_directory, master=master, spark=spark))
        with run_directory.convert_errors():
            candidates = _plan_candidates(recipe, overrides, grid, copies)
            for candidate in candidates:
                corpus = candidate.planned_stages["documents"].spec.files
                run_directory.check_inputs_apart(candidate.recipe.inputs, corpus)
            input_paths = [*resolve_resource_names(files), *([recipe] if recipe and Path(recipe).is_file() else [])]
            best_path = best or run_directory.root / BEST_RECIPE_FILE
            check_output(best_path, _BEST_RECIPE, reads=input_paths)

        corpus_files = {file for candidate in candidates for file in candidate.planned_stages["documents"].spec.files}
        stack.enter_context(run_directory.lock())
        task_executor = create_run_executor(
            run_directory, list(corpus_files), executor=executor, master=master, spark=spark, progress=progress
        )
        stack.enter_context(task_executor)
        # Run all distributed stages first, so that the executor starts once and frees its memory before training.
        for candidate in candidates:
            distributed_stages = {
                name: stage
                for name, stage in candidate.planned_stages.items()
                if name in _DISTRIBUTED_STAGES or candidate.recipe.train.replicates
            }
            build_stages(task_executor, candidate.recipe, run_directory, distributed_stages, progress)
        for candidate in candidates:
            build_stages(task_executor, candidate.recipe, run_directory, candidate.planned_stages, progress)
            predictions[candidate.name] = predict_benchmarks(
                Vectors.load(str(run_directory.root / candidate.result_key)), benchmarks
            )

    comparisons = _select_ranking_comparisons(compare_predictions(predictions), benchmarks)
    ranking = sorted(candidates, key=lambda candidate: -(comparisons[-1].scores[candidate.name] or 0))
    settings = copies.restore(ranking[0].recipe).model_dump(mode="json", exclude_unset=True, exclude_none=True)
    with open_output(best_path, _BEST_RECIPE, reads=input_paths) as temp_path:
        temp_path.write(f"{_HEADING}. The next one replaces this file.\n\n{tomli_w.dumps(settings)}".encode())
    return SweepResult(ranking, comparisons, Location.parse(best_path).resolve())


def _plan_candidates(
    source: str | PathLike[str] | None, overrides: Overrides, grid: Grid, copies: TableCopies
) -> list[Candidate]:
    """Plan every combination before any is built, so that an invalid value fails immediately."""
    choices = [[f"{key}={value}" for value in dict.fromkeys(values)] for key, values in grid.items()]
    if not 2 <= (combination_count := math.prod(map(len, choices))) <= MAX_COMBINATIONS:
        raise CorpusvecError(
            f"a sweep compares 2 to {MAX_COMBINATIONS} combinations, and this grid has {combination_count:,}"
        )
    candidates = []
    for combination in product(*choices):
        recipe = read_recipe(source, parse_overrides(overrides) | parse_overrides(combination))
        recipe = with_input_defaults(copies.substitute(recipe))
        planned_stages = plan_stages(recipe, "retrofitted" if recipe.retrofit.lexicons else "vectors")
        candidates.append(Candidate(combination, recipe, planned_stages))
    first, *rest = (find_ignored_settings(candidate.recipe) for candidate in candidates)
    always_ignored = {name: reason for name, reason in first.items() if all(name in ignored for ignored in rest)}
    for axis, key in enumerate(grid):
        value_count = len(choices[axis])
        if value_count == 1:
            continue
        if key in always_ignored:
            raise CorpusvecError(f"{key} makes no difference in this sweep: it needs {always_ignored[key]}")
        # An axis has no effect if the other axes alone determine the fingerprint of the result.
        results_without_axis = {
            (*candidate.overrides[:axis], *candidate.overrides[axis + 1 :], candidate.result_key)
            for candidate in candidates
        }
        if len(results_without_axis) * value_count == combination_count:
            raise CorpusvecError(f"{key} makes no difference to the vectors of this recipe: remove it from the grid")
    warn_about_ignored_settings(always_ignored)
    return candidates


def _select_ranking_comparisons(comparisons: list[Comparison], benchmarks: Sequence[Benchmark]) -> list[Comparison]:
    """Return the main metrics and their mean. The last result has intervals, and determines the ranking."""
    names = [benchmark.name for benchmark in benchmarks]
    scored = [
        comparison
        for comparison in comparisons
        if comparison.metric == "mean" or (comparison.metric in MAIN_METRICS and comparison.name in names)
    ]
    if not any(comparison.intervals for comparison in scored):
        unscored = next(
            (name for comparison in scored for name, score in comparison.scores.items() if score is None), "the grid"
        )
        raise CorpusvecError(
            f"{unscored} has no score on {', '.join(names)}: the combinations have only "
            f"{sum(comparison.covered for comparison in scored):,} covered items in common, "
            "or its predictions are constant"
        )
    return sorted(scored, key=lambda comparison: bool(comparison.intervals))
