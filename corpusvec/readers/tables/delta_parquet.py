"""A Delta table's data file as the table presents it: with the schema's column names and without deleted rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpusvec.readers.tables.delta import ColumnMapping, DeltaFile


class DeltaParquetFile(pq.ParquetFile):
    """Applies the deletion vector and the column mapping in `schema_arrow` and `iter_batches`."""

    def __init__(self, source: pa.NativeFile, delta_file: DeltaFile, **options: Any) -> None:
        super().__init__(source, **options)
        self._mapping = delta_file.column_mapping
        bitmap = np.frombuffer(delta_file.deletion_bitmap, np.uint8)
        self._is_kept = np.unpackbits(bitmap, count=self.metadata.num_rows) == 0 if len(bitmap) else None

    @property
    def schema_arrow(self) -> pa.Schema:
        schema = super().schema_arrow
        if self._mapping is None:
            return schema
        return pa.schema(_rename_field(field, self._mapping) for field in schema if field.name in self._mapping)

    def iter_batches(
        self,
        batch_size: int,
        row_groups: Sequence[int] | None = None,
        columns: Sequence[str] | None = None,
        **options: Any,
    ) -> Iterator[pa.RecordBatch]:
        """Like `ParquetFile.iter_batches`. With column mapping, a nested name selects its whole top-level column."""
        if self._mapping is not None:
            columns = [
                physical_name
                for physical_name, column in self._mapping.items()
                if columns is None or any(f"{name}.".startswith(f"{column.name}.") for name in columns)
            ]
        row_counts = [self.metadata.row_group(index).num_rows for index in range(self.num_row_groups)]
        for index in range(self.num_row_groups) if row_groups is None else row_groups:
            first_row = sum(row_counts[:index])
            for batch in super().iter_batches(batch_size, [index], columns, **options):
                rows = slice(first_row, first_row + len(batch))
                first_row = rows.stop
                if self._mapping is not None:
                    schema = pa.schema(_rename_field(field, self._mapping) for field in batch.schema)
                    batch = pa.record_batch(list(map(pa.Array.view, batch.columns, schema.types)), schema=schema)
                if self._is_kept is not None:
                    batch = batch.filter(self._is_kept[rows])
                if len(batch):
                    yield batch


def _rename_field(field: pa.Field, mapping: ColumnMapping) -> pa.Field:
    if (column := mapping.get(field.name)) is None:
        return field
    return pa.field(column.name, _rename_children(field.type, column.children))


def _rename_children(data_type: pa.DataType, mapping: ColumnMapping) -> pa.DataType:
    if pa.types.is_struct(data_type):
        return pa.struct([_rename_field(field, mapping) for field in data_type])
    if pa.types.is_list(data_type):
        return pa.list_(_rename_children(data_type.value_type, mapping))
    return data_type
