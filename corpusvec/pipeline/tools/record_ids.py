"""Assigns each record without an id its 1-based number in its file, regardless of how the file is split into tasks.

The id is that number if the input is a single file without ids, and otherwise `FILE:NUMBER`, as in `grep -n`.
"""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.pipeline.tools.kept_columns import KeptColumns
from corpusvec.readers.formats.base import Reader
from corpusvec.readers.formats.layout import omit_unread_fields
from corpusvec.readers.formats.lines import LineReader
from corpusvec.readers.preflight import Mapper
from corpusvec.readers.records import build_records
from corpusvec.readers.splits import Split
from corpusvec.readers.stream import FileRange


class _AllLinesReader(LineReader):
    """A line reader that keeps blank lines, so that a record's number equals its line number."""

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        for block, _ in self.stream.iter_record_blocks(b"\n", file_range):
            if block:
                yield build_records(
                    text=pc.split_pattern(pa.array([block.removesuffix(b"\n")], pa.binary()), b"\n").values
                )


@dataclass(frozen=True)
class _NumberingReader(Reader):
    """A reader that wraps `inner` and replaces null ids with `prefix` followed by the record number."""

    inner: Reader
    prefix: str
    preceding_count: int | None = None
    """The number of records that precede this task's file range, or None if they have not been counted."""
    kept_columns: KeptColumns | None = None

    @property
    def namespaces(self) -> tuple[str, ...]:
        return self.inner.namespaces

    @property
    def has_consecutive_ranges(self) -> bool:
        return self.inner.has_consecutive_ranges

    def get_markup(self, lang: str) -> str:
        return self.inner.get_markup(lang)

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        if self.has_consecutive_ranges:
            return self._assign_ids(self._read_inner(file_range), file_range.start)
        return file_range.select_round_robin(self._assign_ids(self._read_inner(FileRange()), Fraction(0)))

    def _read_inner(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        batches = omit_unread_fields(self.inner.read(file_range))
        return self.kept_columns.append_to(batches, self.inner, file_range) if self.kept_columns else batches

    def _assign_ids(self, batches: Iterable[pa.RecordBatch], start: Fraction) -> Iterator[pa.RecordBatch]:
        preceding_count = self.preceding_count if start else 0
        read_count = 0
        for batch in filter(len, batches):
            if batch["id"].null_count:
                if preceding_count is None:  # Not counted in advance, because the file starts with ids.
                    preceding_count = _count_records(Split(self.inner, FileRange(end=start)))
                numbers = pa.array(np.arange(len(batch)) + preceding_count + read_count + 1).cast(pa.string())
                ids = pc.coalesce(batch["id"], pc.binary_join_element_wise(self.prefix, numbers, ""))
                batch = batch.set_column(batch.schema.get_field_index("id"), "id", ids)
            read_count += len(batch)
            yield batch


def with_record_ids(
    tasks: list[list[Split]], map_tasks: Mapper, kept_columns: KeptColumns | None = None
) -> list[list[Split]]:
    """Return `tasks` with readers that assign every record an id, and add `kept_columns`.

    `map_tasks` runs the record counting tasks.
    """
    readers = {_get_path(split): split.reader for task in tasks for split in task}
    readers |= {path: _AllLinesReader(reader.stream) for path, reader in readers.items() if type(reader) is LineReader}
    tasks = [[replace(split, reader=readers[_get_path(split)]) for split in task] for task in tasks]

    splits = [split for task in tasks for split in task]
    split_paths = {
        _get_path(split) for split in splits if split.file_range.start and split.reader.has_consecutive_ranges
    }
    paths_without_ids = {
        path for path in (readers if len(readers) == 1 else split_paths) if not _starts_with_ids(readers[path])
    }
    leading_splits = [
        split for split in splits if _get_path(split) in split_paths & paths_without_ids and split.file_range.end < 1
    ]
    preceding_counts: dict[tuple[str, Fraction], int] = {}
    totals: Counter[str] = Counter()
    for split, count in zip(leading_splits, map_tasks(_count_records, leading_splits), strict=True):
        totals[_get_path(split)] += count
        preceding_counts[_get_path(split), split.file_range.end] = totals[_get_path(split)]

    common_prefix_length = len(posixpath.commonprefix(list(readers)).rpartition("/")[0]) + 1

    def wrap_reader(split: Split) -> Split:
        path = _get_path(split)
        prefix = "" if len(readers) == 1 and paths_without_ids else f"{path[common_prefix_length:]}:"
        reader = _NumberingReader(
            split.reader.stream,
            split.reader,
            prefix,
            preceding_counts.get((path, split.file_range.start)),
            kept_columns,
        )
        return replace(split, reader=reader)

    return [list(map(wrap_reader, task)) for task in tasks]


def _get_path(split: Split) -> str:
    return str(split.reader.stream.file).encode(errors="backslashreplace").decode()


def _starts_with_ids(reader: Reader) -> bool:
    first_batch = next(filter(len, omit_unread_fields(reader.read(FileRange()))), None)
    return first_batch is not None and first_batch["id"].null_count < len(first_batch)


def _count_records(split: Split) -> int:
    return sum(map(len, omit_unread_fields(split.reader.read(split.file_range))))
