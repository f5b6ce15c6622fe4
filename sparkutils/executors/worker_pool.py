"""The driver's side of a pool of local worker processes.

Each worker has a socket of its own, and processes share no queue or lock. A worker that dies at any moment therefore
shows as EOF on its socket, and cannot block the driver or another worker.
"""

import logging
import os
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import cloudpickle
import psutil

from sparkutils.errors import JobError
from sparkutils.executors.fork_server import ForkServer
from sparkutils.executors.worker import TaskRequest, TaskResponse, WorkerConfig

logger = logging.getLogger(__name__)

_MAX_TASK_ATTEMPTS = 2
_MAX_START_ATTEMPTS = 3
_DISCONNECTED = (EOFError, OSError)  # EOF inside a message is an OSError.


@dataclass(eq=False)
class _Worker:
    connection: Connection
    process: psutil.Process
    pickled_function: bytes | None = None

    def submit(self, pickled_function: bytes, item: object) -> None:
        """Send a task. If the worker has died, that shows when its response is read."""
        is_new = pickled_function is not self.pickled_function
        request = TaskRequest(pickled_function if is_new else None, cloudpickle.dumps(item))
        self.pickled_function = pickled_function
        with suppress(*_DISCONNECTED):
            self.connection.send(request)

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):  # psutil also detects a reused process ID.
            self.process.kill()

    def join(self) -> None:
        """Wait until the killed process has closed its files, and so can write no more."""
        with self.connection, suppress(OSError):
            while os.read(self.connection.fileno(), 1 << 16):
                pass


class WorkerPool:
    """Worker processes that are started on demand and reused until `stop`. One thread at a time may use a pool.

    Args:
        fork_server: Creates the workers.
        size: The maximum number of workers.
        log_path: The file that receives the workers' output.
        user_errors: Exception types that are reported by their message alone.
    """

    def __init__(
        self, fork_server: ForkServer, size: int, log_path: Path, user_errors: tuple[type[Exception], ...]
    ) -> None:
        self._fork_server = fork_server
        self._size = size
        self._log_path = log_path
        self._user_errors = user_errors
        self._workers: list[_Worker] = []

    def run_tasks(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Call `function` on each item in the workers. A task whose worker dies is run once more.

        Args:
            function: The task, which cloudpickle must be able to serialize.
            items: Its arguments.

        Yields:
            The index of an item and its result, in order of completion. The caller must call `stop` if it does not
            exhaust the iterator.

        Raises:
            JobError: A task raised an exception, its worker died twice, or no worker could be started.
        """
        pickled_function = cloudpickle.dumps(function)
        pending = deque(range(len(items)))
        running: dict[_Worker, int] = {}
        attempts: Counter[int] = Counter()
        while pending or running:
            while pending and len(running) < self._size:
                worker = self._get_idle_worker(running)
                running[worker] = index = pending.popleft()
                attempts[index] += 1
                worker.submit(pickled_function, items[index])
            ready = wait([worker.connection for worker in running])
            worker = next(worker for worker in running if worker.connection in ready)
            index = running.pop(worker)
            try:
                payload = worker.connection.recv_bytes()
            except _DISCONNECTED:
                self._remove_workers([worker])
                if attempts[index] == _MAX_TASK_ATTEMPTS:
                    cause = "a task's worker was killed twice, possibly because it ran out of memory"
                    raise JobError(f"{cause} (see {self._log_path})") from None
                logger.info("worker %d died; retrying its task", worker.process.pid)
                pending.appendleft(index)
                continue
            response: TaskResponse = cloudpickle.loads(payload)
            if response.error_message is not None:
                raise JobError(response.error_message)
            yield index, response.result

    def stop(self) -> None:
        """Kill all workers, including those that are running a task."""
        self._remove_workers(list(self._workers))

    def _get_idle_worker(self, running: dict[_Worker, int]) -> _Worker:
        # An idle worker sends nothing, so a readable connection means EOF.
        self._remove_workers([worker for worker in self._workers if worker not in running and worker.connection.poll()])
        if len(self._workers) == len(running):
            self._workers.append(self._start_worker())
        return next(worker for worker in self._workers if worker not in running)

    def _start_worker(self) -> _Worker:
        self._log_path.parent.mkdir(parents=True, exist_ok=True)
        self._log_path.open("a").close()  # An unwritable log is reported here, with its path.
        config = WorkerConfig(dict(os.environ), os.getcwd(), sys.path, self._log_path, self._user_errors)
        for _ in range(_MAX_START_ATTEMPTS):
            connection = self._fork_server.request_worker()
            try:
                process = psutil.Process(connection.recv())
                connection.send_bytes(cloudpickle.dumps(config))
            except (*_DISCONNECTED, psutil.NoSuchProcess):
                connection.close()
            else:
                return _Worker(connection, process)
        raise JobError(
            f"{sys.executable} exited {_MAX_START_ATTEMPTS} times while starting a worker, "
            "possibly because of a limit on memory or on the number of processes"
        )

    def _remove_workers(self, workers: Sequence[_Worker]) -> None:
        for worker in workers:
            worker.kill()
        for worker in workers:
            self._workers.remove(worker)
            worker.join()
