"""Exports the nearest neighbors of every word as a Parquet table."""

import os
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpusvec.files.overwrite_protection import OutputKind, open_output
from corpusvec.vectors.table import VectorTable

_KIND = OutputKind("a table of neighbours")
_SCHEMA = pa.schema({"word": pa.string(), "rank": pa.int32(), "neighbor": pa.string(), "cosine": pa.float32()})
_MAX_BATCH_WORDS = 1 << 15
_MAX_BATCH_ROWS = 1 << 20


def write_neighbors(
    vectors: VectorTable, path: str | os.PathLike[str], count: int, *, reads: Iterable[str] = ()
) -> int:
    """Write a row for each word and each of its nearest neighbors, in batches.

    Args:
        vectors: The vectors to search.
        path: The Parquet file. An earlier table is replaced once the new one is complete.
        count: The number of neighbors of each word.
        reads: Paths that the caller reads, which are never overwritten.

    Returns:
        The number of rows.

    Raises:
        CorpusvecError: `count` is less than 1, a vector contains NaN, or `path` must not be overwritten.
    """
    words = pa.array(vectors.words, pa.string())
    batch_size = min(_MAX_BATCH_WORDS, _MAX_BATCH_ROWS // max(count, 1) + 1)
    row_count = 0
    with (
        open_output(path, _KIND, reads=reads) as temp_location,
        temp_location.create() as file,
        pq.ParquetWriter(file, _SCHEMA, compression="zstd") as writer,
    ):
        for start in range(0, len(vectors), batch_size):
            indices, cosines = vectors.find_neighbors(vectors.words[start : start + batch_size], count)
            offsets, ranks = np.indices(indices.shape).reshape(2, indices.size)
            columns = [words.take(start + offsets), ranks + 1, words.take(indices.ravel()), cosines.ravel()]
            writer.write_table(pa.table(columns, schema=_SCHEMA))
            row_count += indices.size
    return row_count
