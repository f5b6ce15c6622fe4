"""Writes the parts of the documents stage, each with its documents, redirects, topics and ledger of record keys."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.group_names import DATE_GROUP_PATTERN
from corpusvec.readers.documents import DOCUMENTS_SCHEMA, Cleaner, read_records, select_documents
from corpusvec.readers.groups import GROUP_FIELD, GroupAssigner
from corpusvec.readers.hashes import derive_seed, hash_texts
from corpusvec.readers.record_stats import RecordCounts
from corpusvec.readers.records import REDIRECT, parse_digits
from corpusvec.readers.settings import MB
from corpusvec.readers.splits import Split
from sparkutils.storage.location import Location
from sparkutils.storage.parquet import open_part_writer, write_part

REDIRECTS_SCHEMA = pa.schema([("source", pa.string()), ("title", pa.string()), ("target", pa.string())])
_TOPICS_SCHEMA = pa.schema([("title", pa.string())])
TEXTS_SCHEMA = pa.schema([("hash", pa.int64()), ("text", pa.string())])

# One row per record and per repost segment, in input order. Deduplication does not modify it.
_LEDGER_SCHEMA = pa.schema(
    [
        ("raw_hash", pa.int64()),
        ("hash", pa.int64()),
        ("check", pa.int64()),
        ("is_document", pa.bool_()),
        ("is_redirect", pa.bool_()),
        ("is_page", pa.bool_()),
        ("is_segment", pa.bool_()),
        ("segments", pa.int32()),
        ("group_rank", pa.int64()),
        ("untitled", pa.bool_()),
        # `label` hashes the title and id, `origin` the file path, and `page` and `page_check` the wiki and page id.
        ("label", pa.int64()),
        ("origin", pa.int64()),
        ("page", pa.int64()),
        ("page_check", pa.int64()),
        ("timestamp", pa.int64()),
        ("revision", pa.int64()),
    ]
)

DOCUMENT_OPTIONS = {
    "compression": "lz4",
    "use_dictionary": ["source", "markup", "group"],
    "write_statistics": ["markup"],
}
_ROW_GROUP_BYTES = 4 * MB
_MAX_PART_BYTES = 128 * MB
_MAX_PART_RECORDS = 2_000_000
_MAX_TEMPLATES_PER_TASK = 1000
_LAST_RANK = 2**63 - 1


@dataclass(frozen=True)
class DocumentPart:
    """The files that share the part name `name` under the stage's output `directory`."""

    directory: Location
    name: str
    record_count: int = 0
    """The number of ledger rows."""
    page_count: int = 0
    """The number of ledger rows that are wiki pages."""

    @classmethod
    def list_parts(cls, directory: Location) -> list["DocumentPart"]:
        """List the parts stored in `directory`, without their counts."""
        return [
            cls(directory, file.name)
            for file in (directory / "_ledger").list_children()
            if file.name.startswith("part-")
        ]

    @property
    def documents(self) -> Location:
        """The documents file. If it contained duplicates, `unique` and `duplicates` replace it."""
        return self.directory / self.name

    @property
    def unique(self) -> Location:
        """The documents file after deduplication."""
        return self.directory / self.name.replace(".parquet", "-unique.parquet")

    @property
    def duplicates(self) -> Location:
        """The texts that deduplication dropped or shortened, which are stored for the cleaning cache."""
        return self.directory / "_duplicates" / self.name

    @property
    def redirects(self) -> Location:
        """The file of wiki redirects."""
        return self.directory / "_redirects" / self.name

    @property
    def ledger(self) -> Location:
        """The file with the keys of every record."""
        return self.directory / "_ledger" / self.name


def get_documents_schema(has_groups: bool) -> pa.Schema:
    """Return the schema of the documents files, which end with the column `group` if `has_groups`."""
    return DOCUMENTS_SCHEMA.append(GROUP_FIELD) if has_groups else DOCUMENTS_SCHEMA


def write_document_parts(
    directory: Location, lang: str, schema: pa.Schema, cleaner: Cleaner, task: tuple[int, Sequence[Split]]
) -> tuple[list[DocumentPart], RecordCounts]:
    """Read, clean and write the records of one task.

    Args:
        directory: The stage's output directory.
        lang: The language code.
        schema: The result of `get_documents_schema`.
        cleaner: Removes the markup from the texts.
        task: The task's index and its input splits.

    Returns:
        The parts written and the record counts.
    """
    task_index, splits = task
    counts = RecordCounts()
    batches = read_records(splits, lang, counts, cleaner, continue_on_error=True)
    assigner = GroupAssigner(split.reader for split in splits)
    if GROUP_FIELD.name in schema.names:
        batches = map(assigner, batches)
    parts = []
    for index, first_batch in enumerate(batches):
        part_batches = _take_part_batches(chain([first_batch], batches))  # Consumes the same iterator as the loop.
        parts.append(_write_part(directory, f"part-{task_index:06}-{index:04}.parquet", schema, part_batches))
    counts.unreadable_dates = assigner.unreadable_count
    counts.templates = Counter(dict(counts.templates.most_common(_MAX_TEMPLATES_PER_TASK)))
    return parts, counts


def _take_part_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    size_bytes = row_count = 0
    for batch in batches:
        yield batch
        size_bytes = size_bytes + batch["text"].nbytes
        row_count = row_count + len(batch)
        if size_bytes >= _MAX_PART_BYTES or row_count >= _MAX_PART_RECORDS:
            return


def _write_part(directory: Location, name: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> DocumentPart:
    part = DocumentPart(directory, name)
    redirects: list[pa.RecordBatch] = []
    ledger: list[pa.RecordBatch] = []
    topics: set[str] = set()
    with open_part_writer(part.documents, schema, **DOCUMENT_OPTIONS) as writer:
        buffered: list[pa.RecordBatch] = []
        for batch in chain(batches, [None]):
            if batch is not None:
                ledger.append(_build_ledger(batch))
                buffered.append(select_documents(batch, schema))
                if "topics" in batch.schema.names:
                    topics.update(batch["topics"].values.unique().to_pylist())
                if (is_redirect := ledger[-1]["is_redirect"]).true_count:
                    redirects.append(batch.select(REDIRECTS_SCHEMA.names).filter(is_redirect[: len(batch)]))
            group = pa.Table.from_batches(buffered, schema)
            if len(group) and (batch is None or group["text"].nbytes >= _ROW_GROUP_BYTES):
                writer.write_table(group, len(group))
                buffered.clear()
    if redirects:
        write_part(part.redirects, REDIRECTS_SCHEMA, [pa.concat_batches(redirects)])
    if topics:
        write_part(
            directory / "_topics" / name, _TOPICS_SCHEMA, [pa.record_batch([sorted(topics)], schema=_TOPICS_SCHEMA)]
        )
    full_ledger = pa.concat_batches(ledger)
    write_part(part.ledger, _LEDGER_SCHEMA, [full_ledger], compression="lz4")
    return DocumentPart(directory, name, len(full_ledger), full_ledger["is_page"].true_count)


def _build_ledger(batch: pa.RecordBatch) -> pa.RecordBatch:
    is_page = batch["page"].is_valid()
    page = hash_texts(batch["page"]) if is_page.true_count else np.zeros((len(batch), 2), np.int64)
    columns = {name: batch[name] for name in ("raw_hash", "hash", "check")} | {
        "is_document": batch["dropped"].is_null(),
        "is_redirect": pc.equal(batch["dropped"], REDIRECT).fill_null(False),
        "is_page": is_page,
        "is_segment": np.zeros(len(batch), bool),
        "segments": np.zeros(len(batch), np.int32),
        "group_rank": _rank_groups(batch),
        "untitled": batch["title"].is_null(),
        "label": hash_texts(pc.binary_join_element_wise(batch["title"].fill_null(""), batch["id"], "\0"))[:, 0],
        "origin": _hash_sources(batch["source"]),
        "page": page[:, 0],
        "page_check": page[:, 1],
        "timestamp": batch["timestamp"].fill_null(0),
        "revision": batch["revision"].fill_null(0),
    }
    ledger = pa.record_batch(columns, schema=_LEDGER_SCHEMA)
    is_post = pc.and_not(pc.and_(pc.equal(batch["markup"], "weibo"), ledger["is_document"]), is_page)
    return _append_segments(ledger, batch["text"], is_post) if is_post.true_count else ledger


def _rank_groups(batch: pa.RecordBatch) -> np.ndarray:
    """Rank the copies of a text. The earliest date is first, other groups have equal chances, and no group is last."""
    groups = batch["group"]
    if groups.null_count == len(groups):
        return np.full(len(groups), _LAST_RANK)
    names = groups.fill_null("")
    is_date = pc.match_substring_regex(names, f"^{DATE_GROUP_PATTERN}$")
    random_ranks = (hash_texts(names)[:, 0] * (batch["hash"].to_numpy() | 1)) >> 1
    return np.where(groups.is_null(), _LAST_RANK, np.where(is_date, parse_digits(names), random_ranks))


def _hash_sources(sources: pa.Array) -> np.ndarray:
    runs = pc.run_end_encode(sources)
    origins = np.array([derive_seed(source) >> 1 for source in runs.values.to_pylist()])
    return np.repeat(origins, np.diff(runs.run_ends, prepend=0))


def _append_segments(ledger: pa.RecordBatch, texts: pa.Array, is_post: pa.Array) -> pa.RecordBatch:
    """Add a ledger row for each line of a repost, so that the quoted post is deduplicated apart from the comments."""
    line_counts = pc.count_substring(texts, "\n").to_numpy() + 1
    segment_counts = np.where((line_counts > 1) & is_post.to_numpy(zero_copy_only=False), line_counts, 0)
    keys = hash_texts(pc.split_pattern(texts.filter(segment_counts > 0), "\n").flatten())
    is_segment = np.ones(len(keys), bool)
    segments = ledger.take(np.repeat(np.arange(len(ledger)), segment_counts))
    return pa.concat_batches(
        [
            _replace_columns(ledger, segments=segment_counts),
            _replace_columns(
                segments, hash=keys[:, 0], check=keys[:, 1], is_segment=is_segment, is_document=~is_segment
            ),
        ]
    )


def _replace_columns(ledger: pa.RecordBatch, **columns: np.ndarray) -> pa.RecordBatch:
    return pa.record_batch(
        {name: columns.get(name, ledger[name]) for name in _LEDGER_SCHEMA.names}, schema=_LEDGER_SCHEMA
    )
