"""Decodes text files. chardet detects the encoding of any file that is not UTF-8."""

import codecs
import io
import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator

from corpusvec.errors import CorpusvecError
from corpusvec.files.compression import Source, open_decompressed

logger = logging.getLogger(__name__)

MAX_BYTES = 512 << 20
_MAX_SEARCH_BYTES = 32 << 20
"""How far into a file the first non-ASCII bytes are searched for."""

_MIN_NON_ASCII_BYTES = 64
_LARGE_SAMPLE_BYTES = 1 << 16
_DOUBLE_BYTE_SAMPLE_BYTES = 640
_NON_ASCII_RUN = re.compile(rb"[\x80-\xff]{3}")
_ASCII = bytes(range(0x80))
_UNDECODED = re.compile("[\udc80-\udcff]")


def detect_encoding(chunks: Iterable[bytes]) -> str:
    """Detect the encoding of a file.

    Args:
        chunks: The file's bytes from its start. Only as many are consumed as the detection needs.

    Returns:
        The name of a Python codec. ASCII and binary data count as UTF-8.
    """
    data = b""
    offset = 0
    non_ascii_count = 0
    for chunk in chunks:
        if not offset and _is_utf16_or_iso2022(chunk):
            return _run_chardet(chunk)
        offset += len(chunk)
        if not chunk.isascii():
            data += chunk
            non_ascii_count += count_non_ascii_bytes(chunk)
        if non_ascii_count >= _MIN_NON_ASCII_BYTES or offset >= _MAX_SEARCH_BYTES:
            break
    if _is_mostly_utf8(data):
        return "utf-8"
    lines = [line for line in data.split(b"\n") if not line.isascii()]
    if encoding := _detect_double_byte_encoding(lines):
        return encoding
    # chardet examines only the start of a large input, which may be nearly all ASCII.
    return _run_chardet(data if len(data) <= _LARGE_SAMPLE_BYTES else b"\n".join(lines))


def is_double_byte(encoding: str) -> bool:
    """Return whether `encoding`, which is not a Unicode form, is one for Chinese, Japanese or Korean."""
    return bool("中".encode(encoding, "ignore"))


def count_non_ascii_bytes(data: bytes) -> int:
    """Count the bytes of `data` that are 0x80 or above."""
    return len(data.translate(None, _ASCII))


def read_lines(path: Source, *, max_bytes: int = MAX_BYTES, skip_bad: bool = False) -> Iterator[str]:
    """Read the lines of a text file in any encoding and compression.

    Args:
        path: The file.
        max_bytes: The limit on its decompressed size.
        skip_bad: Whether a line with invalid bytes becomes an empty line, with a warning, instead of an error.

    Yields:
        The lines, without a byte order mark and with a line feed for every kind of line end.

    Raises:
        CorpusvecError: The file is missing, damaged or too large, or has invalid bytes.
    """
    with open_decompressed(path, max_bytes) as content:
        chunks = iter(lambda: content.read(1 << 18), b"")
        encoding = detect_encoding(chunks)
        deque(chunks, maxlen=0)  # A file past the limit is rejected before its lines fill the memory.
    bad_line_numbers = []
    with open_decompressed(path, max_bytes) as content:
        try:
            for line_number, line in enumerate(io.TextIOWrapper(content, encoding, "surrogateescape"), 1):
                if not line.isascii() and _UNDECODED.search(line):
                    bad_line_numbers.append(line_number)
                    if not skip_bad:
                        raise CorpusvecError(
                            f"{path}, line {line_number}: a byte is not valid in the file's {encoding}"
                        )
                    yield "\n"
                else:
                    yield line.removeprefix("\ufeff")
        except UnicodeError as error:
            raise CorpusvecError(f"{path} cannot be read: {error}") from None
    if bad_line_numbers:
        logger.warning(
            "%s: skipped %d line(s) not valid in %s, first line %d",
            path,
            len(bad_line_numbers),
            encoding,
            bad_line_numbers[0],
        )


def read_text(path: Source) -> str:
    """Return the content of the file at `path`, decoded as by `read_lines`."""
    return "".join(read_lines(path))


def _detect_double_byte_encoding(lines: list[bytes]) -> str | None:
    """Detect a Chinese, Japanese or Korean encoding from the intact lines.

    chardet rules out an encoding for one invalid byte, which would garble all of a damaged file. With a short sample
    and only the web's encodings as candidates, it is also ten times faster.
    """
    # GB18030's byte pairs include those of Big5 and EUC.
    intact_lines = [line for line in lines if "\ufffd" not in line.decode("gb18030", "replace")]
    sample = b"\n".join(intact_lines)
    if 2 * len(intact_lines) <= len(lines) or not (match := _NON_ASCII_RUN.search(sample)):
        return None
    line_start = sample.rfind(b"\n", 0, match.start()) + 1
    encoding = _run_chardet(sample[line_start : match.start() + _DOUBLE_BYTE_SAMPLE_BYTES], is_web_encoding=True)
    return encoding if is_double_byte(encoding) else None


def _run_chardet(data: bytes, *, is_web_encoding: bool = False) -> str:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB if is_web_encoding else chardet.EncodingEra.ALL
    result = chardet.detect(data, encoding_era=era, prefer_superset=not data.isascii())
    encoding = result["encoding"]
    return "utf-8" if encoding in (None, "ascii") else codecs.lookup(str(encoding)).name


def _is_utf16_or_iso2022(start: bytes) -> bool:
    """These may consist of ASCII bytes alone."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or start[:64].count(0) > 4:
        return True
    return b"\x1b" in start and b"\x1b$" in start and start.isascii()


def _is_mostly_utf8(data: bytes) -> bool:
    """Text in another encoding is seldom valid UTF-8 by chance, so a few invalid bytes are damage."""
    invalid_count = len(data) - len(data.decode(errors="ignore").encode())
    return not invalid_count or 5 * invalid_count <= count_non_ascii_bytes(data)
