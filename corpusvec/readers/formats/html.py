"""HTML: a file is a document."""

import re

from corpusvec.errors import CorpusvecError
from corpusvec.readers.formats.base import DATA_SUFFIXES, NotCorpusError, Reader, get_suffix
from corpusvec.readers.formats.whole_file import MarkupFileReader
from corpusvec.readers.stream import InputStream

SUFFIXES = {"html", "htm", "xhtml", "shtml"}

_START = re.compile(rb"(?:\s|<\?xml[^>]*+>|<!--[^>]*+>)*+<(?:!doctype\s+)?html[\s>]", re.IGNORECASE)
# What a web server, or Wikimedia's dump site, shows for a directory.
_LISTING = re.compile(rb"<title>\s*(?:Index of /|Directory listing for /|\w+ dump progress on )")


class HtmlReader(MarkupFileReader):
    """Reads a web page as one document."""

    MARKUP = "html"


def detect_format(stream: InputStream, head: bytes) -> Reader | None:
    """Return a reader for `stream` if it is in this format, judging by `head`, its first lines, or else None."""
    file, suffix = stream.file, get_suffix(stream.file)
    if file.settings.format:
        return HtmlReader(stream)
    if suffix not in SUFFIXES and not _START.match(head):
        return None
    if suffix in DATA_SUFFIXES:
        raise CorpusvecError(
            f"{file} is a web page, which a failed download may have left: get it again, or set documents.format=html"
        )
    if _LISTING.search(head, 0, 2**12):
        raise NotCorpusError(file, "a folder's listing")
    return HtmlReader(stream)
