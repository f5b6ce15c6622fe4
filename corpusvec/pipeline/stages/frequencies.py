"""Distributed frequency counting with a minimum count, for words, labelled contexts and phrase candidates."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpusvec.native.kernels import kernel
from sparkutils.executors.interface import Executor
from sparkutils.storage.location import Location
from sparkutils.storage.parquet import read_part

Item = TypeVar("Item")

COUNTS_SCHEMA = pa.schema([("name", pa.string()), ("count", pa.int64())])
_MAX_BUFFERED_ROWS = 4_000_000
_ITEMS_PER_BUCKET = 8
_FNV_OFFSET_BASIS = 0x811C9DC5
_FNV_PRIME = 0x01000193


def count_tokens(tokens: pa.DictionaryArray) -> pa.Table:
    """Return a `COUNTS_SCHEMA` table of the distinct `tokens`."""
    counts = np.bincount(tokens.indices.to_numpy(), minlength=len(tokens.dictionary))
    return pa.table([tokens.dictionary, counts], schema=COUNTS_SCHEMA).filter(counts > 0)


def count_part_words(part: Location) -> Iterator[pa.Table]:
    """Yield the word counts of each row group in `part`, a file of the tokens stage."""
    for batch in read_part(part, ["sentences"]):
        yield count_tokens(batch["sentences"].flatten().flatten())


def concatenate_batches(batches: Iterable[Sequence[NDArray[Any]]], chunk_size: int) -> Iterator[list[NDArray[Any]]]:
    """Concatenate `batches` of parallel arrays, and yield a chunk whenever it reaches `chunk_size` elements."""
    buffered = []
    size = 0
    for batch in batches:
        buffered.append(batch)
        size += len(batch[0])
        if size >= chunk_size:
            chunk = [np.concatenate(column) for column in zip(*buffered, strict=True)]
            buffered = []
            size = 0
            yield chunk
    if buffered:
        yield [np.concatenate(column) for column in zip(*buffered, strict=True)]


def rank_by_frequency(
    executor: Executor, count_item: Callable[[Item], Iterable[pa.Table]], items: Sequence[Item], min_count: int
) -> tuple[pa.Table, int, int]:
    """Call `select_frequent` for string names with `executor`, `count_item`, `items` and `min_count`.

    The returned table is sorted by descending count, then by name, and has the rank as an `id` column.
    """
    table, distinct_count, max_count = select_frequent(executor, count_item, items, min_count, pa.string())
    table = table.sort_by([("count", "descending"), ("name", "ascending")])
    return table.add_column(0, "id", pa.array(np.arange(len(table), dtype=np.int32))), distinct_count, max_count


def select_frequent(
    executor: Executor,
    count_item: Callable[[Item], Iterable[pa.Table]],
    items: Sequence[Item],
    min_count: int,
    name_type: pa.DataType,
    bucket_count: int = 0,
) -> tuple[pa.Table, int, int]:
    """Sum the counts of all items in a shuffle, and keep the frequent names.

    Args:
        executor: Runs the shuffle.
        count_item: Yields tables with the columns `name` and `count` for one item.
        items: The inputs of the map tasks.
        min_count: The minimum total count of a returned name.
        name_type: The Arrow type of `name`.
        bucket_count: The minimum number of buckets. Each bucket's distinct names must fit in memory.

    Returns:
        An unordered table of the frequent names and their counts, the number of distinct names, and the maximum count.
    """
    bucket_count = max(bucket_count, executor.slots, len(items) // _ITEMS_PER_BUCKET)
    empty_table = COUNTS_SCHEMA.set(0, pa.field("name", name_type)).empty_table()
    results = executor.shuffle(
        partial(_emit_counts, count_item, bucket_count),
        items,
        partial(_reduce_bucket, empty_table, min_count),
        bucket_count,
    )
    tables, distinct_counts, max_counts = zip(*results, strict=True)
    return pa.concat_tables(tables), sum(distinct_counts), max(max_counts)


def _emit_counts(
    count_item: Callable[[Item], Iterable[pa.Table]], bucket_count: int, item: Item
) -> Iterator[tuple[int, pa.Table]]:
    buffered: list[pa.Table] = []
    for table in count_item(item):
        buffered.append(table)
        if sum(map(len, buffered)) > _MAX_BUFFERED_ROWS:
            yield from _partition_counts(_sum_counts(buffered), bucket_count)
            buffered = []
    if buffered:
        yield from _partition_counts(_sum_counts(buffered), bucket_count)


def _partition_counts(table: pa.Table, bucket_count: int) -> Iterator[tuple[int, pa.Table]]:
    if not len(table):
        return
    names = table["name"].combine_chunks()
    if pa.types.is_integer(names.type):
        bucket_indices = names.to_numpy() % bucket_count
    else:
        _, offsets, data = names.buffers()
        bucket_indices = (
            _hash_fnv1a(np.frombuffer(offsets, np.int32, len(table) + 1), np.frombuffer(data, np.uint8)) % bucket_count
        )
    order = np.argsort(bucket_indices.astype(np.min_scalar_type(bucket_count)), kind="stable")
    bucket_ends = np.cumsum(np.bincount(bucket_indices))
    yield from enumerate(map(table.take, np.split(order, bucket_ends[:-1])))


def _reduce_bucket(
    empty_table: pa.Table, min_count: int, bucket: int, tables: Iterator[pa.Table]
) -> tuple[pa.Table, int, int]:
    buffered = [empty_table]
    for table in tables:
        buffered.append(table)
        if sum(map(len, buffered[1:])) > max(_MAX_BUFFERED_ROWS, len(buffered[0])):
            buffered = [_sum_counts(buffered)]
    total = _sum_counts(buffered)
    counts = total["count"]
    return total.filter(pc.greater_equal(counts, min_count)), len(total), pc.max(counts).as_py() or 0


def _sum_counts(tables: list[pa.Table]) -> pa.Table:
    table = pa.concat_tables(tables)
    if pa.types.is_integer(table["name"].type) and len(table):
        # Integer names arrive in sorted runs, which are several times faster to merge than to hash.
        names = table["name"].to_numpy()
        counts = table["count"].to_numpy()
        order = np.argsort(names, kind="stable")
        names = names.take(order)
        run_starts = np.flatnonzero(np.append(True, names[1:] != names[:-1]))
        return pa.table({"name": names.take(run_starts), "count": np.add.reduceat(counts.take(order), run_starts)})
    sums = table.group_by("name", use_threads=False).aggregate([("count", "sum")])
    return pa.table({"name": sums["name"], "count": sums["count_sum"]})


@kernel
def _hash_fnv1a(offsets: NDArray[np.int32], data: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """Return the top 24 bits of each string's 32-bit FNV-1a hash.

    Arrow has no hash function, and Python's differs between workers.
    """
    hashes = np.empty(len(offsets) - 1, np.uint32)
    for index in range(len(hashes)):
        value = _FNV_OFFSET_BASIS
        for byte_offset in range(offsets[index], offsets[index + 1]):
            value = (value ^ data[byte_offset]) * _FNV_PRIME & 0xFFFFFFFF
        hashes[index] = value >> 8
    return hashes
