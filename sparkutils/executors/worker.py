"""The main loop of a local worker process, and the messages that it exchanges with the driver.

The worker sends its process ID and receives a `WorkerConfig`. It then answers each `TaskRequest` with a `TaskResponse`.
"""

import os
import pickle
import sys
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

SINGLE_THREAD_VARIABLES = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
"""For workers, since every core already runs a task."""


class WorkerConfig(NamedTuple):
    """The driver's current state, which may have changed since the fork server started."""

    environment: dict[str, str]
    working_directory: str
    import_paths: list[str]
    log_path: Path
    user_errors: tuple[type[Exception], ...]


class TaskRequest(NamedTuple):
    """One call of a function. Both parts are unpickled inside the task, so that an import error is reported."""

    pickled_function: bytes | None
    """None to call the function of the previous request."""
    pickled_item: bytes


class TaskResponse(NamedTuple):
    """The result of a task, or the message of its error."""

    result: Any = None
    error_message: str | None = None


def run_worker(connection: Connection) -> None:
    """Run tasks until the driver closes the connection.

    Args:
        connection: The connection to the driver.

    Raises:
        EOFError: The driver has closed the connection.
    """
    import cloudpickle  # Not at module level: the command imports this module before it starts the fork server.

    connection.send(os.getpid())
    config: WorkerConfig = connection.recv()
    _apply_config(config)
    while True:
        request: TaskRequest = connection.recv()
        try:
            if request.pickled_function is not None:
                function = pickle.loads(request.pickled_function)
            response = cloudpickle.dumps(TaskResponse(function(pickle.loads(request.pickled_item))))
        except config.user_errors as error:
            response = pickle.dumps(TaskResponse(error_message=str(error)))
        except BaseException as error:  # Rust extensions raise PanicException, which is not an Exception.
            traceback.print_exc()
            message = f"a task failed: {type(error).__name__}: {error!s:.400} (see {config.log_path})"
            response = pickle.dumps(TaskResponse(error_message=message))
        connection.send_bytes(response)


def _apply_config(config: WorkerConfig) -> None:
    os.environ.clear()
    os.environ.update(config.environment | SINGLE_THREAD_VARIABLES)
    os.chdir(config.working_directory)
    sys.path[:] = config.import_paths
    sys.stdout = sys.stderr = config.log_path.open("a", buffering=1, errors="backslashreplace")
    for descriptor in 1, 2:
        os.dup2(sys.stderr.fileno(), descriptor)
