"""Commands modify or delete only the files that corpusvec wrote."""

import json
import shutil
from pathlib import Path

import pytest

from corpusvec.cli.main import main
from corpusvec.files.run_layout import RunLayout, is_run_leftover
from corpusvec.vectors import Vectors
from sparkutils.storage.location import Location
from tests.corpora import generate_topical_documents, write_documents

SETTINGS = "train.dim=8", "contexts.subsample=0"
RUN_ARGUMENTS = "--input", "corpus/a.jsonl", *(f"--set={setting}" for setting in SETTINGS)


def take_snapshot(directory):
    return {path: path.is_file() and path.read_bytes() for path in Path(directory).rglob("*") if path.name != ".lock"}


def write_user_file(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    """Enter a directory with a corpus, a lexicon, and a format-1 run directory that has two releases."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(Path(__file__).with_name("stored") / "format-1", "run")
    write_documents(tmp_path / "corpus" / "a.jsonl", generate_topical_documents(40))
    write_user_file("lexicon.txt", "t1w1 t1w2 t1w3\nt2w1 t2w2\n")


def assert_rejected_without_changes(capsys, *arguments):
    before = set(Path().rglob("*")), take_snapshot(".")
    assert main(list(arguments)) == 1
    assert (set(Path().rglob("*")), take_snapshot(".")) == before
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize("command", ["run", "refresh"])
@pytest.mark.parametrize(
    "user_file", ["releases/1/notes.txt", "report.html", "current.json", "documents/a.txt", "vectors", "logs/spark.log"]
)
def test_conflicting_file_is_rejected(capsys, command, user_file):
    write_user_file(f"p/{user_file}")
    assert_rejected_without_changes(capsys, command, *RUN_ARGUMENTS, "--out", "p")


@pytest.mark.parametrize(
    ("corpus", "out"),
    [
        ("corpus", "corpus"),
        ("corpus/*.jsonl", "corpus"),
        ("p/documents", "p"),
        ("p", "p/documents"),
        ("link", "corpus"),
        ("nowhere", "new"),
        ("corpus", "run/releases/1"),
        ("corpus", "lexicon.txt"),
    ],
)
def test_rejected_run_leaves_nothing(capsys, corpus, out):
    shutil.copytree("corpus", "p/documents")
    Path("link").symlink_to("corpus")
    assert_rejected_without_changes(capsys, "run", "--input", corpus, "--out", out)


@pytest.mark.parametrize(
    "output",
    [
        "run",
        "run/releases/1",
        "run/releases/3",
        "run/releases/2/new.txt",
        "run/vectors/8d41584b15107154/contexts",
        "latest",
        "lexicon.txt",
        "notes.txt",
        "saved",
        "mine",
    ],
)
def test_retrofit_protects_existing_files(capsys, output):
    Path("latest").symlink_to("run/releases/2")
    Vectors.load("run").save("saved")
    write_user_file("notes.txt")
    write_user_file("mine/words.json")
    assert_rejected_without_changes(capsys, "retrofit", "saved", "--lexicon", "lexicon.txt", "-o", output)


@pytest.mark.parametrize("arguments", [("export-pairs", "run", "-o", "mine"), ("pack", "-o", "mine/words.tar.gz")])
def test_exports_protect_user_files(capsys, arguments):
    write_user_file("mine/words.txt")
    write_user_file("mine/words.tar.gz")
    assert_rejected_without_changes(capsys, *arguments)


@pytest.mark.parametrize(
    "command",
    [
        "retrofit run --lexicon lexicon.txt -o run/retrofitted",
        "retrofit run --lexicon lexicon.txt -o corpus",
        "retrofit run --lexicon lexicon.txt -o run/new.txt.gz",
        "export-pairs run -o run/pairs",
    ],
)
def test_previous_output_is_replaced(command):
    before = take_snapshot(".")
    assert main(command.split()) == main(command.split()) == 0
    assert before.items() < take_snapshot(".").items()


def test_prune_skips_user_copies(capsys):
    old_vectors = "run/vectors/be7ced01950295ae"
    shutil.copytree(old_vectors, "run/vectors/paper-final")
    shutil.copytree("run/releases/1", "run/releases/2024")
    Path("run/vectors/latest").symlink_to("8d41584b15107154")
    Path("run/releases/latest").symlink_to("2")
    write_user_file("run/sppmi/d71a2cc6b931d134/notes.txt")
    write_user_file("run/sppmi/7c4df69a0c6e9fdc/notes.txt")
    before = take_snapshot("run")
    for command in "releases run", "rollback run", "rollback run --to 2", "prune run --keep 1":
        assert main(command.split()) == 0
    after = take_snapshot("run")
    assert {"/".join(path.parts[:3]) for path in before.keys() - after.keys()} == {
        "run/releases/1",
        *(f"run/{key}" for key in json.loads(before[Path("run/releases/1/_manifest.json")])["needs"].values()),
    } - {"run/sppmi/7c4df69a0c6e9fdc"}
    assert Vectors.load("run/vectors/latest").words == Vectors.load("run").words


@pytest.mark.slow
def test_run_keeps_served_report(run_pipeline):
    report = Path("run/report.html").read_bytes()
    run_pipeline("corpus", *SETTINGS, out="run")
    assert Path("run/report.html").read_bytes() == report


@pytest.mark.slow
def test_refresh_skips_occupied_number():
    report = Path("run/report.html").read_bytes()
    shutil.copytree("run/releases/2", "run/releases/3", ignore=shutil.ignore_patterns("_manifest.json"))
    user_files = take_snapshot("run/releases/3")
    assert main(["refresh", "--input", "corpus", "--out", "run", *RUN_ARGUMENTS[2:]]) == 0
    assert take_snapshot("run/releases/3") == user_files
    assert json.loads(Path("run/current.json").read_text())["result"] == "releases/4"
    assert Path("run/report.html").read_bytes() != report


@pytest.mark.slow
def test_prune_after_partial_run(run_pipeline):
    write_user_file("corpus/logs/cron.log")
    user_files = take_snapshot("corpus")
    trained = run_pipeline("corpus/a.jsonl", *SETTINGS, out="corpus")["vectors"].folder
    run_pipeline("corpus/a.jsonl", "vocabulary.min_count=2", out="corpus", until="vocabulary")
    assert main(["prune", "corpus"]) == 0
    assert Vectors.load(str(trained)).dim == 8
    assert not Path("corpus/report.html").exists()
    assert user_files.items() < take_snapshot("corpus").items()


@pytest.mark.slow
def test_retry_failed_first_run(run_pipeline):
    write_user_file("p/empty.txt", "\n")
    assert main(["run", "--input", "p/empty.txt", "--out", "p"]) == 1
    assert not RunLayout.parse("p").contains_run()
    assert all(map(is_run_leftover, Location.parse("p/documents").list_children()))
    run_pipeline("corpus", out="p", until="documents")
    assert RunLayout.parse("p").contains_run()
