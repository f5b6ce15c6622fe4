"""Web archives, such as Common Crawl's WARC and WET files: each page is a document."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from corpusvec.errors import CorpusvecError
from corpusvec.files.compression import detect_compression
from corpusvec.files.encoding import detect_encoding
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.formats.base import Reader
from corpusvec.readers.gzip_members import find_member, inflate_prefix
from corpusvec.readers.records import BAD_ENCODING, TRUNCATED, convert_rows_to_records, split_into_batches
from corpusvec.readers.settings import MB
from corpusvec.readers.stream import FileRange, InputStream
from corpusvec.text.markup.html import extract_html_text

if TYPE_CHECKING:
    from fastwarc.warc import WarcRecord

CRAWL_METADATA = "crawl_metadata"
HTTP_ERROR = "http_error"
NOT_TEXT = "not_text"
UNDECODABLE_BODY = "undecodable_body"

_RECORD_PREFIX = b"WARC/"
_VERSION_LINE = re.compile(rb"(?:\xef\xbb\xbf)?WARC/[01]\.\d+\r?\n")
_FILE_NAME = re.compile(r"\.(?:warc|wet)\.", re.IGNORECASE)
_CONTENT_RECORD_TYPES = ("response", "resource", "conversion")
_HTML_MEDIA_TYPES = ("text/html", "application/xhtml+xml")
_TEXT_MEDIA_TYPES = ("text/plain", *_HTML_MEDIA_TYPES)
_HTML_START = re.compile(rb"\s*+<(?:!doctype html|html|head|body)", re.IGNORECASE)
_CHARSET = re.compile(r"""charset\s*+=\s*+["']?([\w:.-]++)""", re.IGNORECASE)
_META_PRESCAN_BYTES = 4096
_MAX_INVALID_FRACTION = 0.02
_SECOND_MEMBER_SEARCH_BYTES = 4 * MB


@dataclass(frozen=True)
class WarcReader(Reader):
    """Reads `response`, `resource` and `conversion` records of HTML or plain text, under their `WARC-Record-ID`."""

    has_gzip_members: bool
    """Whether the records are compressed separately. Other files cannot be entered at an offset."""

    @property
    def is_splittable(self) -> bool:
        return self.has_gzip_members

    def get_markup(self, lang: str) -> str:
        markup = self.stream.file.settings.markup
        return "plain" if markup in (None, "weibo") else str(markup)

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        if self.is_splittable:
            batches = split_into_batches(self._read_records(self._read_members(file_range)))
        else:
            batches = file_range.select_round_robin(split_into_batches(self._read_records(self.stream.iter_chunks())))
        for batch in batches:
            yield convert_rows_to_records([self._convert_record(block, record) for block, record in batch])

    def _read_members(self, file_range: FileRange) -> Iterator[bytes]:
        """Decompress the members that begin in `file_range`."""
        file = self.stream.file
        with file.location.open() as stored:
            offsets = (int(file.size * edge) for edge in (file_range.start, file_range.end))
            start, end = (offset and find_member(stored, offset, file.size, _RECORD_PREFIX) for offset in offsets)
        return replace(self.stream, file=replace(file, size=end)).iter_chunks(start) if start < end else iter(())

    def _read_records(self, chunks: Iterator[bytes]) -> Iterator[tuple[bytes, "WarcRecord | None"]]:
        """Yield the block and the headers of each record. The headers of a truncated record are None."""
        from fastwarc.warc import ArchiveIterator

        source = _ChunkReader(chunks)
        try:
            for record in ArchiveIterator(source, parse_http=False, stream_detect=False):
                self.stream.check_record_size(record.content_length)
                block = record.reader.read()
                if "Content-Length" not in record.headers and not source.is_exhausted:
                    raise OSError("a record has no Content-Length header")
                if "Content-Length" not in record.headers or len(block) < record.content_length:
                    source.raise_error()
                    self.stream.report_truncation("it ends inside a WARC record, or its headers do not end in CRLF")
                    yield b"", None
                    return
                record.set_bytes_payload(block)
                yield block, record
        except OSError as error:
            source.raise_error()
            raise CorpusvecError(f"{self.stream.file} is not a valid WARC file: {error}") from None
        source.raise_error()

    def _convert_record(self, block: bytes, record: "WarcRecord | None") -> tuple[str, str | None, None, str | None]:
        """Return the text, id, title and drop reason of a record."""
        if record is None:
            return "", None, None, TRUNCATED
        record_id = (record.record_id or "").strip("<>") or None
        try:
            return self._extract_text(block, record), record_id, None, None
        except _DroppedRecordError as error:
            return "", record_id, None, error.args[0]

    def _extract_text(self, block: bytes, record: "WarcRecord") -> str:
        if record.headers.get("WARC-Type") not in _CONTENT_RECORD_TYPES:
            raise _DroppedRecordError(CRAWL_METADATA)
        content_type = record.headers.get("Content-Type") or ""
        if record.is_http:
            content_type, block = self._read_http_response(record, block)
        media_type = _parse_media_type(content_type)
        is_html = media_type in _HTML_MEDIA_TYPES or (not media_type and bool(_HTML_START.match(block)))
        if not is_html and media_type not in _TEXT_MEDIA_TYPES:
            raise _DroppedRecordError(NOT_TEXT)
        file = self.stream.file
        text = _decode_page(block, content_type, is_html=is_html, encoding=file.settings.encoding)
        if is_html and file.settings.markup in (None, "weibo"):
            return extract_html_text(text)
        return text.replace("\r\n", "\n")

    def _read_http_response(self, record: "WarcRecord", block: bytes) -> tuple[str, bytes]:
        """Return the content type, and the body without its transfer and content encodings."""
        try:
            record.parse_http(auto_decode="none")
            headers = record.http_headers
            content_type = headers.get("Content-Type") or ""
            if not 200 <= (headers.status_code or 0) < 300:
                raise _DroppedRecordError(HTTP_ERROR)
            body = record.reader.read()
        except OSError:
            raise _DroppedRecordError(UNDECODABLE_BODY) from None
        is_encoded = "Content-Encoding" in headers or "Transfer-Encoding" in headers
        if is_encoded and _parse_media_type(content_type) in ("", *_TEXT_MEDIA_TYPES):
            body = self._decode_http_body(block, body)
        return content_type, body

    def _decode_http_body(self, block: bytes, stored_body: bytes) -> bytes:
        from fastwarc.warc import WarcRecord

        record = WarcRecord()
        record.is_http = True
        record.set_bytes_payload(block)
        try:
            record.parse_http(auto_decode="all")
            body = record.reader.read(self.stream.file.max_record_bytes + 1)
        except (OSError, ValueError):
            body = b""
        self.stream.check_record_size(len(body))
        # Some crawlers store the decoded body, but keep the headers that name its encodings.
        if not body and not _HTML_START.match(stored_body):
            raise _DroppedRecordError(UNDECODABLE_BODY)
        return body or stored_body


def detect_warc(file: InputFile, start: bytes) -> Reader | None:
    """Detect a web archive, before its binary payloads are taken for an encoding.

    Args:
        file: The file, with its settings.
        start: Its first stored bytes.

    Returns:
        Its reader, or None if it does not begin with a WARC record.
    """
    stream = InputStream(file, detect_compression(start))
    if stream.compression == "gzip":
        start = inflate_prefix(start, 16)
    elif stream.compression and (file.settings.format or _FILE_NAME.search(file.location.name)):
        start = next(stream.iter_chunks(), b"")
    if not _VERSION_LINE.match(start):
        return None
    if stream.compression != "gzip":
        return WarcReader(stream, has_gzip_members=False)
    with file.location.open() as stored:
        end = min(file.size, _SECOND_MEMBER_SEARCH_BYTES)
        return WarcReader(stream, has_gzip_members=find_member(stored, 1, end, _RECORD_PREFIX) < end)


class _DroppedRecordError(Exception):
    """Its argument is the reason under which the record is counted."""


class _ChunkReader(io.RawIOBase):
    """A file over an iterator of chunks. It keeps the iterator's error, whose type would not survive FastWARC."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._chunk = io.BytesIO()
        self._offset = 0
        self._error: CorpusvecError | None = None
        self.is_exhausted = False

    def tell(self) -> int:
        return self._offset

    def readinto(self, buffer: Any) -> int:
        while not (count := self._chunk.readinto(buffer)) and not self.is_exhausted:
            try:
                self._chunk = io.BytesIO(next(self._chunks))
            except StopIteration:
                self.is_exhausted = True
            except CorpusvecError as error:
                self._error = error
        self._offset += count
        return count

    def raise_error(self) -> None:
        if self._error:
            raise self._error


def _parse_media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _decode_page(body: bytes, content_type: str, *, is_html: bool, encoding: str | None) -> str:
    """Decode with the first valid one of UTF-8, the HTTP charset and the <meta> charset, or else a detected one."""
    from webencodings import lookup

    declarations = [content_type, body[:_META_PRESCAN_BYTES].decode("latin-1") if is_html else ""]
    labels = (match[1] for match in map(_CHARSET.search, declarations) if match)
    declared = [charset.codec_info.name for charset in map(lookup, labels) if charset and charset.name != "replacement"]
    # Servers often mislabel UTF-8, and other text is seldom valid UTF-8 unless it is ASCII, as ISO-2022 is.
    candidates = [*declared, "utf-8"] if body.isascii() else ["utf-8", *declared]
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        candidates = ["utf-16"]
    for candidate in [] if encoding else candidates:
        try:
            # Crawlers truncate long pages at any byte, so an incomplete last character is ignored.
            return codecs.getincrementaldecoder(candidate)().decode(body).removeprefix("\ufeff")
        except (UnicodeError, LookupError):
            continue
    text = body.decode(encoding or detect_encoding([body]), "replace")
    if text.count("\ufffd") > _MAX_INVALID_FRACTION * len(text):
        raise _DroppedRecordError(BAD_ENCODING)
    return text.replace("\ufffd", " ")
