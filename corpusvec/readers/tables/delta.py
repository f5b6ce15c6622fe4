"""Loads the current snapshot of a Delta table with delta-rs."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from corpusvec.errors import CorpusvecError
from sparkutils.storage.location import Location
from sparkutils.temporary import open_temporary_directory

LOG_DIRECTORY = "_delta_log"
_PHYSICAL_NAME_KEY = "delta.columnMapping.physicalName"


class MappedColumn(NamedTuple):
    """The logical name of a column, and the mapping of its nested fields."""

    name: str
    """The name in the table's schema."""
    children: "ColumnMapping"


ColumnMapping = dict[str, MappedColumn]
"""The columns of a table or the fields of a struct, by their physical names in the data files."""


@dataclass(frozen=True)
class DeltaFile:
    """What the transaction log says about one live data file."""

    table_version: int
    deletion_bitmap: bytes = b""
    """One bit per row, packed by `numpy.packbits`. A set bit marks a deleted row."""
    column_mapping: ColumnMapping | None = field(default=None, compare=False)


def load_snapshot(root: Location) -> dict[Location, DeltaFile]:
    """List the live data files of a Delta table.

    Args:
        root: The directory that contains `_delta_log`.

    Returns:
        The data files of the latest version. Those of a shallow clone lie outside `root`.

    Raises:
        CorpusvecError: The log is damaged, or the table needs a reader feature that delta-rs lacks.
    """
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        with _open_local_log(root) as local_root:
            table = DeltaTable(local_root.path)
            actions = pa.table(table.get_add_actions())
            bitmaps = {}
            if "deletion_vector" in actions.column_names and actions["deletion_vector"].drop_null():
                if local_root != root:
                    _copy_deletion_vectors(root, local_root)
                bitmaps = _read_deletion_bitmaps(table.deletion_vectors(), table.table_uri, root)
            is_mapped = table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
            mapping = _build_column_mapping(json.loads(table.schema().to_json())) if is_mapped else None
            version = table.version()
    except (DeltaError, OSError, ValueError, pa.ArrowException) as error:
        cause = str(error).strip().partition("\n")[0]
        raise CorpusvecError(f"{root} is a Delta table whose current snapshot cannot be read: {cause}") from None
    locations = (_resolve_path(path, root) for path in actions["path"].to_pylist())
    return {location: DeltaFile(version, bitmaps.get(location, b""), mapping) for location in locations}


@contextmanager
def _open_local_log(root: Location) -> Iterator[Location]:
    """Yield a local directory with the table's log. delta-rs cannot use our file systems and their credentials."""
    if root.is_local:
        yield root
        return
    log = root / LOG_DIRECTORY
    last_checkpoint = log / "_last_checkpoint"
    first_version = json.loads(last_checkpoint.read())["version"] if last_checkpoint.exists() else 0
    with open_temporary_directory() as directory:
        local_root = Location.parse(directory)
        for file, info in log.list_with_info(recursive=True).items():
            version = file.name.partition(".")[0]
            if info.is_file and (file.parent != log or not version.isdecimal() or int(version) >= first_version):
                (local_root / file.relative_to(root)).write(file.read())
        yield local_root


def _copy_deletion_vectors(root: Location, local_root: Location) -> None:
    for file in root.list_children(recursive=True):
        if file.name.startswith("deletion_vector_"):
            (local_root / file.relative_to(root)).write(file.read())


def _read_deletion_bitmaps(selections: Any, table_uri: str, root: Location) -> dict[Location, bytes]:
    bitmaps = {}
    for batch in pa.RecordBatchReader.from_stream(selections):
        for uri, is_kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            location = _resolve_path(uri.removeprefix(table_uri), root)
            bitmaps[location] = np.packbits(~np.asarray(is_kept.values, bool)).tobytes()
    return bitmaps


def _resolve_path(uri: str, root: Location) -> Location:
    """The log has percent-encoded URIs, absolute or relative to `root`."""
    is_absolute = uri.startswith("/") or ":/" in uri
    return Location.parse(unquote(uri)).resolve() if is_absolute else root / unquote(uri)


def _build_column_mapping(data_type: Any) -> ColumnMapping:
    """Map the fields of a struct type, or of the struct in an array type, in Delta's JSON schema."""
    if not isinstance(data_type, dict):
        return {}
    if "elementType" in data_type:
        return _build_column_mapping(data_type["elementType"])
    return {
        column["metadata"].get(_PHYSICAL_NAME_KEY, column["name"]): MappedColumn(
            column["name"], _build_column_mapping(column["type"])
        )
        for column in data_type.get("fields", ())
    }
