import json
import sys

import pytest

from corpusvec.cli.main import main
from corpusvec.errors import CorpusvecError
from corpusvec.vectors import Vectors

VECTORS = Vectors(["vaccine", "virus", "ovid", "poet"], [[1, 0], [4, 3], [24, 7], [0, 1]], counts=[900, 1500, 12, 40])


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("vectors")
    VECTORS.save(directory)
    return str(directory)


@pytest.mark.parametrize(("min_count", "expected"), [(12, ["ovid", "virus"]), (13, ["virus", "poet"]), (2000, [])])
def test_min_count(min_count, expected):
    assert [word for word, _ in VECTORS.similar("vaccine", 2, min_count=min_count)] == expected


def test_min_count_requires_counts():
    with pytest.raises(CorpusvecError, match="no counts"):
        VECTORS.replace(counts=None).similar("vaccine", min_count=5)


def test_several_words_are_not_guessed(directory, capsys):
    assert main(["similar", directory, "covid", "vaccine"]) == 1
    output = capsys.readouterr()
    assert not output.out
    assert "'covid' is not among" in output.err


def test_guess_on_request(directory, capsys):
    assert main(["similar", directory, "covid", "vaccine", "--guess", "--json", "-n", "1"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["word"], row["count"], row["guessed"]) == ("ovid", 12, True)


@pytest.mark.parametrize(
    ("options", "expected"), [([], "0.960\tovid\n"), (["--min-count", "100"], "0.800\tvirus\t1500\n")]
)
def test_piped_columns(directory, capsys, options, expected):
    assert main(["similar", directory, "vaccine", "-n", "1", *options]) == 0
    assert capsys.readouterr().out == expected


def test_terminal_shows_counts(directory, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert main(["similar", directory, "vaccine"]) == 0
    assert "1,500" in capsys.readouterr().out
