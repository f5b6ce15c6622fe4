"""The bootstrap replicates that are stored with trained vectors."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

REPLICATES_DIRECTORY = "replicates"
"""Contains saved vectors for each replicate, in directories that are numbered from 0."""

Item = TypeVar("Item")


class Replicates(Sequence[Item]):
    """The replicates in `directory`, which may be missing or None. Each is opened with `load` at every access."""

    def __init__(self, directory: Path | None, load: Callable[[Path], Item]) -> None:
        numbered = directory.glob("[0-9]*") if directory else ()
        self._directories = sorted(numbered, key=lambda path: (len(path.name), path.name))
        self._load = load

    def __len__(self) -> int:
        return len(self._directories)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return list(map(self._load, self._directories[index]))
        return self._load(self._directories[index])

    def __repr__(self) -> str:
        return f"<{len(self)} replicates>"
