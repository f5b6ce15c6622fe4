"""Adds a column of Spark ML vectors that are computed in Python, in batches.

From Spark 4.1, the batches use Spark's internal layout of a Vector. Converting arrays with `array_to_vector`, as
earlier versions require, doubles the time.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import to_arrow_type

_DENSE_VECTOR_TYPE = 1
_MIN_HASH = -(2**31)


def add_vector_column(
    dataset: DataFrame,
    input_column: str,
    output_column: str,
    compute_vectors: Callable[[pa.Array], np.ndarray],
    dim: int,
) -> DataFrame:
    """Append a column of dense vectors to a DataFrame.

    Args:
        dataset: The DataFrame.
        input_column: The name of the column to read.
        output_column: The name of the column to add.
        compute_vectors: Maps a batch of n input values to a matrix of shape (n, dim).
        dim: The dimension of the vectors.

    Returns:
        `dataset` with the new column.
    """
    # Without this metadata, later stages compute the first row to find the vector size.
    metadata = {"ml_attr": {"num_attrs": dim}}

    if hasattr(functions, "arrow_udf"):
        embed = functions.arrow_udf(lambda values: _to_dense_vectors(compute_vectors(values)), VectorUDT())  # type: ignore[call-overload]
        # Directly after a scan, Spark 4.3 uses a code path without Vector support. This no-op filter avoids it.
        # It is deterministic, so that later filters still reach the scan and prune partitions.
        rows = dataset.where(functions.hash(input_column) >= _MIN_HASH)
        return rows.select("*", embed(input_column).alias(output_column, metadata=metadata))

    import pandas as pd

    # `mapInArrow` could return Vectors, but no filter is pushed through it.
    def compute_arrays(values: pd.Series) -> pd.Series:
        return pd.Series(list(compute_vectors(pa.array(values))), dtype=object)

    arrays = functions.pandas_udf(compute_arrays, "array<float>")(input_column)  # type: ignore[call-overload]
    return dataset.select("*", array_to_vector(arrays).alias(output_column, metadata=metadata))


def _to_dense_vectors(matrix: np.ndarray) -> pa.Array:
    row_count, dim = matrix.shape
    kind, size, indices, values = fields = list(to_arrow_type(VectorUDT.sqlType()))
    offsets = np.arange(row_count + 1, dtype=np.int32) * dim
    columns = [
        pa.array(np.full(row_count, _DENSE_VECTOR_TYPE), kind.type),
        pa.nulls(row_count, size.type),
        pa.nulls(row_count, indices.type),
        pa.ListArray.from_arrays(offsets, matrix.astype(np.float64).ravel(), values.type),
    ]
    return pa.StructArray.from_arrays(columns, fields=fields)
