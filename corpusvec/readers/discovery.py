"""Expands input paths, directories and glob patterns into corpus files, each with its settings."""

import fnmatch
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from corpusvec.errors import CorpusvecError
from corpusvec.files.run_layout import RunLayout, is_run_leftover
from corpusvec.readers.settings import MB, DocumentSettings, InputSettings
from corpusvec.readers.tables import hugging_face
from corpusvec.readers.tables.delta import LOG_DIRECTORY, DeltaFile, load_snapshot
from corpusvec.readers.tables.detection import DATA_FILE_SUFFIXES, DELTA, create_table_finder
from sparkutils.storage.location import Location

_GLOB = re.compile(r"[*?\[]")
_SIDE_DIRECTORIES = re.compile(rf"\..*|_temporary|__macosx|{LOG_DIRECTORY}", re.IGNORECASE)
_SIDE_FILES = re.compile(
    r"""
      \..* | ~\$.* | thumbs\.db | desktop\.ini
    | _success | _(common_)?metadata | _manifest\.json | _(started|committed)_.*
    | .*multistream.*-index.*\.txt.* | .*wik.*-rss\.xml | .*wik.*\.sql\.gz | dump(status|runinfo)\.(json|txt)
    | (.*[-_.])?(md5|sha\d+)sums?(\.(txt|json|asc|sig|gpg))? | .*\.(md5|sha\d+|crc) | dataset_infos?\.json
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Files with these names may be corpus, so each has a reason of its own and is named in the output.
_DOCUMENTATION = re.compile(r"(readme|licen[cs]e)(\.(md|txt|rst))?", re.IGNORECASE)
_METADATA = re.compile(
    r"checksums?(\.(txt|json))?|(robots|requirements|not_downloaded|user_id_list)\.txt|.*_word_freq\.json",
    re.IGNORECASE,
)
# Not .sh, .ts or .pl: parallel corpora end in a language code.
_CODE = re.compile(r".*\.(s?css|less|[mc]?js|[jt]sx|map|svg|eps|py|ipynb|ya?ml|toml|ini|cfg|sql(\.gz)?)", re.IGNORECASE)

_SKIP_REASONS_BY_NAME = {
    _DOCUMENTATION: "documentation, by its name",
    _METADATA: "metadata, by its name",
    _CODE: "code",
}

SIDE_FILE = "a side file"
EXCLUDED = "excluded"
NOT_IN_SNAPSHOT = "not in the current snapshot of its Delta table"
SkippedFiles = dict[Location, str]
"""The skipped files, each with a reason that completes the sentence "FILE is ..."."""


@dataclass(frozen=True)
class InputFile:
    """A corpus file as it was listed, with its size in bytes and its settings."""

    location: Location
    size: int
    settings: InputSettings
    max_record_bytes: int
    name: str = ""
    """The path relative to the common parent directory of all inputs."""
    mtime_ns: int | None = None
    """Its modification time when it was listed, if the file system has one."""
    delta: DeltaFile | None = None
    """Set for a data file of a Delta table."""

    def __str__(self) -> str:
        return str(self.location)


class _Entry(NamedTuple):
    location: Location
    kind: int
    """A file type from `stat`, such as `S_IFDIR`. A broken symbolic link is `S_IFLNK`."""
    size: int
    mtime_ns: int | None = None


def find_files(inputs: Sequence[str], settings: DocumentSettings) -> tuple[list[InputFile], SkippedFiles]:
    """List the corpus files. Only the logs of Delta tables are opened.

    Args:
        inputs: Files, directories and glob patterns.
        settings: The exclusions, and the settings of the files.

    Returns:
        The corpus files, each once and in the order named, and the skipped files with their reasons.

    Raises:
        CorpusvecError: An input does not exist, has no corpus file, or is a table that cannot be read.
    """
    if not inputs:
        raise CorpusvecError("no input: name the corpus with --input, or with `inputs` in the recipe")
    search = _FileSearch(settings.exclude)
    errors = []
    for name in inputs:
        try:
            # A shell expands a glob into names, so only a single input is exempt from the skip rules.
            search.add(Location.parse(name), is_only_input=len(inputs) == 1)
        except CorpusvecError as error:
            errors.append(str(error))
    if errors:
        raise CorpusvecError("\n".join(errors))
    delta_files = search.apply_table_snapshots()
    if not search.entries:
        raise build_empty_corpus_error(", ".join(inputs[:3]), search.skipped)
    get_settings = _create_settings_lookup(settings, list(search.entries))
    max_record_bytes = settings.max_record_mb * MB
    prefix_length = len(os.path.commonpath(search.directories).rstrip("/")) + 1
    files = [
        InputFile(
            file,
            entry.size,
            get_settings(file),
            max_record_bytes,
            file.path[prefix_length:],
            entry.mtime_ns,
            delta_files.get(file),
        )
        for file, entry in search.entries.items()
    ]
    return files, search.skipped


def build_empty_corpus_error(input_names: str, skipped: SkippedFiles) -> CorpusvecError:
    """Build the error for `input_names` that contain no corpus file, with the reasons of the first `skipped` files."""
    causes = "; ".join(f"{file} is {reason}" for file, reason in list(skipped.items())[:5])
    return CorpusvecError(
        f"the corpus is empty: {input_names} contains no corpus file" + (f" ({causes})" if causes else "")
    )


class _FileSearch:
    """Collects the files of successive inputs."""

    def __init__(self, exclude: Sequence[str]) -> None:
        self.entries: dict[Location, _Entry] = {}
        self.skipped: SkippedFiles = {}
        self.directories: set[str] = set()
        """The input directories, and the parent directories of the input files."""
        self._exclusion_matchers = [_compile_matcher(match) for match in exclude]
        self._visited_directories: dict[Location, Location] = {}

    def add(self, location: Location, *, is_only_input: bool) -> None:
        """Add the file, directory or pattern at `location`. With `is_only_input`, a file is never skipped."""
        entry = _stat_entry(location)
        if entry is None:
            self._add_pattern(location)
        elif stat.S_ISDIR(entry.kind):
            if RunLayout(location).contains_run():
                raise CorpusvecError(f"{location} is the output directory of a run and cannot be an input")
            self.directories.add(location.path or "/")
            for child in self._list_children(location):
                self._add_entry(child)
        elif entry.kind not in (stat.S_IFREG, stat.S_IFLNK):
            raise CorpusvecError(
                f"{location} is a pipe, socket or device, which cannot be read twice: save its content to a file"
            )
        else:
            self.directories.add(location.parent.path)
            if is_only_input:
                self.entries[location] = entry
            else:
                self._add_entry(entry)

    def apply_table_snapshots(self) -> dict[Location, DeltaFile]:
        """Keep of each Delta table only the live data files, and return what its log says about them.

        Raises:
            CorpusvecError: A file belongs to an Iceberg or Hudi table, or a live data file is missing.
        """
        find_table = create_table_finder()
        resolve = cache(Location.resolve)
        listed_roots = {resolve(file.parent) for file in self.skipped if file.name == LOG_DIRECTORY}
        directories = listed_roots | {
            resolve(file.parent) for file in self.entries if file.name.endswith(DATA_FILE_SUFFIXES)
        }
        tables = sorted({table for directory in directories if (table := find_table(directory))})
        if not tables:
            return {}
        for root, format_name in tables:
            if format_name != DELTA:
                raise CorpusvecError(
                    f"{root} is an Apache {format_name} table, whose data files include deleted and superseded rows: "
                    "read it through Spark's catalog with --input table:NAME, or export it to plain Parquet"
                )
        snapshots = {root: load_snapshot(root) for root, _ in tables}
        delta_files = {}
        listed_files = {resolve(file.parent) / file.name for file in [*self.entries, *self.skipped]}
        for file in list(self.entries):
            directory = resolve(file.parent)
            if (table := find_table(directory)) and table.location in snapshots:
                if delta_file := snapshots[table.location].get(directory / file.name):
                    delta_files[file] = delta_file
                else:
                    del self.entries[file]
                    self.skipped[file] = SIDE_FILE if _is_table_metadata(file) else NOT_IN_SNAPSHOT
        for root in sorted(listed_roots & snapshots.keys()):
            for file in sorted(snapshots[root].keys() - listed_files):
                if (entry := _stat_entry(file)) is None:
                    raise CorpusvecError(f"{file} is missing, but is in the current snapshot of the Delta table {root}")
                if not file.is_within(root):  # The table is a shallow clone.
                    self.entries[file] = entry
                    delta_files[file] = snapshots[root][file]
        return delta_files

    def _add_pattern(self, pattern: Location) -> None:
        from wcmatch import glob

        segments = pattern.path.strip("/").split("/")
        literal_count = next((index for index, segment in enumerate(segments) if _GLOB.search(segment)), None)
        if literal_count is None:
            raise CorpusvecError(f"{pattern}: no such file or directory")
        base_directory = Location(pattern.root, "/" + "/".join(segments[:literal_count]))
        segments = segments[literal_count:]
        # The library only matches, since it can list neither HDFS nor S3.
        flags = glob.GLOBSTAR | glob.DOTGLOB
        full_glob = glob.compile("/".join(segments), flags=flags)
        ancestor_glob = glob.compile(["/".join(segments[:end]) for end in range(1, len(segments))], flags=flags)

        def iter_matches(directory: Location) -> Iterator[_Entry]:
            for entry in self._list_children(directory):
                path = entry.location.relative_to(base_directory)
                if full_glob.match(path):
                    yield entry
                elif stat.S_ISDIR(entry.kind) and ancestor_glob.match(path) and not self._get_skip_reason(entry):
                    yield from iter_matches(entry.location)

        matching_entries = list(iter_matches(base_directory)) if base_directory.is_directory() else []
        if not matching_entries:
            raise CorpusvecError(f"{pattern}: no file matches this pattern")
        self.directories.add(base_directory.path)
        for entry in matching_entries:
            self._add_entry(entry)

    def _add_entry(self, entry: _Entry) -> None:
        if reason := self._get_skip_reason(entry):
            self.skipped[entry.location] = reason
        elif stat.S_ISDIR(entry.kind):
            for child in self._list_children(entry.location):
                self._add_entry(child)
        else:
            self.entries[entry.location] = entry

    def _get_skip_reason(self, entry: _Entry) -> str | None:
        location = entry.location
        name = location.name
        if any(is_excluded(location) for is_excluded in self._exclusion_matchers):
            return EXCLUDED
        is_directory = stat.S_ISDIR(entry.kind)
        if (_SIDE_DIRECTORIES if is_directory else _SIDE_FILES).fullmatch(name) or is_run_leftover(location):
            return SIDE_FILE
        if hugging_face.is_bookkeeping(location):
            return SIDE_FILE
        if hugging_face.is_derived_data(location):
            return "a temporary result of Hugging Face's datasets"
        if entry.kind in (stat.S_IFREG, stat.S_IFLNK):
            return next((reason for names, reason in _SKIP_REASONS_BY_NAME.items() if names.fullmatch(name)), None)
        if not is_directory:
            return "a pipe, socket or device"
        if name == "node_modules":
            return "code"
        resolved = location.resolve()
        if (
            location.parent.resolve().is_within(resolved)
            or self._visited_directories.get(resolved, location) != location
        ):
            return "a second way into a folder"
        return "the output of a run" if RunLayout(location).contains_run() else None

    def _list_children(self, directory: Location) -> list[_Entry]:
        self._visited_directories.setdefault(directory.resolve(), directory)
        if not directory.is_local:
            return [
                _Entry(child, stat.S_IFREG if info.is_file else stat.S_IFDIR, info.size or 0, info.mtime_ns)
                for child, info in directory.list_with_info().items()
            ]
        try:
            names = sorted(os.listdir(directory.path))
        except OSError as error:
            raise CorpusvecError(f"{directory} cannot be listed: {error.strerror}") from None
        return list(filter(None, (_stat_entry(directory / name) for name in names)))


def _is_table_metadata(file: Location) -> bool:
    return file.name.startswith("deletion_vector_") or file.parent.name in (LOG_DIRECTORY, "_change_data")


def _stat_entry(location: Location) -> _Entry | None:
    """Return None if `location` is missing. Local paths use `os.stat`, as pyarrow reports no pipes or broken links."""
    if not location.is_local:
        info = location.get_info()
        kind = stat.S_IFREG if info.is_file else stat.S_IFDIR
        return _Entry(location, kind, info.size or 0, info.mtime_ns) if info.is_file or location.exists() else None
    try:
        status = os.stat(location.path)
    except OSError:
        return _Entry(location, stat.S_IFLNK, 0) if location.is_link() else None
    return _Entry(location, stat.S_IFMT(status.st_mode), status.st_size, status.st_mtime_ns)


def _compile_matcher(path_pattern: str) -> Callable[[Location], bool]:
    """Return a predicate for whether `path_pattern` matches a file or a parent directory, in full or after a slash."""
    full_path = f"{Location.parse(path_pattern)}/"
    pattern = re.compile("|".join(map(fnmatch.translate, (f"*/{path_pattern.strip('/')}/*", f"{full_path}*"))))
    return lambda file: f"{file}/".startswith(full_path) or bool(pattern.match(f"{file}/"))


def _create_settings_lookup(
    settings: DocumentSettings, files: Sequence[Location]
) -> Callable[[Location], InputSettings]:
    """Map files to settings. Files that match the same overrides share one object, which keeps the tasks small."""
    matchers = [_compile_matcher(override.match) for override in settings.per_input]
    for override, matches in zip(settings.per_input, matchers, strict=True):
        if not any(map(matches, files)):
            raise CorpusvecError(f"documents.per_input: no input file matches {override.match!r}")

    @cache
    def merge_settings(matched: tuple[bool, ...]) -> InputSettings:
        values = {name: getattr(settings, name) for name in InputSettings.model_fields}
        for override, applies in zip(settings.per_input, matched, strict=True):
            if applies:
                values |= override.model_dump(exclude_unset=True, exclude={"match"})
        return InputSettings(**values)

    return lambda file: merge_settings(tuple(matches(file) for matches in matchers))
