import json

import numpy as np
import pytest
from scipy import stats

import corpusvec
from corpusvec.cli.main import main
from corpusvec.errors import CorpusvecError
from corpusvec.vectors import Vectors
from tests.corpora import generate_topical_documents, write_documents

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(run_pipeline, tmp_path_factory):
    directory = tmp_path_factory.mktemp("replicates")
    corpus = write_documents(directory / "corpus.jsonl", generate_topical_documents(300))
    run_pipeline(corpus, "train.dim=12", "train.replicates=5", until="vectors", out=directory / "run")
    return str(directory / "run")


@pytest.fixture(scope="module")
def vectors(run):
    return corpusvec.load(run)


def test_interval_matches_scipy(vectors):
    def compute_bias(vectors):
        return vectors.similarity("c1", "t0w1") - vectors.similarity("c1", "t1w1")

    standard_error = stats.tstd([compute_bias(replicate) for replicate in vectors.replicates])
    expected = stats.t.interval(0.95, 4, loc=compute_bias(vectors), scale=1.25 * standard_error)
    assert vectors.compute_interval(compute_bias) == pytest.approx((compute_bias(vectors), *expected))


def test_stability_counts_replicate_lists(vectors):
    lists = [dict(replicate.similar("t0w1", 8)) for replicate in vectors.replicates]
    neighbors = vectors.describe_similar("t0w1", 8)
    assert [(neighbor.word, neighbor.cosine) for neighbor in neighbors] == vectors.similar("t0w1", 8)
    expected = [np.mean([neighbor.word in words for words in lists]) for neighbor in neighbors]
    assert [neighbor.stability for neighbor in neighbors] == expected
    assert min(expected) < 1


def test_neighbor_interval_matches_pair(vectors):
    for neighbor in vectors.describe_similar("t0w1", 3, min_count=20):
        expected = vectors.compute_similarity_interval("t0w1", neighbor.word)
        assert (neighbor.cosine, neighbor.low, neighbor.high) == pytest.approx(expected, abs=1e-5)
        assert neighbor.low < neighbor.cosine <= neighbor.high <= 1


def test_guess_has_no_interval(vectors):
    assert vectors.describe_similar("t0w1x")[0].low is None


def test_interval_requires_replicates():
    with pytest.raises(CorpusvecError, match=r"train\.replicates"):
        Vectors(["a", "b"], np.eye(2)).compute_similarity_interval("a", "b")


def test_undefined_statistic_is_rejected(vectors):
    with pytest.raises(CorpusvecError, match="in 5 of 5 replicates"):
        vectors.compute_interval(lambda _: np.nan)


def test_similar_command(run, vectors, capsys):
    assert main(["similar", run, "t0w1", "-n", "1"]) == 0
    (top,) = vectors.describe_similar("t0w1", 1)
    expected = f"{top.cosine:.3f} {top.word} {top.count} {top.stability:.3f} {top.low:.3f} {top.high:.3f}"
    assert capsys.readouterr().out.split() == expected.split()


def test_similarity_command(run, vectors, capsys):
    assert main(["similarity", run, "t0w1", "c1", "--json"]) == 0
    cosine, low, high = vectors.compute_similarity_interval("t0w1", "c1")
    assert json.loads(capsys.readouterr().out) == {"cosine": cosine, "low": low, "high": high}
