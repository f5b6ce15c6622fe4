"""The exceptions that report bad input or a fault in the environment, and helpers that build their messages.

The base class is defined here, in the lowest layer, so that one `except CorpusvecError` covers both packages.
"""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_URL_PASSWORD = re.compile(r"(?:(?<=://)|(?<=:/))[^/\s:@]*:(?!\d+/)\S*(?=@)")  # A number after the colon is a port.
_URL_QUERY = re.compile(r"(://\S*?\?)[\w-]+=\S*")
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NUMPY_SHORT_WRITE = re.compile(r"\d+ requested and \d+ written|Not enough free space to write")


class CorpusvecError(Exception):
    """Bad input or settings. The message names the file, the cause and, where there is one, the fix."""


class JobError(CorpusvecError):
    """Spark could not start, a task rejected its input, or a path cannot be used."""


class StorageError(OSError, JobError):
    """A file operation failed. Constructed like `OSError`, from `errno`, `strerror` and `filename`."""

    def __str__(self) -> str:
        return f"{self.filename}: {self.strerror}"


@contextmanager
def convert_os_errors(path: object) -> Iterator[None]:
    """Raise each `OSError` of the block as a `StorageError`, which names `path` unless the error names a file."""
    try:
        yield
    except StorageError:
        raise
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error).removeprefix(f"{path}: ")
        raise StorageError(error.errno, cause, error.filename or str(path)) from None


@contextmanager
def convert_disk_full_errors(path: object) -> Iterator[None]:
    """Raise a full disk or an exceeded quota as a `StorageError` that names `path`, unless the error names a file.

    The cause is detected from the message, because NumPy, Rust libraries and failed tasks give no `errno`.
    """
    try:
        yield
    except Exception as error:
        message = str(error)
        default_code = errno.ENOSPC if _NUMPY_SHORT_WRITE.match(message) else None
        code = next((code for code in _DISK_FULL_ERRNOS if os.strerror(code) in message), default_code)
        if code is None or (isinstance(error, CorpusvecError) and os.sep in message):
            raise
        raise StorageError(code, os.strerror(code), getattr(error, "filename", None) or str(path)) from None


@contextmanager
def summarize_errors(description: str, log_path: Path) -> Iterator[None]:
    """Raise each exception of the block as a `JobError` with `description`, its first line and `log_path`."""
    try:
        yield
    except Exception as error:
        cause = str(getattr(error, "java_exception", error)).partition("\n")[0]
        raise JobError(f"{description}: {cause} (see {log_path})") from None


def redact_credentials(text: str) -> str:
    """Return `text` with the `user:password` part and the query string of each URL replaced by `***`."""
    return _URL_QUERY.sub(r"\1***", _URL_PASSWORD.sub("***", text))
