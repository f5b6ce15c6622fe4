"""Run directories from earlier versions must always open. Never rewrite one: add another for each new format.

Each was created by two refreshes with `SETTINGS`, on `generate_topical_documents(30)` and then `(32)`.
"""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from corpusvec.cli.main import main
from corpusvec.files.run_layout import RunLayout
from corpusvec.pipeline.artifacts import matrices
from corpusvec.pipeline.recipe import load_recipe
from corpusvec.pipeline.releases.refresh import refresh
from corpusvec.vectors import Vectors
from tests.corpora import generate_topical_documents, read_stored_rows, write_documents

SETTINGS = "train.dim=8", "contexts.subsample=0", "train.characters.weight=0"


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda directory: directory.name)
def stored_run(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "run")


def test_stored_outputs_open(stored_run):
    outputs = RunLayout.parse(stored_run).read_current_outputs()
    vectors = Vectors.load(stored_run)
    counts = Counter(
        word for row in read_stored_rows(outputs["tokens"]) for words in row["sentences"] for word in words
    )
    assert dict(zip(vectors.words, vectors.counts, strict=True)) == {
        word: count for word, count in counts.items() if count >= 5
    }
    assert matrices.read_matrix(outputs["sppmi"]).nnz == outputs["sppmi"].counters["cells"]
    assert np.array_equal(vectors["T2W1"], np.load(stored_run / "releases/2/matrix.npy")[vectors.words.index("t2w1")])


def test_stored_status_prints(stored_run, capsys):
    assert main(["status", str(stored_run)]) == main(["releases", str(stored_run)]) == 0
    assert "sppmi" in capsys.readouterr().out


def test_stored_rollback(stored_run):
    assert main(["rollback", str(stored_run)]) == 0
    assert np.array_equal(Vectors.load(stored_run).matrix, np.load(stored_run / "releases/1/matrix.npy"))


@pytest.mark.slow
def test_refresh_after_rollback(stored_run, tmp_path):
    assert main(["rollback", str(stored_run)]) == 0
    corpus = write_documents(tmp_path / "corpus.jsonl", generate_topical_documents(40))
    result = refresh(load_recipe(None, [*SETTINGS, f"inputs=['{corpus}']"]), stored_run)
    assert result.release.key == "releases/3"
    assert result.release.counters["changes"]["mean_drift"] < 0.3


@pytest.mark.slow
def test_refresh_without_served_release(stored_run, tmp_path):
    shutil.rmtree(stored_run / "releases/2")
    corpus = write_documents(tmp_path / "corpus.jsonl", generate_topical_documents(40))
    assert (
        main(
            ["refresh", "--input", str(corpus), "--out", str(stored_run), *(f"--set={setting}" for setting in SETTINGS)]
        )
        == 0
    )
    assert Vectors.load(stored_run).dim == 8
