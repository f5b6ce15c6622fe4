"""Run the code blocks of docs/tutorial.md on a synthetic corpus of support tickets."""

import numpy as np
import pytest

from tests.guides import run_guide

pytestmark = pytest.mark.slow

TEAM_WORDS = {
    "billing": "refund invoice payment charge card price",
    "access": "password login account locked reset email",
}
TICKET_TEAMS = list(TEAM_WORDS) * 30


def write_inputs(directory):
    rng = np.random.default_rng(0)

    def generate_text(team, length):
        return " ".join(rng.choice(f"{TEAM_WORDS[team]} the is my a i want wrong fails".split(), length))

    (directory / "corpus").mkdir()
    (directory / "corpus" / "notes.txt").write_text("\n".join(generate_text(team, 200) for team in TICKET_TEAMS * 5))
    rows = [f"{index},{generate_text(team, 12)},{team}" for index, team in enumerate(TICKET_TEAMS)]
    (directory / "tickets.csv").write_text("\n".join(["id,text,team", *rows]))


@pytest.fixture(scope="module")
def tutorial(spark, tmp_path_factory):
    """The tutorial's variables after its last block, with its standard output under `stdout`."""
    directory = tmp_path_factory.mktemp("tutorial")
    write_inputs(directory)
    # The session's JVM has a different working directory.
    return run_guide("tutorial.md", directory, {'"tickets.csv"': repr(str(directory / "tickets.csv"))})


def test_similar_words(tutorial):
    assert "\tinvoice\n" in tutorial["stdout"]


def test_classifier_accuracy(tutorial):
    assert tutorial["accuracy"] > 0.9


def test_search_results(tutorial):
    assert [TICKET_TEAMS[int(ticket_id)] for ticket_id in tutorial["nearest"]] == ["billing"] * 5


def test_model2vec_export(tutorial):
    assert tutorial["scores"][0] > tutorial["scores"][1]
