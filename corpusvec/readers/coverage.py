"""Checks, for every format, that the documents contain the prose that the input's bytes do.

Every file's text is measured against its size while it is read. Where much is missing, phrases are sampled from the
file's bytes and looked up in the records, before and after cleaning. Markup, ids and numbers form no phrases.
"""

import html
import json
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import accumulate, chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.readers.documents import clean_records, get_source
from corpusvec.readers.formats.base import Reader
from corpusvec.readers.phrases import find_phrases
from corpusvec.readers.record_stats import RecordCounts, combine_file_errors
from corpusvec.readers.records import EMPTY
from corpusvec.readers.settings import MB
from corpusvec.readers.splits import estimate_decompressed_size
from corpusvec.readers.stream import FileRange

_SUSPECT_TEXT_FRACTION = 0.6
_MIN_READ_FRACTION = 0.2
_MIN_CLEANED_FRACTION = 0.2
_REPORTED_READ_FRACTION = 0.7
_MIN_PHRASES = 2
_MIN_PHRASES_TO_REJECT = 4
_MAX_PHRASES = 64
_MAX_SAMPLED_FILES = 16
_MAX_SAMPLED_BYTES = 2 * MB
_SAMPLE_BYTES = MB // 8
_MAX_BATCHES = 3
# Parquet's bytes are not text, and its reader names the columns that it leaves unread. The others have fixed fields,
# beside which they repeat each page with its templates expanded.
_UNSAMPLED_FORMATS = {"parquet", "arrow", "cirrussearch", "wikimedia-enterprise"}

_MARKUP_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# Both start with a literal, for which the search is much faster.
_JSON_ESCAPES = re.compile(r"\\u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*")
_CLASS_ATTRIBUTE = re.compile(r'class(?<!\wclass)="[^"<>]*"')


class Coverage(NamedTuple):
    """The fractions of the phrases in a file's first bytes that reach each step."""

    read: float
    cleaned: float
    phrase_count: int


def check_coverage(readers: Sequence[Reader], counts: RecordCounts, lang: str) -> dict[str, str]:
    """Check the files that gave the least text for their size.

    Args:
        readers: The files, which have been read.
        counts: The counts of all tasks.
        lang: The language of the cleaning rules.

    Returns:
        For each file that lost much of its prose to a choice of fields or to cleaning, the loss and its cause.

    Raises:
        CorpusvecError: Text fields that were detected, not set, contain little of a file's prose.
    """
    losses, errors = {}, {}
    for reader in _select_suspects(readers, counts):
        if not (coverage := measure_coverage(reader, lang)):
            continue
        file = reader.stream.file
        if coverage.read < _REPORTED_READ_FRACTION and not file.settings.text_columns:
            loss = f"about {1 - coverage.read:.0%} of its prose is {_describe_unread_part(reader)}"
            is_certain = coverage.read < _MIN_READ_FRACTION and coverage.phrase_count >= _MIN_PHRASES_TO_REJECT
            if is_certain and reader.text_fields:
                errors[str(file)] = f"{file} is not read in full: {loss}"
            losses[get_source(file)] = loss
        elif coverage.cleaned < _MIN_CLEANED_FRACTION * coverage.read:
            losses[get_source(file)] = (
                f"about {1 - coverage.cleaned / coverage.read:.0%} of its prose was removed as "
                f"{reader.get_markup(lang)} markup. Set documents.markup=plain to keep it"
            )
    if errors:
        raise combine_file_errors(errors)
    return losses


def measure_coverage(reader: Reader, lang: str) -> Coverage | None:
    """Look up phrases from the start of a file in its first records.

    Args:
        reader: The file.
        lang: The language of the cleaning rules.

    Returns:
        None if there are too few phrases, or if records were dropped, whose text is counted under their reason.
    """
    batches = [_take_sample(batch) for batch in _read_first_batches(reader)]
    if any(pc.not_equal(batch["dropped"], EMPTY).true_count for batch in batches):
        return None
    phrases = _sample_phrases(next(reader.stream.iter_chunks(), b"")[:_SAMPLE_BYTES])
    if len(phrases) < _MIN_PHRASES:
        return None
    raw_text = _join_texts(batches)
    if not (read_phrases := [phrase for phrase in phrases if phrase in raw_text]):
        return Coverage(0, 0, len(phrases))
    cleaned_text = _join_texts(clean_records(batches, reader, lang, RecordCounts()))
    cleaned_count = sum(phrase in cleaned_text for phrase in read_phrases)
    return Coverage(len(read_phrases) / len(phrases), cleaned_count / len(phrases), len(phrases))


def _select_suspects(readers: Sequence[Reader], counts: RecordCounts) -> list[Reader]:
    """Alternate between the files with the lowest fraction of text and those with the most other bytes."""
    suspects = []
    for reader in readers:
        file = reader.stream.file
        size, text_bytes = estimate_decompressed_size(file), counts.text_bytes[get_source(file)]
        if text_bytes < _SUSPECT_TEXT_FRACTION * size and reader.format_name not in _UNSAMPLED_FORMATS:
            suspects.append((text_bytes / size, text_bytes - size, reader))
    by_fraction = sorted(range(len(suspects)), key=lambda index: suspects[index][:2])
    by_other_bytes = sorted(by_fraction, key=lambda index: suspects[index][1])
    indices = dict.fromkeys(chain.from_iterable(zip(by_fraction, by_other_bytes, strict=True)))
    selected = [suspects[index][2] for index in islice(indices, _MAX_SAMPLED_FILES)]
    costs = accumulate((min(estimate_decompressed_size(reader.stream.file), 2 * MB) for reader in selected), initial=0)
    return [reader for reader, cost in zip(selected, costs, strict=False) if cost <= _MAX_SAMPLED_BYTES]


def _sample_phrases(data: bytes) -> list[str]:
    """Take distinct phrases, evenly spaced, so that boilerplate counts once."""
    text = _MARKUP_COMMENT.sub("", data.decode(errors="ignore"))
    phrases = find_phrases(_unescape(text))
    return phrases[:: len(phrases) // _MAX_PHRASES + 1]


def _unescape(text: str) -> str:
    text = _JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text)
    return html.unescape(_CLASS_ATTRIBUTE.sub("", text))


def _read_first_batches(reader: Reader) -> list[pa.RecordBatch]:
    file = reader.stream.file
    # A range's last record is read to its end, so this covers the sampled bytes.
    file_range = FileRange(
        end=Fraction(_SAMPLE_BYTES, max(_SAMPLE_BYTES, file.size)) if reader.is_splittable else Fraction(1)
    )
    batches, size = [], 0
    for batch in islice(filter(len, reader.read(file_range)), _MAX_BATCHES):
        batches.append(batch)
        size += batch["text"].nbytes
        if size >= _SAMPLE_BYTES:
            break
    return batches


def _take_sample(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Keep the records that can have come from the sampled bytes."""
    ends = np.cumsum(pc.binary_length(batch["text"]).fill_null(0))
    return batch.slice(0, int(np.searchsorted(ends, _SAMPLE_BYTES)) + 1)


def _join_texts(batches: Iterable[pa.RecordBatch]) -> str:
    texts = (text for batch in batches for name in ("text", "title") for text in batch[name].drop_null().to_pylist())
    return _unescape("\n".join(texts))


def _describe_unread_part(reader: Reader) -> str:
    if not reader.text_fields:
        return f"outside the text of the format {reader.format_name}. Set documents.format=text to read every line"
    fields = ", ".join(reader.text_fields)
    others = f", in {', '.join(reader.unread_fields)}" if reader.unread_fields else ""
    return f"outside the detected text field {fields}{others}. Name the fields to read with documents.text_column"
