"""Removes older revisions of wiki pages, and exact duplicates of texts.

Of the records of one page, the newest revision is kept, even if it is a redirect or empty. Among the remaining
documents with the same text, the earliest in `documents.group_column` is preferred, and then one with a title.
A segment of a Weibo repost is kept only if no document or other segment has the same text. Remaining ties are broken by
hashes, so the result is independent of input order and partitioning. Only keys are shuffled, and only parts with
duplicates are rewritten.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.pipeline.stages.documents.parts import DOCUMENT_OPTIONS, REDIRECTS_SCHEMA, TEXTS_SCHEMA, DocumentPart
from corpusvec.readers.documents import DOCUMENTS_SCHEMA
from corpusvec.readers.hashes import hash_texts
from sparkutils.executors.interface import Executor
from sparkutils.storage.location import Location
from sparkutils.storage.parquet import read_part, write_part

KEYS_PER_BUCKET = 4_000_000
_ROW_INDEX_BYTES = 4

Keys = dict[str, np.ndarray]


@dataclass(frozen=True)
class _DeduplicationRule:
    """Keeps one ledger row per value of `key_columns`, among the rows with any of `flag_columns` set.

    The row with the highest `version_columns` is kept, and dropped documents are counted under `reason`.
    """

    reason: str
    flag_columns: tuple[str, ...]
    key_columns: tuple[str, str]
    version_columns: tuple[str, ...] = ()


_PAGE_RULE = _DeduplicationRule("older_revision", ("is_page",), ("page", "page_check"), ("timestamp", "revision"))
_TEXT_RULE = _DeduplicationRule("duplicate", ("is_document", "is_segment"), ("hash", "check"))
_TIE_BREAK_COLUMNS = ("is_segment", "group_rank", "untitled", "label", "raw_hash", "origin")


class DuplicateRows(NamedTuple):
    """A range of int32 ledger row indices in `file`.

    They are stored because they may not fit in the driver's memory.
    """

    file: Location
    start: int
    row_count: int


class PartState(NamedTuple):
    """A part, its index, and the duplicates found in it so far."""

    part_index: int
    part: DocumentPart
    duplicates: list[DuplicateRows]


def remove_duplicates(
    executor: Executor | None, directory: Location, parts: Sequence[DocumentPart], schema: pa.Schema = DOCUMENTS_SCHEMA
) -> Counter[str]:
    """Rewrite the parts without their duplicates.

    Args:
        executor: Runs the tasks. With None, they run in this process.
        directory: The stage's output directory, which is also used for temporary files.
        parts: The parts to deduplicate.
        schema: The schema of their documents.

    Returns:
        The number of removed documents by reason.
    """
    temp_directory = directory / "_duplicate_rows"
    states = [PartState(index, part, []) for index, part in enumerate(parts)]
    dropped: Counter[str] = Counter()
    page_count = sum(part.page_count for part in parts)
    record_count = sum(part.record_count for part in parts)
    for rule, key_count in ((_PAGE_RULE, page_count), (_TEXT_RULE, record_count)):
        bucket_count = math.ceil(key_count / KEYS_PER_BUCKET)
        emit = partial(_emit_keys, rule, bucket_count)
        merge = partial(_find_bucket_duplicates, rule, temp_directory / rule.reason)
        if executor and bucket_count > 1:
            results = executor.shuffle(emit, states, merge, bucket_count)
        else:
            # Sorting one bucket on the driver is faster than starting a shuffle.
            results = [
                merge(bucket, (keys for state in states for target, keys in emit(state) if target == bucket))
                for bucket in range(bucket_count)
            ]
        for duplicates, document_count in results:
            dropped[rule.reason] += document_count
            for index, duplicate_rows in duplicates.items():
                states[index].duplicates.append(duplicate_rows)
    affected = [state for state in states if state.duplicates]
    rewrite = partial(_rewrite_part, schema)
    rewritten = executor.map(rewrite, affected) if executor else map(rewrite, affected)
    for replaced_files, emptied_count in rewritten:
        dropped[_TEXT_RULE.reason] += emptied_count
        for file in replaced_files:
            file.delete()
    temp_directory.delete()
    return +dropped


def _emit_keys(rule: _DeduplicationRule, bucket_count: int, state: PartState) -> Iterator[tuple[int, Keys]]:
    keys = _read_ledger(
        state.part, {*rule.flag_columns, "is_document", *rule.key_columns, *rule.version_columns, *_TIE_BREAK_COLUMNS}
    )
    rows = np.flatnonzero(np.any([keys[flag] for flag in rule.flag_columns], axis=0) & ~_read_duplicate_mask(state))
    keys |= {
        "row": np.arange(state.part.record_count, dtype=np.int32),
        "part": np.full(state.part.record_count, state.part_index),
    }
    keys["is_local_duplicate"] = np.zeros(state.part.record_count, bool)
    if bucket_count > 1:
        # Duplicates within a part are already decided, so they are spread over all buckets to avoid skew.
        keys["is_local_duplicate"][_find_duplicate_rows(rule, keys, rows)] = True
    partition_keys = np.where(keys["is_local_duplicate"][rows], rows, keys[rule.key_columns[0]][rows])
    for bucket, group_rows in _group_rows(rows, partition_keys % bucket_count):
        yield bucket, {name: values[group_rows] for name, values in keys.items()}


def _find_bucket_duplicates(
    rule: _DeduplicationRule, temp_directory: Location, bucket: int, blocks: Iterable[Keys]
) -> tuple[dict[int, DuplicateRows], int]:
    """Store a bucket's duplicate rows. Returns their ranges by part index, and how many of them are documents."""
    if not (blocks := list(blocks)):
        return {}, 0
    keys = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    rows = np.append(
        np.flatnonzero(keys["is_local_duplicate"]),
        _find_duplicate_rows(rule, keys, np.flatnonzero(~keys["is_local_duplicate"])),
    )
    duplicates = {}
    start = 0
    file = temp_directory / str(bucket)
    with file.create() as stream:
        for index, group_rows in _group_rows(rows, keys["part"][rows]):
            stream.write(keys["row"][group_rows].astype("<i4").tobytes())
            duplicates[index] = DuplicateRows(file, start, len(group_rows))
            start += len(group_rows)
    return duplicates, int(keys["is_document"][rows].sum())


def _find_duplicate_rows(rule: _DeduplicationRule, keys: Keys, candidate_rows: np.ndarray) -> np.ndarray:
    """Return those of `candidate_rows` that `rule` removes."""
    if not len(candidate_rows):
        return candidate_rows
    # A full lexicographic sort is slow, so it is limited to rows whose first key column repeats.
    order = candidate_rows[np.argsort(keys[rule.key_columns[0]][candidate_rows])]
    repeats = np.diff(keys[rule.key_columns[0]][order]) == 0
    rows = order[np.r_[False, repeats] | np.r_[repeats, False]]
    columns = [keys[name][rows] for name in rule.key_columns]
    columns += [~keys[name][rows] for name in rule.version_columns] + [keys[name][rows] for name in _TIE_BREAK_COLUMNS]
    # Position breaks ties between identical records, so a record and its segments are kept together.
    columns += [keys["part"][rows], keys["row"][rows]]
    rows = rows[np.lexsort(columns[::-1])]
    is_duplicate = np.zeros(len(rows), bool)
    is_duplicate[1:] = np.all([np.diff(keys[name][rows]) == 0 for name in rule.key_columns], axis=0)
    if rule.version_columns:
        # Documents of the newest revision are left to the text rule, so that a stub never replaces its page.
        retained_rows = rows[np.maximum.accumulate(np.where(is_duplicate, 0, np.arange(len(rows))))]
        is_older = np.any([keys[name][rows] != keys[name][retained_rows] for name in rule.version_columns], axis=0)
        is_duplicate &= is_older | ~keys["is_document"][rows]
    return rows[is_duplicate]


def _rewrite_part(schema: pa.Schema, state: PartState) -> tuple[list[Location], int]:
    """Write the part without duplicates, under new file names so that a retried task still finds its input.

    Returns the files to delete, and the number of reposts whose segments were all duplicates.
    """
    part = state.part
    is_duplicate = _read_duplicate_mask(state)
    ledger = _read_ledger(part, ["is_document", "is_redirect", "is_segment", "segments"])
    is_duplicate_document = is_duplicate[ledger["is_document"]]
    is_duplicate_redirect = is_duplicate[ledger["is_redirect"]]
    segment_counts = ledger["segments"][ledger["is_document"]]
    is_duplicate_segment = is_duplicate[ledger["is_segment"]]
    parent_indices = np.repeat(np.arange(len(segment_counts)), segment_counts)
    duplicate_counts = np.bincount(parent_indices[is_duplicate_segment], minlength=len(segment_counts))
    is_removed = is_duplicate_document | ((duplicate_counts > 0) & (duplicate_counts == segment_counts))
    is_changed = is_duplicate_document | (duplicate_counts > 0)

    def iter_unique_documents() -> Iterator[pa.RecordBatch]:
        for batch, rows in _read_with_row_slices(part.documents, schema):
            segment_range = slice(*np.searchsorted(parent_indices, [rows.start, rows.stop]))
            if is_duplicate_segment[segment_range].any():
                batch = _remove_segments(batch, segment_counts[rows], is_duplicate_segment[segment_range])
            yield batch.filter(~is_removed[rows])

    replaced_files = []
    if is_changed.any():
        write_part(
            part.duplicates,
            TEXTS_SCHEMA,
            _read_selected_rows(part.documents, TEXTS_SCHEMA, is_changed),
            **DOCUMENT_OPTIONS,
        )
        if not is_removed.all():
            write_part(part.unique, schema, iter_unique_documents(), **DOCUMENT_OPTIONS)
        replaced_files.append(part.documents)
    if is_duplicate_redirect.any():
        unique_redirects = part.redirects.parent / part.unique.name
        write_part(
            unique_redirects,
            REDIRECTS_SCHEMA,
            _read_selected_rows(part.redirects, REDIRECTS_SCHEMA, ~is_duplicate_redirect),
        )
        replaced_files.append(part.redirects)
    return replaced_files, int(is_removed.sum() - is_duplicate_document.sum())


def _remove_segments(batch: pa.RecordBatch, segment_counts: np.ndarray, is_duplicate: np.ndarray) -> pa.RecordBatch:
    """Remove the segments flagged by `is_duplicate`. `segment_counts` is the number of segments of each document."""
    is_repost = segment_counts > 0
    lines = pc.split_pattern(batch["text"].filter(is_repost), "\n")
    offsets = np.r_[0, np.cumsum(~is_duplicate)][lines.offsets.to_numpy()]
    texts = pc.binary_join(pa.ListArray.from_arrays(offsets, lines.flatten().filter(~is_duplicate)), "\n")
    for name, values in (("text", texts), ("hash", pa.array(hash_texts(texts)[:, 0]))):
        batch = batch.set_column(
            DOCUMENTS_SCHEMA.get_field_index(name), name, pc.replace_with_mask(batch[name], is_repost, values)
        )
    return batch


def _read_selected_rows(file: Location, schema: pa.Schema, mask: np.ndarray) -> Iterator[pa.RecordBatch]:
    return (batch.filter(mask[rows]) for batch, rows in _read_with_row_slices(file, schema))


def _read_with_row_slices(file: Location, schema: pa.Schema) -> Iterator[tuple[pa.RecordBatch, slice]]:
    start = 0
    for batch in read_part(file, schema.names):
        yield batch, slice(start, start + len(batch))
        start += len(batch)


def _read_ledger(part: DocumentPart, names: Iterable[str]) -> Keys:
    [ledger] = read_part(part.ledger, sorted(names))
    return {name: ledger[name].to_numpy(zero_copy_only=False) for name in ledger.schema.names}


def _read_duplicate_mask(state: PartState) -> np.ndarray:
    is_duplicate = np.zeros(state.part.record_count, bool)
    for duplicates in state.duplicates:
        with duplicates.file.open() as file:
            data = file.read_at(_ROW_INDEX_BYTES * duplicates.row_count, _ROW_INDEX_BYTES * duplicates.start)
        is_duplicate[np.frombuffer(data, "<i4")] = True
    return is_duplicate


def _group_rows(rows: np.ndarray, groups: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    order = np.argsort(groups, kind="stable")
    group_ids, starts = np.unique(groups[order], return_index=True)
    return zip(group_ids.tolist(), np.split(rows[order], starts[1:]), strict=False)
