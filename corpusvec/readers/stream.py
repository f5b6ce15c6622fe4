"""Streams a file, or a range of it, as UTF-8 in blocks of complete records."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, cycle, takewhile
from typing import TypeVar

from corpusvec.errors import CorpusvecError
from corpusvec.files.compression import detect_compression, open_decompressor
from corpusvec.files.encoding import detect_encoding
from corpusvec.readers import bzip2
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.settings import MB
from corpusvec.readers.transcoding import transcode_chunks
from sparkutils.storage.location import Location

Item = TypeVar("Item")

RECORD_BLOCK_BYTES = 2 * MB
_CHUNK_BYTES = MB // 2
HEAD_BYTES = MB // 4
_MAX_HEAD_BYTES = 8 * MB
_SEPARATOR_BYTES = 128
_JSON_ESCAPE = re.compile(rb"\\u[0-9a-fA-F]{4}")


class InputChangedError(CorpusvecError):
    """An input file was modified, replaced or deleted after it was listed."""


def check_unchanged(file: InputFile) -> None:
    """Compare a file's size and modification time with those that it had when it was listed.

    Args:
        file: The file as it was listed.

    Raises:
        InputChangedError: The file was modified, replaced or deleted.
    """
    size, mtime_ns = _get_size_and_mtime(file.location)
    # An object store lists times in milliseconds, and gives those of a single object in seconds.
    resolution_ns = 1 if file.location.is_local else 10**9
    if size is None:
        change = "it no longer exists"
    elif size != file.size:
        change = f"its size was {file.size:,} bytes and is now {size:,}"
    elif file.mtime_ns and mtime_ns and abs(mtime_ns - file.mtime_ns) >= resolution_ns:
        change = "its modification time differs"
    else:
        return
    raise InputChangedError(f"{file} changed while it was being read: {change}. Run again when it is complete")


@dataclass(frozen=True)
class FileRange:
    """The part of a file that one task reads. Ranges that partition [0, 1] contain each record exactly once.

    Attributes:
        start: The start, as a fraction of the file.
        end: The end, as a fraction of the file.
        turns: The maximum number of tasks that read a file which is not splittable. Each reads all of it, and the
            batches are assigned round-robin.
    """

    start: Fraction = Fraction(0)
    end: Fraction = Fraction(1)
    round_robin_count: int = 1

    @property
    def is_whole(self) -> bool:
        """Whether the range is the entire file. Most are, and `Fraction` arithmetic is slow."""
        return not self.start and self.end == 1

    def get_round_robin_mask(self) -> list[bool]:
        """Return for each of the `turns` batches of a round whether it belongs to this range."""
        if self.is_whole:
            return [True] * self.round_robin_count
        return [
            self.start <= Fraction(2 * turn + 1, 2 * self.round_robin_count) < self.end
            for turn in range(self.round_robin_count)
        ]

    def select_round_robin(self, batches: Iterable[Item]) -> Iterator[Item]:
        """Yield those of `batches`, which are all of a file's, that belong to this range."""
        if any(mask := self.get_round_robin_mask()):
            yield from (batch for batch, is_selected in zip(batches, cycle(mask)) if is_selected)


@dataclass(frozen=True)
class InputStream:
    """An input file with its detected compression, encoding and line ends."""

    file: InputFile
    compression: str | None
    encoding: str = "utf-8"
    has_cr_line_ends: bool = False
    """Whether lines end in a lone carriage return."""

    @classmethod
    def open(cls, file: InputFile, start: bytes) -> tuple["InputStream", bytes]:
        """Detect a file's compression, encoding and line ends.

        Args:
            file: The file.
            start: Its first `HEAD_BYTES` stored bytes.

        Returns:
            The stream, and its first lines in UTF-8.
        """
        compression = detect_compression(start)

        def iter_chunks_as(encoding: str) -> Iterator[bytes]:
            stream = cls(file, compression, encoding)
            if compression or len(start) < file.size:
                return stream.iter_chunks()
            return (chunk for _, chunk in stream._convert_to_utf8([(0, start)], is_file_start=True))

        chunks = iter_chunks_as("utf-8")  # This leaves the bytes unchanged.
        head = _read_head(chunks)
        # JSON that escapes its characters stays ASCII, so looking further would only take time.
        sample = [head] if head.isascii() and _JSON_ESCAPE.search(head) else chain([head], chunks)
        encoding = codecs.lookup(file.settings.encoding).name if file.settings.encoding else detect_encoding(sample)
        if encoding != "utf-8":
            head = _read_head(iter_chunks_as(encoding))
        return cls(
            file, compression, encoding, has_cr_line_ends=b"\r" in head and b"\n" not in head
        ), _normalize_line_ends(head)

    @property
    def is_splittable(self) -> bool:
        """Whether reading can start at any offset."""
        return self.compression in (None, "bz2") and self.encoding == "utf-8" and not self.has_cr_line_ends

    def report_truncation(self, evidence: str) -> None:
        """Raise a `CorpusvecError` that gives `evidence` of the truncation, unless `documents.partial` is set."""
        if not self.file.settings.partial:
            raise CorpusvecError(
                f"{self.file} is truncated: {evidence}. "
                "Get the complete file, or set documents.partial=true to read this part"
            )

    def check_record_size(self, size: int) -> None:
        """Raise a `CorpusvecError` if a record of `size` bytes exceeds `documents.max_record_mb`."""
        if size > self.file.max_record_bytes:
            raise CorpusvecError(
                f"{self.file} has a record of more than {self.file.max_record_bytes // MB} MB: "
                "split it, or raise documents.max_record_mb"
            )

    def truncate(self, size: int) -> "InputStream":
        """Return this stream as if the file ended after `size` stored bytes."""
        settings = self.file.settings.model_copy(update={"partial": True})
        return replace(self, file=replace(self.file, size=size, settings=settings))

    def iter_chunks(self, start: int = 0) -> Iterator[bytes]:
        """Yield UTF-8 in arbitrary chunks from the stored offset `start`, which in a gzip file must begin a member."""
        return (chunk for _, chunk in self._iter_utf8_chunks(start, self.file.size))

    def iter_record_blocks(self, separator: bytes, file_range: FileRange) -> Iterator[tuple[bytes, bool]]:
        """Read a range in blocks of complete records.

        Args:
            separator: A regular expression for the end of a record. Its matches must not overlap.
            file_range: The range to read.

        Yields:
            Each block, and whether it is the last of the file, which need not end in `separator`.
        """
        if not self.is_splittable:
            return file_range.select_round_robin(self._iter_blocks(re.compile(separator), 0, self.file.size))
        start, end = (
            self.file.size * edge.numerator // edge.denominator for edge in (file_range.start, file_range.end)
        )
        return self._iter_blocks(re.compile(separator), start, end) if start < end else iter(())

    def _iter_blocks(self, separator: re.Pattern[bytes], start: int, end: int) -> Iterator[tuple[bytes, bool]]:
        """Move `start` and `end` to the first separator at or after them, so that adjacent ranges agree."""
        buffer = bytearray()
        is_skipping = start > 0
        boundary = None  # The offset in the buffer at which the next range begins.
        search_offset = 0
        for offset, chunk in self._iter_utf8_chunks(start, end):
            if boundary is None and offset >= end:
                boundary = len(buffer)
            buffer += chunk
            if is_skipping:
                first_match = separator.search(buffer)
                if (
                    boundary is not None
                    and (first_match.start() if first_match else len(buffer) - _SEPARATOR_BYTES) >= boundary
                ):
                    return
                if not first_match:
                    if boundary is None:
                        del buffer[:-_SEPARATOR_BYTES]
                    continue
                is_skipping = False
                del buffer[: first_match.end()]
                boundary = None if boundary is None else max(0, boundary - first_match.end())
            while boundary is None and len(buffer) > RECORD_BLOCK_BYTES + _SEPARATOR_BYTES:
                match = separator.search(buffer, max(RECORD_BLOCK_BYTES, search_offset))
                if not match:
                    search_offset = len(buffer) - _SEPARATOR_BYTES
                    break
                yield _pop_block(buffer, match.end()), False
                search_offset = 0
            if boundary is not None:
                if match := separator.search(buffer, max(boundary, search_offset)):
                    yield _pop_block(buffer, match.end()), False
                    return
                search_offset = len(buffer) - _SEPARATOR_BYTES
            self.check_record_size(len(buffer) - RECORD_BLOCK_BYTES - 2 * _CHUNK_BYTES)
        if not is_skipping:
            yield _pop_block(buffer, len(buffer)), True

    def _iter_utf8_chunks(self, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        """Yield UTF-8 from `start` to the end of the file, with stored offsets. No chunk crosses `end`."""
        return self._convert_to_utf8(self._iter_decompressed_chunks(start, end), is_file_start=start == 0)

    def _convert_to_utf8(
        self, chunks: Iterable[tuple[int, bytes]], *, is_file_start: bool
    ) -> Iterator[tuple[int, bytes]]:
        if self.encoding != "utf-8":
            # Such a file is not splittable, so its offsets are not used.
            recheck = not self.file.settings.encoding
            converted = transcode_chunks((chunk for _, chunk in chunks), self.encoding, recheck=recheck)
            chunks = ((0, chunk) for chunk in converted if chunk)
        try:
            for offset, chunk in chunks:
                if is_file_start:
                    chunk = chunk.removeprefix(codecs.BOM_UTF8)
                    is_file_start = False
                yield offset, chunk.replace(b"\r", b"\n") if self.has_cr_line_ends else chunk
        except (EOFError, OSError) as error:
            if isinstance(error, OSError) and "Truncated" not in str(error):
                raise CorpusvecError(f"{self.file} is damaged or cannot be read: {error}") from None
            self.report_truncation(f"its {self.compression} data ends in the middle")
        except UnicodeError as error:
            raise CorpusvecError(f"{self.file} is not in the encoding {self.encoding}: {error}") from None

    def _iter_decompressed_chunks(self, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        size = self.file.size
        with self.file.location.open() as stored:
            if self.compression == "bz2":
                yield from takewhile(lambda block: block[0] < size, bzip2.iter_blocks(stored, start))
            elif self.compression:
                decompressed = open_decompressor(stored.get_stream(start, size - start), self.compression)
                # A read that fails returns nothing, so a partial read takes small steps.
                while chunk := decompressed.read(2**12 if self.file.settings.partial else _CHUNK_BYTES):
                    yield 0, chunk
            else:
                while start < size:
                    chunk = stored.read_at(min(_CHUNK_BYTES, (end if start < end else size) - start), start)
                    if not chunk:
                        break
                    yield start, chunk
                    start += len(chunk)
                if start < size:
                    raise InputChangedError(f"{self.file} changed while it was being read: it ends at byte {start:,}")


def _get_size_and_mtime(location: Location) -> tuple[int | None, int | None]:
    """Return the size and modification time. Local files use `os.stat`, as discovery does."""
    if not location.is_local:
        info = location.get_info()
        return info.size, info.mtime_ns
    try:
        status = os.stat(location.path)
    except OSError:
        return None, None
    return status.st_size, status.st_mtime_ns


def _pop_block(buffer: bytearray, count: int) -> bytes:
    block = bytes(memoryview(buffer)[:count])
    del buffer[:count]
    return _normalize_line_ends(block)


def _normalize_line_ends(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _read_head(chunks: Iterable[bytes]) -> bytes:
    head = bytearray()
    line_count = 0
    for chunk in chunks:
        head += chunk
        line_count += chunk.count(b"\n")
        if len(head) >= (HEAD_BYTES if line_count > 4 else _MAX_HEAD_BYTES):
            break
    return bytes(head)
