"""Opens compressed and uncompressed files, with a limit on their decompressed size."""

import io
import lzma
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from corpusvec.errors import CorpusvecError
from sparkutils.storage.location import Location

Source = str | os.PathLike[str] | Location

MAX_RATIO = 100
"""The maximum ratio of decompressed to stored size, above `RATIO_EXEMPT_BYTES`. Real text has about 10."""
RATIO_EXEMPT_BYTES = 8 << 20

_MAX_ZSTD_WINDOW_LOG = 31
_XZ_SIGNATURE = b"\xfd7zXZ"
_SIGNATURES = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
}


def detect_compression(head: bytes) -> str | None:
    """Return the pyarrow codec of a file that starts with `head`, or None if it is not compressed."""
    return next((codec for codec, signature in _SIGNATURES.items() if signature.match(head)), None)


def open_decompressor(stored: pa.NativeFile, compression: str | None) -> Any:
    """Wrap a stream in the decoder for `compression`.

    Args:
        stored: The stored bytes.
        compression: A result of `detect_compression`.

    Returns:
        A binary file, whose reads raise `OSError` for damaged data and `EOFError` or `OSError` for truncated data.
    """
    # Arrow's decoder rejects zstd windows over 128 MB, which `zstd --long=31` exceeds.
    return _ZstdReader(stored) if compression == "zstd" else pa.input_stream(stored, compression)


@contextmanager
def open_decompressed(path: Source, max_bytes: int | None = None) -> Iterator[io.BufferedReader]:
    """Open a file for reading its decompressed bytes.

    Args:
        path: A gzip, bzip2, zstd, xz or uncompressed file.
        max_bytes: A limit on the decompressed size, in addition to `MAX_RATIO`.

    Yields:
        A binary file.

    Raises:
        CorpusvecError: The file is missing or damaged, or exceeds a limit.
    """
    file = Location.parse(path)
    if not (info := file.get_info()).is_file:
        raise CorpusvecError(f"{path}: " + ("this is a directory, not a file" if file.exists() else "no such file"))
    limit = max(RATIO_EXEMPT_BYTES, MAX_RATIO * info.size)
    limit_message = f"{path} unpacks to more than {MAX_RATIO} times its size, which is the limit: decompress it first"
    if max_bytes is not None and max_bytes < limit:
        limit = max_bytes
        limit_message = f"{path} is larger than {max_bytes >> 20} MB, the limit for this kind of file"
    if info.size > limit:
        raise CorpusvecError(limit_message)
    try:
        with file.open() as stored:
            head = stored.read(10)
            stored.seek(0)
            is_xz = head.startswith(_XZ_SIGNATURE)
            with lzma.open(stored) if is_xz else open_decompressor(stored, detect_compression(head)) as source:
                yield io.BufferedReader(_SizeLimitedReader(source, limit, limit_message), 1 << 16)
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise CorpusvecError(f"{path} cannot be read: {error}") from None


class _ZstdReader(io.RawIOBase):
    def __init__(self, stored: pa.NativeFile) -> None:
        from backports import zstd

        self._file = zstd.ZstdFile(stored, options={zstd.DecompressionParameter.window_log_max: _MAX_ZSTD_WINDOW_LOG})
        self._error_type = zstd.ZstdError

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        try:
            return bytes(self._file.read(size))
        except self._error_type as error:
            raise OSError(str(error)) from None

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class _SizeLimitedReader(io.RawIOBase):
    def __init__(self, source: Any, limit: int, limit_message: str) -> None:
        self._source = source
        self._remaining_bytes = limit
        self._limit_message = limit_message

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        byte_count = int(self._source.readinto(buffer))
        self._remaining_bytes -= byte_count
        if self._remaining_bytes < 0:
            raise CorpusvecError(self._limit_message)
        return byte_count
