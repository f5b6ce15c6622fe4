"""Reuses the cleaned text of unchanged records from a previous output of the documents stage.

An index of all records would not fit in a task's memory. Record order is mostly stable between dumps, so a sample of
raw hashes (the anchors) is enough to identify the few previous parts that a batch overlaps. Those parts are loaded into
an LRU cache. Cache misses are cleaned normally, so the cache never changes the result.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.pipeline.stage_cache import read_cached_part
from corpusvec.pipeline.stages.documents.parts import TEXTS_SCHEMA, DocumentPart
from corpusvec.readers.documents import CleaningOptions, clean_texts
from corpusvec.readers.record_stats import RecordCounts
from corpusvec.readers.settings import MB
from sparkutils.executors.interface import Executor
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput
from sparkutils.storage.parquet import read_table, write_part

MAX_ANCHORS = 1_000_000
_ANCHORS_SCHEMA = pa.schema([("raw_hash", pa.int64()), ("part", pa.int64())])
_KEYS_SCHEMA = pa.schema(
    [("raw_hash", pa.int64()), ("hash", pa.int64()), ("is_document", pa.bool_()), ("is_segment", pa.bool_())]
)
_MAX_CACHE_BYTES = 400 * MB
# If the records were reordered, loading parts costs more than cleaning, so loading has a byte budget.
_INITIAL_LOAD_BUDGET_BYTES = 256 * MB
_LOAD_BUDGET_PER_INPUT_BYTE = 2


class _CachedPart(NamedTuple):
    raw_hashes: np.ndarray
    """In ascending order. `rows` gives the index in `texts` for each."""
    rows: np.ndarray
    texts: pa.Array


class CachingCleaner:
    """A `Cleaner` that looks records up in previous `parts`, using `anchor_file`. Each task has a copy."""

    def __init__(self, parts: Sequence[DocumentPart], anchor_file: Location) -> None:
        self._parts = parts
        self._anchor_file = anchor_file
        self._cached_parts: dict[int, _CachedPart] = {}
        self._load_budget_bytes = _INITIAL_LOAD_BUDGET_BYTES

    @classmethod
    def prepare(cls, executor: Executor, previous_output: StageOutput, anchor_file: Location) -> "CachingCleaner":
        """Sample the anchors of `previous_output` on `executor` into `anchor_file`, and return the cleaner."""
        parts = DocumentPart.list_parts(previous_output.folder)
        stride = math.ceil(previous_output.counters["read"] / MAX_ANCHORS)
        sample_part = partial(_sample_anchors, stride)
        samples = executor.map(sample_part, parts) if stride > 1 else list(map(sample_part, parts))
        hashes = np.concatenate([np.zeros(0, np.int64), *samples])
        part_indices = np.repeat(np.arange(len(samples)), list(map(len, samples)))
        order = np.argsort(hashes)
        write_part(
            anchor_file,
            _ANCHORS_SCHEMA,
            [pa.record_batch([hashes[order], part_indices[order]], schema=_ANCHORS_SCHEMA)],
        )
        return cls(parts, anchor_file)

    def __call__(
        self, texts: pa.Array, raw_hashes: pa.Array, options: CleaningOptions, counts: RecordCounts
    ) -> pa.Array:
        self._load_budget_bytes += _LOAD_BUDGET_PER_INPUT_BYTE * texts.nbytes
        queries = raw_hashes.to_numpy()
        anchors, part_indices = self._anchors
        indices, is_anchor = _search_sorted(anchors, queries)
        missing_rows = np.arange(len(texts))
        rows = []
        text_chunks = []
        for part_index, _ in Counter(part_indices[indices[is_anchor]].tolist()).most_common():
            if len(missing_rows) and (part := self._load_part(part_index)):
                indices, is_match = _search_sorted(part.raw_hashes, queries[missing_rows])
                rows.append(missing_rows[is_match])
                text_chunks.append(part.texts.take(part.rows[indices[is_match]]))
                missing_rows = missing_rows[~is_match]
        counts.cleaning["reused"] += len(texts) - len(missing_rows)
        if len(missing_rows):
            rows.append(missing_rows)
            text_chunks.append(clean_texts(texts.take(missing_rows), raw_hashes.take(missing_rows), options, counts))
        return pa.concat_arrays(text_chunks).take(np.argsort(np.concatenate(rows)))

    @cached_property
    def _anchors(self) -> tuple[np.ndarray, np.ndarray]:
        table = read_table([self._anchor_file], _ANCHORS_SCHEMA)
        return table["raw_hash"].to_numpy(), table["part"].to_numpy()

    def _load_part(self, part_index: int) -> _CachedPart | None:
        """Return a part through the LRU cache, or None if it is not cached and the load budget is exhausted."""
        part = self._cached_parts.pop(part_index, None)
        if part is None:
            if self._load_budget_bytes <= 0:
                return None
            part = _read_cleaned_texts(self._parts[part_index])
            self._load_budget_bytes -= _get_size_bytes(part)
            while (
                self._cached_parts
                and sum(map(_get_size_bytes, [part, *self._cached_parts.values()])) > _MAX_CACHE_BYTES
            ):
                del self._cached_parts[next(iter(self._cached_parts))]
        self._cached_parts[part_index] = part
        return part


def _read_record_keys(part: DocumentPart) -> pa.Table:
    keys = pa.Table.from_batches(read_cached_part(part.ledger, _KEYS_SCHEMA.names), _KEYS_SCHEMA)
    return keys.filter(pc.invert(keys["is_segment"]))


def _sample_anchors(stride: int, part: DocumentPart) -> np.ndarray:
    hashes = _read_record_keys(part)["raw_hash"].to_numpy()
    return hashes[hashes % stride == 0]


def _read_cleaned_texts(part: DocumentPart) -> _CachedPart:
    """Load the cleaned texts of `part`. Records in a corrupt file are omitted, so they are cleaned again."""
    keys = _read_record_keys(part)
    files = part.documents, part.unique, part.duplicates
    stored = pa.Table.from_batches(
        [batch for file in files for batch in read_cached_part(file, TEXTS_SCHEMA.names)], TEXTS_SCHEMA
    )
    # A dropped record maps to the empty string that is appended to the texts.
    rows = pc.if_else(keys["is_document"], pc.index_in(keys["hash"], stored["hash"].combine_chunks()), len(stored))
    hashes = keys["raw_hash"].filter(rows.is_valid()).to_numpy()
    order = np.argsort(hashes)
    texts = pa.concat_arrays([*stored["text"].chunks, pa.array([""])])
    return _CachedPart(hashes[order], rows.drop_null().to_numpy()[order], texts)


def _get_size_bytes(part: _CachedPart) -> int:
    return int(part.texts.nbytes + part.raw_hashes.nbytes + part.rows.nbytes)


def _search_sorted(sorted_values: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the insertion index of each of `queries` in `sorted_values`, and whether it is present."""
    indices = np.searchsorted(sorted_values, queries)
    is_match = indices < len(sorted_values)
    is_match[is_match] = sorted_values[indices[is_match]] == queries[is_match]
    return indices, is_match
