"""Loads benchmark files. The benchmark type and the columns are detected from the content."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation.benchmarks import Analogies, Benchmark, PairsInContext, WordPairs, build_similar_vs_related
from corpusvec.evaluation.retrieval import is_retrieval_directory, read_retrieval
from corpusvec.evaluation.text_files import read_text_benchmark
from corpusvec.fetch.catalog import resolve_resource_names
from corpusvec.files.compression import Source
from corpusvec.files.delimited import SCORE_HEADER_PATTERN, DelimitedTable, Row, parse_number
from sparkutils.storage.location import Location

MAX_BYTES = 64 << 20
_SAMPLE_ROWS = 200
_MAX_HEADER_ROWS = 20
_WORD_HEADER_PATTERN = re.compile(
    r"(word|term|token|w|item|concept|palabra|词语?|单词)[\s_-]*[1-4a-d一二]|first|second", re.I
)
_PART_OF_SPEECH = re.compile(r"(?<=.)-[nvj]$")
_SPLIT_NAME_PATTERN = re.compile(r"(?<![a-z])(?:(?P<similar>sim(?:ilarity)?)|rel(?:atedness)?)(?![a-z])", re.I)


def read_benchmarks(sources: Iterable[Source | Benchmark]) -> list[Benchmark]:
    """Read several benchmarks.

    Two splits with names such as X-SIM and X-REL also produce the similar-vs-related benchmark.

    Args:
        sources: Files, directories, names from `corpusvec fetch`, or benchmarks that are already loaded.

    Returns:
        The benchmarks. Duplicate names get a numeric suffix.

    Raises:
        CorpusvecError: A file is missing or malformed, or a directory is empty.

    Example:
        ```python
        benchmarks = read_benchmarks(["simlex999", "my-benchmarks/"])
        ```
    """
    benchmarks = []
    for source in _expand_resource_names(sources):
        if isinstance(source, Benchmark):
            benchmarks.append(source)
        elif (location := Location.parse(source)).is_directory() and not is_retrieval_directory(location):
            files = [file for file in location.list_children() if file.get_info().is_file and file.name[0] not in "._"]
            if not files:
                raise CorpusvecError(f"{source}: the directory contains no files")
            benchmarks += map(read_benchmark, files)
        else:
            benchmarks.append(read_benchmark(source))
    return _make_names_unique(benchmarks + _build_split_benchmarks(benchmarks))


def read_benchmark(path: Source) -> Benchmark:
    """Read one benchmark of word pairs, analogies, sentence pairs or labelled texts, or a retrieval collection.

    Args:
        path: A delimited text file, which may be compressed, a Parquet file of texts, or a directory in BEIR's layout.

    Returns:
        The benchmark, named after the file. Its type is detected from the content.

    Raises:
        CorpusvecError: The file is missing, too large or malformed. The message gives the number of a malformed line.

    Example:
        ```python
        benchmark = corpusvec.read_benchmark("pairs.tsv")
        scores = corpusvec.evaluate(vectors, benchmark)
        ```
    """
    if (location := Location.parse(path)).is_directory() and is_retrieval_directory(location):
        return read_retrieval(location)
    name = re.sub(r"(?<=.)(\.[A-Za-z]+)?(\.(gz|bz2|zst))?$", "", location.name, count=1)
    if text_benchmark := read_text_benchmark(path):
        return replace(text_benchmark, name=name)
    table = DelimitedTable.read(path, min_cells=3, max_bytes=MAX_BYTES)
    sample = [_split_cells(row) for row in table.rows if not row.is_comment and not _is_section(row)]
    sample = [cells for cells in sample[:_SAMPLE_ROWS] if len(cells) >= 3]
    if not sample:
        raise CorpusvecError(f"{path} contains neither word pairs (two words and a score per line) nor analogies")
    analogy_count = sum(len(cells) == 4 and all(parse_number(cell) is None for cell in cells) for cells in sample)
    if 2 * analogy_count > len(sample):
        return _parse_analogies(name, table)
    return _parse_word_pairs(name, table, sample)


def _expand_resource_names(sources: Iterable[Source | Benchmark]) -> Iterator[Source | Benchmark]:
    for source in sources:
        yield from resolve_resource_names([source]) if isinstance(source, str) else [source]


def _split_cells(row: Row) -> list[str]:
    """Return the cells of `row`, splitting at spaces if the line does not use the file's separator."""
    return row.cells if len(row.cells) >= 3 else " ".join(row.cells).split()


def _is_section(row: Row) -> bool:
    return row.cells[0] == ":" or (row.cells[0][:1] == ":" and len(row.cells) < 4)


def _get_column_names(row: Row) -> list[str]:
    """Return the cells of a header row. `Word 1` is one name even in a space-separated file."""
    joined = re.sub(r"(?i)\b(word)\t([12])\b", r"\1\2", "\t".join(_split_cells(row)))
    return joined.lstrip("# ").replace("_", " ").removeprefix("\t" * row.is_comment).split("\t")


def _is_header(row: Row) -> bool:
    column_names = _get_column_names(row)
    is_text = [parse_number(column_name) is None for column_name in column_names]
    if len(column_names) < 3 or not all(is_text[:3]):
        return False
    return any(map(SCORE_HEADER_PATTERN.fullmatch, column_names[2:])) or (
        all(is_text) and any(map(_WORD_HEADER_PATTERN.fullmatch, column_names))
    )


def _parse_analogies(name: str, table: DelimitedTable) -> Analogies:
    questions: list[list[str]] = []
    sections = []
    section = ""
    preamble_rows = []
    for row in table.rows:
        if _is_section(row):
            section = " ".join(row.cells).lstrip(": ")
        elif not row.is_comment:
            cells = _split_cells(row)
            if len(cells) == 4 and all(cells) and (questions or not _is_analogy_header(row)):
                questions.append(cells)
                sections.append(section)
            elif questions or section:
                raise table.build_error(row, "expected the four words of an analogy")
            else:
                preamble_rows.append(row)
    notes = table.check_preamble(preamble_rows, _is_analogy_header, "the four words of an analogy")
    return Analogies(name, questions, sections, notes=notes)


def _is_analogy_header(row: Row) -> bool:
    return all(map(_WORD_HEADER_PATTERN.fullmatch, row.cells)) or "".join(row.cells).lower() == "abcd"


def _parse_word_pairs(name: str, table: DelimitedTable, sample: list[list[str]]) -> WordPairs:
    header = next((row for row in table.rows[:_MAX_HEADER_ROWS] if _is_header(row)), None)
    column_names = _get_column_names(header) if header else []
    first_column, second_column, score_column, context_columns = _detect_columns(table.path, sample, column_names)
    records: list[tuple[Row, float]] = []
    preamble_rows = []
    for row in table.rows:
        if row.is_comment or (records and header and row.cells == header.cells):
            continue
        is_space_separated = len(row.cells) < 3
        record = Row(row.line, _split_cells(row))
        gold = parse_number(record.get_cell(score_column))
        # When split at spaces, "new york city 3" has two possible readings.
        is_ambiguous = (
            is_space_separated
            and len(record.cells) > max(first_column, second_column, score_column) + 1
            and table.separator
        )
        if gold is not None and record.get_cell(first_column) and record.get_cell(second_column) and not is_ambiguous:
            if table.separator == "," and len(record.cells) > len(column_names) > 0:
                raise table.build_error(row, "more cells than the header has (quote a decimal comma)")
            records.append((record, gold))
        elif records:
            raise table.build_error(row, f"expected two words, and a score in column {score_column + 1}")
        else:
            preamble_rows.append(row)
    notes = table.check_preamble(preamble_rows, _is_header, "two words and a score")
    words = [[record.cells[column] for record, _ in records] for column in (first_column, second_column)]
    if all(_PART_OF_SPEECH.search(word) for column in words for word in column):
        words = [[word[:-2] for word in column] for column in words]
    scores = np.array([gold for _, gold in records])
    if not context_columns:
        return WordPairs(name, words[0], words[1], scores, notes=notes)
    sentences = [[record.get_cell(column) for record, _ in records] for column in context_columns]
    return PairsInContext(name, words[0], words[1], scores, sentences[0], sentences[1], notes=notes)


def _detect_columns(path: str, sample: list[list[str]], column_names: list[str]) -> tuple[int, int, int, list[int]]:
    """Detect the columns of the two words, the score and any two contexts: by header name, else by typical content."""
    sample = [cells for cells in sample if any(parse_number(cell) is not None for cell in cells)]
    word_columns = []
    numeric_columns = []
    context_columns = []
    label_columns = set()
    index_columns = set()
    for column in range(max(map(len, sample), default=0)):
        cells = [row[column] for row in sample if column < len(row) and row[column]]
        values = [value for value in map(parse_number, cells) if value is not None]
        if 2 * len(cells) < len(sample):
            continue
        if 2 * len(values) > len(cells):
            numeric_columns.append(column)
            if len(values) > 2 and all(after == before + 1 for before, after in pairwise(values)):
                index_columns.add(column)
        elif 2 * sum("<b>" in cell for cell in cells) > len(cells):
            context_columns.append(column)
        else:
            word_columns.append(column)
            if len(set(cells)) <= min(5, len(cells) // 4) or all(len(cell.encode()) == 1 for cell in cells):
                label_columns.add(column)
    if len(word_columns) < 2 or not numeric_columns:
        raise CorpusvecError(f"{path} contains neither word pairs (two words and a score per line) nor analogies")

    def has_header(column: int, pattern: re.Pattern[str]) -> bool:
        return column < len(column_names) and bool(pattern.fullmatch(column_names[column]))

    first, second = sorted(
        sorted(
            word_columns, key=lambda column: (not has_header(column, _WORD_HEADER_PATTERN), column in label_columns)
        )[:2]
    )
    if has_header(first, _WORD_HEADER_PATTERN) != has_header(second, _WORD_HEADER_PATTERN) and label_columns & {
        first,
        second,
    }:
        raise CorpusvecError(f"{path} has only one column of words, and a pair needs two")
    score = min(
        numeric_columns,
        key=lambda column: (not has_header(column, SCORE_HEADER_PATTERN), column < second, column in index_columns),
    )
    return first, second, score, context_columns if len(context_columns) == 2 else []


def _build_split_benchmarks(benchmarks: list[Benchmark]) -> list[Benchmark]:
    splits: dict[str, dict[bool, Benchmark]] = {}
    for benchmark in benchmarks:
        if type(benchmark) is WordPairs and (match := _SPLIT_NAME_PATTERN.search(benchmark.name)):
            splits.setdefault(_SPLIT_NAME_PATTERN.sub("", benchmark.name).lower(), {})[bool(match["similar"])] = (
                benchmark
            )
    if any(benchmark.name == "similar-vs-related" for benchmark in benchmarks):
        return []
    split_pairs = [(pair[True], pair[False]) for pair in splits.values() if len(pair) == 2]
    return [build_similar_vs_related(*pair) for pair in split_pairs if _have_distinct_pairs(*pair)]


def _have_distinct_pairs(*splits: Benchmark) -> bool:
    """Return whether each split has pairs that the other lacks. Identical pairs cannot form a benchmark."""
    similar_pairs, related_pairs = (
        {*zip(split.first, split.second, strict=True)} for split in splits if isinstance(split, WordPairs)
    )
    return bool(similar_pairs - related_pairs and related_pairs - similar_pairs)


def _make_names_unique(benchmarks: list[Benchmark]) -> list[Benchmark]:
    """Append a number to each duplicate name, because scores are identified by name."""
    name_counts: Counter[str] = Counter()
    renamed = []
    for benchmark in benchmarks:
        name_counts[benchmark.name] += 1
        count = name_counts[benchmark.name]
        renamed.append(replace(benchmark, name=f"{benchmark.name} ({count})") if count > 1 else benchmark)
    return renamed
