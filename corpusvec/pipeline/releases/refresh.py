"""Runs the pipeline on the current corpus, creates a numbered release, and publishes it if it passes the gate."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

from corpusvec.analysis.document_sets import DocumentSet, find_tokens
from corpusvec.analysis.drift import Diff
from corpusvec.files.run_layout import FIRST_STAGE
from corpusvec.pipeline.executors import ExecutorName
from corpusvec.pipeline.input_defaults import with_input_defaults
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.releases.gate import find_gate_failures
from corpusvec.pipeline.releases.prune import prune
from corpusvec.pipeline.run import ProgressListener, build_stages, create_run_executor, plan_run
from corpusvec.pipeline.run_directory import RunDirectory
from corpusvec.pipeline.stage import Counters
from corpusvec.pipeline.stages.vectors.replicates import copy_groups_and_replicates
from corpusvec.pipeline.table_input import store_tables
from corpusvec.report.changes import render_changes
from corpusvec.vectors import Vectors
from corpusvec.vectors.alignment import align_vectors
from sparkutils.executors.interface import Executor
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput
from sparkutils.storage.parquet import write_part
from sparkutils.temporary import open_temporary_directory

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

CHANGES_FILE = "changes.parquet"
CHANGES_PAGE = "changes.html"
_MAX_REPORTED_WORDS = 300  # Drifting words whose neighbors are listed in the change report.
_MAX_MANIFEST_WORDS = 12  # Drifting words that are stored in the manifest and printed.


@dataclass(frozen=True)
class Refresh:
    """The result of `refresh`."""

    release: StageOutput
    """The release that corresponds to the corpus and the recipe."""
    outputs: Mapping[str, StageOutput]
    """The stage outputs, by name."""
    unchanged: bool
    """Whether `release` already existed for this corpus and recipe, so that nothing was published."""
    gate_failures: list[str]
    """The reasons why the gate rejected the release. Empty if it passed."""


def refresh(
    recipe: Recipe,
    out: str | PathLike[str],
    *,
    executor: ExecutorName = "auto",
    master: str | None = None,
    spark: "SparkSession | None" = None,
    progress: ProgressListener | None = None,
) -> Refresh:
    """Run the pipeline on the whole corpus, make a release, and publish it if it passes the gate.

    Args:
        recipe: The inputs and settings.
        out: The run directory.
        executor: Where tasks run.
        master: A Spark master URL.
        spark: A Spark session to use, which is left open.
        progress: Receives progress events.

    Returns:
        The release, and whether it was published.

    Raises:
        CorpusvecError: The input or settings are invalid, or the run directory cannot be used.
    """
    run_directory = RunDirectory.parse(out)
    with store_tables(recipe.inputs, run_directory, master=master, spark=spark) as (copies, spark):
        recipe = with_input_defaults(copies.substitute(recipe))
        planned_stages = plan_run(recipe, run_directory)
        progress = progress or ProgressListener()
        corpus_files = planned_stages[FIRST_STAGE].spec.files
        with (
            run_directory.lock(),
            create_run_executor(
                run_directory, corpus_files, executor=executor, master=master, spark=spark, progress=progress
            ) as task_executor,
        ):
            # The test for changes runs after training, and some clusters allow only one Spark context for each job.
            has_previous = run_directory.read_served_release_number() is not None
            outputs = build_stages(
                task_executor, recipe, run_directory, planned_stages, progress, keep_executor=has_previous
            )
            return _release_outputs(task_executor, recipe, run_directory, outputs)


def _release_outputs(
    executor: Executor, recipe: Recipe, run_directory: RunDirectory, outputs: Mapping[str, StageOutput]
) -> Refresh:
    """Find or make the release of `outputs`, and publish it if it is new and passes the gate."""
    stage_keys = {name: output.key for name, output in outputs.items()}
    releases = run_directory.list_releases()
    served_number = run_directory.read_served_release_number()
    previous = releases.get(served_number) if served_number else None
    if previous and previous.manifest["needs"] == stage_keys:
        return Refresh(previous, outputs, unchanged=True, gate_failures=[])
    newest_number = max(releases, default=0)
    if newest_number and releases[newest_number].manifest["needs"] == stage_keys:
        release = releases[newest_number]
        if newest_number <= run_directory.read_current_record().get("newest", 0):  # A rollback must persist.
            return Refresh(release, outputs, unchanged=True, gate_failures=[])
    else:
        release = _make_release(executor, run_directory, outputs, previous)

    failures = find_gate_failures(release.counters, previous.counters, recipe.release) if previous else []
    if not failures:
        run_directory.publish_release(release)
        if recipe.release.keep:
            prune(run_directory, recipe.release.keep)
    return Refresh(release, outputs, unchanged=False, gate_failures=failures)


def _make_release(
    executor: Executor, run_directory: RunDirectory, outputs: Mapping[str, StageOutput], previous: StageOutput | None
) -> StageOutput:
    """Write the next release, with its vectors aligned to those of `previous` by orthogonal Procrustes."""
    started = time.perf_counter()
    release_directory = run_directory.create_release_directory()
    counters: Counters = {
        "documents": outputs["tokens"].counters["documents"],
        "tokens": outputs["tokens"].counters["tokens"],
        "words": outputs["vocabulary"].counters["words"],
        "scores": {
            f"{score['name']} {score['metric']}": score["score"] for score in outputs["evaluation"].counters["scores"]
        },
    }
    with open_temporary_directory() as scratch_directory:
        source = outputs.get("retrofitted", outputs["vectors"]).folder.localize(scratch_directory)
        vectors = Vectors.load(source)
        if vectors.teacher:
            counters["teacher"] = vectors.teacher
        if previous:
            previous_vectors = Vectors.load(previous.folder.localize(scratch_directory))
            vectors = align_vectors(vectors, previous_vectors)
            tokens = [find_tokens(output.folder) for output in (previous, outputs["vectors"])]
            documents = [DocumentSet(output) if output else None for output in tokens]
            changes = Diff(previous_vectors, vectors, documents, executor)
            counters["changes"] = _write_changes(release_directory, changes, previous)
        with release_directory.stage_locally(scratch_directory) as local_directory:
            vectors.save(local_directory)
            copy_groups_and_replicates(source, vectors, local_directory)
    manifest = {
        "needs": {name: output.key for name, output in outputs.items()},
        "previous": previous and int(previous.folder.name),
        "counters": counters,
    }
    return run_directory.finish_output(release_directory, manifest, started=started)


def _write_changes(release_directory: Location, changes: Diff, previous: StageOutput) -> Counters:
    """Write the table and the HTML page of `changes`, and return a summary for the manifest."""
    drifting_words = changes.most_changed(min(changes.drifting or 0, _MAX_REPORTED_WORDS))
    table = changes.build_table(drifting_words)
    summary = changes.build_summary(drifting_words)
    write_part(release_directory / CHANGES_FILE, table.schema, table.to_batches())
    page = render_changes(summary, f"release {previous.folder.name}", f"release {release_directory.name}")
    (release_directory / CHANGES_PAGE).write(page.encode())
    return changes.build_summary(drifting_words[:_MAX_MANIFEST_WORDS])
