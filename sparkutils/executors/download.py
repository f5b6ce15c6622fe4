"""Streams a DataFrame to a file on the driver, for when no directory is shared with the executors."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from sparkutils.executors import frames

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def download_dataframe(dataframe: "DataFrame", path: Path) -> None:
    """Write `dataframe`, of a classic or a Connect session, to the local Parquet file `path`."""
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

    # `mapInArrow` cannot find a column whose name has a dot.
    numbered = dataframe.toDF(*(f"_{index}" for index in range(len(dataframe.columns))))
    rows = numbered.mapInArrow(_encode_batches, from_arrow_schema(frames.FRAME_SCHEMA))
    schema = to_arrow_schema(dataframe.schema)
    with pq.ParquetWriter(path, schema) as writer:
        for _, batch in frames.decode_frames(rows.toLocalIterator(prefetchPartitions=True)):
            writer.write_batch(batch.rename_columns(schema.names).cast(schema))


def _encode_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    from pyspark import TaskContext

    sender = TaskContext.get().partitionId()  # type: ignore[union-attr]
    return frames.frames_to_batches(frames.encode_frames(((0, batch) for batch in batches), [0], sender))
