"""Finds documents in previous parses, and routes their rows to the shards that need them.

Documents are matched by content hash and also by id, because an edited page keeps most of its sentences. First, only
the hashes are joined. The matching rows of each previous part are then shuffled, unless a shard needs most of the part
and reads it directly. The cost is linear however the documents were reordered.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from corpusvec.pipeline.stage_cache import read_cached_part
from corpusvec.pipeline.stages.parses.rows import PARSES_SCHEMA, take_rows
from corpusvec.readers.hashes import hash_texts
from sparkutils.executors.interface import Executor
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import format_part_name
from sparkutils.storage.parquet import open_part_writer, read_part

Result = TypeVar("Result")

KEYS_PER_BUCKET = 8_000_000
_ROUTES_SCHEMA = pa.schema([("part", pa.int32()), ("row", pa.int32()), ("shard", pa.int32())])
_ROUTES_PER_GROUP = 50_000
_MAX_SHUFFLED_FRACTION = 0.6  # A shard that needs more than this fraction of a part reads the part directly.

_RoutedRows = tuple[Location, pa.RecordBatch | None]
"""A previous part and a subset of its rows, or None for all rows."""


class Shard(NamedTuple):
    """One row group of a documents part."""

    part: Location
    group: int


class CachedRows(NamedTuple):
    """Rows of a previous part, including all those that a shard needs from it."""

    part: Location
    rows: pa.RecordBatch


class _KeyBlock(NamedTuple):
    """The hashes of a previous part or of a shard, and the row of each."""

    is_previous: bool
    file_index: int
    hashes: NDArray[np.int64]
    rows: NDArray[np.intp]


def map_with_cached_rows(
    executor: Executor,
    task: Callable[[int, Iterable[CachedRows]], Result],
    shards: Sequence[Shard],
    previous_parts: Sequence[Location],
    document_count: int,
    temp_directory: Location,
) -> list[Result]:
    """Run a task for each shard, passing it the matching rows of previous parses.

    Args:
        executor: Runs the shuffles.
        task: Called with a shard's index and its cached rows.
        shards: The current documents.
        previous_parts: The files of previous parses.
        document_count: The total number of current and previous documents.
        temp_directory: For the routing tables. It is deleted afterwards.

    Returns:
        The result of `task` for each shard.
    """
    files = [(False, file_index, shard.part, [shard.group]) for file_index, shard in enumerate(shards)]
    files += [(True, file_index, part, [0]) for file_index, part in enumerate(previous_parts)]
    bucket_count = math.ceil(2 * document_count / KEYS_PER_BUCKET)  # Each document has a content hash and an id hash.
    emit = partial(_emit_keys, bucket_count)
    match_keys = partial(_match_keys, temp_directory)
    try:
        if bucket_count > 1:
            used_parts = executor.shuffle(emit, files, match_keys, bucket_count)
        else:  # Matching one bucket on the driver is faster than starting a shuffle.
            used_parts = [match_keys(0, (block for file in files for _, block in emit(file)))]
        parts = [(file_index, previous_parts[file_index]) for file_index in sorted(set().union(*used_parts))]
        return executor.shuffle(
            partial(_emit_rows, temp_directory, bucket_count), parts, partial(_run_shard, task), len(shards)
        )
    finally:
        temp_directory.delete()


def _emit_keys(bucket_count: int, file: tuple[bool, int, Location, list[int]]) -> Iterator[tuple[int, _KeyBlock]]:
    is_previous, file_index, part, groups = file
    batches = read_cached_part(part, ["hash", "id"]) if is_previous else read_part(part, ["hash", "id"], groups)
    for batch in batches:
        all_hashes = np.concatenate([batch["hash"].to_numpy(), hash_texts(batch["id"])[:, 1]])
        hashes, first_indices = np.unique(all_hashes, return_index=True)
        for bucket in range(bucket_count):
            in_bucket = hashes % bucket_count == bucket
            yield bucket, _KeyBlock(is_previous, file_index, hashes[in_bucket], first_indices[in_bucket] % len(batch))


def _match_keys(temp_directory: Location, bucket: int, blocks: Iterable[_KeyBlock]) -> set[int]:
    """Write the (part, row, shard) routes of one bucket, and return the indices of the parts that they use."""
    keys = sorted(blocks, key=lambda block: block.file_index)
    hashes, parts, rows = _concatenate_keys([block for block in keys if block.is_previous])
    shard_hashes, shards, _ = _concatenate_keys([block for block in keys if not block.is_previous])
    previous_hashes, first_indices = np.unique(hashes, return_index=True)
    is_match = np.isin(shard_hashes, previous_hashes)
    source_indices = first_indices[np.searchsorted(previous_hashes, shard_hashes[is_match])]
    routes = pa.table([parts[source_indices], rows[source_indices], shards[is_match]], schema=_ROUTES_SCHEMA).sort_by(
        "part"
    )
    with open_part_writer(temp_directory / format_part_name(bucket), _ROUTES_SCHEMA, write_statistics=True) as writer:
        writer.write_table(routes, row_group_size=_ROUTES_PER_GROUP)
    return set(np.unique(parts[source_indices]).tolist())


def _concatenate_keys(blocks: Sequence[_KeyBlock]) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.int32]]:
    """Return the hash, file index and row of every key in `blocks`."""
    empty = np.zeros(0, np.int64)
    file_indices = np.repeat([block.file_index for block in blocks], [len(block.rows) for block in blocks])
    rows = np.concatenate([empty, *(block.rows for block in blocks)])
    return (
        np.concatenate([empty, *(block.hashes for block in blocks)]),
        file_indices.astype(np.int32),
        rows.astype(np.int32),
    )


def _emit_rows(
    temp_directory: Location, bucket_count: int, entry: tuple[int, Location]
) -> Iterator[tuple[int, _RoutedRows]]:
    file_index, part = entry
    tables = []
    for bucket in range(bucket_count):
        with (temp_directory / format_part_name(bucket)).open() as file:
            tables.append(pq.read_table(file, filters=[("part", "=", file_index)]))
    routes = pa.concat_tables(tables)
    rows = routes["row"].to_numpy()
    shards = routes["shard"].to_numpy()
    rows_by_shard = {shard: np.unique(rows[shards == shard]) for shard in np.unique(shards).tolist()}
    row_count = sum(map(len, read_cached_part(part, ["hash"])))
    shuffled_rows = {
        shard: shard_rows
        for shard, shard_rows in rows_by_shard.items()
        if len(shard_rows) <= _MAX_SHUFFLED_FRACTION * row_count
    }
    for shard in rows_by_shard.keys() - shuffled_rows.keys():
        yield shard, (part, None)
    if not shuffled_rows:
        return
    for batch in read_cached_part(part, PARSES_SCHEMA.names):
        for shard, shard_rows in shuffled_rows.items():
            yield shard, (part, take_rows([batch], shard_rows))


def _run_shard(
    task: Callable[[int, Iterable[CachedRows]], Result], shard: int, routed: Iterable[_RoutedRows]
) -> Result:
    cached_rows = (
        CachedRows(part, batch)
        for part, rows in routed
        for batch in (read_cached_part(part, PARSES_SCHEMA.names) if rows is None else [rows])
    )
    return task(shard, cached_rows)
