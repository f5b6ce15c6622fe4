"""The `corpusvec` command."""

import atexit
import gc
from collections.abc import Sequence

from corpusvec.cli.interrupt import exit_on_interrupt


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` (None means `sys.argv[1:]`) and return its exit code."""
    # Imports allocate many objects and no garbage. Scanning them, now and at exit, would take half a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with exit_on_interrupt():
        from corpusvec.cli.dispatch import dispatch  # Imported here so that Ctrl-C is handled during imports.

        return dispatch(arguments)
