"""Records where vectors were loaded from, so that analyses can find the documents of their run."""

from typing import NamedTuple

from corpusvec.vectors.table import VectorTable
from sparkutils.storage.location import Location


class VectorSource(NamedTuple):
    """The origin of loaded vectors."""

    directory: Location
    """Their directory or file. For a run, this is the stage output or release that it served."""
    groups: tuple[str, ...] | None = None
    """The groups that were selected, or None for the overall vectors."""


def set_source(vectors: VectorTable, source: VectorSource) -> None:
    """Record that `vectors` were loaded from `source`. Copies, such as those from `replace`, have no source."""
    vars(vectors)["_source"] = source


def get_source(vectors: VectorTable) -> VectorSource | None:
    """Return the source of `vectors`, or None if they were not loaded."""
    return vars(vectors).get("_source")
