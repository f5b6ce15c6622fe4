"""Selects and creates the executor that runs a job's tasks."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.workers import FORK_SERVER, ExecutorName, may_run_locally
from sparkutils.executors.connect import ConnectExecutor
from sparkutils.executors.connect_session import strip_parameters, uses_connect
from sparkutils.executors.interface import Executor, ProgressCallback, ignore_progress
from sparkutils.executors.local import LocalExecutor
from sparkutils.executors.spark import SparkExecutor
from sparkutils.storage.location import Location

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_USER_ERRORS = (CorpusvecError,)
_MAX_AUTO_LOCAL_BYTES = 512 << 20  # Above this input size, Spark's start-up is a small fraction of a job.


def select_executor(
    executor: ExecutorName,
    inputs: Sequence[Location],
    output_directory: Location | None,
    *,
    master: str | None = None,
    spark: "SparkSession | None" = None,
) -> Literal["local", "spark"]:
    """Resolve `auto`: Spark if a classic one is set up, a path is remote, or the input exceeds 512 MiB; else local.

    Args:
        executor: The user's choice.
        inputs: The job's input files.
        output_directory: The job's output directory, if it has one.
        master: The Spark master URL that the user passed.
        spark: The Spark session that the user passed.

    Returns:
        The name of the executor to use.

    Raises:
        CorpusvecError: `executor` is unknown, or is `local` together with `master`.
    """
    if executor not in get_args(ExecutorName):
        raise CorpusvecError(f"executor must be one of {', '.join(get_args(ExecutorName))}, got {executor!r}")
    if executor == "local" and master:
        raise CorpusvecError(
            f"--master {strip_parameters(master)} selects Spark, and conflicts with --executor local: omit one of them"
        )
    if not may_run_locally(executor, has_spark_argument=bool(master or spark)):
        return "spark"
    if executor == "local":
        return "local"
    if not all(location.is_local for location in (output_directory, *inputs) if location):
        return "spark"
    return "spark" if sum(file.get_info().size or 0 for file in inputs) > _MAX_AUTO_LOCAL_BYTES else "local"


def create_executor(
    executor: ExecutorName,
    inputs: Sequence[Location],
    output_directory: Location | None,
    *,
    log_path: Path,
    app_name: str = "corpusvec",
    master: str | None = None,
    spark: "SparkSession | None" = None,
    progress: ProgressCallback = ignore_progress,
) -> Executor:
    """Create the executor that `select_executor` selects.

    Args:
        executor: The user's choice.
        inputs: The job's input files.
        output_directory: The job's output directory, if it has one.
        log_path: The file that receives the workers' output.
        app_name: The name of the Spark application, if one is started.
        master: The Spark master URL that the user passed.
        spark: The Spark session that the user passed.
        progress: Called as tasks complete.

    Returns:
        An executor, to be used as a context manager.

    Raises:
        CorpusvecError: As for `select_executor`.
    """
    if select_executor(executor, inputs, output_directory, master=master, spark=spark) == "local":
        return LocalExecutor(FORK_SERVER, log_path=log_path, user_errors=_USER_ERRORS, progress=progress)
    shared_paths = [*inputs[:1], *([output_directory] if output_directory else [])]
    return create_spark_executor(
        log_path=log_path, app_name=app_name, master=master, spark=spark, shared_paths=shared_paths, progress=progress
    )


def create_spark_executor(
    *,
    log_path: Path,
    app_name: str = "corpusvec",
    master: str | None = None,
    spark: "SparkSession | None" = None,
    shared_paths: Sequence[Location] = (),
    reads_catalog: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> SparkExecutor | ConnectExecutor:
    """Create an executor for Spark Connect if `uses_connect`, and otherwise one for classic Spark.

    `shared_paths` are paths that a Connect server must see, and `reads_catalog` is whether the job reads a table. See
    `create_executor` for `log_path`, `app_name`, `master`, `spark` and `progress`.
    """
    common: dict[str, Any] = {"log_path": log_path, "spark": spark, "user_errors": _USER_ERRORS, "progress": progress}
    if uses_connect(master, spark):
        return ConnectExecutor(url=master, shared_paths=shared_paths, **common)
    return SparkExecutor(app_name, master=master, hive_support=reads_catalog, **common)
