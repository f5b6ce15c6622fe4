"""Write access to a run directory: its lock, its outputs and their manifests, and the current pointer."""

import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from corpusvec.errors import CorpusvecError
from corpusvec.files.overwrite_protection import SAVED_VECTORS, check_outside_run_outputs
from corpusvec.files.run_layout import (
    CURRENT_FILE,
    CURRENT_SIGNATURE,
    FIRST_STAGE,
    LOG_NAME,
    LOGS_DIRECTORY,
    RELEASES_DIRECTORY,
    REPORT_FILE,
    AnyPath,
    RunLayout,
    has_signature,
    is_run_leftover,
    list_children,
)
from corpusvec.pipeline.stages import STAGE_ORDER
from sparkutils.storage import locks, manifests
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import MANIFEST_FILE, StageOutput

_REPORT_SIGNATURE = rb"<title>corpusvec report"
_UNFINISHED_RELEASE_MARKER = ".unfinished.tmp"  # `manifests.finish` deletes it with the other temporary files.


class RunDirectory(RunLayout):
    """A run directory that this process may write. Every method that changes it must be called within `lock`."""

    @contextmanager
    def lock(self, *, must_exist: bool = False) -> Iterator[None]:
        """Exclude other runs for the duration of the block.

        Args:
            must_exist: Whether to require that a run has finished here.

        Raises:
            CorpusvecError: Another run has the lock, or `check_writable` fails. The directory is then unchanged.
        """
        with self.convert_errors():
            if must_exist:
                self.read_current_outputs()
            self.check_writable()
            previous_entries = set(self.root.list_children()) if self.root.exists() else None
            with locks.acquire_lock(self.root):
                for entry in previous_entries or ():
                    if entry.is_temporary_file() and entry.name.startswith((f".{CURRENT_FILE}.", f".{REPORT_FILE}.")):
                        entry.delete()
                try:
                    yield
                except CorpusvecError:
                    self._remove_if_nothing_written(previous_entries)
                    raise

    @contextmanager
    def convert_errors(self) -> Iterator[None]:
        """Raise each `OSError` of the block as a `CorpusvecError`."""
        try:
            yield
        except CorpusvecError:
            raise
        except OSError as error:
            raise CorpusvecError(f"the run in {self} stopped: {error}") from None

    def check_writable(self) -> None:
        """Raise `CorpusvecError` if a run here would replace the user's files, or mix its own with them."""
        if self.root.exists() and not self.root.is_directory():
            raise CorpusvecError(f"{self} is a file, and the output must be a directory")
        check_outside_run_outputs(self.root)
        signatures = {self.current_file: CURRENT_SIGNATURE, self.report_file: _REPORT_SIGNATURE}
        foreign = [file for file, signature in signatures.items() if not has_signature(file, signature)]
        if self.contains_run():
            self.read_current_record()  # Rejects a damaged record or a newer format.
        elif SAVED_VECTORS.has_signature(self.root):
            raise CorpusvecError(f"{self} contains saved vectors, which a run would hide: pass a different --out")
        else:
            reserved = [
                child for child in self.root.list_children() if child.name in (*STAGE_ORDER, RELEASES_DIRECTORY)
            ]
            logs = [entry for entry in list_children(self.root / LOGS_DIRECTORY) if LOG_NAME.fullmatch(entry.name)]
            foreign += [child for child in reserved if not child.is_directory()]
            foreign += [entry for entry in chain(*map(list_children, reserved), logs) if not is_run_leftover(entry)]
        for entry in foreign:
            if entry.exists():
                raise CorpusvecError(f"{entry} already exists and was not written by a run: pass a different --out")

    def check_inputs_apart(self, inputs: Iterable[AnyPath], files: Iterable[Location]) -> None:
        """Raise `CorpusvecError` if the input overlaps the paths that a run writes. Symbolic links are resolved.

        Args:
            inputs: The paths and globs that the user passed.
            files: The corpus files that were found from `inputs`.
        """
        root = self.root.resolve()
        written = [
            (self.root / name).resolve()
            for name in (*STAGE_ORDER, RELEASES_DIRECTORY, LOGS_DIRECTORY, REPORT_FILE, CURRENT_FILE)
        ]
        input_paths = [_strip_glob(Location.parse(name)).resolve() for name in inputs]
        # Input discovery skips run directories, so the next run would miss the corpus files in this one.
        is_searched = any(root.is_within(input_path) for input_path in input_paths)
        forbidden = tuple(f"{location}/" for location in ([*written, root] if is_searched else written))
        resolve_directory = cache(Location.resolve)
        real_files = (
            file.resolve() if file.is_link() else resolve_directory(file.parent) / file.name for file in files
        )
        for location in chain(input_paths, real_files):
            if f"{location}/".startswith(forbidden):
                raise CorpusvecError(
                    f"input path {location} overlaps the output directory {self}: pass a different --out"
                )

    def create_output_directory(self, key: str, *, keep_contents: bool) -> Location:
        """Create and return the directory of output `key`. `keep_contents` keeps the files of an interrupted run."""
        locks.check_lock_held(self.root)
        directory = self.root / key
        if not keep_contents:
            directory.delete()
        directory.create_directory()
        return directory

    def create_release_directory(self) -> Location:
        """Create and return the directory of the next release, skipping numbers that the user's files occupy."""
        number = max(self.list_releases(), default=0) + 1
        while (directory := self.root / RELEASES_DIRECTORY / str(number)).is_link() or (
            directory.exists() and not (directory / _UNFINISHED_RELEASE_MARKER).exists()
        ):
            number += 1
        self.create_output_directory(f"{RELEASES_DIRECTORY}/{number}", keep_contents=False)
        (directory / _UNFINISHED_RELEASE_MARKER).write(b"")
        return directory

    def finish_output(self, directory: Location, manifest: Mapping[str, Any], *, started: float) -> StageOutput:
        """Write `manifest` to `directory`, which marks it as finished. `started` is a value of `time.perf_counter`."""
        locks.check_lock_held(self.root)
        return manifests.write_manifest(directory, manifest, start_time=started)

    def delete_output(self, output: StageOutput) -> None:
        """Delete `output`, starting with its manifest, so that a partly deleted output never appears finished."""
        locks.check_lock_held(self.root)
        (output.folder / MANIFEST_FILE).delete()
        output.folder.delete()

    def set_current_outputs(self, outputs: Mapping[str, StageOutput]) -> None:
        """Make `outputs` the current stages. The release that is served, if any, stays."""
        self._update_current_record({"stages": {name: output.key for name, output in outputs.items()}})

    def publish_release(self, release: StageOutput) -> None:
        """Serve `release`, and make its stages current. Readers see either the old release or the new one."""
        stages = {name: output.key for name, output in self.read_outputs(release.manifest["needs"]).items()}
        # `newest` distinguishes a release that was rolled back from one whose refresh died before publishing it.
        self._update_current_record({"stages": stages, "result": release.key, "newest": max(self.list_releases())})

    def _update_current_record(self, changes: Mapping[str, Any]) -> None:
        """Replace `current.json` atomically, and then copy the report of the vectors that are now served."""
        record = self.read_current_record() | dict(changes)
        release = self.find_output(record["result"]) if "result" in record else None
        served_stages = release.manifest["needs"] if release else record["stages"]
        locks.check_lock_held(self.root)
        manifests.write_record(self.current_file, record)
        if "report" not in served_stages:
            self.report_file.delete()
        elif (report := self.root / served_stages["report"] / REPORT_FILE).exists():
            self.report_file.write(report.read())

    def _remove_if_nothing_written(self, previous_entries: set[Location] | None) -> None:
        """Remove the lock, empty log and empty stage directory of a first run whose input was rejected."""
        created = {self.lock_file, self.root / FIRST_STAGE, self.root / LOGS_DIRECTORY} - (previous_entries or set())
        if not created >= {self.lock_file, self.root / FIRST_STAGE}:
            return
        files = (self.root / FIRST_STAGE).list_with_info(recursive=True)
        logs = [log for log in list_children(self.root / LOGS_DIRECTORY) if LOG_NAME.fullmatch(log.name)]
        # The lock file stays with anything else that stays: it is how the next run recognises those leftovers.
        if any(info.is_file for info in files.values()) or any(log.get_info().size for log in logs):
            return
        created.update(logs)
        for entry in created:
            entry.delete()
        if previous_entries is None and not self.root.list_children():
            self.root.delete()


def choose_log_path(log_directory: Location) -> Path:
    """Return the workers' log file: in `log_directory` if that is local, and otherwise in a new local directory."""
    return Path(log_directory.path, "spark.log") if log_directory.is_local else choose_temporary_log_path()


def choose_temporary_log_path() -> Path:
    """Return a log file in a new local directory, which is not removed, because error messages refer to the log."""
    return Path(tempfile.gettempdir(), f"corpusvec-{uuid.uuid4().hex}", "spark.log")


def _strip_glob(location: Location) -> Location:
    return location if location.exists() else Location(location.root, re.sub(r"/[^/]*[*?\[].*", "", location.path))
