"""Tests `diff` on runs in which some words take over the uses of words of another topic."""

import json
import re
import shutil

import pyarrow.parquet as pq
import pytest

import corpusvec
from corpusvec.cli.main import main
from tests.browser import probe_page
from tests.corpora import generate_topical_documents, write_documents

pytestmark = pytest.mark.slow

SETTINGS = "train.dim=16", "text.segmented=true"
HTML = "</script><img/src=x>"
PROBE_SCRIPT = """<script>
const listWords = () => [...document.querySelectorAll("[data-word]")].filter((cell) => cell.checkVisibility());
const searchFor = (text) => {
  const box = document.getElementById("search");
  box.value = text;
  box.dispatchEvent(new Event("input"));
  return listWords().map((cell) => cell.textContent);
};
const sortByCount = () => {
  document.querySelectorAll("thead button")[2].click();
  return listWords().map((cell) => Number(cell.nextElementSibling.textContent.replace(",", "")));
};
const state = { descending: sortByCount(), ascending: sortByCount(), absent: searchFor("absent") };
state.found = searchFor("苹");
const entry = listWords()[0].closest("tbody");
state.closedText = entry.innerText;
entry.querySelector("button").click();
state.openText = entry.innerText;
state.marked = [...entry.querySelectorAll("mark")].map((mark) => mark.textContent);
state.trajectory = [...entry.querySelector("svg").querySelectorAll("title")].map((title) => title.textContent);
state.images = document.images.length;
document.body.textContent = JSON.stringify(state);
</script>"""


def generate_documents(count, seed, *, changed=False):
    """Generate documents in which 苹果 and 1999 belong to topic 0, or to other topics if `changed`."""
    donors = {"t1w3": "苹果", "t2w2": "1999"} if changed else {"t0w3": "苹果", "t0w2": "1999"}
    documents = generate_topical_documents(count, seed=seed)
    return [re.sub(r"\w+", lambda match: donors.get(match[0], match[0]), text) for text in documents]


@pytest.fixture(scope="module")
def runs(run_pipeline, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    for seed, name in enumerate(["old", "same", "new"]):
        corpus = write_documents(directory / f"{name}.jsonl", generate_documents(600, seed, changed=name == "new"))
        run_pipeline(corpus, *SETTINGS, out=directory / name, until="vectors")
    return directory


@pytest.fixture(scope="module")
def dated_run(run_pipeline, tmp_path_factory):
    directory = tmp_path_factory.mktemp("dated")
    records = [
        {"id": f"{HTML}{year}-{index}", "year": year, "text": text}
        for year in range(2001, 2005)
        for index, text in enumerate(generate_documents(300, year, changed=year > 2002))
    ]
    (directory / "corpus.jsonl").write_text("\n".join(map(json.dumps, records)))
    settings = *SETTINGS, "documents.group_column=year", "phrases.find=true"
    run_pipeline(directory / "corpus.jsonl", *settings, out=directory / "run", until="vectors")
    return str(directory / "run")


def run_diff(capsys, *arguments):
    assert main(["diff", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_changed_word_precedes_numeral(runs):
    changes = corpusvec.diff(corpusvec.load(runs / "old"), corpusvec.load(runs / "new"))
    drifting = [moved.word for moved in changes.most_changed(changes.drifting)]
    assert (drifting[0], drifting[-1]) == ("苹果", "1999")


def test_unchanged_corpus_has_no_drift(runs):
    changes = corpusvec.diff(runs / "old", runs / "same")
    assert (changes.drifting, changes.tested > 100, changes.notes) == (0, True, [])


def test_chosen_words(runs, capsys):
    words = run_diff(capsys, runs / "old", runs / "new", "--words", "T5W1", "苹果", "t1w3", "absent")["words"]
    stable, changed, lost, absent = words
    counts = [" ".join(generate_documents(600, seed, changed=seed == 2)).split().count("苹果") for seed in (0, 2)]
    assert (changed["drifting"], changed["counts"]) == (True, counts)
    assert (stable["word"], stable["drifting"], stable["q_value"] > 0.05) == ("t5w1", False, True)
    assert (lost["counts"][1], lost["q_value"], lost["after"], len(lost["before"])) == (0, None, [], 6)
    assert (absent["counts"], absent["drift"]) == ([0, 0], None)


def test_min_count(runs, capsys):
    summary = run_diff(capsys, runs / "old", runs / "new", "--min-count", 200, "-n", 1000)
    assert min(min(entry["counts"]) for entry in summary["words"]) >= 200
    assert len(summary["words"]) == summary["tested"]


def test_same_documents_are_untested(runs, capsys):
    assert main(["diff", str(runs / "old"), str(runs / "old")]) == 0
    printed = capsys.readouterr().out
    assert "both sides have the same documents" in printed
    assert "Drifting" not in printed


def test_run_without_tokens_is_untested(runs, tmp_path):
    shutil.copytree(runs / "new", tmp_path / "new", ignore=shutil.ignore_patterns("tokens"))
    changes = corpusvec.diff(runs / "old", tmp_path / "new")
    assert (changes.drifting, "only vectors" in changes.notes[0]) == (None, True)


def test_spark_equals_local(runs, spark):
    local = corpusvec.diff(runs / "old", runs / "new", executor="local").most_changed(50)
    assert corpusvec.diff(runs / "old", runs / "new", spark=spark).most_changed(50) == local


def test_refresh_tests_added_documents(runs, tmp_path, capsys):
    added = write_documents(tmp_path / "added.jsonl", generate_documents(150, 7, changed=True))
    command = ["refresh", "--out", str(tmp_path / "out"), *(f"--set={setting}" for setting in SETTINGS)]
    assert main([*command, "--input", str(runs / "old.jsonl")]) == 0
    assert main([*command, "--input", str(runs / "old.jsonl"), str(added)]) == 0
    assert "compares 600 documents of the first with 150" in capsys.readouterr().out
    releases = tmp_path / "out/releases"
    rows = pq.read_table(releases / "2/changes.parquet").to_pylist()
    drifting = {row["word"] for row in rows if row["drifting"]}
    summary = run_diff(capsys, releases / "1", releases / "2", "-n", 100)
    assert "苹果" in drifting
    assert drifting == {entry["word"] for entry in summary["words"] if entry["drifting"]}


def test_unchanged_groups_have_no_drift(dated_run, capsys):
    assert run_diff(capsys, dated_run, "--groups", "2001", "2002")["drifting"] == 0


@pytest.mark.parametrize("arguments", [[], ["other", "--groups", "2001", "2002"]])
def test_requires_two_sides(arguments, capsys):
    assert main(["diff", "run", *arguments]) == 1
    assert "--groups OLD NEW" in capsys.readouterr().err


@pytest.fixture(scope="module")
def page_state(dated_run, tmp_path_factory):
    directory = tmp_path_factory.mktemp("page")
    assert main(["diff", dated_run, "--groups", "2001..2002", "2003..", "-o", str(directory / "diff.html")]) == 0
    return probe_page((directory / "diff.html").read_text("utf-8"), PROBE_SCRIPT, directory)


def test_page_search(page_state):
    assert (page_state["found"], page_state["absent"]) == (["苹果"], [])


def test_page_sorting(page_state):
    assert len(set(page_state["ascending"])) > 10
    assert page_state["ascending"] == sorted(page_state["descending"]) == page_state["descending"][::-1]


def test_page_examples(page_state):
    in_first, in_second = page_state["openText"].split("In A")[1].split("In B")
    assert ("t1w" in in_first, "t0w" in in_second, "In A" in page_state["closedText"]) == (False, False, False)
    assert set(page_state["marked"]) == {"苹果"}
    assert (HTML in in_first, page_state["images"]) == (True, 0)


def test_page_trajectory(page_state):
    positions = dict(point.split(": ") for point in page_state["trajectory"])
    assert {year: round(float(value)) for year, value in positions.items()} == {
        "2001": 0,
        "2002": 0,
        "2003": 1,
        "2004": 1,
    }
