"""Runs Python functions on a Spark Connect server.

Connect has no RDDs, so each step of a job is `repartition` followed by `mapInArrow`, over rows that carry pickled
values. As on a classic session, tasks read and write their own files.
"""

import math
import operator
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, reduce
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from sparkutils.errors import JobError
from sparkutils.executors import frames
from sparkutils.executors.connect_session import open_connect_session
from sparkutils.executors.interface import Block, Executor, Item, ProgressCallback, Result, ignore_progress
from sparkutils.executors.spark_tasks import run_as_task, summarize_failure
from sparkutils.storage import stores
from sparkutils.storage.location import Location

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType

_MAX_SLOTS = 1 << 16
_MAX_DRIVER_SUMMANDS = 16

_Step = tuple[int, Callable[[int, Iterator[Any]], Iterable[tuple[int, Any]]]]
"""A partition count, and a function that maps a partition's index and values to (next partition, value) pairs."""


class ConnectExecutor(Executor):
    """Runs tasks through the DataFrame API. It connects at first use, and on release closes a session that it opened.

    Args:
        log_path: As for `Executor`. It is not written, since the workers' output goes to the server's log.
        url: The server's `sc://` URL. The default is the process's open session, else `SPARK_REMOTE`.
        spark: A Connect session to run on, which is left open.
        shared_paths: Existing paths that the tasks need. A task fails at once if its machine lacks a local one.
        user_errors: As for `Executor`.
        progress: As for `Executor`. Spark reports progress from version 4.0.
    """

    def __init__(
        self,
        *,
        log_path: Path,
        url: str | None = None,
        spark: "SparkSession | None" = None,
        shared_paths: Sequence[Location] = (),
        user_errors: tuple[type[Exception], ...] = (),
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        super().__init__(log_path=log_path, user_errors=user_errors, progress=progress)
        self._url = url
        self._session = spark
        self._local_paths = [path for path in shared_paths if path.is_local]
        self._exit_stack = ExitStack()

    def release(self) -> None:
        self._exit_stack.close()

    @cached_property
    def spark(self) -> "SparkSession":
        """The session, which is opened on first access."""
        return self._session or self._exit_stack.enter_context(open_connect_session(self._url))

    @property
    def slots(self) -> int:
        # Connect does not expose the default parallelism, which is the number of partitions of a range.
        with self._monitor_job():
            [(last_partition,)] = self.spark.range(_MAX_SLOTS).selectExpr("spark_partition_id()").tail(1)
        return int(last_partition) + 1

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        items = list(items)
        if not items:
            return []
        return self._run_job(items, (len(items), lambda index, values: [(index, task(item)) for item in values]))

    def shuffle(
        self,
        emit: Callable[[Item], Iterable[tuple[int, Block]]],
        items: Iterable[Item],
        merge: Callable[[int, Iterator[Block]], Result],
        buckets: int,
    ) -> list[Result]:
        items = list(items)
        if not buckets:
            return []
        return self._run_job(
            items, _build_emit_step(emit, items), (buckets, lambda bucket, blocks: [(bucket, merge(bucket, blocks))])
        )

    def shuffle_sum(
        self,
        emit: Callable[[Item], Iterable[tuple[int, Block]]],
        items: Iterable[Item],
        merge: Callable[[int, Iterator[Block]], Result],
        buckets: int,
    ) -> Result:
        if buckets <= _MAX_DRIVER_SUMMANDS:
            return reduce(operator.add, self.shuffle(emit, items, merge, buckets))
        items = list(items)
        group_count = min(math.isqrt(buckets), _MAX_DRIVER_SUMMANDS)
        partial_sums = self._run_job(
            items,
            _build_emit_step(emit, items),
            (buckets, lambda bucket, blocks: [(bucket % group_count, merge(bucket, blocks))]),
            (group_count, lambda group, results: [(group, reduce(operator.add, results))]),
        )
        return reduce(operator.add, partial_sums)

    def _run_job(self, items: Sequence[Any], *steps: _Step) -> list[Any]:
        """Send item i to partition i of the first step, and return the last step's values in partition order."""
        keys = [frames.find_partition_keys(partition_count) for partition_count, _ in steps]
        with self._monitor_job():
            item_frames = list(frames.encode_frames(enumerate(items), keys[0], sender=0))
            rows = self.spark.createDataFrame(item_frames, _get_frame_type())
            for step, next_keys in zip(steps, [*keys[1:], keys[-1]], strict=True):
                rows = self._add_step(rows, step, next_keys)
            results = dict(frames.decode_frames(rows.collect()))
        return [results[partition] for partition in range(len(keys[-1]))]

    def _add_step(self, rows: "DataFrame", step: _Step, next_keys: list[int]) -> "DataFrame":
        partition_count, process_partition = step
        store_settings, user_errors, local_paths = self._store_settings, self._user_errors, self._local_paths

        def run_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            with run_as_task(store_settings, user_errors):
                for path in local_paths:
                    check_shared_path(path)
                partition, values = _read_partition(batches)
                outputs = process_partition(partition, values)
                yield from frames.frames_to_batches(frames.encode_frames(outputs, next_keys, sender=partition))

        return rows.repartition(partition_count, "key").mapInArrow(run_partition, _get_frame_type())

    @cached_property
    def _store_settings(self) -> dict[str, str]:
        return stores.get_store_settings()

    @contextmanager
    def _monitor_job(self) -> Iterator[None]:
        """Report progress while a job runs, cancel it on an interrupt, and turn its failure into a short message."""
        from pyspark.errors import PySparkException

        spark = self.spark
        tag = uuid.uuid4().hex
        with ExitStack() as cleanup:
            spark.addTag(tag)
            cleanup.callback(spark.removeTag, tag)
            if hasattr(spark, "registerProgressHandler"):
                spark.registerProgressHandler(self._report_progress)  # type: ignore[arg-type]
                cleanup.callback(spark.removeProgressHandler, self._report_progress)  # type: ignore[arg-type]
            try:
                yield
            except PySparkException as error:
                raise JobError(summarize_failure(str(error), "the Spark Connect server's log")) from None
            except (KeyboardInterrupt, SystemExit):
                spark.interruptTag(tag)
                raise

    def _report_progress(self, stages: Sequence[Any] | None, **_: object) -> None:
        if task_count := sum(stage.num_tasks for stage in stages or ()):
            completed_count = sum(stage.num_completed_tasks for stage in stages or ())
            self._progress(completed_count / task_count, f"{completed_count}/{task_count} tasks")


def check_shared_path(path: Location) -> None:
    """Raise `JobError` if this machine lacks `path`, which exists on the other side of a Spark session."""
    if not path.exists():
        raise JobError(
            f"{path} is not shared between this program and Spark's executors: "
            "use HDFS, an object store or a directory that both mount"
        )


def _build_emit_step(emit: Callable[[Any], Iterable[tuple[int, Any]]], items: Sequence[Any]) -> _Step:
    """Return the first step of a shuffle. It has a task even without items, which sends the buckets' markers."""
    return max(len(items), 1), lambda _, values: chain.from_iterable(map(emit, values))


def _read_partition(batches: Iterable[pa.RecordBatch]) -> tuple[int, Iterator[Any]]:
    """Return the index and the values of the partition that `batches` contain."""
    partition_frames = frames.batches_to_frames(batches)
    first_frame = next(partition_frames, None)
    if first_frame is None:
        raise JobError("this Spark server does not partition by Apache Spark's hash function: use a classic session")
    values = (value for _, value in frames.decode_frames(chain([first_frame], partition_frames)))
    return first_frame[1], values


def _get_frame_type() -> "StructType":
    from pyspark.sql.pandas.types import from_arrow_schema

    return from_arrow_schema(frames.FRAME_SCHEMA)
