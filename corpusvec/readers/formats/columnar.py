"""What the formats with a schema, Parquet and Arrow, share: selecting their text columns and converting their rows."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.formats.fields import FieldSample
from corpusvec.readers.formats.layout import LayoutReader, RecordLayout
from corpusvec.readers.formats.token_lists import join_token_column
from corpusvec.readers.records import build_records
from corpusvec.readers.stream import RECORD_BLOCK_BYTES, InputStream
from corpusvec.text.markup import TOKENS

SAMPLE_ROWS = 100
_MAX_BATCH_ROWS = 2**15


@dataclass(frozen=True)
class ColumnarReader(LayoutReader):
    """Reads a record from each row of a file that stores typed columns."""

    nested_names: tuple[str, ...]
    """The columns that are lists of structs with text in them."""

    @classmethod
    def from_schema(
        cls, file: InputFile, schema: pa.Schema, read_columns: Callable[[list[str]], Iterable[pa.RecordBatch]]
    ) -> Self:
        """Select the text columns of a file.

        Args:
            file: The file, with its settings.
            schema: Its schema.
            read_columns: Yields batches of the named columns. Only the first `SAMPLE_ROWS` rows are used.

        Returns:
            The file's reader.

        Raises:
            CorpusvecError: The file has no text column.
        """
        types = {name: values.type for name, values in _flatten_structs(schema.empty_table()).items()}
        usable = [name for name, data_type in types.items() if _contains_strings(data_type) or _is_id_list(data_type)]
        # A string column called `text` is selected whatever it contains, so its pages need no decompression here.
        names = [name for name in usable if name != "text" or pa.types.is_nested(types[name])]
        batches = islice(read_columns(names), 1 if names else 0)
        values = [record for batch in batches for record in _convert_rows(batch.slice(0, SAMPLE_ROWS))]
        sample = FieldSample([_build_null_record(pa.struct(schema)), *values])
        if not (text_paths := sample.select_text_paths(file)):
            raise sample.build_error(file)
        layout = RecordLayout.from_sample(sample, values, text_paths, (), file)
        text_types = [types.get(name, pa.null()) for name in layout.columns.texts]
        # The types decide, even if the sampled lists are too short to.
        has_only_lists = all(pa.types.is_nested(data_type) and _is_text_type(data_type) for data_type in text_types)
        if all(map(_is_id_list, text_types)) or (has_only_lists and file.settings.markup == TOKENS):
            layout = replace(layout, columns=layout.columns.with_token_lists())
        for name in layout.columns.texts:
            if name in types and not (_contains_strings(types[name]) or layout.columns.has_token_lists):
                raise CorpusvecError(
                    f"{file}: its column {name!r} has the type {types[name]}, not text: set documents.text_column"
                )
        # A list of structs is converted to Python if it has text. Other columns stay in Arrow.
        searched_names = [
            name
            for name, data_type in types.items()
            if _contains_strings(data_type) and not _is_text_type(data_type) and _may_have_text(layout, name, sample)
        ]
        return cls(InputStream(file, None), layout.columns, layout, tuple(searched_names))

    @abstractmethod
    def read_schema(self) -> pa.Schema:
        """Return the schema of the file."""

    @abstractmethod
    def read_columns(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Yield the columns `names` of all rows, in order."""

    @property
    def has_consecutive_ranges(self) -> bool:
        return False

    @property
    def column_names(self) -> list[str]:
        """The dotted names of the columns that `convert_batch` needs."""
        return list({*self.columns.texts, *self._label_columns.values(), *self.nested_names})

    @property
    def _label_columns(self) -> dict[str, str]:
        return {role: name for role in ("id", "title", "group") if (name := getattr(self.columns, role))}

    def convert_batch(self, stored: pa.RecordBatch) -> pa.RecordBatch:
        """Convert `stored`, which has the columns `column_names`, to a batch of `RECORDS_SCHEMA`."""
        if self.nested_names:
            return self.build_batch(self.layout.extract_rows(_convert_rows(stored)))
        batch = _flatten_structs(stored)
        convert = join_token_column if self.columns.has_token_lists else _convert_to_text
        text, *extra_texts = (convert(batch[name]) for name in self.columns.texts)
        if extra_texts:
            text = pc.binary_join_element_wise(text, *extra_texts, b"\n", null_handling="replace")
        labels = {role: _convert_to_text(batch[name]) for role, name in self._label_columns.items()}
        return self.columns.clean_rendered(build_records(text=text, **labels))


def get_batch_size(row_count: int, byte_count: int) -> int:
    """Return how many of `row_count` rows, which take `byte_count` bytes in all, to convert at a time."""
    return min(_MAX_BATCH_ROWS, 1 + row_count * RECORD_BLOCK_BYTES // max(1, byte_count))


def _may_have_text(layout: RecordLayout, name: str, sample: FieldSample) -> bool:
    if any(f"{key}.".startswith(f"{name}.") for key in layout.columns.texts):
        return True
    has_nested_key = any(path[0] == name and path[-1] == layout.nested_key for path in sample.fields)
    return has_nested_key and name not in layout.known_keys


def _build_null_record(data_type: pa.DataType) -> Any:
    """A value with every field of `kind`, so that fields which are null in the sample have a path too."""
    if pa.types.is_struct(data_type):
        return {field.name: _build_null_record(field.type) for field in data_type}
    return _build_null_record(data_type.value_type) if hasattr(data_type, "value_type") else None


def _convert_rows(batch: pa.RecordBatch) -> list[dict[str, Any]]:
    """The rows in the record model. Strings go through bytes, since Parquet does not validate its UTF-8."""
    rows = batch.cast(pa.schema([field.with_type(_get_binary_type(field.type)) for field in batch.schema])).to_pylist()
    return list(map(_decode_strings, rows))


def _get_binary_type(data_type: pa.DataType) -> pa.DataType:
    return pa.large_binary() if _is_text_type(data_type) and not pa.types.is_nested(data_type) else data_type


def _decode_strings(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _decode_strings(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_decode_strings, value))
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def _contains_strings(data_type: pa.DataType) -> bool:
    return _is_text_type(data_type) or (pa.types.is_nested(data_type) and "string" in str(data_type))


def _is_id_list(data_type: pa.DataType) -> bool:
    return pa.types.is_nested(data_type) and pa.types.is_integer(getattr(data_type, "value_type", data_type))


def _flatten_structs(rows: pa.RecordBatch | pa.Table) -> dict[str, pa.Array]:
    """Return the columns by name, with the fields of a struct as `outer.inner`."""
    table = pa.table(rows)
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return {name: values.combine_chunks() for name, values in zip(table.column_names, table.columns, strict=True)}


def _is_text_type(data_type: pa.DataType) -> bool:
    value_type = getattr(data_type, "value_type", data_type)
    return not pa.types.is_nested(value_type) and any(name in str(value_type) for name in ("string", "binary", "null"))


def _convert_to_text(values: pa.Array) -> pa.Array:
    """Convert a column to text, joining lists. Strings become bytes, since Parquet does not validate UTF-8."""
    if pa.types.is_nested(values.type):
        lists = values.cast(pa.list_(pa.binary()))
        return pc.binary_join(pa.ListArray.from_arrays(lists.offsets, lists.values.fill_null(b"")), b"\n")
    return values.cast(pa.binary() if _is_text_type(values.type) else pa.string())
