"""The layout of a run directory, and read-only access to what it stores.

    current.json                  the key of each current stage output, and of the release that is served
    <stage>/<fingerprint>/        a stage output, which is finished once it has a manifest
    releases/<number>/            a release, which is an output too
    report.html                   a copy of the report of the vectors that are served
    logs/                         the workers' log
    input/<uuid>/                 a DataFrame as Parquet; input/<content hash>.txt contains its directory name
    .lock                         locked by the process that writes; remote stores have .leases/ instead

An output's key is its path relative to the run directory. Writing is left to `pipeline.run_directory.RunDirectory`.
"""

import re
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import pyarrow as pa

from corpusvec.errors import CorpusvecError
from sparkutils.storage.location import Location
from sparkutils.storage.locks import LOCK_FILE
from sparkutils.storage.manifests import MANIFEST_FILE, StageOutput, read_record

AnyPath = str | PathLike[str] | Location

CURRENT_FILE = "current.json"
REPORT_FILE = "report.html"
RELEASES_DIRECTORY = "releases"
LOGS_DIRECTORY = "logs"
INPUT = "input"
FIRST_STAGE = "documents"

CURRENT_SIGNATURE = rb'\A\s*\{(?=.*"format":)(?=.*"stages":)'
LOG_NAME = re.compile(r"spark\.log|log4j2\.properties")
DATAFRAME_NAME = re.compile(r"[0-9a-f]{32}|[0-9a-f]{16}\.txt")

_FINGERPRINT = re.compile(r"[0-9a-f]{16}")
_RELEASE_NUMBER = re.compile(r"[1-9][0-9]*")
_SIGNATURE_BYTES = 4096


@dataclass(frozen=True)
class RunLayout:
    """A directory that contains a run, or may come to contain one."""

    root: Location

    @classmethod
    def parse(cls, path: AnyPath) -> Self:
        """Return the run directory at `path`, a local path or URL, without accessing it."""
        return cls(Location.parse(path))

    @classmethod
    def from_output_directory(cls, output_directory: Location) -> Self:
        """Return the run directory that contains `output_directory`, a stage output or a release."""
        return cls(output_directory.parent.parent)

    def __str__(self) -> str:
        return str(self.root)

    @property
    def current_file(self) -> Location:
        """The location of `current.json`."""
        return self.root / CURRENT_FILE

    @property
    def report_file(self) -> Location:
        """The location of the served report."""
        return self.root / REPORT_FILE

    @property
    def lock_file(self) -> Location:
        """The location of the writer's lock."""
        return self.root / LOCK_FILE

    @property
    def input_directory(self) -> Location:
        """The directory in which DataFrame inputs are stored."""
        return self.root / INPUT

    def contains_run(self) -> bool:
        """Return whether a run has finished at least its first stage here."""
        return has_signature(self.current_file, CURRENT_SIGNATURE) or any(
            _has_output_name(child) and (child / MANIFEST_FILE).exists()
            for child in list_children(self.root / FIRST_STAGE)
        )

    def read_current_record(self) -> dict[str, Any]:
        """Return the content of `current.json`, which lists no stages until a run has finished."""
        return read_record(self.current_file) if self.current_file.exists() else {"stages": {}}

    def read_current_outputs(self) -> dict[str, StageOutput]:
        """Return the outputs of the last finished run by stage name, in execution order.

        Raises:
            CorpusvecError: No run has finished here, or a record is damaged or has a newer format.
        """
        if not self.current_file.exists():
            cause = "no run has finished in this directory" if self.root.exists() else "no such directory"
            raise CorpusvecError(f"{self}: {cause}")
        return self.read_outputs(self.read_current_record()["stages"])

    def read_outputs(self, keys: dict[str, str]) -> dict[str, StageOutput]:
        """Read the finished outputs of `keys`, a mapping from stage name to key, such as a manifest's `needs`."""
        return {name: StageOutput.read(self.root / key) for name, key in keys.items()}

    def is_finished(self, key: str) -> bool:
        """Return whether the output with this `key` has a manifest."""
        return (self.root / key / MANIFEST_FILE).exists()

    def find_output(self, key: str) -> StageOutput | None:
        """Return the output with this key, or None if it is unfinished or missing."""
        return StageOutput.read(self.root / key) if self.is_finished(key) else None

    def list_outputs(self, stage: str) -> list[StageOutput]:
        """Return the finished outputs of `stage`, without the copies and links that a user has put beside them."""
        directories = filter(_has_output_name, list_children(self.root / stage))
        originals: dict[str, StageOutput] = {}
        for name in sorted((directory.name for directory in directories), key=lambda name: (len(name), name)):
            if output := self.find_output(f"{stage}/{name}"):
                manifest = output.manifest
                if manifest.get("key", output.key) == output.key and manifest.get("stage", RELEASES_DIRECTORY) == stage:
                    # Manifests of version 0.1 have no key, so a copy of one is detected from its finish time.
                    originals.setdefault(manifest.get("key", manifest["finished"]), output)
        return list(originals.values())

    def list_releases(self) -> dict[int, StageOutput]:
        """Return all releases by number, oldest first, whether or not they were published."""
        return dict(sorted((int(output.folder.name), output) for output in self.list_outputs(RELEASES_DIRECTORY)))

    def read_served_release_number(self) -> int | None:
        """Return the number of the release that is served, or None if none has been published."""
        key = self.read_current_record().get("result")
        return int(key.rpartition("/")[2]) if key else None

    def locate_vectors(self) -> Location:
        """Return the directory of the vectors that are served: the published release, or else the last run's.

        Raises:
            CorpusvecError: The last run stopped before the vectors stage.
        """
        record = self.read_current_record()
        key = record.get("result") or record["stages"].get("retrofitted") or record["stages"].get("vectors")
        if not key:
            raise CorpusvecError(f"{self}: the last run stopped before it made vectors; run it again without --until")
        return self.root / key


def resolve_vectors_location(location: Location) -> Location:
    """Return the directory of the served vectors if `location` is a finished run, and otherwise `location`."""
    run = RunLayout(location)
    return run.locate_vectors() if run.current_file.exists() else location


def find_enclosing_output(location: Location) -> Location | None:
    """Return the directory of the stage output or release that `location` is or lies in, finished or not."""
    for directory in (location, *location.list_parents()):
        if _has_output_name(directory) and RunLayout.from_output_directory(directory).contains_run():
            return directory
    return None


def is_run_leftover(entry: Location) -> bool:
    """Return whether a run wrote `entry` before it finished any stage. Such an entry is not part of a corpus."""
    pattern = {FIRST_STAGE: _FINGERPRINT, LOGS_DIRECTORY: LOG_NAME, INPUT: DATAFRAME_NAME}.get(entry.parent.name)
    if not (pattern and pattern.fullmatch(entry.name)):
        return False
    return not entry.is_local or RunLayout.from_output_directory(entry).lock_file.exists()


def has_signature(file: Location, signature: bytes) -> bool:
    """Return whether `file` is a readable file whose first 4 KiB contain the regular expression `signature`."""
    if not file.get_info().is_file:
        return False
    try:
        with file.open_decompressed() as stream:
            return bool(re.search(signature, stream.read(_SIGNATURE_BYTES), re.DOTALL))
    except (OSError, pa.ArrowInvalid):
        return False


def list_children(directory: Location) -> list[Location]:
    """Return the entries of `directory`, or none if it is missing or is a file."""
    return directory.list_children() if directory.is_directory() else []


def _has_output_name(directory: Location) -> bool:
    pattern = _RELEASE_NUMBER if directory.parent.name == RELEASES_DIRECTORY else _FINGERPRINT
    return bool(pattern.fullmatch(directory.name))
