import json
import subprocess
import sys
from pathlib import Path

import pytest

from corpusvec.bundled import get_bundled_directory
from corpusvec.cli.main import main
from corpusvec.pipeline.recipe import load_recipe
from corpusvec.pipeline.run import plan_stages
from corpusvec.vectors import Vectors
from tests.corpora import generate_topical_documents, write_documents

SETTINGS = "train.dim=8", "contexts.subsample=0"


@pytest.fixture
def corpus(tmp_path):
    return write_documents(tmp_path / "corpus.jsonl", generate_topical_documents(100))


@pytest.mark.slow
def test_new_dimension_only_retrains(run_pipeline, corpus, tmp_path):
    out = tmp_path / "out"
    before = run_pipeline(corpus, *SETTINGS, out=out)
    command = [sys.executable, "-X", "importtime", "-m", "corpusvec", "run", "--input", corpus, "--out", out]
    settings = ["--set", "contexts.subsample=0", "--set", "train.dim=4"]
    process = subprocess.run([*command, *settings], capture_output=True, text=True, check=True)
    assert "py4j" not in process.stderr

    after = json.loads((out / "current.json").read_text())["stages"]
    assert {name for name in after if after[name] != before[name].key} == {"vectors", "evaluation", "report"}
    assert Vectors.load(out).dim == 4
    assert Vectors.load(str(before["vectors"].folder)).dim == 8


@pytest.mark.slow
def test_until_keeps_valid_stages(run_pipeline, corpus, tmp_path, capsys):
    out = tmp_path / "out"
    all_outputs = run_pipeline(corpus, *SETTINGS, out=out)
    run_pipeline(corpus, *SETTINGS, out=out, until="tokens")
    assert main(["status", str(out), "--json"]) == 0
    stages = json.loads(capsys.readouterr().out)["stages"]
    assert list(stages) == list(all_outputs)
    assert stages["tokens"]["path"] == str(all_outputs["tokens"].folder)
    assert stages["tokens"]["counters"]["documents"] == 100


@pytest.mark.slow
def test_modified_input_invalidates_stages(run_pipeline, corpus, tmp_path):
    out = tmp_path / "out"
    run_pipeline(corpus, *SETTINGS, out=out)
    write_documents(corpus, generate_topical_documents(90))
    assert run_pipeline(corpus, *SETTINGS, out=out, until="tokens")["tokens"].counters["documents"] == 90
    assert list(json.loads((out / "current.json").read_text())["stages"]) == ["documents", "tokens"]


def test_resources_fingerprinted_by_content(corpus, tmp_path, monkeypatch):
    def plan_stage_keys(directory_name, rating):
        (tmp_path / directory_name).mkdir()
        monkeypatch.chdir(tmp_path / directory_name)
        Path("pairs.tsv").write_text(f"cat\tdog\t{rating}\ncat\tcar\t1\n")
        Path("synonyms.txt").write_text("cat kitten\n")
        settings = f"inputs=['{corpus}']", "evaluation.files=['pairs.tsv']", "retrofit.lexicons=['synonyms.txt']"
        return {name: stage.key for name, stage in plan_stages(load_recipe(None, settings), "evaluation").items()}

    first = plan_stage_keys("first", 7)
    moved = plan_stage_keys("moved", 7)
    edited = plan_stage_keys("edited", 8)
    assert moved == first
    assert [name for name in first if edited[name] != first[name]] == ["evaluation"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--input", "nowhere.txt"], "nowhere.txt"),
        (["--input", "empty.txt"], "empty"),
        (["--input", "cut.xml"], "cut.xml"),
        (["--input", "corpus.jsonl", "--set", "train.dims=3"], "unknown setting train.dims (did you mean train.dim?)"),
        (["--input", "corpus.jsonl", "--set", "train.dim=big"], "setting train.dim = 'big'"),
        (["--input", "corpus.jsonl", "--set", "train.dim"], "KEY=VALUE"),
        (["--input", "corpus.jsonl", "--until", "lunch"], "unknown stage 'lunch'"),
        (["no-such-recipe", "--input", "corpus.jsonl"], "the built-in recipes are"),
        (["empty.txt", "--input", "corpus.jsonl", "--set", "evaluation.files=['gone.tsv']"], "gone.tsv"),
    ],
)
@pytest.mark.slow
def test_user_error_preserves_run(finished_run, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(finished_run.parent)
    before = (finished_run / "current.json").read_text()
    assert main(["run", *arguments, "--out", str(finished_run)]) == 1
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert last_line.startswith("corpusvec: ")
    assert message in last_line
    assert (finished_run / "current.json").read_text() == before
    assert Vectors.load(finished_run).dim == 8


@pytest.fixture(scope="module")
def finished_run(run_pipeline, tmp_path_factory):
    directory = tmp_path_factory.mktemp("mistakes")
    (directory / "empty.txt").write_text("\n")
    page = "<page><title>A</title><ns>0</ns><id>1</id><revision><text>a b</text></revision></page>"
    (directory / "cut.xml").write_text(
        f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">\n{page}\n<page><ti'
    )
    run_pipeline(
        write_documents(directory / "corpus.jsonl", generate_topical_documents(100)), *SETTINGS, out=directory / "out"
    )
    return directory / "out"


@pytest.mark.parametrize("file", sorted(get_bundled_directory("conf").glob("*.toml")), ids=lambda file: file.stem)
def test_builtin_recipe_by_name(file):
    assert load_recipe(file.stem, ["train.dim=7"]) == load_recipe(file, ["train.dim=7"])


@pytest.mark.parametrize(
    ("settings", "method"),
    [
        ([], "wmf"),
        (["contexts.window=2"], "wmf"),
        (["train.svd.power=0.5"], "svd"),
        (["contexts.kind=dependency"], "svd"),
        (["contexts.kind=dependency", "train.method=sgns"], "sgns"),
    ],
)
def test_default_method_selection(settings, method):
    assert load_recipe(None, settings).train.method == method


@pytest.mark.slow
def test_queries_skip_heavy_imports(finished_run):
    for arguments in ["--help"], ["similar", finished_run, "c0"], ["status", finished_run]:
        command = [sys.executable, "-X", "importtime", "-m", "corpusvec", *arguments]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
        assert "corpusvec.cli.main" in imported
        assert not imported & {"pyspark", "spacy", "gensim"}
