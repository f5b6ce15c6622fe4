"""Sends Python values to chosen partitions as the rows of a Spark DataFrame.

A value is pickled and split into frames, one per row. Spark 3.5 limits an Arrow batch by its row count only, and gRPC
limits the size of a message, so a row must be small whatever the size of the value.
"""

import pickle
from collections.abc import Iterable, Iterator
from itertools import count, islice
from typing import Any

import cloudpickle
import murmurhash
import numpy as np
import pyarrow as pa

FRAME_SCHEMA = pa.schema(
    {
        "key": pa.int32(),  # The hash partitioning key.
        "partition": pa.int32(),
        "value_id": pa.int64(),
        "value_size": pa.int64(),  # 0 in a marker, which carries no value.
        "offset": pa.int64(),
        "content": pa.binary(),
    }
)
Frame = tuple[int, int, int, int, int, bytes]

_FRAME_BYTES = 16 << 10
_FRAMES_PER_BATCH = 256
_SPARK_HASH_SEED = 42


def find_partition_keys(partition_count: int) -> list[int]:
    """Return for each partition an integer that `DataFrame.repartition(partition_count, key)` sends there.

    Spark assigns a row to partition `pmod(murmur3(key), partition_count)`, on which its bucketed tables depend too.
    """
    keys: dict[int, int] = {}
    candidates = count()
    while len(keys) < partition_count:
        key = next(candidates)
        keys.setdefault(murmurhash.hash(key.to_bytes(4, "little"), _SPARK_HASH_SEED) % partition_count, key)
    return [keys[partition] for partition in range(partition_count)]


def encode_frames(values: Iterable[tuple[int, Any]], keys: list[int], sender: int) -> Iterator[Frame]:
    """Yield the frames of `values`.

    Args:
        values: Pairs of a destination partition and a value.
        keys: The result of `find_partition_keys` for the destination.
        sender: The index of the sending task. Task 0 adds a marker for each partition, so that none is empty.
    """
    if sender == 0:
        yield from ((key, partition, 0, 0, 0, b"") for partition, key in enumerate(keys))
    for value_id, (partition, value) in enumerate(values, sender << 32):
        pickled = cloudpickle.dumps(value)
        for offset in range(0, len(pickled), _FRAME_BYTES):
            content = pickled[offset : offset + _FRAME_BYTES]
            yield keys[partition], int(partition), value_id, len(pickled), offset, content


def decode_frames(frames: Iterable[Frame]) -> Iterator[tuple[int, Any]]:
    """Yield the partition and the value as soon as all of a value's `frames` have arrived, in whatever order."""
    incomplete: dict[int, tuple[memoryview, int]] = {}
    for _, partition, value_id, value_size, offset, content in frames:
        if not value_size:
            continue
        if value_id not in incomplete:
            incomplete[value_id] = np.empty(value_size, np.uint8).data, value_size
        buffer, missing_bytes = incomplete.pop(value_id)
        buffer[offset : offset + len(content)] = content
        if missing_bytes > len(content):
            incomplete[value_id] = buffer, missing_bytes - len(content)
        else:
            yield partition, pickle.loads(buffer)


def frames_to_batches(frames: Iterator[Frame]) -> Iterator[pa.RecordBatch]:
    """Group `frames` into batches of `FRAME_SCHEMA`."""
    while rows := list(islice(frames, _FRAMES_PER_BATCH)):
        yield pa.record_batch(list(zip(*rows, strict=True)), schema=FRAME_SCHEMA)


def batches_to_frames(batches: Iterable[pa.RecordBatch]) -> Iterator[Frame]:
    """Yield the rows of `batches`, which have the columns of `FRAME_SCHEMA`."""
    for batch in batches:
        for start in range(0, len(batch), _FRAMES_PER_BATCH):
            yield from zip(*batch.slice(start, _FRAMES_PER_BATCH).to_pydict().values(), strict=True)
