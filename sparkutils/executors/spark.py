"""Runs Python functions as Spark tasks.

Tasks read and write their own files, so only task descriptions, shuffled blocks and small results cross the JVM.
That needs no Spark SQL, which would add seconds to the start of every run.
"""

import operator
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sparkutils.errors import JobError
from sparkutils.executors.interface import Block, Executor, Item, ProgressCallback, Result, ignore_progress
from sparkutils.executors.session import open_spark_context
from sparkutils.executors.spark_tasks import run_as_task, summarize_failure
from sparkutils.spark_settings import is_cluster_mode, is_yarn_cluster_mode
from sparkutils.storage import stores

if TYPE_CHECKING:
    from pyspark import RDD, SparkContext
    from pyspark.sql import SparkSession


_POLL_INTERVAL_SECONDS = 0.5


class SparkExecutor(Executor):
    """Runs tasks through the RDD API. Spark is started at first use, and stopped on release if it was started here.

    Args:
        name: The application name, unless the user has set one.
        log_path: As for `Executor`.
        master: The master URL. The default is Spark's own setting, else local mode.
        spark: A classic session to run on, which is left open.
        hive_support: As for `open_spark_context`.
        user_errors: As for `Executor`.
        progress: As for `Executor`.
    """

    def __init__(
        self,
        name: str,
        *,
        log_path: Path,
        master: str | None = None,
        spark: "SparkSession | None" = None,
        hive_support: bool = False,
        user_errors: tuple[type[Exception], ...] = (),
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        super().__init__(log_path=log_path, user_errors=user_errors, progress=progress)
        self._name = name
        self._master = master
        self._session = spark
        self._hive_support = hive_support
        self._exit_stack = ExitStack()
        self._shutdown_thread = ThreadPoolExecutor(1)
        self._has_run = False

    def __enter__(self) -> Self:
        if is_yarn_cluster_mode():
            # YARN fails a driver that makes no context, or none within 100 seconds, even if it has no Spark work.
            _ = self.context
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
        self._shutdown_thread.shutdown()

    def release(self) -> None:
        """Stop Spark in the background, if it was started here, so that the driver need not wait or share memory."""
        self._shutdown_thread.submit(self._exit_stack.pop_all().close)

    @cached_property
    def context(self) -> "SparkContext":
        """The SparkContext, which is started on first access."""
        if self._session is None:
            self._progress(0, "starting Spark")
            return self._exit_stack.enter_context(
                open_spark_context(self._name, self._master, self._log_path, hive_support=self._hive_support)
            )
        return self._session.sparkContext

    @property
    def spark(self) -> "SparkSession":
        """The SparkSession that was passed in, or one for `context`."""
        from pyspark.sql import SparkSession

        return self._session or SparkSession(self.context)

    @property
    def slots(self) -> int:
        if not self._has_run and not str(self.context.master).startswith("local"):
            self.map(int, [0])  # A new application counts two cores until its executors have joined.
        return int(self.context.defaultParallelism)

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        items = list(items)
        if not items:
            return []
        with self._monitor_job():
            return self._map_partitions(self._parallelize(items), lambda _, group: map(task, group)).collect()

    def shuffle(
        self,
        emit: Callable[[Item], Iterable[tuple[int, Block]]],
        items: Iterable[Item],
        merge: Callable[[int, Iterator[Block]], Result],
        buckets: int,
    ) -> list[Result]:
        with self._monitor_job():
            return self._build_shuffle(emit, items, merge, buckets).collect()

    def shuffle_sum(
        self,
        emit: Callable[[Item], Iterable[tuple[int, Block]]],
        items: Iterable[Item],
        merge: Callable[[int, Iterator[Block]], Result],
        buckets: int,
    ) -> Result:
        with self._monitor_job():
            return self._build_shuffle(emit, items, merge, buckets).treeReduce(operator.add)

    def _build_shuffle(
        self, emit: Callable[..., Any], items: Iterable[Any], merge: Callable[..., Result], buckets: int
    ) -> "RDD[Result]":
        blocks = self._map_partitions(
            self._parallelize(list(items)), lambda _, group: (pair for item in group for pair in emit(item))
        )
        return self._map_partitions(
            blocks.partitionBy(buckets, int), lambda bucket, pairs: [merge(bucket, (block for _, block in pairs))]
        )

    @cached_property
    def _store_settings(self) -> dict[str, str]:
        """Sent with the tasks, as Spark's own settings would show keys in its UI and logs."""
        return stores.get_store_settings()

    def _parallelize(self, items: Sequence[Item]) -> "RDD[Item]":
        return self.context.parallelize(items, max(len(items), 1))

    def _map_partitions(
        self, source: "RDD[Any]", process_partition: Callable[[int, Iterable[Any]], Iterable[Result]]
    ) -> "RDD[Result]":
        user_errors, store_settings = self._user_errors, self._store_settings

        def run_partition(index: int, partition: Iterable[Any]) -> Iterator[Result]:
            with run_as_task(store_settings, user_errors):
                yield from process_partition(index, partition)

        return source.mapPartitionsWithIndex(run_partition)

    @contextmanager
    def _monitor_job(self) -> Iterator[None]:
        """Report progress while a job runs, and turn its failure into a short message."""
        from py4j.protocol import Py4JJavaError
        from pyspark.errors import PySparkException  # Replaces Py4JJavaError once a SparkSession exists.

        job_group = uuid.uuid4().hex
        stop_event = threading.Event()
        previous_group = self.context.getLocalProperty("spark.jobGroup.id")
        self.context.setLocalProperty("spark.jobGroup.id", job_group)
        progress_thread = threading.Thread(target=self._poll_progress, args=(job_group, stop_event), daemon=True)
        progress_thread.start()
        self._has_run = True
        try:
            yield
        except (Py4JJavaError, PySparkException) as error:
            log_description = "the driver's log" if is_cluster_mode() else self._log_path
            raise JobError(summarize_failure(str(error), log_description)) from None
        finally:
            stop_event.set()
            progress_thread.join()
            self.context.setLocalProperty("spark.jobGroup.id", previous_group)  # type: ignore[arg-type]

    def _poll_progress(self, job_group: str, stop_event: threading.Event) -> None:
        tracker = self.context.statusTracker()
        while not stop_event.wait(_POLL_INTERVAL_SECONDS):
            jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(job_group)))
            stages = list(filter(None, (tracker.getStageInfo(stage) for job in jobs for stage in job.stageIds)))
            completed_count = sum(stage.numCompletedTasks for stage in stages)
            task_count = sum(stage.numTasks for stage in stages)
            self._progress(completed_count / max(task_count, 1), f"{completed_count}/{task_count} tasks")
