"""The interface that every executor implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self, TypeVar

from sparkutils.errors import JobError

Item = TypeVar("Item")
Block = TypeVar("Block")
Result = TypeVar("Result")

ProgressCallback = Callable[[float, str], None]
"""Receives the completed fraction of the current job and a status message."""


def ignore_progress(fraction: float, message: str) -> None:
    """Discard the progress update `fraction` and `message`."""


class Executor(ABC):
    """Runs tasks in worker processes. As a context manager, it releases its workers on exit.

    A task is serialized with cloudpickle, must not depend on the driver's state, and may be run again after its worker
    dies. It reads and writes its own files and returns a small result.

    Args:
        log_path: The file that receives the workers' output and tracebacks.
        user_errors: Exception types whose message is written for the user, in addition to `JobError` and `OSError`.
            A task that raises one fails the job with a `JobError` that has only that message.
        progress: Called as tasks complete.
    """

    def __init__(
        self,
        *,
        log_path: Path,
        user_errors: tuple[type[Exception], ...] = (),
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        self._log_path = log_path
        self._user_errors: tuple[type[Exception], ...] = (JobError, OSError, *user_errors)
        self._progress = progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    @abstractmethod
    def release(self) -> None:
        """Free the workers' resources after the last task, without waiting. Calling it again has no effect."""

    @property
    @abstractmethod
    def slots(self) -> int:
        """The number of tasks that run concurrently."""

    @abstractmethod
    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Run one task for each item.

        Args:
            task: Called with one item in a worker.
            items: The tasks' arguments.

        Returns:
            The tasks' results, in the order of `items`.

        Raises:
            JobError: A task raised an exception, or its worker died on every attempt.
        """

    @abstractmethod
    def shuffle(
        self,
        emit: Callable[[Item], Iterable[tuple[int, Block]]],
        items: Iterable[Item],
        merge: Callable[[int, Iterator[Block]], Result],
        buckets: int,
    ) -> list[Result]:
        """Group the blocks that the items emit by bucket, and merge each bucket.

        Args:
            emit: Called with one item in a worker; yields `(bucket index, block)` pairs.
            items: The arguments of `emit`.
            merge: Called in a worker with each bucket index and that bucket's blocks, in no guaranteed order. It is
                called for empty buckets too.
            buckets: The number of buckets.

        Returns:
            The results of `merge`, by bucket index.

        Raises:
            JobError: A task raised an exception, or its worker died on every attempt.
        """

    @abstractmethod
    def shuffle_sum(
        self,
        emit: Callable[[Item], Iterable[tuple[int, Block]]],
        items: Iterable[Item],
        merge: Callable[[int, Iterator[Block]], Result],
        buckets: int,
    ) -> Result:
        """Run `shuffle` and add up its results, without holding all of them in the driver's memory.

        Args:
            emit: As for `shuffle`.
            items: As for `shuffle`.
            merge: As for `shuffle`. Its results support `+`, and may be large arrays.
            buckets: The number of buckets, at least 1.

        Returns:
            The sum of the results of `merge`.

        Raises:
            JobError: A task raised an exception, or its worker died on every attempt.
        """
