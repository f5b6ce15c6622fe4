"""Runs tasks in worker processes on this machine, without Spark or Java."""

import logging
import operator
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any

from sparkutils.errors import convert_os_errors
from sparkutils.executors.fork_server import ForkServer
from sparkutils.executors.interface import Block, Executor, Item, ProgressCallback, Result, ignore_progress
from sparkutils.executors.worker_pool import WorkerPool
from sparkutils.machine import get_cpu_count
from sparkutils.spark_settings import is_spark_configured
from sparkutils.storage import stores
from sparkutils.temporary import open_temporary_directory

logger = logging.getLogger(__name__)

_BlockOffsets = list[tuple[Path, list[int]]]
"""The spill files that contain blocks of one bucket, each with the byte offsets of those blocks."""


class LocalExecutor(Executor):
    """Runs one worker process for each available core. Shuffles spill to the temporary directory.

    Args:
        fork_server: Creates the workers. Executors may share one, also across threads.
        log_path: As for `Executor`.
        user_errors: As for `Executor`.
        progress: As for `Executor`.
    """

    def __init__(
        self,
        fork_server: ForkServer,
        *,
        log_path: Path,
        user_errors: tuple[type[Exception], ...] = (),
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        super().__init__(log_path=log_path, user_errors=user_errors, progress=progress)
        self._pool = WorkerPool(fork_server, self.slots, log_path, self._user_errors)

    def release(self) -> None:
        self._pool.stop()

    @property
    def slots(self) -> int:
        return get_cpu_count()

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(self._iterate_results(task, list(items)))

    def shuffle(
        self,
        emit: Callable[[Item], Iterable[tuple[int, Block]]],
        items: Iterable[Item],
        merge: Callable[[int, Iterator[Block]], Result],
        buckets: int,
    ) -> list[Result]:
        with self._spill_blocks(emit, items, buckets) as offsets:
            return self.map(partial(_merge_bucket, merge), enumerate(offsets))

    def shuffle_sum(
        self,
        emit: Callable[[Item], Iterable[tuple[int, Block]]],
        items: Iterable[Item],
        merge: Callable[[int, Iterator[Block]], Result],
        buckets: int,
    ) -> Result:
        with self._spill_blocks(emit, items, buckets) as offsets:
            return reduce(operator.add, self._iterate_results(partial(_merge_bucket, merge), list(enumerate(offsets))))

    @contextmanager
    def _spill_blocks(
        self, emit: Callable[[Item], Iterable[tuple[int, Any]]], items: Iterable[Item], bucket_count: int
    ) -> Iterator[list[_BlockOffsets]]:
        """Write each item's blocks to a file, and yield the location of each bucket's blocks in item order."""
        with open_temporary_directory() as directory:
            tasks = [(directory / str(index), item) for index, item in enumerate(items)]
            offsets: list[_BlockOffsets] = [[] for _ in range(bucket_count)]
            for (path, _), by_bucket in zip(tasks, self.map(partial(_write_blocks, emit), tasks), strict=True):
                for bucket, block_offsets in by_bucket.items():
                    offsets[bucket].append((path, block_offsets))
            yield offsets

    def _iterate_results(self, task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Yield the results in item order, so that a floating-point sum of them is reproducible."""
        logger.info("running %d tasks in local worker processes", len(items))
        results = self._pool.run_tasks(partial(_run_task, self._store_settings, task), items)
        buffered: dict[int, Result] = {}
        next_index = 0
        try:
            for completed_count, (index, result) in enumerate(results, 1):
                self._progress(completed_count / len(items), f"{completed_count}/{len(items)} tasks")
                buffered[index] = result
                while next_index in buffered:
                    yield buffered.pop(next_index)
                    next_index += 1
        except BaseException:
            self._pool.stop()  # No task may go on writing while the caller cleans up.
            raise

    @cached_property
    def _store_settings(self) -> dict[str, str]:
        """Workers inherit the environment, but not the `spark.hadoop.*` settings of a session."""
        return stores.get_store_settings() if is_spark_configured() else {}


def _run_task(store_settings: dict[str, str], task: Callable[[Item], Result], item: Item) -> Result:
    stores.use_driver_settings(store_settings)
    return task(item)


def _write_blocks(emit: Callable[[Item], Iterable[tuple[int, Any]]], task: tuple[Path, Item]) -> dict[int, list[int]]:
    """Pickle an item's blocks into one file, and return their byte offsets by bucket."""
    path, item = task
    offsets = defaultdict(list)
    path.write_bytes(b"")  # An earlier attempt may have left blocks.
    for bucket, block in emit(item):
        with convert_os_errors(path), path.open("ab") as file:
            offsets[bucket].append(file.tell())
            pickle.dump(block, file, pickle.HIGHEST_PROTOCOL)
    return offsets


def _merge_bucket(merge: Callable[[int, Iterator[Any]], Result], task: tuple[int, _BlockOffsets]) -> Result:
    bucket, offsets = task
    return merge(bucket, _read_blocks(offsets))


def _read_blocks(offsets: _BlockOffsets) -> Iterator[Any]:
    for path, block_offsets in offsets:
        with path.open("rb") as file:
            for offset in block_offsets:
                file.seek(offset)
                yield pickle.load(file)
