"""Overwrite protection: corpusvec replaces only files that it wrote. Every output at a user's path goes through here.

Our own formats are recognised by a signature in their content. Other tools' formats have no room for one, or keep it
when the other tool rewrites the file, so a hidden receipt beside the output records the checksum of each file.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import xxhash

from corpusvec.errors import CorpusvecError
from corpusvec.files.run_layout import RELEASES_DIRECTORY, AnyPath, RunLayout, find_enclosing_output, has_signature
from sparkutils.errors import StorageError, convert_disk_full_errors, convert_os_errors
from sparkutils.storage import locks
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import MANIFEST_FILE, write_record
from sparkutils.storage.stores import open_filesystem
from sparkutils.temporary import open_temporary_directory

SIDECAR_STEM = ".corpusvec"
"""The names of an output directory's receipt and lock start with this."""

_MAX_SIDECAR_NAME_BYTES = 200  # Leaves room for the suffixes within the usual limit of 255.


@dataclass(frozen=True)
class OutputKind:
    """A kind of output, and how an earlier one is distinguished from a file of the user's.

    Attributes:
        name: A description for error messages.
        signature: A regular expression that only corpusvec writes near the start of the file, or of the first of
            `files`. Without one, the output gets a receipt.
        files: For a directory, the names that are written in it. Its other entries are left alone.
    """

    name: str
    signature: bytes | None = None
    files: Sequence[str] = ()

    def has_signature(self, target: Location) -> bool:
        """Return whether the output at `target` has this kind's signature."""
        file = target / self.files[0] if self.files else target
        return self.signature is not None and has_signature(file, self.signature)


VECTORS_FILE = OutputKind("an export of vectors")
SAVED_VECTORS = OutputKind(
    "saved vectors",
    rb'\A\{\s*"format": \d+,.*"dim": \d+,.*"rules": ',
    (
        "vectors.json",
        "words.json",
        "matrix.npy",
        "counts.npy",
        "phrases.json",
        "subwords.json",
        "subwords.npy",
        "contexts",
    ),
)
SENTENCE_MODEL = OutputKind("a sentence model", rb'\A\{\s*"format": \d+,.*"intercept": .*"lowest": .*"highest": ')


class _Receipt:
    """The checksums of the files that were written for one output, by path relative to `directory`."""

    def __init__(self, target: Location, kind: OutputKind) -> None:
        self.directory = target if kind.files else target.parent
        name = target.name.encode(errors="surrogateescape")
        label = target.name if len(name) <= _MAX_SIDECAR_NAME_BYTES else xxhash.xxh3_64_hexdigest(name)
        self.stem = SIDECAR_STEM if kind.files else f".{label}{SIDECAR_STEM}"
        self._file = self.directory / f"{self.stem}.json"

    def is_unchanged(self, file: Location) -> bool:
        """Return whether `file` has the content with which it was written."""
        checksums = self._read().get(self._get_key(file, self.directory))
        return checksums is not None and _compute_checksum(file) in checksums

    def add(self, temp_files: Iterable[Location], temp_directory: Location) -> None:
        """Record new checksums. The previous ones stay valid, in case the files are never moved into place."""
        checksums = self._read()
        for temp_file in temp_files:
            key = self._get_key(temp_file, temp_directory)
            checksums[key] = list(dict.fromkeys([_compute_checksum(temp_file), *checksums.get(key, [])]))[:2]
        write_record(self._file, {"xxh3_128": checksums})

    @staticmethod
    def _get_key(file: Location, directory: Location) -> str:
        return file.relative_to(directory).encode(errors="backslashreplace").decode()

    def _read(self) -> dict[str, list[str]]:
        try:
            return dict(json.loads(self._file.read())["xxh3_128"]) if self._file.exists() else {}
        except (ValueError, KeyError, TypeError):  # A damaged receipt proves nothing.
            return {}


@contextmanager
def open_output(path: AnyPath, kind: OutputKind, *, reads: Iterable[AnyPath] = ()) -> Iterator[Location]:
    """Lock an output, let the block write it at a temporary path, and move it into place on success.

    Args:
        path: The path that the user passed.
        kind: The kind of output.
        reads: The job's inputs, which are never replaced.

    Yields:
        A local path with the output's name: an empty directory if `kind.files` is set, and otherwise a file that does
        not exist yet. Files that the block writes beside such a file become part of the output.

    Raises:
        CorpusvecError: `check_output` fails, another job is writing the output, or it cannot be written.
    """
    target = check_output(path, kind, reads=reads)
    receipt = _Receipt(target, kind)
    with (
        locks.acquire_lock(receipt.directory, receipt.stem, subject=target),
        open_temporary_directory(Path(receipt.directory.path) if target.is_local else None) as local_path,
    ):
        temp_directory = Location.parse(local_path)
        with _report_errors_at(target if target.is_local else temp_directory, temp_directory):
            yield temp_directory if kind.files else temp_directory / target.name
        temp_files = [file for file, info in temp_directory.list_with_info(recursive=True).items() if info.is_file]
        if kind.files:  # The first of `files` identifies the output, so it is moved last.
            temp_files.sort(key=lambda temp_file: temp_file == temp_directory / kind.files[0])
        destinations = [receipt.directory / temp_file.relative_to(temp_directory) for temp_file in temp_files]
        if kind.signature is None:
            checked = {target, *(target / name for name in kind.files)}
            _check_receipt(receipt, [file for file in destinations if file not in checked or file.is_directory()], kind)
            receipt.add(temp_files, temp_directory)
        locks.check_lock_held(receipt.directory, receipt.stem)
        for temp_file, destination in zip(temp_files, destinations, strict=True):
            destination.parent.create_directory()
            temp_file.move_to(destination)


def check_output(path: AnyPath, kind: OutputKind, *, reads: Iterable[AnyPath] = ()) -> Location:
    """Check that an output may be written. A long job calls this before it starts, and `open_output` at its end.

    Args:
        path: The path that the user passed.
        kind: The kind of output.
        reads: The job's inputs.

    Returns:
        The output's location, with symbolic links resolved.

    Raises:
        CorpusvecError: Writing would change one of `reads`, a run's own files, or anything but an earlier output.
    """
    location = check_outside_run_outputs(path)
    if location.exists() and not (location.is_directory() or location.get_info().is_file):
        raise CorpusvecError(f"{path} is a device or a pipe, and the output must be a regular file or a directory")
    target = location.resolve()
    entries = [target / name for name in kind.files] or [target]
    resolved_entries = [check_outside_run_outputs(entry).resolve() for entry in entries]
    if kind is SAVED_VECTORS and RunLayout(target).contains_run():
        raise CorpusvecError(f"{path} is a run directory, which would keep serving its own vectors: use another path")
    if not target.exists():
        return target
    if target.is_directory() != bool(kind.files):
        actual, expected = ("directory", "file") if target.is_directory() else ("file", "directory")
        raise CorpusvecError(f"{path} is a {actual}, and this output is a {expected}: use another path")
    existing = list(filter(_has_content, resolved_entries))
    for source in (Location.parse(source).resolve() for source in reads):
        if existing and (source == target or any(source.is_within(entry) for entry in existing)):
            raise CorpusvecError(f"{path} would replace the input {source}: use another path")
    if kind.signature is None:
        # `open_output` checks the files in a subdirectory, once it knows their names.
        _check_receipt(_Receipt(target, kind), [entry for entry in entries if not entry.is_directory()], kind)
    elif existing and not kind.has_signature(target) and not find_enclosing_output(target):
        raise CorpusvecError(f"{existing[0]} already exists and is not {kind.name}: move it, or use another path")
    return target


def check_outside_run_outputs(path: AnyPath) -> Location:
    """Parse the output path `path`, and return its location.

    Raises:
        CorpusvecError: The path is invalid, or belongs to a run and is not an output that this process is building.
    """
    location = Location.parse(path)
    open_filesystem(location.root)
    target = location.resolve()
    if target.is_link():
        raise CorpusvecError(f"{path} is a symbolic link that leads back to itself: use another path")
    run = RunLayout(target.parent)
    if target in (run.current_file, run.report_file, run.lock_file) and run.contains_run():
        raise CorpusvecError(f"{path} belongs to the run in {run}: use another path")
    if directory := find_enclosing_output(target):
        run = RunLayout.from_output_directory(directory)
        if (directory / MANIFEST_FILE).exists() or not locks.is_lock_held(run.root):
            stage = directory.parent.name
            output = f"release {directory.name}" if stage == RELEASES_DIRECTORY else f"the {stage} stage"
            raise CorpusvecError(f"{path} is part of {output} of {run}, which only a run writes: use another path")
    return location


def _check_receipt(receipt: _Receipt, files: Iterable[Location], kind: OutputKind) -> None:
    for file in filter(_has_content, files):
        if not (file.get_info().is_file and receipt.is_unchanged(file)):
            raise CorpusvecError(
                f"{file} already exists, and corpusvec has no record of writing this content as {kind.name}: "
                "delete it, or use another path"
            )


def _has_content(location: Location) -> bool:
    return location.exists() and location.get_info().size != 0


def _compute_checksum(file: Location) -> str:
    with convert_os_errors(file), file.open() as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()


@contextmanager
def _report_errors_at(location: Location, temp_directory: Location) -> Iterator[None]:
    """Name `location` in errors about the temporary files, which are gone by the time that the user reads them."""
    try:
        with convert_os_errors(location), convert_disk_full_errors(location):
            yield
    except StorageError as error:
        if str(error.filename).startswith(str(temp_directory)):
            error.filename = str(location)
        raise
