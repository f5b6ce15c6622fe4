"""Run the code blocks of docs/study.md on a synthetic dated corpus with one changed word and one association."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import corpusvec
from corpusvec.cli.main import main
from tests.guides import run_guide

pytestmark = pytest.mark.slow

TOPICS = {
    "character": "vigor zeal courage spirit firmness honor virtue resolve",
    "fuel": "oil gas coal solar pipeline barrel wind nuclear",
    "rights": "liberty freedom justice law equality speech vote court",
    "mathematics": "math algebra geometry numbers he him man son",
    "arts": "poetry art dance drama she her woman daughter",
}
WORD_LISTS = {
    "targ1": "math algebra geometry numbers calculus",
    "targ2": "poetry art dance drama",
    "attr1": "he him man son",
    "attr2": "she her woman daughter",
}


def write_inputs(directory):
    rng = np.random.default_rng(0)

    def generate_sentence(year):
        topic = rng.choice(list(TOPICS))
        has_energy = topic == ("character" if year < 1900 else "fuel")
        return " ".join(rng.choice(f"{TOPICS[topic]} the of and{' energy' * has_energy}".split(), 10))

    years = [1850, 1880, 1960, 2000] * 50
    texts = ["\n".join(generate_sentence(year) for _ in range(20)) for year in years]
    pq.write_table(pa.table({"id": range(len(years)), "year": years, "text": texts}), directory / "speeches.parquet")
    lists = {key: {"examples": words.split()} for key, words in WORD_LISTS.items()}
    (directory / "weat.json").write_text(json.dumps(lists))


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def study(directory):
    write_inputs(directory)
    smaller_run = ["--set=train.dim=16", "--set=train.replicates=4"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tests.guides.main", lambda args: main(args + smaller_run if args[0] == "run" else args))
        return run_guide("study.md", directory)


def test_changed_word_is_first(study):
    words = {*" ".join(TOPICS.values()).split(), "energy"}
    first_cells = (line.split()[0] for line in study["stdout"].splitlines() if line.strip())
    assert next(cell for cell in first_cells if cell in words) == "energy"


def test_neighbors_follow_period(study, directory):
    for group, topic in [("..1899", "character"), ("1950..", "fuel")]:
        assert corpusvec.load(directory / "out/speeches", group=group).similar("energy")[0][0] in TOPICS[topic].split()


def test_sentences_by_period(study):
    assert "\n..1899: " in study["stdout"]
    assert "[energy]" in study["stdout"]


def test_association_is_significant(study):
    assert 1 < study["effect"].low < study["effect"].estimate < study["effect"].high
    assert "missing: ['calculus']" in study["stdout"]
