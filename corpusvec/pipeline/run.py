"""Plans the stages that a goal needs, reuses the finished ones and builds the rest."""

import importlib.metadata
import logging
import platform
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from os import PathLike
from typing import TYPE_CHECKING, Any

from corpusvec.files.run_layout import FIRST_STAGE, LOGS_DIRECTORY
from corpusvec.native.kernels import load_runtime
from corpusvec.pipeline.executors import ExecutorName, create_executor
from corpusvec.pipeline.input_defaults import with_input_defaults
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.run_directory import RunDirectory, choose_log_path
from corpusvec.pipeline.stage import StageContext, StageSpec
from corpusvec.pipeline.stage_cache import StageCache
from corpusvec.pipeline.stages import FIRST_DRIVER_STAGE, STAGE_ORDER, load_planner
from corpusvec.pipeline.table_input import store_tables
from sparkutils.executors.interface import Executor
from sparkutils.storage import manifests
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput
from sparkutils.temporary import open_temporary_directory

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_LIBRARIES = ("corpusvec", "pyspark", "pyarrow", "numpy", "scipy", "numba", "spacy")

logger = logging.getLogger(__name__)


class ProgressListener:
    """Receives the progress events of a run. The base class ignores them."""

    def on_stage_started(self, stage: str) -> None:
        """Handle the start of building `stage`. This is not called for a reused stage."""

    def on_progress(self, fraction: float, note: str) -> None:
        """Handle progress in the current stage: the completed `fraction`, and a `note` such as the loss."""

    def on_stage_finished(self, stage: str, output: StageOutput, *, reused: bool) -> None:
        """Handle the `output` of `stage`. `reused` is true if a previous run built it."""


@dataclass(frozen=True)
class PlannedStage:
    """A stage whose fingerprint has been computed.

    Attributes:
        spec: The stage's declaration.
        identity: The values from which the fingerprint is computed.
        key: `<stage>/<fingerprint>`, the output's path relative to the run directory.
    """

    spec: StageSpec
    identity: Mapping[str, Any]
    key: str


def run(
    recipe: Recipe,
    out: str | PathLike[str],
    *,
    until: str | None = None,
    executor: ExecutorName = "auto",
    master: str | None = None,
    spark: "SparkSession | None" = None,
    progress: ProgressListener | None = None,
) -> dict[str, StageOutput]:
    """Build the stages of a recipe, and make them the run directory's current ones.

    Args:
        recipe: The inputs and settings.
        out: The run directory.
        until: The last stage to build. The default is the report.
        executor: Where tasks run.
        master: A Spark master URL.
        spark: A Spark session to use, which is left open.
        progress: Receives progress events.

    Returns:
        The finished outputs by stage name, in execution order.

    Raises:
        CorpusvecError: The input or settings are invalid, or the run directory cannot be used.
    """
    run_directory = RunDirectory.parse(out)
    with store_tables(recipe.inputs, run_directory, master=master, spark=spark) as (copies, spark):
        recipe = with_input_defaults(copies.substitute(recipe))
        planned_stages = plan_run(recipe, run_directory, until)
        with run_directory.lock():
            outputs = build_run(
                recipe, run_directory, planned_stages, executor=executor, master=master, spark=spark, progress=progress
            )
            run_directory.set_current_outputs(_add_valid_later_stages(run_directory, outputs) if until else outputs)
            return outputs


def plan_run(recipe: Recipe, run_directory: RunDirectory, until: str | None = None) -> dict[str, PlannedStage]:
    """Plan the stages and check the inputs. Call this before locking, so that a rejected run creates nothing.

    Args:
        recipe: The inputs and settings.
        run_directory: The run directory.
        until: The last stage to build. The default is the report.

    Returns:
        The planned stages by name, in execution order.

    Raises:
        CorpusvecError: An input is missing or overlaps `run_directory`, or `until` is unknown.
    """
    with run_directory.convert_errors():
        planned_stages = plan_stages(recipe, until or STAGE_ORDER[-1])
        run_directory.check_inputs_apart(recipe.inputs, planned_stages[FIRST_STAGE].spec.files)
    return planned_stages


def plan_stages(recipe: Recipe, goal: str) -> dict[str, PlannedStage]:
    """Return the stage `goal` and its transitive dependencies under `recipe`, by name and in execution order."""
    planned_stages: dict[str, PlannedStage] = {}

    def add_stage(name: str) -> str:
        if name not in planned_stages:
            spec = load_planner(name)(recipe)
            identity = {
                "stage": name,
                "version": spec.version,
                "settings": dict(spec.settings or {}),
                "needs": {dependency: add_stage(dependency) for dependency in spec.needs},
                "files": manifests.describe_files(spec.files) + manifests.describe_contents(spec.resources),
            }
            planned_stages[name] = PlannedStage(spec, identity, f"{name}/{manifests.compute_fingerprint(identity)}")
        return planned_stages[name].key

    add_stage(goal)
    return {name: planned_stages[name] for name in STAGE_ORDER if name in planned_stages}


def build_run(
    recipe: Recipe,
    run_directory: RunDirectory,
    planned_stages: Mapping[str, PlannedStage],
    *,
    executor: ExecutorName = "auto",
    master: str | None = None,
    spark: "SparkSession | None" = None,
    progress: ProgressListener | None = None,
) -> dict[str, StageOutput]:
    """Create an executor and call `build_stages` with `recipe`, `run_directory`, `planned_stages` and `progress`.

    `executor`, `master` and `spark` select the executor, as in `run`.
    """
    progress = progress or ProgressListener()
    corpus_files = planned_stages[FIRST_STAGE].spec.files
    with create_run_executor(
        run_directory, corpus_files, executor=executor, master=master, spark=spark, progress=progress
    ) as task_executor:
        return build_stages(task_executor, recipe, run_directory, planned_stages, progress)


def create_run_executor(
    run_directory: RunDirectory,
    corpus_files: Sequence[Location],
    *,
    executor: ExecutorName,
    master: str | None,
    spark: "SparkSession | None",
    progress: ProgressListener,
) -> Executor:
    """Create an executor for `corpus_files` that logs to `run_directory` and reports to `progress`.

    `executor`, `master` and `spark` select the executor, as in `run`.
    """
    root = run_directory.root
    log_path = choose_log_path(root / LOGS_DIRECTORY)
    return create_executor(
        executor, corpus_files, root, log_path=log_path, master=master, spark=spark, progress=progress.on_progress
    )


def build_stages(
    executor: Executor,
    recipe: Recipe,
    run_directory: RunDirectory,
    planned_stages: Mapping[str, PlannedStage],
    progress: ProgressListener,
    *,
    keep_executor: bool = False,
) -> dict[str, StageOutput]:
    """Build the unfinished stages without making them current.

    Args:
        executor: Runs the tasks. It is released at the first stage that runs on the driver.
        recipe: The inputs and settings.
        run_directory: The run directory, which the caller has locked.
        planned_stages: The result of `plan_stages`.
        progress: Receives progress events.
        keep_executor: Whether the caller has more tasks for `executor`, which is then not released.

    Returns:
        The outputs of all the planned stages, built or reused, by name.
    """
    unfinished = [name for name, stage in planned_stages.items() if not run_directory.is_finished(stage.key)]
    outputs: dict[str, StageOutput] = {}
    if FIRST_DRIVER_STAGE in unfinished:
        load_runtime()  # Training needs it, and here it overlaps the fork server's start-up.
    with open_temporary_directory() as scratch_directory:
        for name, stage in planned_stages.items():
            if name == FIRST_DRIVER_STAGE and not (keep_executor or recipe.train.replicates):  # Replicates run tasks.
                executor.release()
            reused = name not in unfinished
            logger.info("%s is %s", stage.key, "reused" if reused else "being built")
            if reused:
                outputs[name] = StageOutput.read(run_directory.root / stage.key)
                stage.spec.check_reused(outputs[name])
            else:
                for pending_name in unfinished:
                    planned_stages[pending_name].spec.check_early(outputs)
                progress.on_stage_started(name)
                started = time.perf_counter()
                directory = run_directory.create_output_directory(stage.key, keep_contents=stage.spec.resumable)
                stage_cache = StageCache(run_directory, stage.identity)
                context = StageContext(
                    recipe, directory, outputs, executor, progress.on_progress, scratch_directory, stage_cache
                )
                manifest = {
                    **stage.identity,
                    "counters": stage.spec.build(context),
                    "libraries": get_library_versions(),
                }
                outputs[name] = run_directory.finish_output(directory, manifest, started=started)
            progress.on_stage_finished(name, outputs[name], reused=reused)
    return outputs


@cache
def get_library_versions() -> dict[str, str]:
    """Return the versions of Python and of the installed libraries that manifests record."""
    # Under spark-submit, pyspark may come from Spark's own zip and have no metadata.
    distributions = {name: next(iter(importlib.metadata.distributions(name=name)), None) for name in _LIBRARIES}
    return {"python": platform.python_version()} | {
        name: distribution.version for name, distribution in distributions.items() if distribution
    }


def _add_valid_later_stages(run_directory: RunDirectory, outputs: Mapping[str, StageOutput]) -> dict[str, StageOutput]:
    """Return `outputs` plus the current stages that were built from them, which stay valid in a partial run."""
    valid_outputs = dict(outputs)
    for name, key in run_directory.read_current_record()["stages"].items():
        output = None if name in valid_outputs else run_directory.find_output(key)
        if output and output.manifest["needs"].items() <= {
            (dependency, valid_outputs[dependency].key) for dependency in valid_outputs
        }:
            valid_outputs[name] = output
    return {name: valid_outputs[name] for name in STAGE_ORDER if name in valid_outputs}
