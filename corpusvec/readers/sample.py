"""Samples documents from across the input, to estimate the cost of a run."""

from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

import pyarrow as pa

from corpusvec.readers.documents import DOCUMENTS_SCHEMA, clean_records, read_records, select_documents
from corpusvec.readers.preflight import open_corpus
from corpusvec.readers.record_stats import RecordCounts
from corpusvec.readers.settings import MB, DocumentSettings
from corpusvec.readers.splits import Split, estimate_decompressed_size
from corpusvec.readers.stream import FileRange

_MIN_POSITIONS = 8
_MAX_POSITIONS = 256


class Sample(NamedTuple):
    """A sample of the cleaned documents."""

    documents: pa.Table
    """Not deduplicated."""
    fraction: float
    """The fraction of the input that was read."""


def sample_documents(inputs: Sequence[str], settings: DocumentSettings, lang: str, *, size: int = 8 * MB) -> Sample:
    """Read documents from evenly spaced positions in the input.

    Args:
        inputs: Files, directories and glob patterns.
        settings: The settings of the `documents` section.
        lang: The language of the cleaning rules.
        size: The approximate number of decompressed bytes to read. A smaller input is read completely.

    Returns:
        The sample.

    Raises:
        CorpusvecError: An input is missing or unusable.
    """
    readers = open_corpus(inputs, settings).readers
    weights = [max(1, estimate_decompressed_size(reader.stream.file)) for reader in readers]
    ends = list(accumulate(weights))
    total = ends[-1]
    counts = RecordCounts()
    if total <= size:
        documents = map(select_documents, read_records(map(Split, readers), lang, counts))
        return Sample(pa.Table.from_batches(documents, DOCUMENTS_SCHEMA), 1.0)
    position_count = max(_MIN_POSITIONS, min(_MAX_POSITIONS, size * len(readers) // total))
    positions_by_file = Counter(
        bisect(ends, (2 * position + 1) * total // (2 * position_count)) for position in range(position_count)
    )
    batches: list[pa.RecordBatch] = []
    covered = Fraction(0)
    for file_index, count in positions_by_file.items():
        reader = readers[file_index]
        width = min(Fraction(size * count, position_count * weights[file_index]), Fraction(1))
        count = count if reader.is_splittable else 1
        # Vary the offset, since the start of a file is often unlike the rest.
        shift = Fraction(file_index * 5 % 13, 13) * (1 - width)
        for start in ((position + shift) / count for position in range(count)):
            raw, fraction = reader.sample(FileRange(start, start + width / count))
            batches += map(select_documents, clean_records(raw, reader, lang, counts))
            covered += fraction * weights[file_index]
    return Sample(pa.Table.from_batches(batches, DOCUMENTS_SCHEMA), float(covered / total))
