"""Inputs of the form `table:NAME`, which Spark reads from its catalog.

A job reads a Parquet copy of the table, so that the cluster's own readers handle Hive, ORC, Delta, Iceberg and views.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from corpusvec.errors import CorpusvecError
from corpusvec.files.run_layout import LOGS_DIRECTORY
from corpusvec.pipeline.dataframe_input import store_dataframe, write_dataframe
from corpusvec.pipeline.executors import create_spark_executor
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.run_directory import RunDirectory, choose_log_path
from sparkutils.executors.download import download_dataframe
from sparkutils.executors.spark_tasks import find_failure_cause
from sparkutils.storage.location import Location
from sparkutils.temporary import open_temporary_directory

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_TABLE_PREFIX = "table:"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableCopies:
    """The Parquet copies of the tables among a job's inputs."""

    paths: Mapping[str, str] = field(default_factory=dict)
    """The path of each copy, by its input `table:NAME`."""

    def to_paths(self, inputs: Iterable[str]) -> list[str]:
        """Return `inputs` with each table replaced by its copy."""
        return [self.paths.get(name, name) for name in inputs]

    def to_table_names(self, text: str) -> str:
        """Return `text` with each path of a copy, or of a file in it, replaced by `table:NAME`."""
        for table, path in self.paths.items():
            text = table.join(re.split(rf"{re.escape(path)}(?:/[\w.-]*\w)?", text))
        return text

    def substitute(self, recipe: Recipe) -> Recipe:
        """Return `recipe` with the copies as its inputs."""
        return _rename_inputs(recipe, self.paths)

    def restore(self, recipe: Recipe) -> Recipe:
        """Undo `substitute` on `recipe`."""
        return _rename_inputs(recipe, {path: table for table, path in self.paths.items()})

    @contextmanager
    def rename_in_errors(self) -> Iterator[None]:
        """Apply `to_table_names` to the message of a `CorpusvecError` of the block."""
        try:
            yield
        except CorpusvecError as error:
            if (message := self.to_table_names(str(error))) == str(error):
                raise
            raise CorpusvecError(message) from None


def split_inputs(inputs: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the distinct tables among `inputs`, and the paths."""
    tables = [name for name in dict.fromkeys(inputs) if name.startswith(_TABLE_PREFIX)]
    return tables, [name for name in inputs if not name.startswith(_TABLE_PREFIX)]


@contextmanager
def open_catalog_session(master: str | None, spark: "SparkSession | None", log_path: Path) -> Iterator["SparkSession"]:
    """Yield `spark`, or else a classic or Connect session for `master` that logs to `log_path`."""
    with create_spark_executor(log_path=log_path, master=master, spark=spark, reads_catalog=True) as executor:
        yield executor.spark


@contextmanager
def open_table(spark: "SparkSession", table: str) -> Iterator["DataFrame"]:
    """Yield the DataFrame of the input `table` in `spark`, and raise Spark's errors as a `CorpusvecError`."""
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    logger.info("reading %s through Spark", table)
    try:
        yield spark.table(table.removeprefix(_TABLE_PREFIX))
    except (Py4JJavaError, PySparkException) as error:
        raise CorpusvecError(f"{table} cannot be read: {find_failure_cause(str(error))}") from None


def describe_table(spark: "SparkSession", table: str) -> str:
    """Read one row of the input `table` through `spark`, and return the names of its columns."""
    with open_table(spark, table) as dataframe:
        dataframe.head()
        return f"columns {', '.join(dataframe.columns)}"


def copy_tables(spark: "SparkSession", tables: Sequence[str], directory: Location) -> TableCopies:
    """Have `spark` write each of `tables` to a new subdirectory of `directory`."""
    copies = {table: directory / f"table-{index:04}" for index, table in enumerate(tables)}
    for table, copy in copies.items():
        with open_table(spark, table) as dataframe:
            write_dataframe(dataframe, copy)
    return TableCopies({table: str(copy) for table, copy in copies.items()})


@contextmanager
def store_tables(
    inputs: Sequence[str], run_directory: RunDirectory, *, master: str | None, spark: "SparkSession | None"
) -> Iterator[tuple[TableCopies, "SparkSession | None"]]:
    """Keep a copy of each table among `inputs` in a run directory. An unchanged table is read once, and not written.

    Args:
        inputs: The inputs of a run.
        run_directory: The run directory, which the caller has not locked.
        master: A Spark master URL.
        spark: A Spark session to use, which is left open.

    Yields:
        The copies, and the session for the run's tasks. Without tables, that is `spark`, and Spark is not started.

    Raises:
        CorpusvecError: A table cannot be read, or the run directory cannot be used.
    """
    tables, _ = split_inputs(inputs)
    if not tables:
        yield TableCopies(), spark
        return
    with ExitStack() as stack:
        with run_directory.lock():  # A new JVM writes its log there.
            log_path = choose_log_path(run_directory.root / LOGS_DIRECTORY)
            session = stack.enter_context(open_catalog_session(master, spark, log_path))
        paths = {}
        for table in tables:
            with open_table(session, table) as dataframe:
                paths[table] = str(store_dataframe(dataframe, run_directory, compare_first=True))
        with (copies := TableCopies(paths)).rename_in_errors():
            yield copies, session


@contextmanager
def download_tables(inputs: Sequence[str]) -> Iterator[TableCopies]:
    """Yield temporary local copies of the tables among `inputs`, for a command that has no output directory."""
    tables, _ = split_inputs(inputs)
    if not tables:
        yield TableCopies()
        return
    with open_temporary_directory() as directory:
        paths = {table: directory / f"table-{index}.parquet" for index, table in enumerate(tables)}
        with open_catalog_session(None, None, directory / "spark.log") as spark:
            for table, path in paths.items():
                with open_table(spark, table) as dataframe:
                    download_dataframe(dataframe, path)
        with (copies := TableCopies({table: str(path) for table, path in paths.items()})).rename_in_errors():
            yield copies


def _rename_inputs(recipe: Recipe, names: Mapping[str, str]) -> Recipe:
    """Replace the keys of `names` with their values in `inputs` and in the patterns of `documents.per_input`."""
    if not names:
        return recipe
    changes: dict[str, object] = {"inputs": tuple(names.get(name, name) for name in recipe.inputs)}
    if overrides := recipe.documents.per_input:
        renamed = (entry.model_copy(update={"match": names.get(entry.match, entry.match)}) for entry in overrides)
        changes["documents"] = recipe.documents.model_copy(update={"per_input": tuple(renamed)})
    return recipe.model_copy(update=changes)
