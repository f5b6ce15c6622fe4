"""Temporary directories that a later process removes if their owner is killed.

The owner locks `NAME.lock` before it creates `NAME.tmp` beside it. The operating system releases the lock when the
owner dies, so a directory whose lock can be acquired is abandoned.
"""

import atexit
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from sparkutils.errors import convert_disk_full_errors, convert_os_errors

_LOCK_NAME = re.compile(r"\.?corpusvec-[0-9a-f]{12}\.lock")


@contextmanager
def open_temporary_directory(parent: Path | None = None) -> Iterator[Path]:
    """Create a private directory for the duration of the block, after removing the abandoned ones beside it.

    Args:
        parent: An existing directory in which to create a hidden one. The default is the system's temporary directory.

    Yields:
        The new, empty directory.

    Raises:
        StorageError: The directory cannot be created, or the disk fills up during the block.
    """
    from filelock import FileLock

    name = f"{'.' if parent else ''}corpusvec-{secrets.token_hex(6)}.lock"
    with ExitStack() as stack:
        with convert_os_errors(parent or "the temporary directory"):
            lock_path = (parent or Path(tempfile.gettempdir())) / name
            _remove_abandoned_directories(lock_path.parent)
            stack.enter_context(FileLock(lock_path, thread_local=False))
            stack.callback(_remove_directory, lock_path)
            directory = lock_path.with_suffix(".tmp")
            directory.mkdir(mode=0o700)
        with convert_disk_full_errors(directory):
            yield directory


@cache
def get_process_directory() -> Path:
    """Return a temporary directory that lasts until this process exits. All callers share it."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(open_temporary_directory())


def _remove_abandoned_directories(parent: Path) -> None:
    from filelock import FileLock

    for name in filter(_LOCK_NAME.fullmatch, _list_names(parent)):
        # The lock of a live process raises Timeout, and that of another user PermissionError. Both are OSErrors.
        with suppress(OSError), FileLock(parent / name, timeout=0):
            _remove_directory(parent / name)


def _list_names(directory: Path) -> list[str]:
    try:
        return os.listdir(directory)
    except PermissionError:  # A shared directory may be writable without being readable.
        return []


def _remove_directory(lock_path: Path) -> None:
    """Remove the lock file last, so that the next process retries a removal that fails or is interrupted."""
    directory = lock_path.with_suffix(".tmp")
    shutil.rmtree(directory, ignore_errors=True)
    if not directory.exists():
        lock_path.unlink(missing_ok=True)
