"""Converts a file to UTF-8, and notices where part of it is in a second encoding."""

import codecs
import re
from collections.abc import Iterable, Iterator

from corpusvec.files.encoding import count_non_ascii_bytes, detect_encoding, is_double_byte

# Undecodable bytes stay invalid in UTF-8, so that only the record that contains them is bad.
_KEEP_INVALID = "corpusvec.keep_invalid"
codecs.register_error(_KEEP_INVALID, lambda error: ("\udcff", error.end))

_ASCII_RUN = rb"[\x00-\x09\x0b-\x7f]*+"
_TWO_BYTES = rb"[\xc2-\xdf][\x80-\xbf]"
_MORE_BYTES = rb"(?:[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3})"
_UTF8_LINE = re.compile(rb"(\n%b(?:(?:%b|%b)%b)++(?=\n|\Z))" % (_ASCII_RUN, _TWO_BYTES, _MORE_BYTES, _ASCII_RUN))
# A short line can be valid UTF-8 by chance. These sequences do not occur by chance.
_UTF8_AMONG_DOUBLE_BYTES = re.compile(rb"%b{3}" % _MORE_BYTES)
_UTF8_AMONG_SINGLE_BYTES = re.compile(rb"%b|[a-z]%b|%b[a-z]|(?:%b){4}" % (_MORE_BYTES, *[_TWO_BYTES] * 3))

_RECHECK_INTERVAL_BYTES = 4 << 20
_RECHECK_BYTES = 8192
_MIN_RECHECK_NON_ASCII_BYTES = 256


def transcode_chunks(chunks: Iterable[bytes], encoding: str, *, recheck: bool) -> Iterator[bytes]:
    """Convert a file to UTF-8.

    Invalid bytes, and lines that are in UTF-8 instead of `encoding`, come out as invalid UTF-8.

    Args:
        chunks: The file's bytes, in arbitrary chunks.
        encoding: The name of its codec.
        recheck: Whether to detect the encoding again at intervals and at the end.

    Yields:
        The converted bytes, in arbitrary chunks.

    Raises:
        UnicodeError: A later part of the file is in another encoding, or the codec fails.
    """
    decoder = codecs.getincrementaldecoder(encoding)(_KEEP_INVALID)
    if encoding.startswith(("utf", "iso2022")):
        for text in codecs.iterdecode(chunks, encoding, _KEEP_INVALID):
            yield text.encode("utf-8", "surrogatepass")
        return
    evidence = _UTF8_AMONG_DOUBLE_BYTES if is_double_byte(encoding) else _UTF8_AMONG_SINGLE_BYTES
    offset = checked_offset = 0
    tail = b""
    for chunk in _align_to_line_breaks(chunks):
        parts = _UTF8_LINE.split(b"\n" + chunk)
        if any(map(evidence.search, parts[1::2])):
            decoded_parts = (
                part.decode("ascii", _KEEP_INVALID) if index % 2 else decoder.decode(part)
                for index, part in enumerate(parts)
            )
            text = "".join(decoded_parts)[1:]
        else:
            text = decoder.decode(chunk)
        yield text.encode("utf-8", "surrogatepass")
        offset += len(chunk)
        tail = (tail + chunk[-_RECHECK_BYTES:])[-_RECHECK_BYTES:]
        if recheck and offset - checked_offset >= _RECHECK_INTERVAL_BYTES:
            _check_same_encoding(tail, encoding, offset)
            checked_offset = offset
    yield decoder.decode(b"", final=True).encode("utf-8", "surrogatepass")
    if recheck and offset - checked_offset >= 2 * _RECHECK_BYTES:
        _check_same_encoding(tail, encoding, offset)


def _align_to_line_breaks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Move each chunk's unfinished line to the next chunk, unless the chunk has no line break."""
    remainder = b""
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1 or len(chunk)
        yield remainder + chunk[:end]
        remainder = chunk[end:]
    yield remainder


def _check_same_encoding(tail: bytes, encoding: str, offset: int) -> None:
    """Related code pages differ in a few characters only, so a change counts if it alters most words."""
    lines = tail.partition(b"\n")[2]
    if count_non_ascii_bytes(lines) < _MIN_RECHECK_NON_ASCII_BYTES:
        return
    other_encoding = detect_encoding([lines])
    if other_encoding in (encoding, "utf-8"):
        return
    words, other_words = (
        {word for word in lines.decode(name, "ignore").split() if not word.isascii()}
        for name in (encoding, other_encoding)
    )
    if 4 * len(words & other_words) < len(words):
        raise UnicodeError(
            f"near byte {offset:,} it is in {other_encoding}. Convert each part to UTF-8, "
            "or set documents.encoding if one encoding is right for all of it"
        )
