"""Escapes terminal control sequences, which a corpus, a file name or a vectors file may contain."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, Any, TextIO, cast

from corpusvec.files.escaping import escape_control_characters

if TYPE_CHECKING:
    from rich.console import Console


class _EscapingStream:
    def __init__(self, stream: TextIO) -> None:
        self.unescaped = stream

    def write(self, text: str) -> int:
        return self.unescaped.write(escape_control_characters(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unescaped, name)


@contextmanager
def escape_output() -> Iterator[None]:
    """Escape control characters in everything that the block writes to standard output or standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Words may be in any script, regardless of the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    with (
        redirect_stdout(cast(TextIO, _EscapingStream(sys.stdout))),
        redirect_stderr(cast(TextIO, _EscapingStream(sys.stderr))),
    ):
        yield


def create_console(stream: TextIO) -> "Console":
    """Create a console for tables and progress bars that writes to `stream` without escaping.

    The caller must pass untrusted text through `escape_control_characters`.
    """
    from rich.console import Console

    return Console(file=getattr(stream, "unescaped", stream), markup=False, highlight=False, emoji=False)
