"""Parses delimited tables with any common separator, optional quotes, comments, empty rows and a title or header."""

import importlib.util
import re
import unicodedata
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import mode
from types import ModuleType
from typing import NamedTuple

from corpusvec.errors import CorpusvecError
from corpusvec.files.compression import Source
from corpusvec.files.encoding import MAX_BYTES, read_lines

SEPARATORS = "\t;,|"
SCORE_HEADER_PATTERN = re.compile(
    r"score|sim(ilarity|ilitud| ?lex.*| ?verb.*)?|.*\b(mean|average|avg|score|rating)\b.*"
    r"|gold|human|relatedness|value|label|puntuaci[oó]n|相似度|得分|分数",
    re.I,
)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_SEVERAL_CELLS = re.compile(r"[\t;,|]|\S\s+\S")
# Excel's line that names the separator, and the fences around a table that was copied from Markdown.
_FRAMING_LINE = re.compile(r"sep=.?|```\w*")
_SAMPLE_LINES = 200


def _load_private_csv_module() -> ModuleType:
    """Load a second instance of the `csv` module's parser, with no field size limit.

    The limit is per module instance, so the host program's `csv.field_size_limit` is never changed.
    """
    spec = importlib.util.find_spec("_csv")
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)  # The `check_size` of `split_rows` applies instead.
    return module


_CSV = _load_private_csv_module()


def parse_number(cell: str) -> float | None:
    """Parse `cell` as a number with a decimal point or comma, or return None. "nan" and "infinity" are not numbers."""
    cell = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def split_rows(
    lines: Iterable[str], separator: str, width: int = 0, check_size: Callable[[int], None] = lambda size: None
) -> Iterator[tuple[int, list[str] | str]]:
    """Split lines into rows. A stray quote invalidates only its row: the lines that it consumed are parsed again.

    Args:
        lines: The lines, with their line ends.
        separator: The cell separator.
        width: The expected number of cells, or 0 if it is unknown.
        check_size: Called with the size of a quoted row as it grows.

    Yields:
        Each row's line number, with its cells, or with its raw line if its quotes are malformed.
    """
    lines = iter(lines)
    pending_lines: deque[str] = deque()
    consumed_lines: list[str] = []

    def iter_row_lines(line: str) -> Iterator[str]:
        size = 0
        while line:
            consumed_lines.append(line)
            yield line
            size += len(line)
            check_size(size)
            line = pending_lines.popleft() if pending_lines else next(lines, "")

    line_number = 1
    while line := pending_lines.popleft() if pending_lines else next(lines, ""):
        if '"' not in line:
            yield line_number, line.removesuffix("\n").split(separator)
            line_number += 1
            continue
        consumed_lines.clear()
        try:
            cells = next(_CSV.reader(iter_row_lines(line), delimiter=separator, skipinitialspace=True, strict=True))
        except _CSV.Error:
            cells = None
        if cells is not None and not (separator == "\t" and _is_merged_by_quotes(cells, consumed_lines, width)):
            yield line_number, cells
            line_number += len(consumed_lines)
        else:
            # Many tab-separated files quote nothing, so a quote there is text.
            yield (
                line_number,
                list(map(_unquote_cell, line.removesuffix("\n").split("\t"))) if separator == "\t" else line,
            )
            pending_lines.extendleft(reversed(consumed_lines[1:]))
            line_number += 1


def _is_merged_by_quotes(cells: list[str], lines: list[str], width: int) -> bool:
    """Whether quotes merged lines into one row, or cells into one cell, that are complete without them."""
    return (len(lines) > 1 or len(cells) < width) and all(line.count("\t") + 1 >= width > 1 for line in lines)


def _unquote_cell(cell: str) -> str:
    quoted = '"' in cell and _QUOTED.fullmatch(cell.strip())
    return quoted[1].replace('""', '"') if quoted else cell


def detect_separator(lines: Iterable[str], min_cells: int) -> tuple[str | None, int]:
    """Detect the separator of a table.

    Args:
        lines: The lines, none of which is an empty string.
        min_cells: The number of cells that at least half of the sampled lines must have.

    Returns:
        The first such separator and the most common number of cells, or (None, 0) for whitespace.
    """
    sample = list(
        islice((line for line in lines if line[0] not in "#:" and _SEVERAL_CELLS.search(line)), _SAMPLE_LINES)
    )
    for separator in SEPARATORS:
        # In a line with whitespace, a comma between digits is part of a number.
        candidate_lines = (
            line
            for line in sample
            if separator != "," or len(line.split()) == 1 or re.search(r"(?<!\d),|,(?!\d)", line)
        )
        widths = [width for line in candidate_lines if (width := line.count(separator) + 1) >= min_cells]
        if widths and 2 * len(widths) >= len(sample):
            return separator, mode(widths)
    return None, 0


class Row(NamedTuple):
    """The cells of a row, and the number of its first line."""

    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        """Whether the row starts with `#`."""
        return self.cells[0].startswith("#")

    def get_cell(self, column: int) -> str:
        """Return the cell at the index `column`, or "" if the row is shorter."""
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class DelimitedTable:
    """The non-empty rows of a file, with their cells trimmed."""

    path: str
    separator: str | None
    """None for whitespace."""
    rows: list[Row]

    @classmethod
    def read(
        cls, path: Source, *, min_cells: int = 2, max_bytes: int = MAX_BYTES, skip_bad: bool = False
    ) -> "DelimitedTable":
        """Read a table and detect its separator.

        Args:
            path: The file.
            min_cells: The minimum number of cells in a typical row.
            max_bytes: The limit on the decompressed size.
            skip_bad: Whether to skip lines with invalid bytes, with a warning.

        Returns:
            The table.

        Raises:
            CorpusvecError: The file cannot be read, or a quoted field is malformed.
        """
        lines = list(read_lines(path, max_bytes=max_bytes, skip_bad=skip_bad))
        separator, width = detect_separator(filter(None, lines), min_cells)
        parsed_rows: Iterable[tuple[int, list[str] | str]]
        if separator:
            parsed_rows = split_rows(lines, separator, width)
        else:
            parsed_rows = enumerate((list(map(_unquote_cell, line.split())) for line in lines), 1)
        rows = []
        for line, cells in parsed_rows:
            if isinstance(cells, str):
                raise CorpusvecError(f"{path}, line {line}: a quoted field is malformed: {cells.strip()[:80]!r}")
            if (cells := trim_cells(cells)) and not (len(cells) == 1 and _FRAMING_LINE.fullmatch(cells[0])):
                rows.append(Row(line, cells))
        return cls(str(path), separator, rows)

    def build_error(self, row: Row, cause: str) -> CorpusvecError:
        """Build an error that names the file, the line of `row` and `cause`."""
        content = (self.separator or " ").join(row.cells)
        return CorpusvecError(f"{self.path}, line {row.line}: {cause}: {content[:80]!r}")

    def check_preamble(self, preamble: list[Row], is_header: Callable[[Row], bool], expected: str) -> tuple[str, ...]:
        """Check the rows that precede the first record.

        Args:
            preamble: Those rows.
            is_header: Returns whether a row is a header.
            expected: A description of a record, for error messages.

        Returns:
            A note for each line that is skipped as a title.

        Raises:
            CorpusvecError: A row is neither a comment, a title nor the header.
        """
        preamble = [row for row in preamble if not row.is_comment]
        if preamble and is_header(preamble[-1]):
            return ()
        for header, next_row in pairwise(preamble):
            if is_header(header):
                raise self.build_error(next_row, f"expected {expected}")
        for row in preamble:
            if len(row.cells) > 1:
                raise self.build_error(row, f"expected {expected} (start the line with # if it is a title or header)")
        return tuple(f"{self.path}, line {row.line} was taken as a title: {row.cells[0][:80]!r}" for row in preamble)


def trim_cells(cells: list[str]) -> list[str]:
    """Return `cells` without surrounding whitespace and without trailing empty cells."""
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
