"""Markdown: a file is a document. It is detected from the suffix, since its content resembles plain text."""

from corpusvec.readers.formats.base import Reader, get_suffix
from corpusvec.readers.formats.whole_file import MarkupFileReader
from corpusvec.readers.stream import InputStream

SUFFIXES = {"md", "markdown", "mdown", "mkd", "mdx", "rmd", "qmd"}


class MarkdownReader(MarkupFileReader):
    """Reads a Markdown file as one document."""

    MARKUP = "markdown"


def detect_format(stream: InputStream, head: bytes) -> Reader | None:
    """Return a reader for `stream` if it is in this format, judging by `head`, its first lines, or else None."""
    return MarkdownReader(stream) if stream.file.settings.format or get_suffix(stream.file) in SUFFIXES else None
