"""The interface that every format's reader implements."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache

import pyarrow as pa

from corpusvec.errors import CorpusvecError
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.stream import FileRange, InputStream

COLUMNAR_SUFFIXES = {"parquet", "arrow", "arrows", "feather"}
DATA_SUFFIXES = {
    *("txt", "csv", "tsv", "json", "jsonl", "ndjson", "xml", "conllu", "gz", "bz2", "zst", "zstd"),
    *COLUMNAR_SUFFIXES,
}
"""A file with one of these suffixes is intended as corpus, so it is rejected rather than skipped if unreadable."""

_SUFFIX = re.compile(r"\.(\w+)(?:\.(?:gz|bz2|zstd?))?$")
_PROJECT = "wik(?:i|ipedia|tionary|ibooks|inews|iquote|isource|iversity|ivoyage)"
_WIKI_SITE = re.compile(rf"(?:\w+://)?(simple|[a-z]{{2,3}}(?:[-_][a-z]+)*?)(?:{_PROJECT}$|\.(?:m\.)?{_PROJECT}\.org\b)")
_DUMP_NAME = re.compile(r"([a-z_]+?)(?:_namespace_\d|_content|-NS\d|-latest|-\d{4}-?\d\d-?\d\d)")
# https://meta.wikimedia.org/wiki/Special_language_codes
_SPECIAL_CODES = {"simple": "en", "zh-yue": "yue", "zh-classical": "lzh", "zh-min-nan": "nan", "www": None}


class NotCorpusError(CorpusvecError):
    """Raised by `open_reader` for a file that is skipped and logged. It is fatal only if no other file is left."""

    def __init__(self, file: InputFile, file_type: str) -> None:
        """`file_type` completes the sentence "`file` is ...", as "a table of profiles" does, and is the skip reason."""
        super().__init__(f"{file} is {file_type}")
        self.file_type = file_type


def get_suffix(file: InputFile) -> str:
    """Return the lowercase suffix of `file` before any compression suffix: `md` for `Notes.MD.gz`."""
    return _parse_suffix(file.location.path)


@lru_cache(maxsize=1)  # Several detectors ask about the same file in succession.
def _parse_suffix(path: str) -> str:
    match = _SUFFIX.search(path.rpartition("/")[2].lower())
    return match[1] if match else ""


def parse_wiki_language(name: str) -> str | None:
    """Return the language of a Wikimedia site from `name`, its database name (`eswiki`) or a URL, or else None."""
    match = _WIKI_SITE.match(name)
    code = match[1].replace("_", "-") if match else ""
    return _SPECIAL_CODES.get(code, code.partition("-")[0] or None)


@dataclass(frozen=True)
class Reader(ABC):
    """One file with its detected format. Readers are small and picklable, so they are sent to the tasks."""

    stream: InputStream
    format_name: str = field(default="", kw_only=True)
    """Set by `open_reader`, from the registry."""

    @abstractmethod
    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        """Yield the records in `file_range` as batches of `RECORDS_SCHEMA`."""

    def sample(self, file_range: FileRange) -> tuple[Iterable[pa.RecordBatch], Fraction]:
        """Read about as much as `file_range`, wherever that is fastest. Return the batches and their file fraction."""
        width = file_range.end - file_range.start
        if self.is_splittable or width == 1:
            return self.read(file_range), width
        return replace(self, stream=self.stream.truncate(int(width * self.stream.file.size))).read(FileRange()), width

    @property
    def is_splittable(self) -> bool:
        """Whether a range can be read without reading what precedes it."""
        return self.stream.is_splittable

    @property
    def has_consecutive_ranges(self) -> bool:
        """Whether each range is a consecutive run of records. Otherwise batches are assigned round-robin."""
        return self.is_splittable

    @property
    def text_fields(self) -> tuple[str, ...]:
        """The columns, keys or elements that are read as text. Empty if the format leaves no choice."""
        return ()

    @property
    def unread_fields(self) -> tuple[str, ...]:
        """The columns, keys or elements that contain prose in the first records and are not read."""
        return ()

    @property
    def has_group_column(self) -> bool:
        """Whether the records have the column that `documents.group_column` names."""
        return False

    @property
    def has_titles(self) -> bool:
        """Whether the records have titles, as articles do and posts do not."""
        return False

    @property
    def lang(self) -> str | None:
        """The language code that the file declares, in its content or in the name of a Wikimedia dump."""
        match = _DUMP_NAME.match(self.stream.file.location.name)
        return parse_wiki_language(match[1]) if match else None

    @property
    def namespaces(self) -> tuple[str, ...]:
        """A wiki's localized names of the file and category namespaces."""
        return ()

    def get_markup(self, lang: str) -> str:
        """Return the markup to remove from the records of a corpus in the language `lang`."""
        return self.stream.file.settings.markup or ("weibo" if lang == "zh" and not self.has_titles else "plain")
