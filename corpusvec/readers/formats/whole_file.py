"""The base classes of the formats in which a file is one document."""

import logging
import re
from collections.abc import Iterator

import pyarrow as pa

from corpusvec.readers.formats.base import Reader
from corpusvec.readers.records import build_records
from corpusvec.readers.stream import FileRange

logger = logging.getLogger(__name__)

_MAX_INVALID_COUNT = 3
_MAX_INVALID_FRACTION = 0.1
_INVALID_BYTE = re.compile("[\udc80-\udcff]")
# In a script without spaces only the byte is dropped.
_DAMAGED_WORD = re.compile("[A-Za-zÀ-ӿ]{0,30}+[\udc80-\udcff][A-Za-zÀ-ӿ\udc80-\udcff]*")


class WholeFileReader(Reader):
    """Reads a file as one document, whose id is the file's path relative to the input directory."""

    @property
    def is_splittable(self) -> bool:
        return False

    @property
    def has_titles(self) -> bool:
        return True

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        if not file_range.get_round_robin_mask()[0]:
            return
        content = bytearray()
        for chunk in self.stream.iter_chunks():
            content += chunk
            self.stream.check_record_size(len(content))
        name = self.stream.file.name.encode(errors="backslashreplace")
        yield build_records(text=[self.decode_document(bytes(content))], id=[name])

    def decode_document(self, content: bytes) -> str | bytes:
        """Decode a document. A few invalid bytes cost the words that contain them, and are logged.

        Args:
            content: The document in UTF-8.

        Returns:
            The text, or `content` if it has many invalid bytes, so that the record is counted as bad.
        """
        try:
            text = content.decode()
        except UnicodeDecodeError:
            text = content.decode(errors="surrogateescape")
            invalid_count = len(_INVALID_BYTE.findall(text))
            non_ascii_count = len(text) - len(text.encode("ascii", "ignore"))
            if invalid_count > max(_MAX_INVALID_COUNT, _MAX_INVALID_FRACTION * non_ascii_count):
                return content
            logger.warning("%s: dropped %d word(s) with bytes that are not valid", self.stream.file, invalid_count)
            text = _DAMAGED_WORD.sub(" ", text)
        return self.transform_text(text.replace("\r\n", "\n").replace("\r", "\n"))

    def transform_text(self, text: str) -> str:
        """Return the decoded `text` as it is passed to the cleaner."""
        return text


class MarkupFileReader(WholeFileReader):
    """Reads a file whose format implies its markup."""

    MARKUP = ""

    def get_markup(self, lang: str) -> str:
        # A Weibo recipe sets its markup for all inputs, but it applies only to the posts among them.
        markup = self.stream.file.settings.markup
        return self.MARKUP if markup in (None, "weibo") else str(markup)
