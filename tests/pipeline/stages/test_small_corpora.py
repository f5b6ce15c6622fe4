"""With default settings, every word that has a context gets a nonzero vector."""

import numpy as np
import pytest

from corpusvec.cli.main import main
from corpusvec.vectors import Vectors

METHODS = ["wmf", "svd", "sgns", "cbow", "emf"]
SPARK_EXAMPLE = [
    "Hi I heard about Spark",
    "I wish Java could use case classes",
    "Logistic regression models are neat",
]

pytestmark = pytest.mark.slow


@pytest.fixture
def train(run_pipeline, tmp_path):
    def train(lines, *overrides):
        (tmp_path / "corpus.txt").write_text("".join(f"{line}\n" for line in lines))
        return Vectors.load(str(run_pipeline(tmp_path / "corpus.txt", *overrides, until="vectors")["vectors"].folder))

    return train


@pytest.mark.parametrize("method", METHODS)
def test_baskets_cluster_by_group(train, method):
    rng = np.random.default_rng(0)
    baskets = [10_000 + 6 * rng.integers(10) + rng.permutation(6)[:4] for _ in range(1000)]
    vectors = train([" ".join(map(str, basket)) for basket in baskets], f"train.method={method}", "train.dim=32")
    groups = {word: (int(word) - 10_000) // 6 for word in vectors.words}
    assert len(groups) == 60
    assert all(groups[neighbor] == groups[word] for word in groups for neighbor, _ in vectors.similar(word, 5))


@pytest.mark.parametrize("method", METHODS)
def test_more_components_than_dimensions(train, method):
    lines = [" ".join(f"g{group}w{word}" for word in range(2 + group % 3)) for group in range(20)]
    vectors = train(lines, f"train.method={method}", "train.dim=3", "vocabulary.min_count=1")
    assert np.linalg.norm(vectors.matrix, axis=1).min() > 1e-4


def test_rare_word_beside_frequent_word(train):
    lines = [f"the rare{index}" for index in range(3000)]
    vectors = train(lines, "train.dim=4", "vocabulary.min_count=1")
    assert len(vectors) == 3001
    assert vectors.matrix.any(axis=1).all()


def test_spark_example_corpus(tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(SPARK_EXAMPLE))
    settings = "--set=train.dim=3", "--set=vocabulary.min_count=0"
    assert main(["run", f"--input={tmp_path}/corpus.txt", f"--out={tmp_path}/out", *settings]) == 0
    neighbors = {word for word, _ in Vectors.load(tmp_path / "out").similar("logistic", 4)}
    assert neighbors == {"regression", "models", "are", "neat"}
