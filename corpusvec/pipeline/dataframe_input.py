"""The Parquet copies of DataFrames that a run directory keeps as its input."""

import re
import uuid
from collections.abc import Iterable
from typing import TYPE_CHECKING

from corpusvec.errors import CorpusvecError
from corpusvec.files.run_layout import DATAFRAME_NAME, list_children
from corpusvec.pipeline.run_directory import RunDirectory
from sparkutils.executors.connect import check_shared_path
from sparkutils.storage import locks
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# Spark's parts, their checksum files, and its commit markers.
_SPARK_OUTPUT_NAME = re.compile(r"\.?part-.*\.parquet(\.crc)?|\.?_.*")


def store_dataframe(dataframe: "DataFrame", run_directory: RunDirectory, *, compare_first: bool = False) -> Location:
    """Write a DataFrame as Parquet. An earlier copy of the same rows is used instead, so that every stage is reused.

    Args:
        dataframe: The corpus.
        run_directory: The run directory, which the caller has not locked.
        compare_first: Whether to look for an earlier copy before writing one, which evaluates `dataframe` once more.

    Returns:
        The directory of the copy.

    Raises:
        CorpusvecError: The run directory cannot be locked, or its input directory contains the user's files.
    """
    parent = run_directory.input_directory
    for entry in list_children(parent):
        if not (DATAFRAME_NAME.fullmatch(entry.name) or entry.is_temporary_file()):
            raise CorpusvecError(f"{entry} already exists and was not written by a run: use another output directory")
    with run_directory.lock():
        if compare_first and list_children(parent) and (copy := _find_copy(_get_pointer(dataframe, parent))):
            return copy
        copy = parent / uuid.uuid4().hex
        write_dataframe(dataframe, copy)
        # The copy is hashed, because a second evaluation of the DataFrame might give other rows.
        pointer = _get_pointer(dataframe.sparkSession.read.parquet(_get_spark_url(copy)), parent)
        if previous_copy := _find_copy(pointer):
            copy.delete()
            return previous_copy
        pointer.write(copy.name.encode())
        return copy


def write_dataframe(dataframe: "DataFrame", directory: Location) -> None:
    """Have Spark write `dataframe` as Parquet to the new `directory`. Raises `JobError` if that is not shared."""
    dataframe.write.parquet(_get_spark_url(directory))
    check_shared_path(directory)


def _get_spark_url(location: Location) -> str:
    return f"file://{location}" if location.is_local else str(location)


def _get_pointer(dataframe: "DataFrame", parent: Location) -> Location:
    """Return the file that names the copy of these rows. Its own name is a hash that ignores their order."""
    # An SQL expression works on any session, whereas `pyspark.sql.functions` follows the process's global mode.
    [(hash_sum,)] = dataframe.selectExpr("sum(cast(xxhash64(to_json(struct(*))) as decimal(38)))").collect()
    return parent / f"{int(hash_sum or 0) % 2**64:016x}.txt"


def _find_copy(pointer: Location) -> Location | None:
    return copy if pointer.exists() and (copy := pointer.parent / pointer.read().decode()).exists() else None


def prune_dataframes(run_directory: RunDirectory, documents: Iterable[StageOutput]) -> list[str]:
    """Delete the copies that none of `documents` was read from. A copy to which the user has added files is kept.

    Args:
        run_directory: The run directory, which the caller has locked.
        documents: The outputs of the documents stage that remain.

    Returns:
        The deleted directories, relative to the run directory.
    """
    parent = run_directory.input_directory
    if parent.is_link():
        return []
    # Manifests have absolute paths. Only the directory name is compared, since the run may have been moved.
    needed = {Location.parse(path).parent.name for output in documents for path, *_ in output.manifest["files"]}
    entries = [entry for entry in list_children(parent) if DATAFRAME_NAME.fullmatch(entry.name) and not entry.is_link()]
    unneeded = {entry.name: entry for entry in entries if entry.name not in needed and _is_spark_output(entry)}
    pointers = [entry for entry in entries if entry.name.endswith(".txt") and entry.get_info().is_file]
    locks.check_lock_held(run_directory.root)
    # Pointers are deleted first, so that a partly deleted copy is never reused.
    for pointer in pointers:
        if pointer.read().decode(errors="replace") in unneeded:
            pointer.delete()
    for copy in unneeded.values():
        copy.delete()
    return [copy.relative_to(run_directory.root) for copy in unneeded.values()]


def _is_spark_output(directory: Location) -> bool:
    return directory.is_directory() and all(
        _SPARK_OUTPUT_NAME.fullmatch(entry.name) for entry in directory.list_children()
    )
