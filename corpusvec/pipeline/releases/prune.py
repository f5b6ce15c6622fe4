"""Deletes old releases, and the stage outputs and DataFrame copies that nothing remaining needs."""

import logging
import re

from corpusvec.errors import CorpusvecError
from corpusvec.files.run_layout import FIRST_STAGE
from corpusvec.pipeline.dataframe_input import prune_dataframes
from corpusvec.pipeline.run_directory import RunDirectory
from corpusvec.pipeline.stages import STAGE_ORDER
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import MANIFEST_FILE, StageOutput

logger = logging.getLogger(__name__)

# The files of an output of version 0.1, whose manifests do not list them.
_UNLISTED_OUTPUT_FILE = re.compile(
    r"part-.*\.parquet|_.*|report\.html|changes\.parquet|singular_values\.npy"
    r"|(contexts/)?((words|vectors)\.json|(matrix|counts)\.npy)"
)


def prune(run_directory: RunDirectory, keep: int) -> list[str]:
    """Delete all but the newest releases and the served one, and then whatever nothing remaining needs.

    Unfinished stages are kept, because they may contain days of parsing.

    Args:
        run_directory: The run directory, which the caller has locked.
        keep: The number of newest releases to keep.

    Returns:
        The deleted directories, relative to the run directory.

    Raises:
        CorpusvecError: `keep` is less than 1.
    """
    if keep < 1:
        raise CorpusvecError(f"keep must be at least 1, got {keep}")
    releases = run_directory.list_releases()
    retained_numbers = {*list(releases)[-keep:], run_directory.read_served_release_number()}
    old_releases = [
        release for number, release in releases.items() if number not in retained_numbers and _may_delete(release)
    ]
    outputs = [output for stage in STAGE_ORDER for output in run_directory.list_outputs(stage)]

    current_keys = run_directory.read_current_record()["stages"]
    needed = set(current_keys.values())
    for release in releases.values():
        if release not in old_releases:
            needed.update(release.manifest["needs"].values())
    if "vectors" not in current_keys:  # The last run stopped early, so nothing has replaced the earlier vectors.
        needed.update(output.key for output in outputs if output.manifest["stage"] in ("vectors", "retrofitted"))
    for output in reversed(outputs):
        if output.key in needed:
            needed.update(output.manifest["needs"].values())

    unneeded = old_releases + [output for output in outputs if output.key not in needed and _may_delete(output)]
    for output in unneeded:
        run_directory.delete_output(output)
    deleted_copies = prune_dataframes(run_directory, run_directory.list_outputs(FIRST_STAGE))
    return [output.key for output in unneeded] + deleted_copies


def _may_delete(output: StageOutput) -> bool:
    if foreign := _find_foreign_entries(output):
        logger.warning("%s is not deleted, because %s was not written by a run", output.key, foreign[0])
    return not foreign


def _find_foreign_entries(output: StageOutput) -> list[Location]:
    """Return the files that the user has added to an output, and the links, which may lead to another run's."""
    directory = output.folder
    if links := [location for location in (directory.parent, directory) if location.is_link()]:
        return links
    manifest = output.manifest
    listed = {*manifest["parts"], *manifest["files_written"], MANIFEST_FILE} if "files_written" in manifest else None

    def is_foreign(entry: Location) -> bool:
        name = entry.relative_to(directory)
        is_written = name in listed if listed else _UNLISTED_OUTPUT_FILE.fullmatch(name)
        return entry.is_link() or not (is_written or entry.is_directory())

    return list(filter(is_foreign, directory.list_children(recursive=True)))
