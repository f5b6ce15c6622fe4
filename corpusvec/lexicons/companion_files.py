"""Finds the files that are distributed next to a lexicon, whose letter case differs between copies."""

from sparkutils.storage.location import Location


def find_entry_ignoring_case(directory: Location, name: str) -> Location | None:
    """Return the entry of `directory` whose name equals `name` ignoring case, or None."""
    return next((child for child in directory.list_children() if child.name.lower() == name.lower()), None)
