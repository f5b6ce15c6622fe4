"""The version, help and imports of the package and the command."""

import pkgutil
import pydoc
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import corpusvec
from corpusvec.cli import commands, dispatch


def test_version_matches_pyproject(capsys):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    with pytest.raises(SystemExit, match="0"):
        dispatch.dispatch(["--version"])
    assert capsys.readouterr().out == f"corpusvec {project['version']}\n"


def test_every_command_module_is_registered():
    registered = {module.__name__.rpartition(".")[2] for module in dispatch._COMMAND_MODULES}
    assert registered == {module.name for module in pkgutil.iter_modules(commands.__path__)}


@pytest.mark.slow
def test_help_lists_public_api():
    text = pydoc.plain(pydoc.render_doc(corpusvec))
    assert {"run", "load", "Vectors"} <= set(dir(corpusvec))
    assert "run(corpus" in text
    assert "class Vectors" in text


def test_every_argument_has_help():
    [subparsers] = dispatch.build_parser()._subparsers._group_actions
    for name, parser in subparsers.choices.items():
        assert all(action.help for action in parser._actions), name


@pytest.mark.slow
def test_startup_imports_no_large_library():
    script = "import sys, corpusvec.cli.dispatch, corpusvec.pipeline.workers; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pyarrow", "numba", "pydantic", "pyspark"} & set(modules)
