"""Copies named input columns to the output of `embed`.

Parquet and Arrow columns keep their types, and the fields of CSV, JSON and XML become strings. A name that a file
lacks is looked up among its Hive partition directories, such as `day=2024-05-01`.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import unquote

import pyarrow as pa

from corpusvec.errors import CorpusvecError
from corpusvec.readers.formats import open_reader
from corpusvec.readers.formats.base import Reader
from corpusvec.readers.formats.columnar import ColumnarReader
from corpusvec.readers.formats.columns import ColumnReader
from corpusvec.readers.formats.layout import omit_unread_fields
from corpusvec.readers.preflight import FILES_PER_TASK, Mapper
from corpusvec.readers.stream import FileRange

KEPT_COLUMN = "kept"
"""The struct column that `KeptColumns.append_to` adds to the records."""

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class KeptColumns:
    """The columns to copy, with the types that they have in the output."""

    schema: pa.Schema

    @classmethod
    def from_readers(cls, names: Sequence[str], readers: Sequence[Reader], map_tasks: Mapper) -> Self:
        """Find the type of each column.

        Args:
            names: The columns.
            readers: The input files.
            map_tasks: Runs the tasks that open the files, if there are many.

        Returns:
            The columns.

        Raises:
            CorpusvecError: A file lacks a column, or the files disagree on its type.
        """
        readers = [reader for reader in readers if reader.stream.file.size]
        groups = [readers[start : start + FILES_PER_TASK] for start in range(0, len(readers), FILES_PER_TASK)]
        mapper = map_tasks if len(groups) > 1 else map
        results = mapper(lambda group: [_read_stored_types(reader, names) for reader in group], groups)
        stored_types = [types for result in results for types in result]
        fields = []
        for name in names:
            column_types = {types[name] for types in stored_types if name in types}
            partitioned = [reader for reader, types in zip(readers, stored_types, strict=True) if name not in types]
            if partitioned:
                column_types.add(_infer_type([_get_partition_value(reader, name) for reader in partitioned]))
            try:
                schemas = [pa.schema({name: data_type}) for data_type in column_types or [pa.string()]]
                fields.append(pa.unify_schemas(schemas, promote_options="permissive").field(name))
            except pa.ArrowException:
                listed = " and ".join(sorted(map(str, column_types)))
                raise CorpusvecError(
                    f"the column {name!r} has the types {listed} in different files: embed them separately"
                ) from None
        return cls(pa.schema(fields))

    def append_to(
        self, batches: Iterable[pa.RecordBatch], reader: Reader, file_range: FileRange
    ) -> Iterator[pa.RecordBatch]:
        """Add `KEPT_COLUMN` to `batches`, the records of `reader` in `file_range`. For Parquet, that is the file."""
        stored_types = _read_stored_types(reader, self.schema.names)
        queues = {name: _ValueQueue(_read_column(reader, name, file_range)) for name in stored_types}
        for batch in filter(len, batches):
            columns = [
                queues[field.name].take(len(batch)).cast(field.type)
                if field.name in queues
                else pa.repeat(
                    pa.scalar(_get_partition_value(reader, field.name), pa.string()).cast(field.type), len(batch)
                )
                for field in self.schema
            ]
            if any(len(column) != len(batch) for column in columns):
                raise _build_alignment_error(reader)
            yield batch.append_column(KEPT_COLUMN, pa.StructArray.from_arrays(columns, fields=list(self.schema)))
        if any(len(queue.take(1)) for queue in queues.values()):
            raise _build_alignment_error(reader)


class _ValueQueue:
    """Hands out the values of consecutive arrays in other batch sizes."""

    def __init__(self, arrays: Iterator[pa.Array]) -> None:
        self._arrays = arrays
        self._buffered: pa.Array = next(arrays, pa.nulls(0))

    def take(self, count: int) -> pa.Array:
        while len(self._buffered) < count and (array := next(self._arrays, None)) is not None:
            self._buffered = pa.concat_arrays([self._buffered, array])
        taken, self._buffered = self._buffered[:count], self._buffered[count:]
        return taken


def _read_stored_types(reader: Reader, names: Sequence[str]) -> dict[str, pa.DataType]:
    """Return the types of those of `names` that the file itself contains."""
    if isinstance(reader, ColumnarReader):
        return {field.name: _get_plain_type(field.type) for field in reader.read_schema() if field.name in names}
    types = {}
    for name in names if isinstance(reader, ColumnReader) else ():
        with suppress(CorpusvecError):
            _open_with_id_column(reader, name)
            types[name] = pa.string()
    return types


def _get_plain_type(data_type: pa.DataType) -> pa.DataType:
    """Replace the encodings that differ between files, or that not all of Arrow's kernels support."""
    if pa.types.is_dictionary(data_type):
        return _get_plain_type(data_type.value_type)
    return pa.string() if pa.types.is_string_view(data_type) else data_type


def _read_column(reader: Reader, name: str, file_range: FileRange) -> Iterator[pa.Array]:
    if isinstance(reader, ColumnarReader):
        return (batch[name] for batch in reader.read_columns([name]))
    return (batch["id"] for batch in omit_unread_fields(_open_with_id_column(reader, name).read(file_range)))


def _open_with_id_column(reader: Reader, name: str) -> Reader:
    """Open the file again so that its records have the field `name` as their id, which every format can read."""
    file = reader.stream.file
    return open_reader(replace(file, settings=file.settings.model_copy(update={"id_column": name})))


def _get_partition_value(reader: Reader, name: str) -> str | None:
    file = reader.stream.file
    for segment in reversed(file.location.parent.path.split("/")):
        key, separator, value = segment.partition("=")
        if separator and unquote(key) == name:
            return None if value == _NULL_PARTITION else unquote(value)
    columns = f": its columns are {', '.join(reader.read_schema().names)}" if isinstance(reader, ColumnarReader) else ""
    raise CorpusvecError(f"{file} has no column or partition directory {name!r} to keep{columns}")


def _infer_type(partition_values: list[str | None]) -> pa.DataType:
    """Return the integer or date type if it preserves every value, so that `007` stays a string."""
    values = pa.array(partition_values, pa.string())
    for data_type in pa.int32(), pa.int64(), pa.date32():
        with suppress(pa.ArrowInvalid):
            if values.cast(data_type).cast(pa.string()).equals(values):
                return data_type
    return pa.string()


def _build_alignment_error(reader: Reader) -> CorpusvecError:
    return CorpusvecError(f"{reader.stream.file}: a column to keep does not have one value for each record")
