"""Loads text benchmarks from delimited or Parquet files: labeled texts and rated sentence pairs."""

import re
from dataclasses import replace
from itertools import compress, islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation.benchmarks import Benchmark, LabelledTexts
from corpusvec.evaluation.sentence_pairs import TEXT_HEADER_PATTERN, parse_sentence_pairs
from corpusvec.files.compression import Source
from corpusvec.files.delimited import DelimitedTable, Row, detect_separator, parse_number, split_rows, trim_cells
from corpusvec.files.encoding import MAX_BYTES, read_lines
from corpusvec.text.scripts import JAPANESE, SOUTHEAST_ASIAN
from sparkutils.storage.location import Location

_SAMPLE_ROWS = 200
_MAX_HEADER_ROWS = 20
_MIN_TEXT_COUNT = 10
_TEXT_HEADER = re.compile(r"texto?|sentence|review|content|title|description|body|comment|文本|内容|评论|标题", re.I)
_LABEL_HEADER = re.compile(r"label|class(.index)?|category|sentiment|topic|target|etiqueta|标签|类别", re.I)
# `first` and `second` are excluded, because files of word pairs use those headers too.
_SENTENCE_PAIR_HEADER = re.compile(f"(?!first|second|left|right){TEXT_HEADER_PATTERN.pattern}", re.I)
_SPLIT_HEADER = re.compile(r"split", re.I)
_SENTENCE = re.compile(rf"\S\s+\S+\s+\S|[{JAPANESE}{SOUTHEAST_ASIAN}]\S{{6}}")


def read_text_benchmark(path: Source) -> Benchmark | None:
    """Read a benchmark of labeled texts or sentence pairs.

    The type is detected from the header, or else from the number of columns that contain sentences.

    Args:
        path: A delimited or Parquet file.

    Returns:
        The benchmark, or None if the file contains words instead of texts.

    Raises:
        CorpusvecError: The file is malformed, ambiguous or too large.
    """
    parquet = _read_parquet(Location.parse(path))
    sample = parquet.rows[:_SAMPLE_ROWS] if parquet else _read_sample_rows(path)
    if any(len(_find_columns(row, _SENTENCE_PAIR_HEADER)) > 1 for row in sample[:_MAX_HEADER_ROWS]):
        return parse_sentence_pairs(parquet or DelimitedTable.read(path))
    if _find_header(sample):
        return _parse_with_header(parquet or DelimitedTable.read(path))
    if parquet:
        raise CorpusvecError(f"{path} needs the columns text and label, or sentence1, sentence2 and score")
    column_count = mode([len(row.cells) for row in sample] or [0])
    columns = [
        [row.cells[column] for row in sample if len(row.cells) == column_count] for column in range(column_count)
    ]
    sentence_columns = [index for index, cells in enumerate(columns) if 2 * sum(map(_is_sentence, cells)) > len(cells)]
    # Word pairs may come with sentences, such as their contexts.
    if (
        not sentence_columns
        or sum(_is_word_column(cells) for index, cells in enumerate(columns) if index not in sentence_columns) > 1
    ):
        return None
    if len(sentence_columns) == 1:
        return _parse_without_header(DelimitedTable.read(path), sentence_columns[0]) if column_count == 2 else None
    if sentence_columns == [1, 2] and column_count == 3 and all(map(str.isdigit, columns[0])):
        raise CorpusvecError(
            f"{path} may contain rated pairs or labelled texts: add a first line that names its columns, "
            "either score, sentence1 and sentence2, or label, title and text"
        )
    return parse_sentence_pairs(DelimitedTable.read(path))


def _read_parquet(file: Location) -> DelimitedTable | None:
    if not file.get_info().is_file:
        return None
    with file.open() as source:
        if source.read(4) != b"PAR1":
            return None
        try:
            parquet_file = pq.ParquetFile(source)
            if (
                sum(
                    parquet_file.metadata.row_group(index).total_byte_size
                    for index in range(parquet_file.num_row_groups)
                )
                > MAX_BYTES
            ):
                raise CorpusvecError(f"{file} contains more than {MAX_BYTES >> 20} MB, the limit for a benchmark")
            names = [field.name for field in parquet_file.schema_arrow if not pa.types.is_nested(field.type)]
            columns = [column.cast(pa.string()).fill_null("").to_pylist() for column in parquet_file.read(names)]
        except (pa.ArrowException, OSError) as error:
            raise CorpusvecError(f"{file} cannot be read: {error}") from None
    records = zip(*columns, strict=True)
    return DelimitedTable(str(file), "\t", [Row(line, list(cells)) for line, cells in enumerate([names, *records])])


def _read_sample_rows(path: Source) -> list[Row]:
    lines = list(filter(None, islice(read_lines(path), _SAMPLE_ROWS)))
    separator, column_count = detect_separator(lines, 2)
    rows = split_rows(lines, separator, column_count) if separator else []
    return [Row(line, trim_cells(cells)) for line, cells in rows if isinstance(cells, list) and trim_cells(cells)]


def _is_sentence(cell: str) -> bool:
    return bool(_SENTENCE.search(cell))


def _is_word_column(cells: list[str]) -> bool:
    return 4 * len({cell for cell in cells if parse_number(cell) is None}) > len(cells)


def _find_columns(row: Row, header_pattern: re.Pattern[str]) -> list[int]:
    return [column for column, cell in enumerate(row.cells) if header_pattern.fullmatch(cell)]


def _find_header(rows: list[Row]) -> Row | None:
    return next(
        (
            row
            for row in rows[:_MAX_HEADER_ROWS]
            if _find_columns(row, _TEXT_HEADER) and _find_columns(row, _LABEL_HEADER)
        ),
        None,
    )


def _drop_comments(table: DelimitedTable) -> list[Row]:
    """Return the rows that are not comments. A text may start with a hashtag, so a comment must have only one cell."""
    return [row for row in table.rows if not (row.is_comment and len(row.cells) < 2)]


def _parse_with_header(table: DelimitedTable) -> LabelledTexts:
    header = _find_header(table.rows)
    assert header is not None
    rows = [row for row in _drop_comments(table) if row.line > header.line and row.cells != header.cells]
    text_columns = _find_columns(header, _TEXT_HEADER)
    label_column = _find_columns(header, _LABEL_HEADER)[0]
    test_mask = None
    notes = []
    if split := _find_columns(header, _SPLIT_HEADER):
        names = np.array([row.get_cell(split[0]).lower() for row in rows])
        test = next((name for name in ("test", "validation", "valid", "val", "dev") if name in names), None)
        if not test or "train" not in names:
            raise CorpusvecError(f"{table.path}: the split column needs rows marked train and rows marked test")
        is_used = np.isin(names, ["train", test])
        rows = list(compress(rows, is_used))
        test_mask = names[is_used] == test
        if not is_used.all():
            notes.append(
                f"{table.path}: {(~is_used).sum():,} rows are marked neither train nor {test}, and are skipped"
            )
    return replace(
        _build_labeled_texts(table, rows, text_columns, label_column, len(header.cells)),
        test_mask=test_mask,
        notes=tuple(notes),
    )


def _parse_without_header(table: DelimitedTable, text_column: int) -> LabelledTexts:
    rows = _drop_comments(table)
    start = next(index for index, row in enumerate(rows) if len(row.cells) > 1)
    notes = table.check_preamble(rows[:start], lambda row: False, "a text and its label")
    return replace(_build_labeled_texts(table, rows[start:], [text_column], 1 - text_column, 2), notes=notes)


def _build_labeled_texts(
    table: DelimitedTable, rows: list[Row], text_columns: list[int], label_column: int, column_count: int
) -> LabelledTexts:
    """Validate `rows` and build the benchmark. Multiple text columns, such as a title and a body, are concatenated."""
    for row in rows:
        if len(row.cells) > column_count or not row.get_cell(label_column):
            raise table.build_error(row, f"expected {column_count} cells, with a label in column {label_column + 1}")
    labels = [row.cells[label_column].lower() for row in rows]
    if len(rows) < _MIN_TEXT_COUNT or not 1 < len(set(labels)) <= len(rows) / 2:
        raise CorpusvecError(
            f"{table.path} has {len(rows):,} texts and {len(set(labels)):,} different labels: classifying needs "
            f"at least {_MIN_TEXT_COUNT} texts, two labels, and several texts for a label"
        )
    return LabelledTexts(table.path, ["\n".join(map(row.get_cell, text_columns)) for row in rows], labels)
