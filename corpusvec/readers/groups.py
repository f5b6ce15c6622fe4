"""Assigns records to groups, by `documents.group_column` and `documents.group_by`."""

from collections.abc import Iterable
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.readers.dates import TIME_PATTERN, AmbiguousDateError, Date, find_path_date, parse_date
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.documents import get_source
from corpusvec.readers.formats.base import Reader

GROUP_FIELD = pa.field("group", pa.string())
"""The last column of the documents and tokens of a run with groups. It is null for a document without a group."""

_PRECISIONS = {"year": 1, "month": 2, "day": 3}
_PATH_COLUMNS = ("path", "directory")
_TIMESTAMP_COLUMN = "timestamp"
_DUMP_FORMATS = ("mediawiki", "wikimedia-enterprise")


def check_group_columns(readers: Iterable[Reader]) -> None:
    """Raise `CorpusvecError` if one of `readers` lacks the column that `documents.group_column` names."""
    for reader in readers:
        name = reader.stream.file.settings.group_column
        is_implicit = name in _PATH_COLUMNS or (name == _TIMESTAMP_COLUMN and reader.format_name in _DUMP_FORMATS)
        if name and not (reader.has_group_column or is_implicit) and reader.stream.file.size:
            raise CorpusvecError(
                f"{reader.stream.file} has no column {name!r}: set documents.group_column to a column, a dotted key, "
                "path, directory or, for a wiki dump, timestamp"
            )


class GroupAssigner:
    """Replaces the raw values in the `group` column of records from `readers` with group names.

    Attributes:
        unreadable_count: The number of kept records whose value is not blank, but is no date of the needed precision.
    """

    def __init__(self, readers: Iterable[Reader]) -> None:
        self._readers = {get_source(reader.stream.file): reader for reader in readers}
        self.unreadable_count = 0

    def __call__(self, records: pa.RecordBatch) -> pa.RecordBatch:
        """Convert `records`, a result of `read_records`. Raises `CorpusvecError` for an ambiguous date."""
        runs = pc.run_end_encode(records["source"])
        ends = runs.run_ends.to_pylist()
        groups = [
            self._name_groups(self._readers[source], records[start:end])
            for source, start, end in zip(runs.values.to_pylist(), [0, *ends], ends, strict=False)
        ]
        return records.set_column(records.schema.get_field_index("group"), GROUP_FIELD, pa.concat_arrays(groups))

    def _name_groups(self, reader: Reader, records: pa.RecordBatch) -> pa.Array:
        file = reader.stream.file
        settings = file.settings
        if not settings.group_column:
            return pa.nulls(len(records), pa.string())
        is_path = settings.group_column in _PATH_COLUMNS and not reader.has_group_column
        if is_path:
            values = pa.repeat(_get_path(file), len(records))
        else:
            values = records["group"] if reader.has_group_column else records["timestamp"].cast(pa.string())
        values = pc.utf8_trim_whitespace(values)
        values = pc.if_else(pc.and_(records["dropped"].is_null(), pc.not_equal(values, "")), values, None)
        if settings.group_by == "value":
            return values
        if not (is_path or settings.date_format):
            values = pc.replace_substring_regex(values, TIME_PATTERN, " ")  # Only distinct values are parsed.
        distinct = values.dictionary_encode()
        names = []
        for value in distinct.dictionary.to_pylist():
            try:
                names.append(_name_period(value, _PRECISIONS[settings.group_by], settings.date_format, is_path))
            except AmbiguousDateError:
                raise CorpusvecError(
                    f"{file}: the date {value.strip()!r} in {settings.group_column!r} is ambiguous: set "
                    "documents.date_format, for example to %d/%m/%Y, %m/%d/%Y or %m/%d/%y"
                ) from None
        groups = pa.array(names, pa.string()).take(distinct.indices)
        self.unreadable_count += groups.null_count - values.null_count
        return groups


def _get_path(file: InputFile) -> str:
    path = file.name or file.location.name
    if file.settings.group_column == "directory":
        path = path.rpartition("/")[0] or file.location.parent.name
    return path.encode(errors="backslashreplace").decode()


@lru_cache(maxsize=2**15)
def _name_period(value: str, precision: int, date_format: str | None, is_path: bool) -> str | None:
    date: Date | None = find_path_date(value, precision) if is_path else parse_date(value, precision, date_format)
    return "-".join(f"{field:02}" for field in date) if date else None
