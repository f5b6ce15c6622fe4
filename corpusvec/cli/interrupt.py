"""Handles Ctrl-C: prints one line, suppresses tracebacks and terminates all child processes."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

INTERRUPTED_EXIT_CODE = 130
_CLEANUP_TIMEOUT_SECONDS = 4
_RESTORE_CURSOR = b"\r\x1b[K\x1b[?25h"  # A progress bar hides the cursor.


@contextmanager
def exit_on_interrupt() -> Iterator[None]:
    """On SIGINT, give the block a few seconds to clean up, then terminate the process and its descendants.

    Libraries may suppress the KeyboardInterrupt, convert it to another error, or block on a thread, so the exit does
    not depend on its propagation. Exiting at any point is safe because outputs are written atomically.
    """
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        yield
        return
    cleanup_done = threading.Event()
    stderr_descriptor = os.dup(2)
    exit_thread = threading.Thread(target=_exit_process, args=(cleanup_done, stderr_descriptor))

    def handle_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Py4J and numba print tracebacks as they unwind.
        exit_thread.start()
        raise KeyboardInterrupt

    previous_handler = signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield
    finally:
        if exit_thread.ident:
            cleanup_done.set()
            exit_thread.join()
        signal.signal(signal.SIGINT, previous_handler)
        os.close(stderr_descriptor)


def _exit_process(cleanup_done: threading.Event, stderr_descriptor: int) -> None:
    try:
        _stop_children()
        cleanup_done.wait(_CLEANUP_TIMEOUT_SECONDS)
        _stop_children()
        with suppress(OSError):
            prefix = _RESTORE_CURSOR if os.isatty(stderr_descriptor) else b""
            os.write(stderr_descriptor, prefix + b"corpusvec: interrupted\n")
    finally:
        os._exit(INTERRUPTED_EXIT_CODE)


def _stop_children() -> None:
    from sparkutils.executors.processes import list_child_processes, stop_processes

    stop_processes(list_child_processes())
