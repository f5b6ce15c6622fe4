"""Prevents two jobs from writing the same output, with a file lock on a local disk or a lease on a remote store."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sparkutils.errors import JobError, convert_os_errors
from sparkutils.storage.location import Location

LOCK_FILE = ".lock"
LEASE_SECONDS = 120
_RENEWALS_PER_LEASE = 6

logger = logging.getLogger(__name__)

_active_locks: dict[tuple[Location, str], Callable[[], None]] = {}
"""The locks of this process by directory and stem, each with a function that raises if the lock has been lost."""


@contextmanager
def acquire_lock(directory: Location, stem: str = "", *, subject: Location | None = None) -> Iterator[None]:
    """Hold a lock in `directory`, which is created if necessary. A process that dies loses its locks.

    Args:
        directory: The directory of the lock file.
        stem: The start of the lock file's name. A lock file that has a stem is deleted on release.
        subject: The path that the lock protects, for error messages. The default is `directory`.

    Raises:
        JobError: Another job holds the lock.
    """
    directory.create_directory()
    key = directory.resolve(), stem
    hold_lock = _hold_file_lock if directory.is_local else _hold_lease
    with hold_lock(directory, stem, subject or directory) as check_lock:
        _active_locks[key] = check_lock
        try:
            yield
        finally:
            del _active_locks[key]


def is_lock_held(directory: Location, stem: str = "") -> bool:
    """Return whether this process has acquired the lock `stem` in `directory`."""
    return (directory.resolve(), stem) in _active_locks


def check_lock_held(directory: Location, stem: str = "") -> None:
    """Raise `JobError` if this process has lost the lock `stem` in `directory`. Call before publishing or deleting."""
    if check_lock := _active_locks.get((directory.resolve(), stem)):
        check_lock()


@contextmanager
def _hold_file_lock(directory: Location, stem: str, subject: Location) -> Iterator[Callable[[], None]]:
    from filelock import FileLock, Timeout

    lock_file = directory / f"{stem}{LOCK_FILE}"
    with convert_os_errors(subject):
        try:
            lock = FileLock(lock_file.path).acquire(timeout=0)
        except Timeout:
            raise JobError(f"another run is using {subject}: wait for it to end, or use another path") from None
    with lock:
        try:
            yield lambda: None  # The operating system keeps the lock for as long as the process lives.
        finally:
            if stem:  # Safe while the lock is held: filelock rejects a lock that it gets on a deleted file.
                lock_file.delete()


class _Lease:
    """A file that is rewritten periodically. If it ever expires, another run may have taken over."""

    def __init__(self, directory: Location, stem: str) -> None:
        self.file = directory / f"{stem}.leases" / uuid.uuid4().hex
        self._renewal_lock = threading.Lock()
        self._is_lost = False
        self._renewal_time = time.time()
        self.file.write(b"")

    def renew(self) -> None:
        """Extend the lease, or raise `JobError` if it has expired or was deleted."""
        with self._renewal_lock:
            # The wall clock, unlike the monotonic one, also runs while the machine sleeps.
            start_time = time.time()
            self._is_lost = self._is_lost or start_time - self._renewal_time >= LEASE_SECONDS or not self.file.exists()
            if not self._is_lost:
                self.file.write(b"")
                self._is_lost = time.time() - self._renewal_time >= LEASE_SECONDS
                self._renewal_time = start_time
            if self._is_lost:
                raise JobError(
                    f"this run lost its lease on {self.file.parent.parent}, which another may now hold, "
                    "so it published nothing: run it again"
                )

    def renew_until(self, stop_event: threading.Event) -> None:
        """Renew the lease periodically until `stop_event` is set or the lease is lost."""
        while not stop_event.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE) and not self._is_lost:
            try:
                self.renew()
            except (OSError, JobError) as error:
                logger.warning("the lease was not renewed: %s", error)

    def has_competing_lease(self) -> bool:
        """Return whether another run has an unexpired lease."""
        # Both timestamps come from the store, so the clients' clocks need not be synchronized.
        expiry_time_ns = (self.file.get_info().mtime_ns or time.time_ns()) - LEASE_SECONDS * 10**9
        other_leases = (lease for lease in self.file.parent.list_children() if lease != self.file)
        return any((lease.get_info().mtime_ns or 0) > expiry_time_ns for lease in other_leases)


@contextmanager
def _hold_lease(directory: Location, stem: str, subject: Location) -> Iterator[Callable[[], None]]:
    """Emulate a lock. Each run writes its lease before it checks for others, so two runs can never both proceed."""
    lease = _Lease(directory, stem)
    stop_event = threading.Event()
    renewal_thread = threading.Thread(target=lease.renew_until, args=(stop_event,), daemon=True)
    renewal_thread.start()
    try:
        if lease.has_competing_lease():
            raise JobError(f"another run is using {subject}, or was killed there in the last {LEASE_SECONDS} seconds")
        yield lease.renew
    finally:
        stop_event.set()
        renewal_thread.join()
        with suppress(OSError):  # A lease that cannot be deleted expires.
            lease.file.delete()
