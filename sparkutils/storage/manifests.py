"""Fingerprints, versioned JSON records, and the manifest that marks an output directory as finished."""

import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any

from sparkutils.errors import JobError
from sparkutils.storage.location import Location

_FORMAT_VERSION = 1
MANIFEST_FILE = "_manifest.json"  # Parquet readers skip names that start with an underscore.
_MAX_INDIVIDUAL_REQUESTS = 100


def compute_fingerprint(description: Mapping[str, Any]) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 of `description` as JSON with sorted keys."""
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:16]


def describe_files(locations: Sequence[Location]) -> list[list[Any]]:
    """Return `[path, size, mtime_ns]` for each file in `locations`, including the files in directories.

    Raises:
        JobError: A location does not exist.
    """
    list_directory = cache(Location.list_with_info)
    descriptions = []
    for location in locations:
        # For many remote files, one listing per directory is much faster than one request per file.
        use_listing = not location.is_local and len(locations) > _MAX_INDIVIDUAL_REQUESTS
        listed_info = list_directory(location.parent).get(location) if use_listing else None
        info = listed_info or location.get_info()
        if not (info.is_file or location.exists()):
            raise JobError(f"{location}: no such file or directory")
        infos = (
            location.list_with_info(recursive=True)
            if not info.is_file and location.is_directory()
            else {location: info}
        )
        descriptions += [[str(file), info.size, info.mtime_ns] for file, info in infos.items() if info.is_file]
    return descriptions


def describe_contents(locations: Sequence[Location]) -> list[list[Any]]:
    """Return `[name, size, sha256]` for each file in `locations`, which does not change when files are moved."""
    descriptions = []
    for path, size, _ in describe_files(locations):
        file = Location.parse(path)
        with file.open() as stream:
            descriptions.append([file.name, size, hashlib.file_digest(stream, "sha256").hexdigest()])
    return descriptions


def write_record(file: Location, record: Mapping[str, Any]) -> None:
    """Atomically write `record` to `file` as JSON, with the format version."""
    file.write(json.dumps({"format": _FORMAT_VERSION, **record}, indent=1, ensure_ascii=False).encode())


def read_record(file: Location) -> dict[str, Any]:
    """Read a record that `write_record` wrote to `file`.

    Raises:
        JobError: The file is corrupt or has a newer format version.
    """
    try:
        record: dict[str, Any] = json.loads(file.read())
        version = int(record["format"])
    except (ValueError, KeyError, TypeError) as error:
        raise JobError(f"{file} is damaged: {error}") from None
    if version > _FORMAT_VERSION:
        raise JobError(
            f"{file} has format {version}, and this version reads up to {_FORMAT_VERSION}: upgrade to open it"
        )
    return record


@dataclass(frozen=True)
class StageOutput:
    """The output of a finished stage.

    Attributes:
        folder: The directory of the stage's files.
        manifest: The content of its manifest.
    """

    folder: Location
    manifest: Mapping[str, Any]

    @classmethod
    def read(cls, directory: Location) -> "StageOutput":
        """Read the output whose manifest is in `directory`."""
        return cls(directory, read_record(directory / MANIFEST_FILE))

    @property
    def key(self) -> str:
        """The output directory, relative to the run directory."""
        return _get_output_key(self.folder)

    @property
    def counters(self) -> dict[str, Any]:
        """A copy of the statistics that the stage recorded."""
        return dict(self.manifest["counters"])

    @property
    def seconds(self) -> float:
        """The stage's wall-clock duration."""
        return float(self.manifest["seconds"])

    def list_parts(self) -> list[Location]:
        """Return the Parquet parts in order. They come from the manifest, so that a missing part is detected."""
        return [self.folder / name for name in self.manifest["parts"]]


def format_part_name(index: int) -> str:
    """Return the file name of the Parquet part with the specified `index`."""
    return f"part-{index:06}.parquet"


def write_manifest(directory: Location, manifest: Mapping[str, Any], *, start_time: float) -> StageOutput:
    """Mark a stage as finished, after deleting the temporary files of killed tasks.

    Args:
        directory: The stage's output directory.
        manifest: The entries to store, to which the duration and the file list are added.
        started: The value of `time.perf_counter` when the stage started.

    Returns:
        The finished output.
    """
    seconds = round(time.perf_counter() - start_time, 3)
    finish_time = datetime.now(UTC).isoformat(timespec="milliseconds")
    names = [entry.relative_to(directory) for entry in directory.list_children(recursive=True)]
    temp_names = {name for name in names if name.endswith(".tmp")}
    for name in temp_names:
        (directory / name).delete()
    parts = [name for name in names if name.startswith("part-")]
    contents = {
        "key": _get_output_key(directory),
        "parts": parts,
        "files_written": sorted(set(names) - temp_names - set(parts)),
    }
    write_record(directory / MANIFEST_FILE, {**manifest, "seconds": seconds, "finished": finish_time, **contents})
    return StageOutput.read(directory)


def _get_output_key(directory: Location) -> str:
    return f"{directory.parent.name}/{directory.name}"
