import json

import numpy as np
import pytest
from scipy.stats import ortho_group

from corpusvec import CorpusvecError, Vectors, diff
from corpusvec.cli.main import main
from corpusvec.text.rules import TextRules

WORDS = ["<b>mouse</b>", *(f"w{rank}" for rank in range(1, 3000))]
COUNTS = 100_000 // np.arange(1, 3001)


def make_two_runs(dim=40):
    """Simulate two runs. The most frequent word acquires the meaning of w7, and rare words are much noisier."""
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(len(WORDS), 40))
    noisy = [truth + rng.normal(size=truth.shape) * (7 / np.sqrt(COUNTS))[:, None] for _ in range(2)]
    noisy[1][0] = 0.9 * truth[0] + truth[7]
    rotated = noisy[1] @ ortho_group.rvs(dim, random_state=0)[:40]
    return Vectors(WORDS, noisy[0], counts=COUNTS), Vectors([*WORDS[:-1], "selfie"], rotated, counts=COUNTS)


@pytest.mark.parametrize("dim", [40, 64])
def test_drift_exceeds_rare_noise(dim):
    changes = diff(*make_two_runs(dim))
    first, second = changes.most_changed(2)
    assert (first.word, first.drifting, first.q_value, changes.drifting) == (WORDS[0], False, None, None)
    assert first.excess > 5 > second.excess
    assert changes.describe_words(["w2998"])[0].drift > first.drift
    assert first.after[0] == "w7"
    assert "w7" not in first.before
    assert (changes.new_words, changes.lost_words) == (["selfie"], ["w2999"])


def test_rotation_has_no_drift():
    before, _ = make_two_runs()
    assert diff(before, before.replace(matrix=before.matrix @ ortho_group.rvs(40, random_state=1))).most_changed() == []


def test_disjoint_vocabularies_are_rejected():
    before, _ = make_two_runs()
    with pytest.raises(CorpusvecError, match="no word in common"):
        diff(before, Vectors(["other"], np.ones((1, 40))))


def test_other_language_is_noted():
    before, after = make_two_runs()
    changes = diff(before.replace(rules=TextRules(lang="en")), after.replace(rules=TextRules(lang="es")))
    assert "their languages are en and es" in changes.notes[0]


def test_small_overlap_is_noted():
    before, after = make_two_runs()
    renamed = after.replace(words=[word if row > 1000 else f"x{row}" for row, word in enumerate(WORDS)])
    assert "look unrelated" in diff(before, renamed).notes[0]


def test_min_count_requires_counts():
    before, after = make_two_runs()
    with pytest.raises(CorpusvecError, match="min_count requires word counts"):
        diff(before, after.replace(counts=None), min_count=10)


@pytest.fixture
def diff_command(tmp_path):
    before, after = make_two_runs()
    before.save(tmp_path / "a")
    after.export(tmp_path / "b.txt")
    return ["diff", str(tmp_path / "a"), str(tmp_path / "b.txt")], tmp_path / "changes.html"


def test_command_json_and_page(diff_command, capsys):
    arguments, page = diff_command
    assert main([*arguments, "--json", "-o", str(page)]) == 0
    assert json.loads(capsys.readouterr().out)["words"][0]["word"] == WORDS[0]
    assert "&lt;b&gt;mouse" in page.read_text()


def test_command_replaces_its_page(diff_command, capsys):
    arguments, page = diff_command
    assert main([*arguments, "-o", str(page)]) == 0
    assert main([*arguments, "-o", str(page)]) == 0
    assert "neighbours after" in capsys.readouterr().out


def test_command_says_vectors_are_untested(diff_command, capsys):
    assert main(diff_command[0]) == 0
    printed = capsys.readouterr().out
    assert ("Cannot test" in printed, "Drifting" in printed) == (True, False)


def test_command_keeps_user_file(diff_command):
    arguments, page = diff_command
    page.write_text("my notes")
    assert (main([*arguments, "-o", str(page)]), page.read_text()) == (1, "my notes")
