"""Cleans raw records and converts them to documents."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.formats.base import Reader
from corpusvec.readers.hashes import derive_seed, hash_texts
from corpusvec.readers.record_stats import RecordCounts
from corpusvec.readers.records import EMPTY
from corpusvec.readers.settings import MB
from corpusvec.readers.splits import Split
from corpusvec.readers.stream import FileRange, check_unchanged
from corpusvec.text.markup import UNKNOWN, clean_markup
from corpusvec.text.phrases.topics import extract_topics

DOCUMENTS_SCHEMA = pa.schema(
    [
        ("source", pa.string()),
        ("id", pa.string()),
        ("hash", pa.int64()),
        ("title", pa.string()),
        ("text", pa.string()),
        ("markup", pa.string()),
    ]
)

_MERGED_BYTES = 4 * MB
_LARGE_FILE_BYTES = 64 * MB
_LOCATING_BYTES = 4 * MB


class CleaningOptions(NamedTuple):
    """Everything besides the text that determines the result of cleaning."""

    markup: str
    lang: str
    namespaces: tuple[str, ...]


Cleaner = Callable[[pa.Array, pa.Array, CleaningOptions, RecordCounts], pa.Array]


def clean_texts(texts: pa.Array, raw_hashes: pa.Array, options: CleaningOptions, counts: RecordCounts) -> pa.Array:
    """Remove the markup from texts. This is the default `Cleaner`.

    Args:
        texts: The raw texts.
        raw_hashes: Their hashes. Equal hashes give equal results, so another `Cleaner` may use them as cache keys.
        options: The markup, language and namespaces.
        counts: Updated with the cleaned records and the dropped templates.

    Returns:
        The cleaned texts.
    """
    cleaned = clean_markup(texts, *options)
    counts.templates.update(cleaned.dropped_templates)
    counts.cleaning["cleaned"] += len(texts)
    return cleaned.texts


class _RawBatch(NamedTuple):
    """Raw records of one file."""

    records: pa.RecordBatch
    source: str
    options: CleaningOptions


def read_records(
    splits: Iterable[Split],
    lang: str,
    counts: RecordCounts,
    cleaner: Cleaner = clean_texts,
    *,
    continue_on_error: bool = False,
) -> Iterator[pa.RecordBatch]:
    """Read and clean every record in order, including the dropped ones.

    Args:
        splits: The file ranges to read.
        lang: The language of the cleaning rules.
        counts: Updated as the records are read.
        cleaner: The function that removes the markup.
        continue_on_error: Whether to store a small file's error in `counts.problems` instead of raising it. The
            remaining files are then only checked for further errors.

    Returns:
        Batches with the columns of `RECORDS_SCHEMA` and `DOCUMENTS_SCHEMA`, `raw_hash`, and `check`, the second half
        of the cleaned text's 128-bit hash. A batch with Weibo posts also has `topics`.

    Raises:
        CorpusvecError: A file cannot be read.
    """

    def iter_all_raw_batches() -> Iterator[_RawBatch]:
        for split in splits:
            file = split.reader.stream.file
            try:
                for raw_batch in _iter_raw_batches(_read_split(split), split.reader, lang, counts, split.file_range):
                    if not counts.problems:
                        yield raw_batch
            except CorpusvecError as error:
                if not continue_on_error or file.size > _LARGE_FILE_BYTES:
                    raise
                counts.problems[str(file)] = str(error)

    return (_clean_group(group, counts, cleaner) for group in _group_raw_batches(iter_all_raw_batches()))


def clean_records(
    batches: Iterable[pa.RecordBatch], reader: Reader, lang: str, counts: RecordCounts
) -> Iterator[pa.RecordBatch]:
    """Clean raw `batches` from `reader` as `read_records` does, with the rules of `lang`, and update `counts`."""
    raw_batches = _iter_raw_batches(batches, reader, lang, counts, FileRange())
    return (_clean_group(group, counts, clean_texts) for group in _group_raw_batches(raw_batches))


def select_documents(batch: pa.RecordBatch, schema: pa.Schema = DOCUMENTS_SCHEMA) -> pa.RecordBatch:
    """Return the columns in `schema` of the records that were not dropped from `batch`, a result of `read_records`."""
    documents = batch.select(schema.names)
    return documents if batch["dropped"].null_count == len(batch) else documents.filter(batch["dropped"].is_null())


def locate_bad_records(readers: Iterable[Reader], counts: RecordCounts, max_bad_share: float) -> None:
    """Number the first bad records of the files that tasks read round-robin, by reading their starts again.

    Args:
        readers: The files.
        counts: The counts of all tasks, whose samples are updated.
        max_bad_share: A file with more bad records is read up to the first. Others share a budget of a few MB.
    """
    sources = {sample.source for sample in counts.samples if sample.record is None}
    budget = _LOCATING_BYTES
    for reader in readers if sources else ():
        if (source := get_source(reader.stream.file)) not in sources:
            continue
        is_rejected = counts.bad[source] > max_bad_share * counts.read[source]
        recount = RecordCounts()
        for batch in reader.read(FileRange()) if budget > 0 or is_rejected else ():
            recount.count_read(source, batch)
            budget -= batch.nbytes
            if recount.samples or (budget <= 0 and not is_rejected):
                break
        if recount.samples:
            counts.samples = [sample for sample in counts.samples if sample.source != source] + recount.samples


def get_source(file: InputFile) -> str:
    """Return the name, in valid UTF-8, under which the records of `file` are stored and counted."""
    return str(file).encode(errors="backslashreplace").decode()


def _read_split(split: Split) -> Iterator[pa.RecordBatch]:
    """Read a split. If the file has changed, that error replaces whichever other one the change caused."""
    file = split.reader.stream.file
    try:
        yield from split.reader.read(split.file_range)
    except Exception:
        check_unchanged(file)
        raise
    check_unchanged(file)


def _iter_raw_batches(
    batches: Iterable[pa.RecordBatch], reader: Reader, lang: str, counts: RecordCounts, file_range: FileRange
) -> Iterator[_RawBatch]:
    file = reader.stream.file
    source = get_source(file)
    is_consecutive = file_range.is_whole or reader.has_consecutive_ranges
    markup = reader.get_markup(lang)
    options = CleaningOptions(
        UNKNOWN if markup == "plain" and not file.settings.markup else markup, lang, reader.namespaces
    )
    counts.read[source] += 0
    for raw in filter(len, batches):
        if raw.get_total_buffer_size() > file.max_record_bytes:
            reader.stream.check_record_size(pc.max(pc.binary_length(raw["text"])).as_py() or 0)
        counts.count_read(source, raw, is_consecutive=is_consecutive)
        yield _RawBatch(raw, source, options)


def _group_raw_batches(raw_batches: Iterable[_RawBatch]) -> Iterator[list[_RawBatch]]:
    """Group small batches. Cleaning compiles its patterns for each call, which takes longer than a small file."""
    group: list[_RawBatch] = []
    size = 0
    for raw_batch in raw_batches:
        group.append(raw_batch)
        size += raw_batch.records.get_total_buffer_size()
        if size >= _MERGED_BYTES:
            yield group
            group = []
            size = 0
    if group:
        yield group


def _clean_group(raw_batches: list[_RawBatch], counts: RecordCounts, cleaner: Cleaner) -> pa.RecordBatch:
    raw = (
        pa.concat_batches([raw_batch.records for raw_batch in raw_batches])
        if len(raw_batches) > 1
        else raw_batches[0].records
    )
    parent_indices = np.repeat(np.arange(len(raw_batches)), [len(raw_batch.records) for raw_batch in raw_batches])
    indices_by_options = defaultdict(list)
    for index, raw_batch in enumerate(raw_batches):
        indices_by_options[raw_batch.options].append(index)
    if len(indices_by_options) == 1:
        batch = _clean_batch(raw, raw_batches[0].options, counts, cleaner)
    else:
        rows = {
            options: np.flatnonzero(np.isin(parent_indices, indices)) for options, indices in indices_by_options.items()
        }
        cleaned = [_clean_batch(raw.take(rows[options]), options, counts, cleaner) for options in rows]
        batch = pa.concat_batches(cleaned).take(np.argsort(np.concatenate(list(rows.values()))))
    counts.count_dropped(batch["dropped"])
    byte_counts = np.bincount(parent_indices, pc.binary_length(batch["text"]).fill_null(0), len(raw_batches))
    for raw_batch, byte_count in zip(raw_batches, byte_counts.tolist(), strict=True):
        counts.text_bytes[raw_batch.source] += int(byte_count)
    if (is_post := pc.equal(batch["markup"], "weibo")).true_count:
        batch = batch.append_column("topics", extract_topics(pc.if_else(is_post, raw["text"], "")))
    return batch.append_column("source", pa.array([raw_batch.source for raw_batch in raw_batches]).take(parent_indices))


def _clean_batch(
    raw: pa.RecordBatch, options: CleaningOptions, counts: RecordCounts, cleaner: Cleaner
) -> pa.RecordBatch:
    texts = raw["text"].fill_null("")
    ids = raw["id"]
    is_kept = raw["dropped"].is_null()
    if is_kept.false_count:
        texts = pc.if_else(is_kept, texts, "")
    if options.markup in ("plain", "conllu", UNKNOWN):
        # Little or nothing changes, so an earlier run's text is not worth looking up.
        content_hashes = hash_texts(texts)
        raw_hashes = pa.array(content_hashes[:, 0])
        if (cleaned := clean_markup(texts, *options).texts) is not texts:
            texts, content_hashes = cleaned, hash_texts(cleaned)
    else:
        raw_hashes = pa.array(hash_texts(texts, derive_seed(options.markup, options.lang, *options.namespaces))[:, 0])
        if not is_kept.false_count:
            texts = cleaner(texts, raw_hashes, options, counts)
        elif is_kept.true_count:
            cleaned = cleaner(texts.filter(is_kept), raw_hashes.filter(is_kept), options, counts)
            texts = pc.replace_with_mask(texts, is_kept, cleaned)
        content_hashes = hash_texts(texts)
    if ids.null_count:
        # A line number would be unknown to a task that starts in the middle of a file.
        ids = pc.coalesce(ids, raw_hashes.view(pa.uint64()).cast(pa.string()))
    is_blank = pc.or_(pc.utf8_is_space(texts), pc.equal(pc.binary_length(texts), 0))
    return pa.record_batch(
        dict(zip(raw.schema.names, raw.columns, strict=True))
        | {
            "text": texts,
            "id": ids,
            "dropped": pc.coalesce(raw["dropped"], pc.if_else(is_blank, EMPTY, None)),
            "markup": pa.repeat("plain" if options.markup == UNKNOWN else options.markup, len(raw)),
            "raw_hash": raw_hashes,
            "hash": content_hashes[:, 0],
            "check": content_hashes[:, 1],
        }
    )
