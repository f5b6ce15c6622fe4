"""Loads sentence pairs: SemEval input and gold files, STS-B, and any table with two text columns."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation.benchmarks import Benchmark
from corpusvec.files.compression import Source
from corpusvec.files.delimited import SCORE_HEADER_PATTERN, DelimitedTable, Row, parse_number
from corpusvec.files.encoding import read_text

_SAMPLE_ROWS = 200
_MAX_HEADER_ROWS = 20
_STSB_COLUMN_COUNT = 7
TEXT_HEADER_PATTERN = re.compile(
    r"#? ?((sent(ence)?|s|text[o]?|question|frase|oraci[oó]n|句子)[\s_-]*[12ab一二]|first|second|left|right)", re.I
)


@dataclass(frozen=True, eq=False)
class SentencePairs(Benchmark):
    """Sentence pairs, as returned by `read_sentence_pairs`.

    Attributes:
        first: The first sentence of each pair.
        second: The second sentence of each pair.
        gold: The human rating of each pair, or None if the file has no ratings.
    """

    first: list[str]
    second: list[str]
    gold: np.ndarray | None
    lines: list[int] = field(repr=False)
    """The line number of each pair in its file."""


def read_sentence_pairs(path: Source, gold: Source | None = None) -> SentencePairs:
    """Read sentence pairs and their ratings.

    Args:
        path: A delimited file with two text columns. The separator, header and columns are detected.
        gold: A file with one rating per line. Pairs whose line is empty are omitted. If None, ratings are read from a
            column of `path`, if there is one.

    Returns:
        The pairs.

    Raises:
        CorpusvecError: A file is missing or malformed, or the numbers of pairs and ratings differ.

    Example:
        ```python
        pairs = corpusvec.read_sentence_pairs("STS.input.txt", "STS.gs.txt")
        scores = corpusvec.SentenceScorer(vectors).similarities(pairs.first, pairs.second)
        ```
    """
    return parse_sentence_pairs(DelimitedTable.read(path), gold)


def parse_sentence_pairs(table: DelimitedTable, gold: Source | None = None) -> SentencePairs:
    """Extract the pairs from `table`, with ratings from the file `gold` if given. See `read_sentence_pairs`."""
    path = table.path
    # A sentence may start with a hashtag, so only lines without a pair are comments.
    rows = [row for row in table.rows if not (row.is_comment and len(row.cells) < 2)]
    header_index = next((index for index, row in enumerate(rows[:_MAX_HEADER_ROWS]) if _is_header(row)), None)
    if header_index is None:
        start = next((index for index, row in enumerate(rows) if len(row.cells) > 1), len(rows))
    else:
        start = header_index + 1
    notes = table.check_preamble(rows[:start], _is_header, "two sentences")
    column_names = [] if header_index is None else rows[header_index].cells
    rows = rows[start:]
    if table.separator is None or not rows:
        raise CorpusvecError(f"{path} contains no sentence pairs: expected two tab-separated sentences per line")
    column_count = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    first_column, second_column, score_column = _detect_columns(
        table, [row.cells for row in rows[:_SAMPLE_ROWS]], column_names, column_count
    )
    for row in rows:
        # STS-B appends source columns to some lines. In other files, an extra cell means an unquoted separator.
        has_extra_cells = len(row.cells) > max(column_count, len(column_names)) and (
            table.separator != "\t" or column_count < _STSB_COLUMN_COUNT
        )
        if has_extra_cells or not row.get_cell(first_column) or not row.get_cell(second_column):
            raise table.build_error(
                row,
                f"expected {column_count} cells, with sentences in columns {first_column + 1} and {second_column + 1}",
            )
        if gold is None and score_column is not None and parse_number(row.get_cell(score_column)) is None:
            raise table.build_error(row, f"expected a rating in column {score_column + 1}")
    ratings = None
    if gold is not None:
        rows, ratings = _read_gold_ratings(table, rows, gold)
    elif score_column is not None:
        ratings = np.array([parse_number(row.cells[score_column]) for row in rows])
    sentences = [[row.cells[column] for row in rows] for column in (first_column, second_column)]
    return SentencePairs(path, sentences[0], sentences[1], ratings, [row.line for row in rows], notes=notes)


def _is_header(row: Row) -> bool:
    return sum(bool(TEXT_HEADER_PATTERN.fullmatch(cell)) for cell in row.cells) >= 2 or (
        len(row.cells) >= 3
        and any(map(SCORE_HEADER_PATTERN.fullmatch, row.cells))
        and not any(map(parse_number, row.cells))
    )


def _detect_columns(
    table: DelimitedTable, sample: list[list[str]], column_names: list[str], column_count: int
) -> tuple[int, int, int | None]:
    """Detect the columns of the two sentences and of any rating: by header name, else by typical content."""
    text_columns = []
    label_columns = set()
    numeric_columns = []
    for column in range(column_count):
        cells = [row[column] for row in sample if column < len(row) and row[column]]
        values = [value for value in map(parse_number, cells) if value is not None]
        if 2 * len(values) > len(cells):
            if len(values) < 3 or not all(after == before + 1 for before, after in pairwise(values)):
                numeric_columns.append(column)
        elif cells:
            text_columns.append(column)
            if 2 * sum(cell.isascii() and " " not in cell for cell in cells) > len(cells):
                label_columns.add(column)
    if len(text_columns) < 2:
        raise CorpusvecError(f"{table.path} contains no sentence pairs: expected two columns of text")

    def has_header(column: int, pattern: re.Pattern[str]) -> bool:
        return column < len(column_names) and bool(pattern.fullmatch(column_names[column].replace("_", " ")))

    first, second = sorted(
        sorted(text_columns, key=lambda column: (not has_header(column, TEXT_HEADER_PATTERN), column in label_columns))[
            :2
        ]
    )
    rating_columns = [column for column in numeric_columns if has_header(column, SCORE_HEADER_PATTERN)]
    rating_columns += [
        column
        for column in (second + 1, first - 1)
        if column in numeric_columns and not (column_names and column < first)
    ]
    return first, second, rating_columns[0] if rating_columns else None


def _read_gold_ratings(table: DelimitedTable, rows: list[Row], gold: Source) -> tuple[list[Row], np.ndarray]:
    """Read one rating per line, and return the rated rows and their ratings. SemEval leaves unrated lines empty."""
    lines = read_text(gold).removesuffix("\n").split("\n")
    ratings: dict[int, float] = {}
    for line, text in enumerate(lines, 1):
        cell = text.strip().rstrip(";,\t").strip('"')
        if (rating := parse_number(cell)) is not None:
            ratings[line] = rating
        elif cell and not cell.startswith("#") and (ratings or line > 3):
            raise CorpusvecError(f"{gold}, line {line}: expected one rating: {text[:80]!r}")
    if len(ratings) != len(rows):
        if len(lines) != rows[-1].line or not ratings.keys() <= {row.line for row in rows}:
            raise CorpusvecError(f"{gold} has {len(ratings):,} ratings, but {table.path} has {len(rows):,} pairs")
        rows = [row for row in rows if row.line in ratings]
    return rows, np.array(list(ratings.values()))
