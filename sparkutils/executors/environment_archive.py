"""Packs installed Python packages for `spark-submit --archives`, which unlike `--py-files` carries native code."""

import importlib.metadata as metadata
import io
import sys
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sparkutils.storage.location import Location

_EXCLUDED_DISTRIBUTIONS = {"pyspark"}  # Workers must use the one that matches the cluster's JVMs.
_LAUNCHER = """\
#!/bin/sh
here=$(cd "$(dirname "$0")" && pwd)
# HOME is not writable in a YARN container, so the caches of models and kernels go in its working directory.
[ -w "$HOME" ] || [ -w "$HOME/.cache" ] || export XDG_CACHE_HOME="${{XDG_CACHE_HOME:-$PWD/.cache}}"
PYTHONPATH="$here/lib${{PYTHONPATH:+:$PYTHONPATH}}" exec "${{NODE_PYTHON:-{python}}}" -s "$@"
"""


def pack_environment(distributions: Iterable[str], packages: Iterable[ModuleType], target: Location) -> None:
    """Archive `distributions` with all that they require, and `packages` from wherever they are imported.

    The archive's `python` script starts the node's Python of this minor version with them on its path.

    Args:
        distributions: Requirement strings, such as `name[extra]`, of installed distributions.
        packages: Imported packages, whose directories are archived as they are, as for an editable installation.
        target: The `.tar.gz` file to write.

    Raises:
        importlib.metadata.PackageNotFoundError: A required distribution is not installed.
    """
    files = dict(file for distribution in _resolve_requirements(distributions) for file in _list_files(distribution))
    for package in packages:
        root = Path(str(package.__file__)).parent
        files |= {path.relative_to(root.parent).as_posix(): path for path in root.rglob("*") if path.is_file()}
    launcher = _LAUNCHER.format(python="python{}.{}".format(*sys.version_info)).encode()
    with (
        target.create() as stream,
        tarfile.open(fileobj=stream, mode="w:gz", compresslevel=1, dereference=True) as archive,
    ):
        entry = tarfile.TarInfo("python")
        entry.size, entry.mode = len(launcher), 0o755
        archive.addfile(entry, io.BytesIO(launcher))
        for name, path in sorted(files.items()):
            archive.add(path, f"lib/{name}")


def _resolve_requirements(names: Iterable[str]) -> list[metadata.Distribution]:
    pending = [Requirement(name) for name in names]
    resolved = {}
    while pending:
        requirement = pending.pop()
        key = (canonicalize_name(requirement.name), *sorted(requirement.extras))
        if key not in resolved and key[0] not in _EXCLUDED_DISTRIBUTIONS:
            resolved[key] = metadata.distribution(requirement.name)
            pending += [
                dependency
                for dependency in map(Requirement, resolved[key].requires or [])
                if not dependency.marker
                or any(dependency.marker.evaluate({"extra": extra}) for extra in ["", *requirement.extras])
            ]
    return list(resolved.values())


def _list_files(distribution: metadata.Distribution) -> Iterator[tuple[str, Path]]:
    for file in distribution.files or []:
        path = Path(str(file.locate()))
        # Scripts are outside site-packages, and a .pth file would refer to paths on this machine.
        if file.parts[0] != ".." and file.suffix != ".pth" and path.is_file():
            yield file.as_posix(), path
