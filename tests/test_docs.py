"""The manual names only what exists, and its generated pages are current."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from corpusvec.cli.dispatch import build_parser
from corpusvec.pipeline.recipe import Recipe
from scripts.generate_reference import get_command_parsers, iterate_settings, render_pages

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_reference_is_current():
    stale_pages = [path.name for path, text in render_pages().items() if path.read_text(encoding="utf-8") != text]
    assert stale_pages == [], "run `make docs`"


def test_settings_are_described():
    described_names = {name for name, _, description in iterate_settings() if description}
    assert described_names == set(Recipe.list_names())


def test_options_are_described():
    parsers = get_command_parsers()
    undescribed = [(name, action.dest) for name in parsers for action in parsers[name]._actions if not action.help]
    assert undescribed == []


def test_named_settings_exist():
    names = Recipe.list_names()
    groups = {name.rpartition(".")[0] for name in names} - {""}
    mentioned_names = set(re.findall(rf"[`' ]((?:{'|'.join(groups)})\.[a-z_.]*[a-z])(?:=| =|`)", MANUAL))
    assert {name for name in mentioned_names - set(names) - groups if not name.endswith((".py", ".json"))} == set()


def test_example_commands_parse():
    commands = re.findall(r"^(?:\$ )?corpusvec ([a-z][^\n#|>]*)", MANUAL.replace("\\\n", ""), re.MULTILINE)
    examples = [
        command for command in commands if command.split()[0] in get_command_parsers() and "[OPT" not in command
    ]
    assert len(examples) > 40
    for command in examples:
        build_parser().parse_args(shlex.split(command))


def test_citation_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)
