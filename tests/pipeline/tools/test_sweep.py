import json
from contextlib import redirect_stdout
from io import StringIO
from types import SimpleNamespace

import pytest
from scipy.stats import spearmanr

from corpusvec.cli.commands.sweep import parse_grid
from corpusvec.cli.main import main
from corpusvec.vectors import Vectors
from tests.corpora import generate_topical_documents, write_documents

PAIRS = [(f"t{first}w1", f"t{second}w2", float(first == second)) for first in range(6) for second in range(6)]


@pytest.fixture(scope="module")
def directory(tmp_path_factory, run_pipeline):
    """A corpus, a tuning set, and a run directory `out` that serves vectors of dimension 4."""
    directory = tmp_path_factory.mktemp("sweep")
    write_documents(directory / "corpus.jsonl", generate_topical_documents(200))
    (directory / "pairs.txt").write_text("".join(f"{first} {second} {gold}\n" for first, second, gold in PAIRS))
    run_pipeline(
        directory / "corpus.jsonl", "contexts.subsample=0", "train.dim=4", out=directory / "out", until="vectors"
    )
    return directory


def run_sweep_command(directory, *arguments):
    paths = f"--input={directory}/corpus.jsonl", f"--out={directory}/out", f"--files={directory}/pairs.txt"
    return main(["sweep", *paths, "--set=contexts.subsample=0", *arguments])


@pytest.fixture(scope="module")
def swept(directory):
    """The ranked runs of a 2 by 2 sweep, and the run directory's state around it."""
    out = directory / "out"
    record_before = (out / "current.json").read_bytes()
    with redirect_stdout(StringIO()) as printed:
        assert run_sweep_command(directory, "--grid", "train.dim=2,8", "sppmi.shift=1,2", "--json") == 0
    return SimpleNamespace(
        runs=json.loads(printed.getvalue())["runs"],
        record_before=record_before,
        record_after=(out / "current.json").read_bytes(),
        output_counts=[len(list((out / stage).iterdir())) for stage in ("cooccurrence", "sppmi", "vectors")],
    )


@pytest.mark.slow
def test_served_vectors_are_unchanged(swept):
    assert swept.record_after == swept.record_before


@pytest.mark.slow
def test_common_stages_are_reused(swept):
    assert swept.output_counts == [1, 2, 5]


@pytest.mark.slow
def test_ranking_matches_scipy(swept):
    runs = swept.runs
    assert [run["settings"]["train.dim"] for run in runs] == [8, 8, 2, 2]
    first_words, second_words, gold = zip(*PAIRS, strict=True)
    for run in runs:
        expected = spearmanr(Vectors.load(run["vectors"]).similarities(first_words, second_words), gold).statistic
        assert run["score"] == pytest.approx(expected)
    assert runs[-1]["difference"] == pytest.approx(runs[-1]["score"] - runs[0]["score"])
    assert runs[-1]["low"] < runs[-1]["difference"] < runs[-1]["high"] <= 0


@pytest.mark.slow
def test_best_recipe_reproduces_vectors(swept, directory, run_pipeline):
    out = directory / "out"
    outputs = run_pipeline(directory / "corpus.jsonl", recipe=out / "best.toml", out=out, until="vectors")
    assert str(outputs["vectors"].folder) == swept.runs[0]["vectors"]


@pytest.mark.slow
def test_compare_names_settings(swept, directory, capsys):
    by_settings = {tuple(run["settings"].values()): run["vectors"] for run in swept.runs}
    assert main(["compare", by_settings[8, 1], by_settings[8, 2], "--files", f"{directory}/pairs.txt"]) == 0
    assert capsys.readouterr().out.startswith("A: sppmi.shift=1.0\nB: sppmi.shift=2.0\n")


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ("train.dims=2,3", "did you mean train.dim"),
        ("train.dim=2,0", "train.dim = 0"),
        ("train.dim=2", "this grid has 1"),
        ("train.dim", "KEY=V1,V2"),
        ("train.sgns.negatives=2,3", "makes no difference in this sweep: it needs train.method=sgns or cbow"),
    ],
)
@pytest.mark.slow
def test_invalid_grid_writes_nothing(directory, capsys, grid, message):
    before = set(directory.rglob("*"))
    assert run_sweep_command(directory, "--grid", grid) == 1
    assert message in capsys.readouterr().err
    assert set(directory.rglob("*")) == before


@pytest.mark.slow
def test_user_file_is_protected(directory, capsys):
    (directory / "mine.toml").write_text("# mine\n")
    assert run_sweep_command(directory, "--grid", "train.dim=2,3", f"--best={directory}/mine.toml") == 1
    assert "already exists" in capsys.readouterr().err
    assert (directory / "mine.toml").read_text() == "# mine\n"


def test_grid_keeps_nested_commas():
    axes = ["a=svd, sgns", 'b=["x","y"],[]', "c={p=1,q=2},'r,s'"]
    assert parse_grid(axes) == {"a": ["svd", "sgns"], "b": ['["x","y"]', "[]"], "c": ["{p=1,q=2}", "'r,s'"]}
