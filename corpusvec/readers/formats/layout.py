"""Where the records of a structured file are, and how each one becomes a row of `RECORDS_SCHEMA`.

The layout is inferred from a sample, and every record is compared with it. A field that the sample did not show, or
showed empty, is read if it repeats the text field, and is counted under `UNREAD_FIELD` if it has other prose.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.formats.columns import ColumnReader, Columns
from corpusvec.readers.formats.fields import (
    ID_NAMES,
    SAMPLE_SIZE,
    TEXT_NAMES,
    FieldSample,
    fold_name,
    fold_path,
    get_configured_names,
    is_below,
)
from corpusvec.readers.formats.token_lists import join_tokens
from corpusvec.readers.formats.values import (
    MAX_DEPTH,
    OWN_TEXT,
    FieldPath,
    get_label,
    get_text,
    get_values,
    iterate_strings,
)
from corpusvec.readers.phrases import is_prose
from corpusvec.readers.records import NO_TEXT, convert_rows_to_records

Row = tuple[Any, ...]
"""The first columns of `RECORDS_SCHEMA`: text, id, title, drop reason and, optionally, group."""

UNREAD_FIELD = "unread_field:"
"""The prefix of a drop reason, before the field's name. Such a row counts a value, and is no record of its own."""

_FULL_TWEET_KEYS = ("extended_tweet.full_text", "note_tweet.text", "note_tweet.note_tweet_results.result.text")
FULL_TEXT_KEYS = {
    "text": (*_FULL_TWEET_KEYS, "full_text"),
    "full_text": _FULL_TWEET_KEYS,
    "description": ("content:encoded",),
    "summary": ("content",),
}
"""For each text field that may be truncated or a summary, the keys of the full text in tweets and feeds."""

# Weibo's crawlers and its API put the reposted or answered post under these keys.
_ORIGINAL_KEYS = ("retweet", "reply_comment", "retweeted_status")
# U+DC80 to U+DCFF stand for undecodable bytes, which make a record bad.
_LONE_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_ID_TYPES = (str, int)
_DIGITS = re.compile(r"\d+")
_MAX_REASON_KEY_LENGTH = 30


@dataclass(frozen=True)
class RecordLayout:
    """The position and the fields of a file's records."""

    columns: Columns
    record_path: FieldPath = ()
    is_detected: bool = False
    """Whether the text fields were detected rather than configured."""
    nested_key: str | None = None
    """The key that is read at any depth of a record's lists, if the text field is not fixed to one path."""
    required_parents: FieldPath = ()
    """The keys directly above a record, as far as `documents.text_column` names them."""
    known_keys: frozenset[str] = frozenset()
    """The dotted keys that need no search, because the sample shows what they contain."""
    empty_keys: frozenset[str] = frozenset()
    """The keys of a record that are null or empty throughout the sample."""

    @classmethod
    def from_sample(
        cls,
        sample: FieldSample,
        values: Sequence[Any],
        text_paths: Sequence[FieldPath],
        record_path: FieldPath,
        file: InputFile,
    ) -> Self:
        """Infer the layout of a file.

        Args:
            sample: The statistics of `values`.
            values: The first top-level values of the file.
            text_paths: The selected text fields.
            record_path: The path of the records, above all of `text_paths`.
            file: The file, with its settings.

        Returns:
            The layout.
        """
        depth = len(record_path)
        keys = {path: ".".join(path[depth:]) for path in sample.fields if is_below(path, record_path) and path[depth:]}
        names = get_configured_names(file, sample.fields)
        is_fixed = bool(names) and (len(names) > 1 or "." in names[0] or len(text_paths[0]) == 1)
        nested_key = None if is_fixed or len(text_paths) > 1 else text_paths[0][-1]
        texts = [".".join(path[depth:]) for path in text_paths]
        if nested_key and len(text_paths[0]) > depth + 1:  # Such as question.body and answer.body.
            texts += [key for path, key in keys.items() if path[-1] == nested_key and sample.fields[path].prose_size]
        containers = get_values(list(values), ".".join(record_path)) if record_path else values
        items = (item for value in containers for item in (value if isinstance(value, list) else [value]))
        records = list(islice((item for item in items if isinstance(item, dict)), SAMPLE_SIZE))
        # The path of an id such as {"_id": {"$oid": "..."}} ends in the inner key.
        all_keys = [*keys.values(), *(key.partition(".$")[0] for key in keys.values())]
        columns = Columns.from_sample(list(dict.fromkeys(texts)), all_keys, records, file)
        if all(sample.has_token_lists(path, file) for path in text_paths):
            columns = columns.with_token_lists()
        parent_count = names[0].count(".") - texts[0].count(".") if names else 0
        parents = record_path[depth - parent_count :] if parent_count > 0 else ()
        layout = cls(columns, record_path, not names, nested_key, parents)
        return layout._classify_other_fields(sample, keys, records)

    def _classify_other_fields(
        self, sample: FieldSample, keys: dict[FieldPath, str], records: Sequence[dict[str, Any]]
    ) -> Self:
        """Fill in `known_keys`, `empty_keys` and `columns.unread`."""
        searched_keys: set[str] = set()
        repeating_keys: set[str] = set()
        for outer_key in {path[len(self.record_path)] for path in keys if path[-1] == self.nested_key}:
            balance = 0  # Positive if most nested texts repeat a part of their record's text, as annotations do.
            for record in records:
                own_text = self._join_texts(record) or ""
                for key, text, in_list in iterate_strings(record.get(outer_key), outer_key):
                    if in_list and key == self.nested_key:
                        balance += 1 if text in own_text else -is_prose(text)
            if balance:
                (repeating_keys if balance > 0 else searched_keys).add(outer_key)
        read_keys = [*self.columns.texts, *self._special_keys]
        known_keys = {key for key in (self.columns.id, self.columns.title) if key}
        unread = []
        for path, stats in sorted(sample.fields.items(), key=lambda item: -item[1].prose_size):
            key = keys.get(path, "")
            outer_key = path[len(self.record_path)] if key else ""
            is_read = any(f"{key}.".startswith(f"{name}.") or name.startswith(f"{key}.") for name in read_keys)
            if not key:
                is_read = not path or self._is_record_field(path)
            elif path[-1] == self.nested_key and outer_key in searched_keys | repeating_keys:
                is_read = True
            if stats.prose_size and not is_read and key != self.columns.title:
                unread.append(key or sample.get_short_name(path))
            if key and stats.value_count and outer_key not in searched_keys:
                parts = path[len(self.record_path) :]
                known_keys.update(".".join(parts[:length]) for length in range(1, len(parts) + 1))
        empty_keys = {path[len(self.record_path)] for path in keys} - known_keys - set(self.columns.texts)
        columns = replace(self.columns, unread=tuple(unread))
        return replace(self, columns=columns, known_keys=frozenset(known_keys), empty_keys=frozenset(empty_keys))

    def _is_record_field(self, path: FieldPath) -> bool:
        """Whether `path`, which is outside `record_path`, is the text of another kind of record."""
        keys = (key for key in self.columns.texts if key != self.columns.title)
        return any(f".{'.'.join(path)}".endswith(f".{key}") for key in keys)

    @cached_property
    def _special_keys(self) -> frozenset[str]:
        """The keys of a record that replace or extend its text."""
        full_keys = (key for text in self.columns.texts for key in FULL_TEXT_KEYS.get(text, ()) if self.is_detected)
        return frozenset([*_ORIGINAL_KEYS, "referenced_tweets", *(key.partition(".")[0] for key in full_keys)])

    @cached_property
    def _read_keys(self) -> frozenset[str]:
        return self._special_keys.union(self.columns.texts, filter(None, [self.columns.id, self.columns.title]))

    @cached_property
    def _skipped_keys(self) -> frozenset[str]:
        return self.known_keys | self._read_keys

    @cached_property
    def _plain_keys(self) -> frozenset[str]:
        return (self._skipped_keys | self.empty_keys) - self._special_keys

    @cached_property
    def _unread_keys(self) -> frozenset[str]:
        return frozenset(name.rpartition(".")[2] for name in self.columns.unread)

    def extract_rows(self, records: Iterable[Any]) -> list[Row]:
        """Convert the values at `record_path` to rows.

        Args:
            records: The values. One without a text field becomes a bad row.

        Returns:
            A row for each record, followed by its `UNREAD_FIELD` rows.
        """
        rows: list[Row] = []
        text_key, id_key, title_key = self.columns.texts[0], self.columns.id, self.columns.title
        group_key = self.columns.group
        is_simple = len(self.columns.texts) == 1
        special_keys = self._special_keys
        is_searched = self.is_detected or self.nested_key is not None
        plain_keys = self._plain_keys
        empty_keys = self.empty_keys if is_searched else ()
        for record in records:
            if (
                is_simple
                and type(record) is dict
                and type(text := record.get(text_key)) is str
                and text
                and (plain_keys.issuperset(record) if is_searched else special_keys.isdisjoint(record))
                and not (empty_keys and any(map(record.get, empty_keys)))
            ):
                identifier = record.get(id_key)
                identifier = str(identifier) if type(identifier) in _ID_TYPES else id_key and get_label(record, id_key)
                title = title_key and get_label(record, title_key)
                rows.append((text, identifier, title, None, group_key and get_label(record, group_key)))
            else:
                rows += self._convert_record(record, self._skipped_keys) or [("", None, None, NO_TEXT)]
        return rows

    def find_rows(self, value: Any, path: FieldPath = ()) -> Iterator[Row]:
        """Yield the rows of all records in `value`, which is at `path`, and count the prose that is outside them."""
        if isinstance(value, list):
            for item in value:
                yield from self.find_rows(item, path)
        elif isinstance(value, dict):
            if path == self.record_path:
                yield from self.extract_rows([value])
            elif self._is_record(value, path):
                yield from self._convert_record(value, self._read_keys)
            else:
                for key, member in value.items():
                    yield from self.find_rows(member, path if key == OWN_TEXT else (*path, key))
        elif isinstance(value, str) and path == self.record_path:
            yield value, None, None, None
        elif isinstance(value, str):
            yield from self.count_unread(path[-1] if path else "", value)

    def _is_record(self, value: dict[str, Any], path: FieldPath) -> bool:
        if path[len(path) - len(self.required_parents) :] != self.required_parents:
            return False
        if len(self.columns.texts) > 1:  # A title alone, such as that of a feed's logo, makes no record.
            value = {key: member for key, member in value.items() if key != self.columns.title}
        text = self._join_texts(value)
        # An object that encloses the records is a record only if it has text of its own.
        return bool(text) if is_below(self.record_path, path) else text is not None

    def count_unread(self, key: str, text: str) -> list[Row]:
        """Return an `UNREAD_FIELD` row if `text` is prose under a `key` that is not reported as unread already."""
        if not self.is_detected or key in self._unread_keys or not is_prose(text):
            return []
        return [("", None, None, UNREAD_FIELD + _DIGITS.sub("", key)[:_MAX_REASON_KEY_LENGTH])]

    def _convert_record(self, record: Any, skipped_keys: frozenset[str]) -> list[Row]:
        """The rows of a record, in which all but `skipped_keys` are searched for text. Empty if it has no text."""
        if not isinstance(record, dict):
            return []
        own_text = self._join_texts(record)
        if not own_text and self.is_detected:
            usual_keys = (key for name in TEXT_NAMES for key in record if key.casefold() == name)
            own_text = next(filter(None, (get_text(record[key]) for key in usual_keys)), own_text)
        blocks = [] if own_text is None else [own_text]
        unread_rows = []
        for outer_key, value in record.items():
            if value and outer_key not in skipped_keys:
                for key, text, in_list in iterate_strings(value, outer_key):
                    if in_list and key == self.nested_key:
                        blocks += [] if text in (own_text or "") else [text]
                    elif (rows := self.count_unread(key, text)) and text not in (own_text or ""):
                        unread_rows += rows
        if not blocks:
            return []
        labels = get_label(record, self.columns.id), get_label(record, self.columns.title)
        return [("\n".join(filter(None, blocks)), *labels, None, get_label(record, self.columns.group)), *unread_rows]

    def _join_texts(self, record: dict[str, Any]) -> str | None:
        """A block for each value of each text field, and for a reposted original. None if there is no such text."""
        has_special_keys = not self._special_keys.isdisjoint(record)
        # A retweet's own text is a truncated copy of the original. Weibo, whose posts have a `mid`, adds a comment.
        is_tweet = has_special_keys and "mid" not in record
        original = _find_retweeted(record) if is_tweet and self.is_detected else None
        if original and (original_text := self._join_texts(original)):
            return original_text
        values: list[Any] = []
        for key in self.columns.texts:
            full_keys = FULL_TEXT_KEYS.get(key, ()) if has_special_keys and self.is_detected else ()
            full_texts = [text for name in full_keys for value in get_values(record, name) if (text := get_text(value))]
            values += full_texts[:1] or get_values(record, key)
        if values and has_special_keys:
            for key in _ORIGINAL_KEYS[:-1] if is_tweet else _ORIGINAL_KEYS:
                if isinstance(original := record.get(key), dict):
                    values.append(original.get(self.columns.texts[0], original.get("text")))
        blocks = list(map(join_tokens if self.columns.has_token_lists else get_text, values))
        return "\n".join(filter(None, blocks)) if blocks and None not in blocks else None


@dataclass(frozen=True)
class LayoutReader(ColumnReader):
    """A format whose records may be nested."""

    layout: RecordLayout

    def build_batch(self, rows: Sequence[Row]) -> pa.RecordBatch:
        """Convert rows to a batch of `RECORDS_SCHEMA`. Lone surrogates, which a truncated emoji leaves, are removed."""
        batch = convert_rows_to_records(rows)
        if batch["dropped"].null_count < len(batch) and batch["dropped"].null_count < sum(not row[3] for row in rows):
            batch = convert_rows_to_records([tuple(map(_remove_lone_surrogates, row)) for row in rows])
        return self.columns.clean_rendered(batch)


def omit_unread_fields(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield `batches` without the `UNREAD_FIELD` rows, so that each row is a record."""
    for batch in batches:
        is_unread_field = pc.starts_with(batch["dropped"], UNREAD_FIELD).fill_null(False)
        yield batch.filter(pc.invert(is_unread_field)) if is_unread_field.true_count else batch


def _find_retweeted(tweet: dict[str, Any]) -> dict[str, Any] | None:
    """The original of a retweet, in version 1 of Twitter's API or in flattened version 2."""
    references = tweet.get("referenced_tweets")
    for reference in references if isinstance(references, list) else ():
        if isinstance(reference, dict) and reference.get("type") == "retweeted":
            return reference
    return original if isinstance(original := tweet.get("retweeted_status"), dict) else None


def _remove_lone_surrogates(value: Any) -> Any:
    return _LONE_SURROGATE.sub("", value) if isinstance(value, str) else value


def get_common_parent(paths: Sequence[FieldPath]) -> FieldPath:
    """Return the longest path that is above all of `paths`."""
    parents = (paths[0][:depth] for depth in reversed(range(len(paths[0]))))
    return next(parent for parent in parents if all(is_below(path[:-1], parent) for path in paths))


def has_id(sample: FieldSample, path: FieldPath, file: InputFile) -> bool:
    """Return whether the objects at `path` have a field that is an id by its name or by `documents.id_column`."""
    names = [fold_name(file.settings.id_column)] if file.settings.id_column else ID_NAMES
    keys = (fold_path(other[len(path) :]) for other in sample.fields if is_below(other, path))
    return any(key.partition(".$")[0] in names for key in keys)


def build_depth_error(file: InputFile) -> CorpusvecError:
    """Return the error for a `RecursionError` in reading `file`."""
    return CorpusvecError(f"{file} is nested more than {MAX_DEPTH} levels deep, which is the limit")
