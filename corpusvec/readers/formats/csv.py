"""Tables with commas, tabs, semicolons or bars between their fields."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from corpusvec.files.delimited import SEPARATORS, detect_separator, split_rows, trim_cells
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.formats.base import Reader, get_suffix
from corpusvec.readers.formats.columns import Columns
from corpusvec.readers.formats.fields import ID_NAMES, TEXT_NAMES, FieldSample, fold_name, get_configured_names
from corpusvec.readers.formats.layout import LayoutReader, RecordLayout, Row
from corpusvec.readers.formats.token_lists import join_tokens, parse_list_literal
from corpusvec.readers.records import MALFORMED, TRUNCATED, split_into_batches
from corpusvec.readers.stream import FileRange, InputStream

_NO_SEPARATOR = "\x1f"  # In a table of one column, a comma is text.
_IDENTIFIER_HEADER = re.compile(rb'"?[A-Za-z_][\w.]*"?(?:[\t,;|]"?[A-Za-z_][\w.]*"?)+\n')
_CELL_ENDS = re.compile(r'[\t,;|\n"]')
_CLAUSES = re.compile(r"[,;] \w")
_SENTENCE_END = re.compile(r"""[.!?。！？…]["'”’)]?\s*$""")
_CRAWLER_TEXT_NAMES = ("正文", "微博正文")
# weibo-crawler starts each run's rows with one that has only the time.
_CRAWLER_TIMESTAMP = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?[ T]\d\d?:\d\d(?::\d\d)?\s*")
_MAX_TEXT_NAME_LENGTH = max(map(len, TEXT_NAMES))
_MAX_TITLE_LINES = 20
_SAMPLE_ROWS = 30
_SAMPLE_LINES = 1000
_MIN_REGULAR_ROW_FRACTION = 0.7
_MAX_COLUMN_NAME_LENGTH = 30
_MAX_HEADER_BYTES = 2**16


@dataclass(frozen=True)
class CsvReader(LayoutReader):
    """Reads a delimited table, with a record for each row."""

    separator: str
    header: tuple[str, ...]
    header_line_count: int
    """How many lines precede the data."""

    @property
    def is_splittable(self) -> bool:
        """False, since only reading from the start shows whether a line break is inside quotes."""
        return False

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        return map(self.build_batch, file_range.select_round_robin(split_into_batches(self._read_rows())))

    def _read_rows(self) -> Iterator[Row]:
        header = list(self.header)
        width = len(header)
        text_index, *extra_indices = map(header.index, self.columns.texts)
        # A column that the table lacks is taken from the empty cell that is added to each row.
        label_names = self.columns.id, self.columns.title, self.columns.group
        id_index, title_index, group_index = (header.index(name) if name else -1 for name in label_names)
        # Crawlers append rows with new columns under an old header. Elsewhere a long row is a text with bare commas.
        is_crawled = header[text_index] in _CRAWLER_TEXT_NAMES
        may_be_long = is_crawled and text_index < width - 1
        flag_index = header.index("是否原创") if may_be_long and "是否原创" in header else None
        known_keys = {*self.layout.known_keys, *self.columns.texts}
        unknown_indices = [index for index, name in enumerate(header) if name not in known_keys]
        if not self.layout.is_detected:
            unknown_indices = []
        blank_row_count = 0
        lines = (line for block, _ in self.stream.iter_record_blocks(b"\n", FileRange()) for line in _iter_lines(block))
        for _, cells in split_rows(
            islice(lines, self.header_line_count, None), self.separator, width, self.stream.check_record_size
        ):
            if isinstance(cells, str):
                if cells.endswith("\n") or not cells.count('"') % 2:
                    yield cells, None, None, MALFORMED
                else:
                    self.stream.report_truncation("it ends inside quotes")
                    yield "", None, None, TRUNCATED
                continue
            if not any(map(str.strip, cells)):
                # A row without an id, in a table that has ids, is padding. So are a blank line among rows of several
                # cells, and the empty rows at the end of a table.
                blank_row_count += id_index < 0 and len(cells) >= width
                continue
            if blank_row_count:
                yield from [("", None, None, None)] * blank_row_count
                blank_row_count = 0
            if width > 1 and cells[:width] == header:  # Tables that were concatenated repeat it.
                continue
            if is_crawled and _is_timestamp_row(cells, header[text_index]):
                continue
            if len(cells) <= text_index or (not may_be_long and any(cells[width:])):
                yield self.separator.join(cells), None, None, MALFORMED
            else:
                cells = cells if flag_index is None else _align_crawler_row(cells, flag_index, text_index)
                cells += [""] * max(1, width + 1 - len(cells))
                if self.columns.has_token_lists and not _join_list_cells(cells, [text_index, *extra_indices]):
                    yield self.separator.join(cells), None, None, MALFORMED
                    continue
                content = (
                    "\n".join(filter(None, (cells[column] for column in (text_index, *extra_indices))))
                    if extra_indices
                    else cells[text_index]
                )
                yield (
                    content.lstrip(" "),
                    cells[id_index] or None,
                    cells[title_index] or None,
                    None,
                    cells[group_index] or None,
                )
                for index in unknown_indices:
                    if cells[index]:
                        yield from self.layout.count_unread(header[index], cells[index])


def _join_list_cells(cells: list[str], indices: list[int]) -> bool:
    """Replace the list literals at `indices` with their joined tokens. Return False if a cell is something else."""
    lists = [parse_list_literal(cells[index] or "[]") for index in indices]
    if None in lists:
        return False
    for index, tokens in zip(indices, lists, strict=True):
        cells[index] = join_tokens(tokens) or ""
    return True


def _is_timestamp_row(cells: list[str], text_name: str) -> bool:
    return text_name in _CRAWLER_TEXT_NAMES and not any(cells[1:]) and bool(_CRAWLER_TIMESTAMP.fullmatch(cells[0]))


def _align_crawler_row(cells: list[str], flag_index: int, text_index: int) -> list[str]:
    """Align a weibo-crawler row's reposted original with the header, whichever version wrote that.

    The original's cells follow the row's last True or False, which belongs in the column `flag_index`.
    """
    actual_flag_index = next(
        (index for index in range(len(cells) - 1, text_index, -1) if cells[index].lower() in ("true", "false")),
        flag_index,
    )
    return (
        cells[: min(actual_flag_index, flag_index)]
        + [""] * (flag_index - actual_flag_index)
        + cells[actual_flag_index:]
    )


def detect_format(stream: InputStream, head: bytes) -> Reader | None:
    """Return a reader for `stream` if it is in this format, judging by `head`, its first lines, or else None."""
    file = stream.file
    text_columns = file.settings.text_columns
    if text_columns and all(isinstance(column, int) for column in text_columns):
        return _detect_without_header(
            stream, list(islice(_iter_lines(head), _SAMPLE_LINES)), list(map(int, text_columns))
        )
    is_declared = file.settings.format == "csv" or get_suffix(file) in ("csv", "tsv")
    first_lines = b"\n".join(head[:_MAX_HEADER_BYTES].split(b"\n", _MAX_TITLE_LINES)[:_MAX_TITLE_LINES]).decode(
        errors="replace"
    )
    has_name = _find_text_name(_CELL_ENDS.split(first_lines), file)
    if not (is_declared or has_name or _IDENTIFIER_HEADER.match(head)):
        return None  # The fast path for plain text.
    lines = list(islice(_iter_lines(head), _SAMPLE_LINES))
    if table := _detect_with_header(stream, lines, is_declared):
        return table
    separator = detect_separator(lines, 2)[0] or _NO_SEPARATOR
    header, *rows = _sample_rows(lines, separator) or [[]]
    if is_declared or (_IDENTIFIER_HEADER.match(head) and len(rows) > 1 and _have_width(rows, len(header))):
        widest = max([header, *rows[:2]], key=len)  # A title may stand above the header.
        sample = _sample_fields(widest, [row for row in rows if row is not widest])
        text_paths = sample.select_text_paths(file)
        if not (widest is header and text_paths and sample.has_token_lists(text_paths[0], file)):
            raise sample.build_error(file)
        layout = RecordLayout.from_sample(sample, _build_records(header, rows), text_paths, (), file)
        return CsvReader(stream, layout.columns, layout, separator, tuple(header), 1)
    return None


def _detect_with_header(stream: InputStream, lines: list[str], is_declared: bool) -> CsvReader | None:
    """Return a reader if a header, which may follow some title lines, names a text column."""
    for number, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            [cells] = _sample_rows([line], separator) or [[]]
            header = cells[: len(trim_cells(cells))]
            if not (text_name := _find_text_name(header, stream.file)):
                continue
            rows = [
                row for row in _sample_rows(lines[number + 1 :], separator) if not _is_timestamp_row(row, text_name)
            ]
            if (number and _is_data_row(header, text_name, rows)) or _is_sentence(
                line, header, stream.file, is_declared
            ):
                continue
            if len(header) == 1:
                # One word on a line is a header only in a file that is declared as a table, with no wider header below.
                if not is_declared or _has_header(lines[number + 1 : _MAX_TITLE_LINES], stream):
                    continue
                separator = max(_NO_SEPARATOR + SEPARATORS, key=line.count)
            elif not (
                is_declared or _have_width(rows, len(header)) or _is_crawler_header(text_name, header, stream.file)
            ):
                continue
            sample = _sample_fields(header, rows)
            if not (text_paths := sample.select_text_paths(stream.file)):
                raise sample.build_error(stream.file)
            layout = RecordLayout.from_sample(sample, _build_records(header, rows), text_paths, (), stream.file)
            return CsvReader(stream, layout.columns, layout, separator, tuple(header), number + 1)
    return None


def _find_text_name(cells: list[str], file: InputFile) -> str | None:
    """Return the cell that names the text column, or None if `cells` are not such a header."""
    if file.settings.text_columns:
        spellings = {fold_name(cell): cell for cell in cells}
        names = list(map(fold_name, get_configured_names(file, ((cell,) for cell in cells))))
        return spellings[names[0]] if spellings.keys() >= set(names) else None
    spellings = {fold_name(cell): cell for cell in cells if len(cell.strip()) <= _MAX_TEXT_NAME_LENGTH}
    return next((spellings[name] for name in TEXT_NAMES if name in spellings), None)


def _is_crawler_header(text_name: str, header: list[str], file: InputFile) -> bool:
    return Columns.from_sample([text_name], header, [], file).markup == "weibo"


def _build_records(header: list[str], rows: list[list[str]]) -> list[dict[str, str]]:
    """Build a dictionary for each row. Of two columns with one name, the first is used."""
    return [dict(reversed(list(zip(header, row, strict=False)))) for row in rows]


def _sample_fields(header: list[str], rows: list[list[str]]) -> FieldSample:
    records = (
        {name: parse_list_literal(cell) or cell for name, cell in record.items()}
        for record in _build_records(header, rows)
    )
    return FieldSample([dict.fromkeys(header), *records])


def _detect_without_header(stream: InputStream, lines: list[str], numbers: list[int]) -> CsvReader:
    group_column = stream.file.settings.group_column or ""
    group_numbers = [int(group_column)] if group_column.isdecimal() and int(group_column) else []
    group = f"column {group_numbers[0]}" if group_numbers else None
    layout = RecordLayout(Columns(tuple(f"column {number}" for number in numbers), group=group))
    numbers = numbers + group_numbers
    for separator in "\t,;|":
        rows = _sample_rows(lines, separator)
        width = sorted(map(len, rows))[len(rows) // 2] if rows else 0
        if width >= max(2, *numbers) and _have_width(rows, width):
            header = tuple(f"column {number + 1}" for number in range(width))
            return CsvReader(stream, layout.columns, layout, separator, header, 0)
    if max(numbers) > 1:
        raise FieldSample().build_error(stream.file)
    return CsvReader(stream, layout.columns, layout, _NO_SEPARATOR, ("column 1",), 0)


def _is_sentence(line: str, cells: list[str], file: InputFile, is_declared: bool) -> bool:
    """Whether a line only happens to have a word such as "review" between commas. `id, text` is still a header."""
    id_names = [fold_name(file.settings.id_column)] if file.settings.id_column else ID_NAMES
    if "\t" in line or any(fold_name(cell) in id_names for cell in cells):
        return False
    has_sentence_end = bool(_SENTENCE_END.search(line))
    has_clauses = bool(_CLAUSES.search(line))
    return (has_sentence_end and has_clauses) if is_declared else (has_sentence_end or has_clauses)


def _is_data_row(cells: list[str], text_name: str, rows: list[list[str]]) -> bool:
    """Whether a line below the first contains a word such as "text" as a value, as a column of types does."""
    column = cells.index(text_name)
    is_repeated = any(row != cells and row[column : column + 1] == [text_name] for row in rows)
    return is_repeated or any(cell.strip().isdigit() for cell in cells)


def _has_header(lines: list[str], stream: InputStream) -> bool:
    rows = (row for separator in SEPARATORS for row in _sample_rows(lines, separator) if len(row) > 1)
    return any(
        _find_text_name(row, stream.file) and all(len(name) < _MAX_COLUMN_NAME_LENGTH for name in row) for row in rows
    )


def _have_width(rows: list[list[str]], width: int) -> bool:
    """Whether most rows have this many cells, apart from empty ones at the end."""
    return sum(len(row) >= width and not any(row[width:]) for row in rows) > _MIN_REGULAR_ROW_FRACTION * len(rows)


def _sample_rows(lines: list[str], separator: str) -> list[list[str]]:
    rows = (cells for _, cells in split_rows(lines, separator) if isinstance(cells, list))
    return list(islice((cells for cells in rows if any(map(str.strip, cells))), _SAMPLE_ROWS))


def _iter_lines(block: bytes) -> Iterator[str]:
    # Tables that were joined end to end have a byte order mark before each header.
    return io.StringIO(block.decode(errors="surrogateescape").removeprefix("\ufeff").replace("\n\ufeff", "\n"))
