"""Overrides from Python, and settings that have no effect."""

from pathlib import Path

import numpy as np
import pytest

import corpusvec
from corpusvec.bundled import get_bundled_directory
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.ignored_settings import find_ignored_settings
from corpusvec.pipeline.recipe import Recipe, load_recipe, read_recipe
from corpusvec.pipeline.run import plan_stages


def test_python_values_are_converted():
    values = {"train.dim": np.int64(8), "train.prior": Path("a b.vec"), "inputs": (Path("x"),), "train.seed": None}
    recipe = load_recipe(None, values)
    assert (recipe.train.dim, recipe.train.prior, recipe.inputs, recipe.train.seed) == (8, "a b.vec", ("x",), 1)


@pytest.mark.parametrize("text", ["123", "true", "del\x7f", '"quoted"'])
def test_python_strings_stay_strings(text):
    assert load_recipe(None, {"documents.id_column": text}).documents.id_column == text


def test_last_override_wins():
    assert load_recipe(None, ["train.dim=2", "train={dim=3}", "train.dim=4"]).train.dim == 4


@pytest.mark.slow
def test_run_warns_about_ignored_setting(tmp_path, caplog):
    (tmp_path / "corpus.txt").write_text("one two three\n")
    corpusvec.run(tmp_path / "corpus.txt", tmp_path / "out", settings={"train.sgns.negatives": 9}, until="documents")
    assert "train.sgns.negatives has no effect in this recipe: it needs train.method=sgns or cbow" in caplog.messages


def test_builtin_recipe_takes_another_method():
    recipe = load_recipe("dependency", ["train.method=svd"])
    assert find_ignored_settings(recipe) == {"train.sgns.negatives": "train.method=sgns or cbow"}


@pytest.mark.parametrize("name", sorted(file.stem for file in get_bundled_directory("conf").glob("*.toml")))
def test_builtin_recipe_has_no_ignored_setting(name):
    assert find_ignored_settings(read_recipe(name)) == {}


@pytest.mark.parametrize(
    "base",
    [
        {"train.method": "wmf"},
        {"train.method": "svd", "contexts.positional": True},
        {"train.method": "sgns"},
        {"train.method": "sgns", "train.sgns.start": "wmf", "contexts.positional": True},
        {"train.method": "cbow", "train.sgns.start": "wmf", "phrases.find": True},
        {"train.method": "emf"},
        {"train.method": "dewe"},
    ],
    ids=lambda base: "-".join(map(str, base.values())),
)
def test_ignored_numbers_match_fingerprints(tmp_path, base):
    """A numeric setting is reported exactly if changing it leaves the fingerprint of the vectors unchanged."""
    (tmp_path / "corpus.txt").write_text("one two three\n")
    base = base | {"inputs": [tmp_path / "corpus.txt"]}
    recipe = read_recipe(None, base)
    base_key = plan_stages(recipe, "vectors")["vectors"].key
    checked_count = 0
    for name in Recipe.list_names():
        value = recipe
        for part in name.split("."):
            value = getattr(value, part)
        if type(value) not in (int, float) or name.startswith(("documents.", "release.")):
            continue
        try:
            changed = read_recipe(None, base | {name: value + (1 if type(value) is int else 0.01)})
        except CorpusvecError:
            continue
        is_unchanged = plan_stages(changed, "vectors")["vectors"].key == base_key
        assert (name in find_ignored_settings(changed)) == is_unchanged, name
        checked_count += 1
    assert checked_count > 30
