"""Lists and terminates child processes."""

import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

_EXIT_TIMEOUT_SECONDS = 3


def list_child_processes() -> list[psutil.Process]:
    """Return all descendants of this process."""
    return list(psutil.Process().children(recursive=True))


def stop_processes(processes: Sequence[psutil.Process]) -> None:
    """Terminate `processes`, then kill any that remain. SIGTERM lets a JVM stop Spark and delete temporary files."""
    for send_signal in psutil.Process.terminate, psutil.Process.kill:
        for process in processes:
            with suppress(psutil.Error):
                send_signal(process)
        # psutil's wait treats an unreaped orphan, which is common in containers, as still running.
        deadline = time.monotonic() + _EXIT_TIMEOUT_SECONDS
        while any(map(is_alive, processes)) and time.monotonic() < deadline:
            time.sleep(0.02)


def is_alive(process: psutil.Process) -> bool:
    """Return whether `process` exists and is not a zombie."""
    try:
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
