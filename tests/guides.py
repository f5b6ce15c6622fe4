"""Runs the code blocks of a page of the manual."""

import contextlib
import io
import re
import shlex
from pathlib import Path

from corpusvec.cli.main import main

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"


def run_guide(page, directory, replacements=None):
    """Run the shell and Python blocks of `page` in `directory`, with `replacements` applied to the Python.

    Returns the variables after the last block, with the standard output under `stdout`.
    """
    variables = {}
    blocks = re.findall(r"```(\w+)\n(.*?)```", (DOCS_DIRECTORY / page).read_text("utf-8"), re.DOTALL)
    with contextlib.chdir(directory), contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as stdout:
        for language, code in blocks:
            if language == "sh":
                for line in code.splitlines():
                    assert main(shlex.split(line)[1:]) == 0
            elif language == "python":
                for old, new in (replacements or {}).items():
                    code = code.replace(old, new)
                exec(code, variables)
    stdout.seek(0)
    return variables | {"stdout": stdout.read()}
