"""Tables for the terminal."""

import sys
from collections.abc import Iterable, Sequence

from corpusvec.cli.terminal import create_console
from corpusvec.files.escaping import escape_control_characters


def format_cell(value: object) -> str:
    """Format `value`: floats with three decimals, integers with thousands separators, and None as empty."""
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else escape_control_characters(str(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, width: int = 160) -> None:
    """Print `rows` under `header`, at most `width` characters wide.

    Numeric columns are right-aligned. Text is never interpreted as markup.
    """
    from rich import box
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        is_numeric = any(isinstance(row[index], int | float) for row in rows)
        table.add_column(
            Text(escape_control_characters(name)), justify="right" if is_numeric else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(format_cell(value)) for value in row))
    console = create_console(sys.stdout)
    console.width = min(console.width, width) if console.is_terminal else width
    console.print(table)
