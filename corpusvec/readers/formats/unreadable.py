"""Detects files that no format reads: binary files, which are skipped, and files that the user can fix."""

import re

from corpusvec.errors import CorpusvecError
from corpusvec.files.compression import detect_compression
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.formats.base import DATA_SUFFIXES, NotCorpusError, get_suffix

SIGNATURE_BYTES = 4096
BINARY = "a binary file"

_BINARY_SUFFIXES = {
    *("jpg", "jpeg", "png", "gif", "webp", "bmp", "ico", "tif", "tiff", "heic", "avif", "psd"),
    *("mp3", "m4a", "wav", "ogg", "flac", "mp4", "mov", "avi", "mkv", "webm", "ttf", "otf", "woff", "woff2", "eot"),
    *("pdf", "doc", "docx", "odt", "rtf", "ppt", "pptx", "odp", "epub", "npz", "jar", "whl"),
}
_ARCHIVE = re.compile(rb"(PK\x03\x04)|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|.{257}ustar[\0 ]", re.DOTALL)
# Excludes whitespace, escape and Hive's field separator, which occur in text.
_CONTROL_BYTES = bytes([0, *range(2, 8), *range(14, 27), *range(28, 31)])
_MIN_BINARY_CONTROL_FRACTION = 0.03
_UTF16 = re.compile(rb"\xff\xfe|\xfe\xff|(?:[^\0][\0-\x06]){8}|(?:[\0-\x06][^\0]){8}")


class ArchiveError(CorpusvecError):
    """An archive may contain corpus files, so it is rejected rather than skipped as other binary files are."""


def check_stored_head(file: InputFile, start: bytes) -> None:
    """Check `file` by its name and `start`, its first stored bytes, before its encoding is detected.

    Raises:
        NotCorpusError: The file is binary.
        ArchiveError: The file is an archive.
    """
    suffix = get_suffix(file)
    if suffix in _BINARY_SUFFIXES or start.startswith(b"%PDF-"):
        raise NotCorpusError(file, BINARY)
    _check_not_archive(file, start)
    may_be_text = suffix in DATA_SUFFIXES or file.settings.encoding or detect_compression(start) or _UTF16.match(start)
    if not may_be_text and _is_binary(start):
        raise NotCorpusError(file, BINARY)


def check_decoded_head(file: InputFile, head: bytes) -> None:
    """Check `file` by `head`, its first bytes after decompression and decoding.

    Raises:
        CorpusvecError: The content is an archive, a Git LFS pointer, compressed again, or binary.
    """
    _check_not_archive(file, head)
    if head.startswith(b"version https://git-lfs"):
        raise CorpusvecError(f"{file} is a Git LFS pointer, not the data: run `git lfs pull`")
    if detect_compression(head):
        raise CorpusvecError(f"{file} is compressed twice: unpack it once")
    if _is_binary(head[:SIGNATURE_BYTES]):
        raise CorpusvecError(f"{file} is not text, or is in an encoding that documents.encoding must name")


def _check_not_archive(file: InputFile, start: bytes) -> None:
    if archive := _ARCHIVE.match(start):
        file_type = "a ZIP archive or a spreadsheet" if archive[1] else "an archive in an unsupported format"
        raise ArchiveError(f"{file} is {file_type}: unpack it" + (", or save it as CSV" if archive[1] else ""))


def _is_binary(start: bytes) -> bool:
    control_count = len(start) - len(start.translate(None, _CONTROL_BYTES))
    return control_count >= max(4, _MIN_BINARY_CONTROL_FRACTION * len(start))
