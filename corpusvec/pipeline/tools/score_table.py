"""Scores a Parquet table of sentence pairs in parallel."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation.sentence_pairs import TEXT_HEADER_PATTERN
from corpusvec.pipeline.executors import ExecutorName
from corpusvec.pipeline.table_input import split_inputs
from corpusvec.pipeline.tools.table_job import Inputs, load_worker_vectors, open_table_job, to_path_list
from corpusvec.sentences.model import SentenceModel
from corpusvec.sentences.scorer import SentenceScorer
from corpusvec.vectors import Vectors
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import format_part_name
from sparkutils.storage.parquet import add_utc_time_zone, write_part

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

SCORE_COLUMN = "similarity"
_ROWS_PER_TASK = 500_000
_ROWS_PER_BATCH = 20_000


@dataclass(frozen=True)
class _Task:
    """Rows `start` to `stop` of `file`, counted from the start of the first row group in `row_groups`."""

    file: Location
    row_groups: list[int]
    start: int
    stop: int
    columns: tuple[str, str]
    part: Location
    vectors: Location
    model: SentenceModel | None
    lang: str | None


def score_table(
    vectors: Vectors,
    inputs: Inputs,
    out: str | PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    model: SentenceModel | None = None,
    lang: str | None = None,
    executor: ExecutorName = "auto",
    master: str | None = None,
    spark: "SparkSession | None" = None,
) -> int:
    """Copy a Parquet table of sentence pairs, in order, with an added `similarity` column.

    Args:
        vectors: The word vectors.
        inputs: Parquet files, directories of them, or `table:NAME` for a table in Spark's catalog.
        out: A new or empty output directory.
        columns: The names of the two text columns. By default they are detected from the schema.
        model: A fitted sentence model. By default the scorer's untrained similarity is used.
        lang: The language of the texts. The default is that of `vectors`.
        executor: Where tasks run: `"auto"`, `"local"` or `"spark"`.
        master: A Spark master URL.
        spark: A Spark session to use, which is left open.

    Returns:
        The number of rows written. The similarity is null where either text is null.

    Raises:
        CorpusvecError: An input is not valid Parquet, its text columns are ambiguous, or `out` is not empty.

    Example:
        >>> corpusvec.score_table(corpusvec.load("out/en"), "pairs.parquet", "out/scored")
    """
    tables, paths = split_inputs(to_path_list(inputs))
    files = _open_files(paths, columns)
    with open_table_job(
        "corpusvec sentences",
        vectors,
        out,
        reads=list(files),
        tables=tables,
        executor=executor,
        master=master,
        spark=spark,
    ) as job:
        if tables:
            files = _open_files(job.table_copies.to_paths(to_path_list(inputs)), columns)
        row_count = sum(metadata.num_rows for metadata, _ in files.values())
        rows_per_task = min(_ROWS_PER_TASK, max(1, math.ceil(row_count / job.executor.slots)))
        row_ranges = [
            (file, text_columns, *row_range)
            for file, (metadata, text_columns) in files.items()
            for row_range in _split_row_ranges(metadata, rows_per_task)
        ]
        tasks = [
            _Task(
                file,
                row_groups,
                start,
                stop,
                text_columns,
                job.output_directory / format_part_name(index),
                job.vectors,
                model,
                lang,
            )
            for index, (file, text_columns, row_groups, start, stop) in enumerate(row_ranges)
        ]
        return sum(job.executor.map(_score_task, tasks))


def _open_files(
    paths: Sequence[str], columns: Sequence[str] | None
) -> dict[Location, tuple[pq.FileMetaData, tuple[str, str]]]:
    """Return the metadata and the two text columns of each Parquet file in `paths`."""
    files = {file: _read_metadata(file) for file in _find_parquet_files(paths)}
    return {
        file: (metadata, _select_text_columns(file, metadata.schema.to_arrow_schema(), columns))
        for file, metadata in files.items()
    }


def _find_parquet_files(inputs: Sequence[str]) -> list[Location]:
    """Expand the directories in `inputs`, skipping paths with a component that starts with `_` or `.`."""
    files = []
    for location in map(Location.parse, inputs):
        children = (
            [child for child in location.list_children(recursive=True) if child.get_info().is_file]
            if location.is_directory()
            else []
        )
        visible = [
            file
            for file in children
            if not any(hidden_prefix in file.path[len(location.path) :] for hidden_prefix in ("/_", "/."))
        ]
        if not location.exists() or (location.is_directory() and not visible):
            raise CorpusvecError(f"{location}: no Parquet file found")
        files += visible or [location]
    return files


def _read_metadata(file: Location) -> pq.FileMetaData:
    try:
        with file.open() as source:
            return pq.read_metadata(source)
    except pa.ArrowInvalid:
        raise CorpusvecError(f"{file} is not a complete Parquet file; for pairs in a text file, use --pairs") from None


def _select_text_columns(file: Location, schema: pa.Schema, requested_names: Sequence[str] | None) -> tuple[str, str]:
    def is_text(data_type: pa.DataType) -> bool:
        return (
            is_text(data_type.value_type)
            if pa.types.is_dictionary(data_type)
            else "string" in str(data_type).split("<")[0]
        )

    text_columns = [field.name for field in schema if is_text(field.type)]
    selected = requested_names or (
        text_columns
        if len(text_columns) == 2
        else [name for name in text_columns if TEXT_HEADER_PATTERN.fullmatch(name)]
    )
    if len(selected) != 2 or not set(selected) <= set(text_columns):
        raise CorpusvecError(
            f"{file}: name two of its text columns with --columns: {', '.join(text_columns) or 'it has none'}"
        )
    if SCORE_COLUMN in schema.names:
        raise CorpusvecError(f"{file} already has a column named {SCORE_COLUMN}: rename or drop it")
    return selected[0], selected[1]


def _split_row_ranges(metadata: pq.FileMetaData, rows_per_task: int) -> Iterator[tuple[list[int], int, int]]:
    """Yield `(row_groups, start, stop)` for ranges of at most `rows_per_task` rows, as `_Task` defines them."""
    group_offsets = np.cumsum([0, *(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))])
    for start in range(0, max(metadata.num_rows, 1), rows_per_task):
        stop = min(start + rows_per_task, metadata.num_rows)
        first_group = int(np.searchsorted(group_offsets, start, "right")) - 1
        end_group = int(np.searchsorted(group_offsets, stop))
        yield (
            list(range(first_group, end_group)),
            start - int(group_offsets[first_group]),
            stop - int(group_offsets[first_group]),
        )


@lru_cache(maxsize=1)
def _load_scorer(vectors: Location, lang: str | None) -> SentenceScorer:
    return SentenceScorer(load_worker_vectors(vectors), lang=lang, threads=1)


def _score_task(task: _Task) -> int:
    scorer = _load_scorer(task.vectors, task.lang)
    scorer.model = task.model

    def iter_scored_batches(table: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
        if not task.row_groups:
            return
        offset = 0
        for source_batch in table.iter_batches(_ROWS_PER_BATCH, task.row_groups, use_threads=False):
            batch = source_batch[max(task.start - offset, 0) : task.stop - offset]
            first, second = (batch[name].cast(pa.large_string()) for name in task.columns)
            is_null = np.asarray(first.is_null()) | np.asarray(second.is_null())
            yield batch.append_column(
                SCORE_COLUMN, pa.array(scorer.similarities(first, second), pa.float32(), mask=is_null)
            )
            offset += source_batch.num_rows
            if offset >= task.stop:
                return

    try:
        with task.file.open() as source:
            table = pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us")
            # Spark keeps its own schema in the metadata, and would not see the new column.
            schema = (
                add_utc_time_zone(table.schema_arrow, table)
                .remove_metadata()
                .append(pa.field(SCORE_COLUMN, pa.float32()))
            )
            return write_part(task.part, schema, (batch.cast(schema) for batch in iter_scored_batches(table)))
    except (CorpusvecError, pa.ArrowInvalid) as error:
        raise CorpusvecError(f"{task.file}: {error}") from None
