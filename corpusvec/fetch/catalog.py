"""The catalog of named benchmarks and lexicons, and their paths in the cache."""

import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from corpusvec.bundled import get_cache_directory
from corpusvec.errors import CorpusvecError


@dataclass(frozen=True)
class Resource:
    """A downloadable benchmark or lexicon, as listed in `catalog.toml`."""

    name: str
    kind: str
    """`words` (pairs or analogies) or `lexicon`."""
    lang: str
    credit: str
    files: list[dict[str, Any]]
    """For each file: its `name` in the cache, its `source` path on GitHub and its `sha256` digest."""
    licence: str = "none stated with this copy; ask the authors before you redistribute it"
    parts: int = 1
    """The number of leading `files` that the resource name resolves to. The others are their companion files."""

    @property
    def directory(self) -> Path:
        """The resource's directory in the cache."""
        return get_cache_directory() / self.name

    @property
    def paths(self) -> list[Path]:
        """The paths that the resource name resolves to."""
        return [self.directory / file["name"] for file in self.files[: self.parts]]

    @property
    def is_fetched(self) -> bool:
        """Whether all files exist in the cache."""
        return all((self.directory / file["name"]).exists() for file in self.files)


@cache
def load_catalog() -> dict[str, Resource]:
    """Return the resources of `catalog.toml` by name."""
    entries = tomllib.loads(Path(__file__).with_name("catalog.toml").read_text(encoding="utf-8"))
    return {name: Resource(name, **entry) for name, entry in entries.items()}


def resolve_resource_names(names: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Replace each resource name in `names` with its cached paths. An existing file of the same name takes precedence.

    Raises:
        CorpusvecError: If a named resource has not been downloaded.
    """
    paths = []
    for name in map(str, names):
        resource = None if os.path.exists(name) else load_catalog().get(name.lower())
        if resource and not resource.is_fetched:
            raise CorpusvecError(f"{name} has not been downloaded: run `corpusvec fetch {resource.name}`")
        paths += [str(path) for path in resource.paths] if resource else [name]
    return paths
