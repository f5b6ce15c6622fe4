"""A fork server: a new interpreter that imports the tasks' modules once and forks the workers.

The caller's process is never forked, so no worker inherits a lock that one of the caller's threads held. The server
starts no thread; Arrow's allocator has one, and handles forks itself. Unlike `multiprocessing`'s fork server, this one
does not import the caller's `__main__` and has no process-wide settings.
"""

import atexit
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle

from sparkutils.executors.worker import SINGLE_THREAD_VARIABLES, run_worker

_IDLE_TIMEOUT_SECONDS = 30
_GC_THRESHOLD = 100_000  # Imports allocate many objects and little garbage.
_BOOTSTRAP = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"


class ForkServer:
    """A thread-safe handle on a fork server, which is started on demand and restarted if it has exited.

    The server and its workers form a process group of their own, which ends when this process does, however that
    happens. The server also exits after 30 to 60 seconds without a worker.

    Args:
        preload: A module-level function that the server calls once, to import what the tasks need.
    """

    def __init__(self, preload: Callable[[], None] | None = None) -> None:
        self._preload = preload
        self._lock = threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._control: Connection | None = None
        atexit.register(self.stop)
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._detach)

    def start(self) -> Connection:
        """Start the server unless it is running, without waiting for its imports.

        Returns:
            The control connection, which stays owned by this object.

        Raises:
            OSError: The interpreter could not be started.
        """
        with self._lock:
            if self._control and not self._control.poll():  # The server never writes, so readable means EOF.
                return self._control
            self.stop()
            control, server_end = multiprocessing.Pipe()
            with server_end:
                control.send(self._preload)
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _BOOTSTRAP, str(server_end.fileno()), *map(os.path.abspath, sys.path)],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env=os.environ | SINGLE_THREAD_VARIABLES,
                    pass_fds=[server_end.fileno()],
                    start_new_session=True,
                )
            self._control = control
            return control

    def request_worker(self) -> Connection:
        """Ask for a new worker, without waiting for it.

        Returns:
            A connection to a process that runs `run_worker`. It reads EOF if the worker or the server died first.

        Raises:
            OSError: The interpreter could not be started.
        """
        connection, worker_end = multiprocessing.Pipe()
        with self._lock, worker_end:
            control = self.start()
            with suppress(ConnectionError):
                send_handle(control, worker_end.fileno(), 0)
        return connection

    def stop(self) -> None:
        """Kill the server and all of its workers."""
        with self._lock:
            if self._process:
                # The server has not been waited for, so its process group ID cannot have been reused.
                with suppress(ProcessLookupError, PermissionError):  # macOS raises the latter for a zombie.
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()
            if self._control:
                self._control.close()
            self._process = self._control = None

    def _detach(self) -> None:
        """In a fork of the caller, leave the server to the parent process."""
        self._lock = threading.RLock()
        self._process = None
        self.stop()


def serve(control_descriptor: int) -> None:
    """Run the server: fork a worker for each connection received, until the driver exits or the idle timeout.

    Args:
        control_descriptor: The server's end of the control connection.
    """
    control = Connection(control_descriptor)
    gc.set_threshold(_GC_THRESHOLD)
    with suppress(Exception):  # A task that needs a broken module fails with the same error, which is then reported.
        if preload := control.recv():
            preload()
    gc.freeze()
    signal.signal(signal.SIGCHLD, lambda *_: _reap_workers())
    try:
        was_idle = False
        while True:
            if control.poll(_IDLE_TIMEOUT_SECONDS):
                _fork_worker(control)
                was_idle = False
            elif was_idle:
                return
            else:
                was_idle = not _reap_workers()
    finally:  # Also on EOF, which means that the driver has died.
        os.killpg(0, signal.SIGKILL)


def _fork_worker(control: Connection) -> None:
    with Connection(recv_handle(control)) as connection:
        os.set_inheritable(connection.fileno(), False)
        if os.fork() == 0:
            try:
                control.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                run_worker(connection)
            finally:
                os._exit(1)


def _reap_workers() -> bool:
    """Wait for the workers that have exited, and return whether any is still running."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
