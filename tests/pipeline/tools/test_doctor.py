import importlib.metadata
import json

import pytest

from corpusvec.cli.main import main
from tests.corpora import generate_topical_documents, write_documents

pytestmark = pytest.mark.slow


def run_doctor(capsys, *arguments):
    code = main(["doctor", *map(str, arguments), "--json"])
    return code, json.loads(capsys.readouterr().out)


@pytest.fixture
def corpus(tmp_path):
    return write_documents(tmp_path / "corpus.jsonl", generate_topical_documents(500))


def test_checks_leave_no_files(corpus, tmp_path, capsys):
    code, report = run_doctor(capsys, "--input", corpus, "--out", tmp_path / "new" / "out", "--executor", "local")
    assert code == 0
    expected = {"stages", "output", "local", "code", "versions", "input", "shared output"}
    assert {check["what"] for check in report["checks"]} == expected
    assert list(tmp_path.iterdir()) == [corpus]


def test_full_sample_matches_run(run_pipeline, corpus, capsys):
    _, report = run_doctor(capsys, "--input", corpus, "--set", "contexts.subsample=0", "--executor", "local")
    outputs = run_pipeline(corpus, "contexts.subsample=0", until="cooccurrence")
    assert report["estimate"]["tokens"] == outputs["tokens"].counters["tokens"]
    assert report["estimate"]["words"] == outputs["vocabulary"].counters["words"]
    assert report["estimate"]["cells"] == pytest.approx(outputs["cooccurrence"].counters["cells"], rel=0.05)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--input", "nowhere.txt"], "nowhere.txt"),
        (["dependency", "--set", "parser.model=xx_absent_sm"], "spacy download xx_absent_sm"),
    ],
)
def test_missing_dependency_is_named(capsys, arguments, message):
    code, report = run_doctor(capsys, *arguments, "--executor", "local")
    assert code == 1
    failed = [check["found"] for check in report["checks"] if not check["ok"]]
    assert failed
    assert all(message in error for error in failed)


def test_segmenter_mismatch_fails(spark_executor, monkeypatch, capsys):
    get_installed_version = importlib.metadata.version
    monkeypatch.setattr(
        importlib.metadata, "version", lambda name: "0.0" if name == "rjieba" else get_installed_version(name)
    )
    assert spark_executor.slots  # The workers are other processes, and see the real version.
    code, report = run_doctor(capsys, "--lang", "zh")
    [failed] = [check for check in report["checks"] if not check["ok"]]
    assert (code, failed["what"]) == (1, "versions")
    assert {"java", "spark"} <= {check["what"] for check in report["checks"]}
    assert f"rjieba {get_installed_version('rjieba')}, opencc {get_installed_version('opencc')}" in failed["found"]
