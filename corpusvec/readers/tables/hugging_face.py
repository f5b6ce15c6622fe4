"""Recognizes the files of a Hugging Face dataset directory that are not its rows."""

import re

from sparkutils.storage.location import Location

_INFO_FILE = "dataset_info.json"
_STATE_FILE = "state.json"
_TRANSFORM_CACHE = re.compile(r"cache-\w+\.arrow")
_BOOKKEEPING = re.compile(r"dataset_dict\.json|.*[0-9a-f]{16}(_builder\.lock|(\.incomplete)?(_info)?\.lock)")
_UNFINISHED_DIRECTORY = re.compile(r"[0-9a-f]{16,}\.incomplete")
_HUB_DIRECTORIES = ("blobs", "refs")  # The links in `snapshots` give the blobs their names.


def is_bookkeeping(location: Location) -> bool:
    """Return whether the file or directory `location` is the metadata of a saved or cached dataset."""
    name = location.name
    if name == _STATE_FILE:
        return (location.parent / _INFO_FILE).exists()
    if name in _HUB_DIRECTORIES:
        return location.parent.name.startswith("datasets--")
    return bool(_BOOKKEEPING.fullmatch(name))


def is_derived_data(location: Location) -> bool:
    """Return whether `location` has rows that `map`, `filter` or an interrupted download left beside a dataset."""
    if _TRANSFORM_CACHE.fullmatch(location.name):
        return (location.parent / _INFO_FILE).exists()
    return bool(_UNFINISHED_DIRECTORY.fullmatch(location.name))
