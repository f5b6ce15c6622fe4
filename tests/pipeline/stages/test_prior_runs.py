"""Pipeline runs with `train.prior` set to externally trained vectors."""

import numpy as np
import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.vectors import Vectors
from tests.corpora import generate_topical_documents, write_documents

pytestmark = pytest.mark.slow


def write_prior(file, seed):
    """Write vectors for seven topics, six of which are in the corpus. The first three words of each are omitted."""
    rng = np.random.default_rng(seed)
    names = [(topic, f"t{topic}w{rank}") for topic in range(7) for rank in range(3, 40)]
    matrix = np.eye(7, 12)[[topic for topic, _ in names]] + rng.normal(0, 0.1, (len(names), 12))
    words = [word for _, word in names] + [f"c{rank}" for rank in range(5)]
    Vectors(words, np.vstack([matrix, np.eye(12)[7:]])).export(file)


def test_missing_prior_fails_early(run_pipeline, tmp_path):
    corpus = write_documents(tmp_path / "corpus.jsonl", generate_topical_documents(10))
    with pytest.raises(CorpusvecError, match=r"train.prior: .*general.txt: no such file"):
        run_pipeline(corpus, f"train.prior={tmp_path}/general.txt", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_vectors_track_prior_file(run_pipeline, tmp_path):
    corpus = write_documents(tmp_path / "corpus.jsonl", generate_topical_documents(300))
    file = tmp_path / "general.txt"

    def train():
        settings = f"train.prior={file}", "contexts.subsample=0", "train.characters.weight=0"
        return run_pipeline(corpus, *settings, out=tmp_path / "out"), Vectors.load(tmp_path / "out")

    write_prior(file, 0)
    first, merged = train()
    assert (merged.dim, first["vectors"].counters["new"]) == (12, 18)
    assert np.array_equal(merged["t6w5"], Vectors.load(file)["t6w5"])
    assert [np.argmax(merged[f"t{topic}w1"]) for topic in range(6)] == list(range(6))

    file.unlink()
    write_prior(file, 1)
    second, merged = train()
    assert second["sppmi"].key == first["sppmi"].key
    assert np.array_equal(merged["t6w5"], Vectors.load(file)["t6w5"])


def test_explicit_scores_ignore_the_prior(run_pipeline, tmp_path):
    corpus = write_documents(tmp_path / "corpus.jsonl", generate_topical_documents(300))
    write_prior(tmp_path / "general.txt", 0)
    pairs = [f"t{first}w1 t{second}w4 {int(first == second)}\n" for first in range(6) for second in range(6)]
    (tmp_path / "pairs.txt").write_text("".join(pairs))
    settings = "evaluation.explicit=true", f"evaluation.files=['{tmp_path}/pairs.txt']"
    plain = run_pipeline(corpus, *settings, "train.dim=12", out=tmp_path / "out", until="evaluation")
    prior = f"train.prior={tmp_path}/general.txt"
    with_prior = run_pipeline(corpus, *settings, prior, out=tmp_path / "out", until="evaluation")
    assert with_prior["vectors"].counters["steps"] == "wmf > subwords > prior"
    assert with_prior["evaluation"].counters["scores_explicit"] == plain["evaluation"].counters["scores_explicit"]
