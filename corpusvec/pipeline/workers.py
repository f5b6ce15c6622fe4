"""The fork server that all local runs of this process share. This module imports no large library."""

import os
from typing import Literal

from sparkutils.executors.connect_session import is_connect_configured
from sparkutils.executors.fork_server import ForkServer
from sparkutils.spark_settings import is_spark_configured

ExecutorName = Literal["auto", "local", "spark"]


def _preload_task_modules() -> None:
    """Import the stages of a default run and initialize numba, once for all workers."""
    from corpusvec.native.kernels import load_runtime
    from corpusvec.pipeline.stages import cooccurrence, documents, sppmi, tokens, vocabulary  # noqa: F401
    from sparkutils.executors import local  # noqa: F401

    load_runtime()


FORK_SERVER = ForkServer(_preload_task_modules)


def may_run_locally(executor: ExecutorName, *, has_spark_argument: bool) -> bool:
    """Apply the part of the rule for `auto` that does not depend on the job's files.

    Args:
        executor: `auto`, `local` or `spark`.
        has_spark_argument: Whether the user passed a Spark master or session.

    Returns:
        False if the job will certainly run on Spark.
    """
    if executor != "auto":
        return executor == "local"
    # A Connect server may not see this machine's files, so it does not take the jobs that can run here.
    return hasattr(os, "fork") and not has_spark_argument and (is_connect_configured() or not is_spark_configured())


def prestart_workers(executor: ExecutorName, *, has_spark_argument: bool) -> None:
    """Start the fork server if the job may run locally, so that its imports overlap the driver's imports and planning.

    Args:
        executor: `auto`, `local` or `spark`.
        has_spark_argument: Whether the user passed a Spark master or session.
    """
    if may_run_locally(executor, has_spark_argument=has_spark_argument):
        FORK_SERVER.start()
