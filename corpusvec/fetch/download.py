"""Resumable HTTP downloads with retries and checksum verification."""

import hashlib
import importlib.metadata
import os
import string
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

import requests
from filelock import FileLock
from requests.adapters import HTTPAdapter, Retry

from corpusvec.errors import CorpusvecError
from sparkutils.errors import redact_credentials

CONTACT_VARIABLE = "CORPUSVEC_CONTACT"
"""The environment variable with the user's email address or URL, which Wikimedia requests in the User-Agent."""
_MAX_CONNECTIONS = 2
"""Wikimedia's limit on concurrent connections."""
_MAX_RETRIES = 5
_BACKOFF_SECONDS = 0.5
_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 1 << 16

ProgressCallback = Callable[[str, int, int | None], None]
"""Called with the file name, the bytes received, and the total size if the server reports it."""


@dataclass(frozen=True)
class Download:
    """A file to download: its URL, its local name, and its `hashlib` algorithm and expected hexadecimal digest."""

    url: str
    name: str
    algorithm: str
    digest: str


def fetch_text(url: str) -> str | None:
    """Return the body of `url` as text, or None for status 404. Raises `CorpusvecError` for any other failure."""
    try:
        with _create_session() as session:
            response = session.get(url, timeout=_TIMEOUT_SECONDS)
            if response.status_code == HTTPStatus.NOT_FOUND:
                return None
            response.raise_for_status()
            return response.content.decode(errors="replace")
    except requests.RequestException as error:
        raise _convert_request_error(url, error) from None


def download_all(downloads: Sequence[Download], directory: Path, progress: ProgressCallback | None = None) -> None:
    """Download files, skipping those that already exist with the expected checksum.

    Args:
        downloads: The files to download.
        directory: The output directory, which is created if necessary.
        progress: Called after each chunk.

    Raises:
        CorpusvecError: If a name is not a plain file name, a transfer fails, or a checksum does not match.
    """
    for download in downloads:
        if download.name != Path(download.name).name or download.name.startswith("."):
            raise CorpusvecError(f"{download.url} is listed under {download.name!r}, which is not a plain file name")
    cancelled = threading.Event()

    def report_progress(name: str, received_bytes: int, size: int | None) -> None:
        if cancelled.is_set():
            raise InterruptedError
        if progress:
            progress(name, received_bytes, size)

    directory.mkdir(parents=True, exist_ok=True)
    pool = ThreadPoolExecutor(_MAX_CONNECTIONS)
    try:
        list(pool.map(lambda download: _download_file(download, directory, report_progress), downloads))
    finally:
        cancelled.set()  # After an error or Ctrl-C, abort the other transfer too.
        pool.shutdown(cancel_futures=True)


def create_download_lock(directory: Path) -> FileLock:
    """Return a file lock that serializes downloads into `directory`."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(directory.with_name(f".{directory.name}.lock"))


def _download_file(download: Download, directory: Path, progress: ProgressCallback) -> None:
    target = directory / download.name
    partial_path = directory / f".{download.name}.part"
    if target.exists() and _compute_digest(target, download) == download.digest:
        return
    # A partial file from a previous run may be corrupt, so a mismatch then gets one retry from byte 0.
    for _ in range(1 + partial_path.exists()):
        _download_with_resume(download, partial_path, progress)
        if (actual_digest := _compute_digest(partial_path, download)) == download.digest:
            partial_path.replace(target)
            return
        partial_path.unlink()
    raise CorpusvecError(
        f"{download.url} has {download.algorithm} {actual_digest}, expected {download.digest}: the file was deleted"
    )


def _compute_digest(file: Path, download: Download) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, download.algorithm).hexdigest()


def _download_with_resume(download: Download, partial_path: Path, progress: ProgressCallback) -> None:
    """Resume each interrupted transfer, until `_MAX_RETRIES` consecutive attempts make no progress."""
    max_size = failure_count = 0
    while True:
        try:
            return _transfer_remaining_bytes(download, partial_path, progress)
        except _TransferInterruptedError as error:
            size = partial_path.stat().st_size
            failure_count = 0 if size > max_size else failure_count + 1
            max_size = max(size, max_size)
            if failure_count == _MAX_RETRIES:
                raise CorpusvecError(
                    f"{download.url}: the transfer was interrupted repeatedly; run again to resume"
                ) from error
            time.sleep(_BACKOFF_SECONDS * failure_count)
        except requests.RequestException as error:
            raise _convert_request_error(download.url, error) from None


class _TransferInterruptedError(Exception):
    """The connection failed while the response body was being read."""


def _transfer_remaining_bytes(download: Download, partial_path: Path, progress: ProgressCallback) -> None:
    received_bytes = partial_path.stat().st_size if partial_path.exists() else 0
    # Range offsets refer to the file's bytes only if no content encoding is applied.
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={received_bytes}-"} if received_bytes else {})
    with (
        _create_session() as session,
        session.get(download.url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response,
    ):
        if received_bytes and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # No bytes remain.
            return
        response.raise_for_status()
        received_bytes = received_bytes if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
        length = response.headers.get("Content-Length", "")
        size = received_bytes + int(length) if length.isdigit() else None
        with partial_path.open("ab" if received_bytes else "wb") as file:
            try:
                for chunk in response.iter_content(_CHUNK_BYTES):
                    received_bytes += file.write(chunk)
                    progress(download.name, received_bytes, size)
            except requests.RequestException as error:
                raise _TransferInterruptedError from error


def _create_session() -> requests.Session:
    """Create a session that retries transient errors and honors Retry-After."""
    retry = Retry(
        _MAX_RETRIES,
        connect=2,
        backoff_factor=_BACKOFF_SECONDS,
        status_forcelist=[429, 500, 502, 503, 504],
        raise_on_status=False,
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    version = importlib.metadata.version("corpusvec")
    # Header values must be ASCII.
    contact = quote(os.environ.get(CONTACT_VARIABLE, ""), safe=string.punctuation + " ").strip()
    comment = contact or "downloads text dumps and benchmarks to train word vectors"
    session.headers["User-Agent"] = f"corpusvec/{version} ({comment})"
    return session


def _convert_request_error(url: str, error: requests.RequestException) -> CorpusvecError:
    url = redact_credentials(url)
    if error.response is not None:
        return CorpusvecError(f"{url}: the server answered {error.response.status_code} {error.response.reason}")
    cause: BaseException = error
    while inner := cause.__cause__ or cause.__context__:
        cause = inner
    return CorpusvecError(f"{url} cannot be reached: {cause}")
