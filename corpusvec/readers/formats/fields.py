"""Selects the text fields of a file from a sample of its records, in the same way for every structured format."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from corpusvec.errors import CorpusvecError
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.formats.base import NotCorpusError
from corpusvec.readers.formats.token_lists import is_token
from corpusvec.readers.formats.values import ANY_KEY, OWN_TEXT, FieldPath, get_text, is_id_map
from corpusvec.readers.phrases import is_prose
from corpusvec.readers.records import NoTextColumnError
from corpusvec.text.markup import TOKENS

TEXT_NAMES = (
    *("text", "正文", "微博正文", "content", "article", "微博内容", "内容", "评论内容", "文本", "text_raw"),
    *("full_text", "body", "contents", "texto", "contenido", "wikitext", "sentence", "review", "tweet", "document"),
    *("article_body.wikitext", "abstract", "selftext", "conversations.value", "content.parts", "content.rendered"),
)
"""The usual names of a text field, in order of preference."""
ID_NAMES = ("id", "page_id", "_id", "mid", "微博id", "doc_id", "docid", "identifier", "comment_id", "note_id", "docno")
TITLE_NAMES = ("title", "标题", "título", "titulo")
SAMPLE_SIZE = 200
"""The number of records that are sampled."""

_TEXT_RANKS = {tuple(name.split(".")): rank for rank, name in enumerate(TEXT_NAMES)}
_NESTED_SAMPLE_SIZE = 20
_MIN_SINGLE_FIELD_SIZE = 300
_MAX_SIBLING_RATIO = 10
_MAX_LISTED_NAMES = 20
_MAX_LISTED_CANDIDATES = 5
_EXAMPLE_LENGTH = 50
_MIN_TOKEN_FRACTION = 0.8
_NICKNAME = re.compile(r"(?m)(?:昵称|nick_?name|screen_name)$")
_PROFILE = re.compile(r"(?m)(?:简介|关注数|\bdesc(?:ription)?|\bfollows|friends_count)$")
_POST = re.compile(r"转发|评论|点赞|发布|博文|repost|retweet|comment|like|msg|message")


@dataclass
class FieldStats:
    """What the sampled values of one field contain. Sizes are in characters."""

    occurrence_count: int = 0
    value_count: int = 0
    """Nulls, empty strings and empty lists are not counted."""
    size: int = 0
    prose_size: int = 0
    example: str = ""
    """The first value that is prose."""
    token_count: int = 0
    """The values that are single tokens or integers, and items of a list."""


class FieldSample:
    """The statistics of every field in the first records of a file."""

    def __init__(self, records: Iterable[Any] = ()) -> None:
        self.fields: defaultdict[FieldPath, FieldStats] = defaultdict(FieldStats)
        self.list_lengths: dict[FieldPath, int] = {}
        """The length of the longest list at each path."""
        self._list_counts: Counter[FieldPath] = Counter()
        for record in records:
            self._add_value(record, ())

    def _add_value(self, value: Any, path: FieldPath) -> None:
        if isinstance(value, dict):
            if is_id_map(value):
                self._add_value([{"id": key} | member for key, member in value.items()], (*path, ANY_KEY))
                return
            for key, member in value.items():
                self._add_value(member, path if key == OWN_TEXT else (*path, key))
        elif isinstance(value, list) and value:
            is_nested = any(path[:depth] in self.list_lengths for depth in range(len(path)))
            self.list_lengths[path] = max(len(value), self.list_lengths.get(path, 0))
            self._list_counts[path] += 1
            has_spans = any(isinstance(item, dict) and "type" in item and OWN_TEXT not in item for item in value)
            if has_spans and get_text_rank(path) is not None and (text := get_text(value)):
                self._add_value(text, path)
                return
            for item in value[: _NESTED_SAMPLE_SIZE if is_nested or isinstance(value[0], float) else SAMPLE_SIZE]:
                self._add_value(item, path)
                if is_token(item):
                    self.fields[path].token_count += 1
        else:
            stats = self.fields[path]
            stats.occurrence_count += 1
            if isinstance(value, str):
                stats.value_count += bool(value)
                stats.size += len(value)
                if is_prose(value):
                    stats.prose_size += len(value)
                    stats.example = stats.example or value
            elif value is not None and value != []:
                stats.value_count += 1

    def has_token_lists(self, path: FieldPath, file: InputFile) -> bool:
        """Return whether the field at `path` has lists of tokens, judging by its items or the markup of `file`."""
        if self.list_lengths.get(path, 0) < 2 or path not in self.fields:
            return False
        stats = self.fields[path]
        has_little_prose = stats.prose_size <= (1 - _MIN_TOKEN_FRACTION) * stats.size
        has_mostly_tokens = stats.token_count > _MIN_TOKEN_FRACTION * stats.value_count
        return file.settings.markup == TOKENS or (has_mostly_tokens and has_little_prose)

    def find_paths(self, name: str) -> list[FieldPath]:
        """Return the paths that end in the dotted `name`, in any letter case, the shortest first."""
        suffix = "." + fold_name(name)
        return sorted((path for path in self.fields if f".{fold_path(path)}".endswith(suffix)), key=len)

    def select_text_paths(self, file: InputFile) -> list[FieldPath]:
        """Select the fields that `documents.text_column` names, or else the one with a usual name.

        If no field has a usual name or any prose, the only field with token lists is selected.

        Args:
            file: The sampled file, with its settings.

        Returns:
            A path for each text field. It is empty if a named field is missing, if no field qualifies, or if
            the sample shows that the text is in another field.
        """
        if names := get_configured_names(file, self.fields):
            matches = list(map(self.find_paths, names))
            return [paths[0] for paths in matches] if all(matches) else []
        ranks = {path: rank for path in self.fields if (rank := get_text_rank(path)) is not None}
        if not (ranks or any(stats.prose_size for stats in self.fields.values())):
            list_paths: list[FieldPath] = [
                path
                for path, count in self._list_counts.items()
                if count > 1 and len(path) == 1 and self.has_token_lists(path, file)
            ]
            return list_paths if len(list_paths) == 1 else []
        candidates = sorted(ranks, key=lambda path: (len(path) - TEXT_NAMES[ranks[path]].count("."), ranks[path]))
        return next(([path] for path in candidates if not self._is_outweighed(path)), [])

    def _is_outweighed(self, path: FieldPath) -> bool:
        """Whether another field has so much more prose that a usual name is no evidence, as for a quiz's answers."""
        stats = self.fields[path]
        parent = path[: -1 - TEXT_NAMES[get_text_rank(path) or 0].count(".")]
        for other_path, other in self.fields.items():
            if other.prose_size <= stats.size or not other_path or fold_name(other_path[-1]) in TITLE_NAMES:
                continue
            if is_below(other_path, path) or is_below(path, other_path):
                continue
            if not is_below(other_path, parent):
                # Prose with an id of its own is a record, whatever other branches contain, such as users' profiles.
                is_record = stats.prose_size and (*parent, "id") in self.fields and not is_below(path, other_path[:-1])
                is_outweighed = not is_record and (other.value_count > 1 or other.prose_size > _MIN_SINGLE_FIELD_SIZE)
            elif len(other_path) > len(path) and stats.occurrence_count <= 1 < other.value_count:
                is_outweighed = True  # The field describes the file, and the records are below it.
            else:
                is_label = not stats.prose_size and fold_name(path[-1]) != "text"
                is_outweighed = is_label and other.prose_size > _MAX_SIBLING_RATIO * stats.size
            if is_outweighed:
                return True
        return False

    def build_error(self, file: InputFile) -> CorpusvecError:
        """Build the error for a file in which no text field was selected.

        Args:
            file: The sampled file.

        Returns:
            `NotCorpusError` for a crawler's table of profiles. Otherwise an error that lists the fields, with an
            example of each one that contains prose.
        """
        paths = [path for path in self.fields if path]
        folded_names = "\n".join(map(fold_path, paths))
        if _NICKNAME.search(folded_names) and _PROFILE.search(folded_names) and not _POST.search(folded_names):
            return NotCorpusError(file, "a table of profiles")
        details = ", ".join(repr(self.get_short_name(path)[:60]) for path in paths[:_MAX_LISTED_NAMES]) or "none"
        by_prose_size = sorted(paths, key=lambda path: -self.fields[path].prose_size)[:_MAX_LISTED_CANDIDATES]
        for path in by_prose_size:
            if example := " ".join(self.fields[path].example[: 4 * _EXAMPLE_LENGTH].split())[:_EXAMPLE_LENGTH]:
                details += f"; documents.text_column={self.get_short_name(path)} reads {example!r}"
        missing_names = [repr(name) for name in get_configured_names(file, paths) if not self.find_paths(name)]
        problem = "has no text column of a usual name"
        if missing_names:
            problem = f"has no column {' or '.join(missing_names)}"
        elif any(get_text_rank(path) is not None for path in paths):
            problem = "has no text column that is beyond doubt"
        return NoTextColumnError(
            f"{file} {problem} (it has {details}): name one or several with documents.text_column, give its number if "
            "there is no header, or set documents.format=text to read each line as a document"
        )

    def get_short_name(self, path: FieldPath) -> str:
        """Return the shortest dotted name that selects `path`, with its parent's key if it has a parent."""
        names = (".".join(path[-length:]) for length in range(2, len(path)))
        return next((name for name in names if self.find_paths(name) == [path]), ".".join(path))


def get_configured_names(file: InputFile, paths: Iterable[FieldPath]) -> list[str]:
    """Return the names in `documents.text_column`. One that is not among `paths` is split at its commas."""
    names = list(map(str, file.settings.text_columns))
    if len(names) == 1 and "," in names[0] and fold_name(names[0]) not in map(fold_path, paths):
        return names[0].split(",")
    return names


def get_text_rank(path: FieldPath) -> int | None:
    """Return the index in `TEXT_NAMES` of the name in which `path` ends, or None."""
    suffix = tuple(map(fold_name, path[-2:]))
    if suffix and "." in suffix[-1]:  # A flattened table has dots in its column names.
        return _TEXT_RANKS.get(tuple(suffix[-1].split(".")))
    return _TEXT_RANKS.get(suffix, _TEXT_RANKS.get(suffix[-1:]))


def is_below(path: Sequence[str], ancestor: Sequence[str]) -> bool:
    """Return whether `path` is `ancestor` or leads through it."""
    return path[: len(ancestor)] == ancestor


def fold_name(name: str) -> str:
    """Return `name` without letter case and surrounding whitespace."""
    return name.strip().casefold()


def fold_path(path: FieldPath) -> str:
    """Return the dotted name of `path`, without letter case."""
    return ".".join(map(fold_name, path))
