"""Finds the Delta, Iceberg or Hudi table to which a directory belongs."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from corpusvec.readers.tables.delta import LOG_DIRECTORY
from sparkutils.storage.location import Location

DELTA = "Delta"
DATA_FILE_SUFFIXES = (".parquet", ".orc", ".avro")


class TableRoot(NamedTuple):
    """The root directory of a table, and the name of its table format."""

    location: Location
    format_name: str


def create_table_finder() -> Callable[[Location], TableRoot | None]:
    """Create a function that returns the nearest table at or above a directory, and caches its file system requests."""

    @cache
    def find_table(directory: Location) -> TableRoot | None:
        if format_name := _detect_table_format(directory):
            return TableRoot(directory, format_name)
        return None if directory.parent == directory else find_table(directory.parent)

    return find_table


def _detect_table_format(directory: Location) -> str | None:
    try:
        # Delta comes first, since a UniForm table has Iceberg's or Hudi's metadata as well.
        if (directory / LOG_DIRECTORY).is_directory():
            return DELTA
        if (directory / ".hoodie").is_directory():
            return "Hudi"
        metadata = directory / "metadata"
        if metadata.is_directory() and _is_iceberg_metadata(metadata):
            return "Iceberg"
    except OSError:
        pass  # Credentials often do not cover the directories above the input.
    return None


def _is_iceberg_metadata(directory: Location) -> bool:
    names = [file.name for file in directory.list_children()]
    return any(".metadata.json" in name for name in names) and any(name.endswith(".avro") for name in names)
