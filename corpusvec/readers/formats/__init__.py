"""The registry of input formats. To add one, write its module and list its detector in `FORMATS`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from corpusvec.errors import CorpusvecError
from corpusvec.readers.discovery import InputFile, find_files
from corpusvec.readers.formats import (
    arrow,
    cirrus,
    conllu,
    csv,
    enterprise,
    html,
    json,
    jsonl,
    lines,
    markdown,
    mediawiki,
    parquet,
    prose,
    warc,
    weibo_spider,
    wikiextractor,
    xml,
)
from corpusvec.readers.formats.base import Reader
from corpusvec.readers.formats.unreadable import SIGNATURE_BYTES, check_decoded_head, check_stored_head
from corpusvec.readers.line_structure import check_line_structure
from corpusvec.readers.settings import DocumentSettings
from corpusvec.readers.stream import HEAD_BYTES, InputStream


class Format(NamedTuple):
    """A format whose files are a stream of bytes."""

    name: str
    """The name in the output and the manifest."""
    setting: str
    """The value of `documents.format` that selects it, one of `FORMAT_SETTINGS`."""
    detect: Callable[[InputStream, bytes], Reader | None]
    """Takes the stream and its first lines, and returns a reader if the file is in this format."""


FORMATS = (
    Format("markdown", "markdown", markdown.detect_format),
    Format("html", "html", html.detect_format),
    Format("mediawiki", "xml", mediawiki.detect_format),
    Format("wikiextractor", "xml", wikiextractor.detect_format),
    Format("xml", "xml", xml.detect_format),
    Format("cirrussearch", "json", cirrus.detect_format),
    Format("wikimedia-enterprise", "json", enterprise.detect_format),
    Format("jsonl", "json", jsonl.detect_format),
    Format("json", "json", json.detect_format),
    Format("conllu", "conllu", conllu.detect_format),
    Format("weibo-spider", "text", weibo_spider.detect_format),
    Format("csv", "csv", csv.detect_format),
    Format("prose", "prose", prose.detect_format),
    Format("text", "text", lines.detect_format),
)
"""In the order of detection. Parquet, Arrow and WARC are binary, so `open_reader` detects them first."""


def open_reader(file: InputFile) -> Reader:
    """Detect a file's format from its content.

    Args:
        file: The file, with its settings.

    Returns:
        The reader of the first format that matches.

    Raises:
        CorpusvecError: The file is unreadable, is not text, or is not in the format that its settings name.
    """
    setting, start = file.settings.format, _read_start(file)
    if start.startswith(b"PAR1") and setting in (None, "parquet") and (table := parquet.detect_format(file)):
        return replace(table, format_name="parquet")
    if setting in (None, "arrow") and (table := arrow.detect_format(file, start)):
        return replace(table, format_name="arrow")
    if setting in (None, "warc") and (archive := warc.detect_warc(file, start)):
        return replace(archive, format_name="warc")
    check_stored_head(file, start[:SIGNATURE_BYTES])
    stream, head = InputStream.open(file, start)
    check_decoded_head(file, head)
    if not head or head.isspace():
        return lines.LineReader(stream, format_name="text")
    for candidate in FORMATS:
        if setting in (None, candidate.setting) and (reader := candidate.detect(stream, head)):
            if setting is None and candidate.name in ("text", "prose"):
                check_line_structure(file, head)
            return replace(reader, format_name=candidate.name)
    raise CorpusvecError(f"{file} is not in the format {setting}, which documents.format names")


def is_conllu_corpus(inputs: Sequence[str], settings: DocumentSettings) -> bool:
    """Return whether all files of `inputs`, listed with `settings`, are in CoNLL-U and so need no parser."""
    files, _ = find_files(inputs, settings)
    return not any(_needs_parsing(file) for file in files if file.size)


def _needs_parsing(file: InputFile) -> bool:
    try:
        return not isinstance(open_reader(file), conllu.ConlluReader)
    except CorpusvecError:
        return False  # It is skipped, or is reported with all other unusable files when the run starts.


def _read_start(file: InputFile) -> bytes:
    try:
        with file.location.open() as stored:
            return bytes(stored.read(min(file.size, HEAD_BYTES)))
    except OSError as error:
        if file.location.is_link() and not os.path.exists(file.location.path):
            raise CorpusvecError(f"{file} is a broken symbolic link: fix the link or delete it") from None
        raise CorpusvecError(f"{file} cannot be read: {os.strerror(error.errno) if error.errno else error}") from None
