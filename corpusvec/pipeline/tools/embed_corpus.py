"""Embeds every record of a corpus in parallel and writes the embeddings as Parquet."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.executors import ExecutorName
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.table_input import TableCopies, split_inputs
from corpusvec.pipeline.tools.kept_columns import KEPT_COLUMN, KeptColumns
from corpusvec.pipeline.tools.record_ids import with_record_ids
from corpusvec.pipeline.tools.table_job import Inputs, load_worker_vectors, open_table_job, to_path_list
from corpusvec.readers.choices import audit_reading
from corpusvec.readers.discovery import find_files
from corpusvec.readers.documents import locate_bad_records, read_records
from corpusvec.readers.preflight import open_files
from corpusvec.readers.record_stats import RecordCounts
from corpusvec.readers.settings import DocumentSettings
from corpusvec.readers.splits import Split, plan_tasks
from corpusvec.vectors import Vectors
from corpusvec.vectors.api import get_embedder
from sparkutils.storage.location import Location
from sparkutils.storage.parquet import write_part

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_VECTOR_TYPE = pa.list_(pa.field("element", pa.float32(), nullable=False))
EMBEDDINGS = pa.schema({"id": pa.string(), "embedding": _VECTOR_TYPE, "source": pa.string(), "empty": pa.string()})

NO_WORD = "no_word"
_FLOATS_PER_BATCH = 4 << 20
_BATCHES_PER_PART = 64  # A part has at most 1 GiB of vectors.
_PARQUET_OPTIONS = {"compression": {"id": "snappy", "source": "snappy"}, "use_dictionary": ["source", "empty"]}


class EmbeddingSummary(NamedTuple):
    """The result of `embed_corpus`."""

    rows: int
    """The number of rows written."""
    empty: dict[str, int]
    """The number of rows with a zero vector, by reason."""
    skipped_files: dict[str, str]
    """The reason why each skipped input file was not read, by path."""
    reading: dict[str, Any]
    """The formats, encodings and text fields that were detected, and the files that lost much of their prose."""


def embed_corpus(
    vectors: Vectors | str | PathLike[str],
    inputs: Inputs,
    out: str | PathLike[str],
    *,
    keep_columns: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    executor: ExecutorName = "auto",
    master: str | None = None,
    spark: "SparkSession | None" = None,
) -> EmbeddingSummary:
    """Write a Parquet table with the columns `id`, `embedding`, `source` and `empty`, and one row for each record.

    Args:
        vectors: The vectors, or their path.
        inputs: Files, directories or globs, in any format that `run` reads, or `table:NAME` for a table in Spark's
            catalog.
        out: A new or empty output directory.
        keep_columns: Input columns or partition columns to copy to the output. One named `id` or `source` replaces
            that output column.
        settings: Settings of the `documents` group, such as `{"documents.text_column": "body"}`.
        executor: Where tasks run: `"auto"`, `"local"` or `"spark"`.
        master: A Spark master URL.
        spark: A Spark session to use, which is left open.

    Returns:
        The row counts, the skipped files and the detected formats.

    Raises:
        CorpusvecError: An input or a setting is invalid, too many records are bad, or `out` is not empty.

    Example:
        >>> corpusvec.embed_corpus("out/en", "posts.jsonl", "out/embeddings").rows
    """
    overrides = {key.removeprefix("documents."): value for key, value in (settings or {}).items()}
    document_settings = DocumentSettings.build(overrides)
    keep_columns = list(dict.fromkeys([keep_columns] if isinstance(keep_columns, str) else keep_columns))
    if reserved := [name for name in keep_columns if name.lower() in ("embedding", "empty")]:
        raise CorpusvecError(f"the column {reserved[0]!r} cannot be kept, because the output has one of that name")
    tables, paths = split_inputs(to_path_list(inputs))
    # The copies of the tables do not exist yet, and `per_input` may name them.
    listing_settings = document_settings.model_copy(update={"per_input": ()}) if tables else document_settings
    files, skipped = find_files(paths, listing_settings) if paths or not tables else ([], {})
    vectors = vectors if isinstance(vectors, Vectors) else Vectors.load(vectors)
    input_files = [file.location for file in files]
    with open_table_job(
        "corpusvec embed", vectors, out, reads=input_files, tables=tables, executor=executor, master=master, spark=spark
    ) as job:
        if tables:
            recipe = job.table_copies.substitute(
                Recipe(inputs=tuple(to_path_list(inputs)), documents=document_settings)
            )
            files, skipped = find_files(recipe.inputs, recipe.documents)
            skipped = {file: reason for file, reason in skipped.items() if not file.is_within(job.vectors.parent)}
        corpus = open_files(files, skipped, document_settings, job.executor.map)
        kept = KeptColumns.from_readers(keep_columns, corpus.readers, job.executor.map) if keep_columns else None
        tasks = with_record_ids(
            plan_tasks(corpus.readers, job.executor.slots, document_settings.split_bytes), job.executor.map, kept
        )
        counts = RecordCounts()
        embed_task = partial(_embed_task, job.vectors, job.output_directory, job.table_copies)
        for task_counts in job.executor.map(embed_task, enumerate(tasks)):
            counts.add(task_counts)
        if counts.bad or not counts.read.total():  # Empty texts alone are not an error here.
            locate_bad_records(corpus.readers, counts, document_settings.max_bad_share)
            counts.check_limits(document_settings.max_bad_share)
        reading = audit_reading(corpus.readers, counts, get_embedder(vectors).splitter.rules.lang)
    skipped_files = {str(file): reason for file, reason in corpus.skipped.items()}
    return EmbeddingSummary(counts.read.total(), dict((+counts.dropped).most_common()), skipped_files, reading)


def _embed_task(
    vectors_location: Location, output_directory: Location, table_copies: TableCopies, task: tuple[int, Sequence[Split]]
) -> RecordCounts:
    """Embed the splits of one task, write them as parts in `output_directory`, and return the record counts."""
    task_index, splits = task
    counts = RecordCounts()
    batches = _iter_embedding_batches(load_worker_vectors(vectors_location), splits, table_copies, counts)
    for part_index, first_batch in enumerate(batches):
        part = chain([first_batch], islice(batches, _BATCHES_PER_PART - 1))
        write_part(
            output_directory / f"part-{task_index:06}-{part_index:04}.parquet",
            first_batch.schema,
            part,
            **_PARQUET_OPTIONS,
        )
    return counts


def _iter_embedding_batches(
    vectors: Vectors, splits: Sequence[Split], table_copies: TableCopies, counts: RecordCounts
) -> Iterator[pa.RecordBatch]:
    """Yield batches of `EMBEDDINGS` and the kept columns for the records of `splits`, and update `counts`."""
    batch_size = max(1, _FLOATS_PER_BATCH // vectors.dim)
    for records in read_records(splits, get_embedder(vectors).splitter.rules.lang, counts):
        for batch in (records.slice(offset, batch_size) for offset in range(0, len(records), batch_size)):
            # The readers have cleaned the texts already. CoNLL-U records are already tokenized.
            is_conllu = pc.equal(batch["markup"], "conllu")
            texts = pc.if_else(is_conllu, "", batch["text"]) if is_conllu.true_count else batch["text"]
            matrix = vectors.embed(texts, markup="plain")
            if is_conllu.true_count:
                matrix[np.asarray(is_conllu)] = vectors.embed(batch["text"].filter(is_conllu), markup="conllu")
            empty_reasons = pc.coalesce(batch["dropped"], pc.if_else(np.vecdot(matrix, matrix) == 0, NO_WORD, None))
            counts.dropped[NO_WORD] += batch["dropped"].null_count - empty_reasons.null_count
            offsets = np.arange(len(matrix) + 1, dtype=np.int32) * vectors.dim
            embeddings = pa.ListArray.from_arrays(offsets, matrix.ravel(), _VECTOR_TYPE)
            sources = _name_sources(batch["source"], table_copies) if table_copies.paths else batch["source"]
            output = pa.record_batch([batch["id"], embeddings, sources, empty_reasons], schema=EMBEDDINGS)
            yield _add_kept_columns(output, batch[KEPT_COLUMN]) if KEPT_COLUMN in batch.schema.names else output


def _name_sources(sources: pa.Array, table_copies: TableCopies) -> pa.Array:
    distinct = sources.dictionary_encode()
    return pa.array(map(table_copies.to_table_names, distinct.dictionary.to_pylist())).take(distinct.indices)


def _add_kept_columns(output: pa.RecordBatch, kept: pa.StructArray) -> pa.RecordBatch:
    """Append the fields of `kept`. One that has an output column's name replaces it. Spark ignores letter case."""
    for field, values in zip(kept.type, kept.flatten(), strict=True):
        index = output.schema.get_field_index(field.name.lower()) if field.name.lower() in EMBEDDINGS.names else -1
        output = output.append_column(field, values) if index < 0 else output.set_column(index, field, values)
    return output
