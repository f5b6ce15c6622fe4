"""The common part of the jobs that write a Parquet table: locking, distributing the vectors and committing parts."""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from os import PathLike
from typing import TYPE_CHECKING, NamedTuple

from corpusvec.errors import CorpusvecError
from corpusvec.files.overwrite_protection import SIDECAR_STEM, check_outside_run_outputs
from corpusvec.files.run_layout import AnyPath
from corpusvec.pipeline.executors import ExecutorName, create_executor
from corpusvec.pipeline.run_directory import choose_log_path
from corpusvec.pipeline.table_input import TableCopies, copy_tables, open_catalog_session
from corpusvec.vectors import Vectors
from sparkutils.executors.interface import Executor
from sparkutils.storage import locks
from sparkutils.storage.location import Location
from sparkutils.temporary import open_temporary_directory

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Inputs = Sequence[str | PathLike[str]] | str | PathLike[str]

_WORK_DIRECTORY = "_unfinished"
_LOG_DIRECTORY = "_logs"
_PART_OR_TEMPORARY_NAME = re.compile(r"\.?part-[\d-]+\.parquet.*")


class TableJob(NamedTuple):
    """The resources that `open_table_job` provides."""

    executor: Executor
    output_directory: Location
    """The directory in which tasks write their parts."""
    vectors: Location
    """The location that tasks pass to `load_worker_vectors`."""
    table_copies: TableCopies
    """The temporary copies of the input tables."""


def to_path_list(inputs: Inputs) -> list[str]:
    """Convert `inputs`, one path or several, to a list of strings."""
    return [str(inputs)] if isinstance(inputs, str | PathLike) else list(map(str, inputs))


@contextmanager
def open_table_job(
    name: str,
    vectors: Vectors,
    out: AnyPath,
    *,
    reads: Sequence[Location],
    tables: Sequence[str] = (),
    executor: ExecutorName,
    master: str | None,
    spark: "SparkSession | None",
) -> Iterator[TableJob]:
    """Lock an output directory and create an executor, for a block that writes Parquet parts.

    The directory gets `_SUCCESS` if the block succeeds, and has no parts if it fails.

    Args:
        name: The name of the Spark application.
        vectors: The vectors that the tasks need.
        out: A new or empty directory, or one that contains only what an interrupted job left.
        reads: The input files.
        tables: The inputs of the form `table:NAME`.
        executor: Where tasks run.
        master: A Spark master URL.
        spark: A Spark session to use.

    Raises:
        CorpusvecError: Another job is writing `out`, or it contains other files.
    """
    directory = check_outside_run_outputs(out)
    if directory.exists() and not directory.is_directory():
        raise CorpusvecError(f"{out} is a file, and this output is a directory: use another path")
    real_directory = directory.resolve()
    for source in reads:
        if source.resolve().is_within(real_directory):
            raise CorpusvecError(f"{out} contains the input {source}: use a new directory")
    log_path = choose_log_path(directory / _LOG_DIRECTORY)
    with locks.acquire_lock(directory, SIDECAR_STEM):
        work_directory = _reset_output_directory(directory)
        # Parquet readers skip the work directory, so a killed job leaves no partial table. Objects cannot be renamed.
        parts_directory = directory if directory.is_object_store else work_directory / "parts"
        try:
            # Executors can reach the output directory, but perhaps not the path that the vectors came from.
            vectors_location = work_directory / uuid.uuid4().hex
            with open_temporary_directory() as scratch, vectors_location.stage_locally(scratch) as local_directory:
                vectors.replace(contexts=None).save(local_directory)
            with ExitStack() as stack:
                copies = TableCopies()
                if tables:
                    spark = stack.enter_context(open_catalog_session(master, spark, log_path))
                    copies = copy_tables(spark, tables, work_directory)
                task_executor = create_executor(
                    executor, reads, directory, log_path=log_path, app_name=name, master=master, spark=spark
                )
                with task_executor, copies.rename_in_errors():
                    yield TableJob(task_executor, parts_directory, vectors_location, copies)
        except BaseException:
            with suppress(CorpusvecError):  # The original error is the one to report.
                _reset_output_directory(directory)
            raise
        locks.check_lock_held(directory, SIDECAR_STEM)
        for part in parts_directory.list_children():
            if part.is_temporary_file():  # Left by a task that was killed and then retried.
                part.delete()
            elif parts_directory != directory:
                part.move_to(directory / part.name)
        work_directory.delete()
        (directory / "_SUCCESS").write(b"")


def _reset_output_directory(directory: Location) -> Location:
    """Delete what an interrupted job left, and return a new work directory, which marks the table as unfinished."""
    locks.check_lock_held(directory, SIDECAR_STEM)
    work_directory = directory / _WORK_DIRECTORY
    entries = [
        entry
        for entry in directory.list_children()
        if entry.name not in (_LOG_DIRECTORY, _WORK_DIRECTORY) and not entry.name.startswith(f"{SIDECAR_STEM}.")
    ]
    if entries and not (
        work_directory.exists() and all(_PART_OR_TEMPORARY_NAME.fullmatch(entry.name) for entry in entries)
    ):
        raise CorpusvecError(f"{directory} is not empty: use a new directory")
    for entry in [*entries, work_directory]:
        entry.delete()
    (work_directory / "started").write(b"")  # An object store keeps no empty directory.
    return work_directory


@lru_cache(maxsize=1)
def load_worker_vectors(directory: Location) -> Vectors:
    """Load the vectors in `directory` once for each worker, so that its tasks share their caches."""
    return Vectors.load(str(directory))
