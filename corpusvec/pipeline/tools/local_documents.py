"""Reads, cleans and deduplicates a recipe's documents in the current process, without an executor."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stages.documents.deduplication import remove_duplicates
from corpusvec.pipeline.stages.documents.parts import write_document_parts
from corpusvec.readers.choices import audit_reading
from corpusvec.readers.documents import DOCUMENTS_SCHEMA, clean_texts, read_records, select_documents
from corpusvec.readers.preflight import open_corpus
from corpusvec.readers.record_stats import RecordCounts
from corpusvec.readers.splits import Split
from sparkutils.storage.location import Location
from sparkutils.storage.parquet import read_part
from sparkutils.temporary import open_temporary_directory


def read_local_documents(recipe: Recipe, summary: dict[str, Any] | None = None) -> Iterator[pa.RecordBatch]:
    """Read a recipe's inputs. With deduplication, the entire input is read before the first batch is yielded.

    Args:
        recipe: The inputs and their settings.
        summary: Receives the result of `audit_reading`, and the counts `read` and `dropped`.

    Yields:
        Batches of documents, in the order of the inputs.

    Raises:
        CorpusvecError: An input cannot be used, or has too many bad records.
    """
    settings = recipe.documents
    lang = recipe.text.lang
    summary = {} if summary is None else summary
    readers = open_corpus(recipe.inputs, settings).readers
    splits = list(map(Split, readers))

    def check_counts(counts: RecordCounts) -> None:
        counts.check_limits(settings.max_bad_share)
        summary.update(audit_reading(readers, counts, lang), read=counts.read.total(), dropped=counts.dropped)

    if not settings.deduplicate:
        counts = RecordCounts()
        yield from filter(len, map(select_documents, read_records(splits, lang, counts, continue_on_error=True)))
        check_counts(counts)
        return
    with open_temporary_directory() as scratch:
        directory = Location.parse(scratch)
        parts, counts = write_document_parts(directory, lang, DOCUMENTS_SCHEMA, clean_texts, (0, splits))
        check_counts(counts)
        summary["dropped"] += remove_duplicates(None, directory, parts)
        for file in (file for part in parts for file in (part.documents, part.unique) if file.exists()):
            yield from read_part(file)
