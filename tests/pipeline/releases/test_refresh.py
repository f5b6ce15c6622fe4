from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.linalg import orthogonal_procrustes

from corpusvec.cli.main import main
from corpusvec.files.run_layout import RunLayout
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.pipeline.releases.gate import ReleaseSettings, find_gate_failures
from corpusvec.vectors import Vectors
from tests.corpora import generate_topical_documents, read_stored_cells, read_stored_rows, write_documents

SETTINGS = "train.dim=8", "contexts.subsample=0.01"
DOCUMENTS = generate_topical_documents(200)


def refresh(directory, *overrides):
    """Refresh `directory/out` from `directory/corpus`, and return the exit code and the printed text."""
    settings = [f"--set={setting}" for setting in (*SETTINGS, *overrides)]
    with redirect_stdout(StringIO()) as printed, redirect_stderr(printed):
        code = main(["refresh", "--input", str(directory / "corpus"), "--out", str(directory / "out"), *settings])
    return code, printed.getvalue()


def find_served_releases(out):
    """Return the numbers of the releases whose vectors equal those that `out` serves."""
    matrix = Vectors.load(out).matrix
    releases = (out / "releases").iterdir()
    return [int(release.name) for release in releases if np.array_equal(Vectors.load(release).matrix, matrix)]


def get_modification_times(out):
    return {path: path.stat().st_mtime_ns for path in out.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.fixture(scope="module")
def refreshed(run_pipeline, tmp_path_factory):
    """Two releases of a changing corpus, and a run from scratch on its final state."""
    directory = tmp_path_factory.mktemp("refreshed")
    corpus = directory / "corpus"
    write_documents(corpus / "a.jsonl", [*DOCUMENTS[:100], "rising c1 rising c2 rising c3"])
    write_documents(corpus / "b.jsonl", [*DOCUMENTS[100:], "falling c0 " * 3, "falling c1 " * 3])
    assert refresh(directory)[0] == 0
    write_documents(corpus / "b.jsonl", [*DOCUMENTS[100:195], "falling c0 " * 3, DOCUMENTS[199] + " c1"])
    write_documents(corpus / "c.jsonl", ["rising c4 rising c0", *generate_topical_documents(5, seed=1)])
    code, printed = refresh(directory)
    assert code == 0
    return SimpleNamespace(out=directory / "out", printed=printed, rebuilt=run_pipeline(corpus, *SETTINGS))


@pytest.mark.slow
def test_unchanged_refresh_writes_nothing(refreshed):
    before = get_modification_times(refreshed.out)
    assert refresh(refreshed.out.parent)[1].count("Nothing has changed since release 2") == 1
    assert get_modification_times(refreshed.out) == before


@pytest.mark.slow
def test_refresh_equals_rebuild(refreshed):
    outputs = RunLayout.parse(refreshed.out).read_current_outputs()
    assert read_stored_rows(outputs["vocabulary"]) == read_stored_rows(refreshed.rebuilt["vocabulary"])
    for stage in "cooccurrence", "sppmi":
        assert read_stored_cells(outputs[stage]) == read_stored_cells(refreshed.rebuilt[stage])


@pytest.mark.slow
def test_vocabulary_changes_are_reported(refreshed):
    assert "rising" in refreshed.printed
    rows = pq.read_table(refreshed.out / "releases/2/changes.parquet").to_pylist()
    changes = {row["word"]: row["change"] for row in rows}
    assert (changes["rising"], changes["falling"], changes["c0"]) == ("new", "lost", "kept")


@pytest.mark.slow
def test_release_is_aligned(refreshed):
    old = Vectors.load(refreshed.out / "releases/1")
    new = Vectors.load(refreshed.out)
    unaligned = Vectors.load(str(refreshed.rebuilt["vectors"].folder))
    common_words = [word for word in new.words if word in old]
    rotation, _ = orthogonal_procrustes(normalize_rows(unaligned[common_words]), normalize_rows(old[common_words]))
    np.testing.assert_allclose(new.matrix, unaligned.matrix @ rotation, atol=1e-4)
    np.testing.assert_allclose(new.contexts.matrix, unaligned.contexts.matrix @ rotation, atol=1e-4)


@pytest.fixture
def gated_run(run_pipeline, tmp_path):
    """A run directory that serves release 1, because the gate rejected release 2."""
    write_documents(tmp_path / "corpus/a.jsonl", DOCUMENTS)
    refresh(tmp_path)
    write_documents(tmp_path / "corpus/a.jsonl", DOCUMENTS[:100])
    code, printed = refresh(tmp_path)
    assert (code, find_served_releases(tmp_path / "out")) == (3, [1])
    assert "documents fell from 200 to 100" in printed
    return tmp_path / "out"


@pytest.mark.slow
def test_gate_rejects_again(gated_run, tmp_path):
    code, printed = refresh(tmp_path)
    assert (code, find_served_releases(gated_run)) == (3, [1])
    assert "release 2 is held back: documents fell from 200 to 100" in printed


@pytest.mark.slow
def test_rollback_persists(gated_run, run_pipeline, tmp_path):
    assert (refresh(tmp_path, "release.gate=false")[0], find_served_releases(gated_run)) == (0, [2])
    assert main(["rollback", str(gated_run)]) == 0
    assert (refresh(tmp_path)[0], find_served_releases(gated_run)) == (0, [1])
    run_pipeline(tmp_path / "corpus/a.jsonl", "train.dim=3", out=gated_run)
    assert find_served_releases(gated_run) == [1]


@pytest.mark.slow
def test_rollback_rejects_unknown_release(refreshed):
    assert main(["rollback", str(refreshed.out), "--to", "9"]) == 1


@pytest.mark.slow
def test_prune_keeps_served_and_newest(gated_run, tmp_path):
    write_documents(tmp_path / "corpus/a.jsonl", DOCUMENTS[:50])
    assert refresh(tmp_path)[0] == 3
    assert main(["prune", str(gated_run), "--keep", "1"]) == 0
    assert sorted(path.name for path in (gated_run / "releases").iterdir()) == ["1", "3"]
    for number in 3, 1:
        assert main(["rollback", str(gated_run), "--to", str(number)]) == 0
        assert find_served_releases(gated_run) == [number]
        assert read_stored_cells(RunLayout.parse(gated_run).read_current_outputs()["sppmi"])
    assert main(["prune", str(gated_run), "--keep", "1"]) == 0
    assert len(list((gated_run / "sppmi").iterdir())) == 2


@pytest.mark.parametrize(
    ("scores", "blocked"),
    [({"a": 0.58, "b": 0.39}, False), ({"a": 0.5, "b": 0.4}, True), ({"a": 0.6, "b": None}, True), ({"z": 0.0}, False)],
)
def test_gate_limits_score_drop(scores, blocked):
    old = {"documents": 10, "tokens": 100, "scores": {"a": 0.6, "b": 0.4}}
    assert bool(find_gate_failures(old | {"scores": scores}, old, ReleaseSettings())) == blocked
