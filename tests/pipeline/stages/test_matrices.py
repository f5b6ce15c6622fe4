from collections import Counter

import numpy as np
import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.artifacts.matrices import read_matrix
from corpusvec.vectors import Vectors
from sparkutils.executors.local import LocalExecutor
from tests.corpora import generate_topical_documents, read_stored_cells, read_stored_rows, write_documents

DOCUMENTS = generate_topical_documents(300)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_documents(tmp_path_factory.mktemp("corpus") / "corpus.jsonl", DOCUMENTS)


def test_matrices_match_brute_force(run_pipeline, corpus):
    settings = "vocabulary.min_count=20", "contexts.window=3", "contexts.weighting=flat", "contexts.subsample=0"
    outputs = run_pipeline(corpus, *settings, "sppmi.shift=2", until="sppmi")

    sentences = [line.split() for text in DOCUMENTS for line in text.splitlines()]
    word_counts = Counter(word for sentence in sentences for word in sentence)
    words = sorted(
        (word for word in word_counts if word_counts[word] >= 20), key=lambda word: (-word_counts[word], word)
    )
    assert len(words) < len(word_counts)
    assert read_stored_rows(outputs["vocabulary"]) == [
        {"id": i, "word": word, "count": word_counts[word]} for i, word in enumerate(words)
    ]

    counts = np.zeros((len(words), len(words)), int)
    for sentence in sentences:
        ids = [words.index(word) for word in sentence if word in words]
        for i, word in enumerate(ids):
            for context in ids[max(i - 3, 0) : i] + ids[i + 1 : i + 4]:
                counts[word, context] += 1
    assert read_stored_cells(outputs["cooccurrence"]) == {
        tuple(cell): counts[tuple(cell)] for cell in np.argwhere(counts)
    }

    smoothed = counts.sum(axis=0) ** 0.75
    ratios = counts * smoothed.sum() / np.outer(counts.sum(axis=1), smoothed) / 2
    np.testing.assert_allclose(read_matrix(outputs["sppmi"]).toarray(), np.log(np.maximum(ratios, 1)), rtol=1e-5)


@pytest.mark.parametrize("stage", ["cooccurrence", "sppmi"])
def test_spark_reads_matrices(run_pipeline, corpus, spark, stage):
    output = run_pipeline(corpus, until=stage)[stage]
    rows = spark.read.parquet(str(output.folder)).sort("word_id").collect()
    assert [row.asDict() for row in rows] == read_stored_rows(output)


def test_counts_are_partition_independent(run_pipeline, tmp_path, monkeypatch):
    results = []
    for partitions in 1, 3, 16:
        monkeypatch.setattr(LocalExecutor, "slots", partitions)
        shuffled = np.random.default_rng(partitions).permutation(DOCUMENTS).tolist()
        for part in range(partitions):
            write_documents(tmp_path / str(partitions) / f"{part}.jsonl", shuffled[part::partitions])
        outputs = run_pipeline(tmp_path / str(partitions), "contexts.subsample=0.001", until="cooccurrence")
        assert len(outputs["cooccurrence"].list_parts()) == partitions
        results.append((read_stored_rows(outputs["vocabulary"]), read_stored_cells(outputs["cooccurrence"])))
    assert results[0] == results[1] == results[2]
    unsampled = run_pipeline(tmp_path / "1", "contexts.subsample=0", until="cooccurrence")
    assert sum(results[0][1].values()) < unsampled["cooccurrence"].counters["total"] / 2


@pytest.mark.parametrize("method", ["wmf", "svd"])
def test_streamed_matches_in_memory(run_pipeline, tmp_path, method):
    corpus = write_documents(tmp_path / "wide.jsonl", generate_topical_documents(3000, topics=30, words=60))
    settings = "vocabulary.min_count=2", "contexts.subsample=0", "train.dim=40", f"train.method={method}"
    in_memory = run_pipeline(corpus, *settings, until="vectors")
    assert in_memory["vectors"].counters["matrix"] == "in memory"
    streamed = run_pipeline(corpus, *settings, "train.memory_gb=0.003", until="vectors")
    assert streamed["vectors"].counters["matrix"] == "streamed"

    vectors = Vectors.load(str(in_memory["vectors"].folder))
    np.testing.assert_allclose(Vectors.load(str(streamed["vectors"].folder)).matrix, vectors.matrix, atol=1e-5)
    assert all(word.startswith("t7w") for word, _ in vectors.similar("t7w2", 5))


def test_wide_svd_matches_numpy(run_pipeline, tmp_path, monkeypatch):
    monkeypatch.setattr("corpusvec.pipeline.stages.vectors.svd._MIN_BLOCK_COLUMNS", 1000)
    corpus = write_documents(tmp_path / "wide.jsonl", generate_topical_documents(2000, topics=12, words=60))
    plain = "train.characters.weight=0", "train.svd.power=1", "train.svd.iterations=10", "train.dim=12"
    outputs = run_pipeline(corpus, "contexts.positional=true", "contexts.subsample=0", *plain, until="vectors")
    dense = read_matrix(outputs["sppmi"]).toarray()
    actual = Vectors.load(str(outputs["vectors"].folder)).matrix
    assert dense.shape[1] > 2 * dense.shape[0]
    assert dense.size > 1_000_000
    left, values, _ = np.linalg.svd(dense, full_matrices=False)
    expected = left[:, :12] * values[:12]
    assert np.linalg.norm(actual @ actual.T - expected @ expected.T) < 0.02 * np.linalg.norm(expected @ expected.T)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("vocabulary.min_count=999999", "vocabulary.min_count is 999999"),
        ("sppmi.shift=1e9", "SPPMI matrix is empty"),
        ("train.memory_gb=0.00001", r"needs about [\d.]+ GB"),
    ],
)
def test_stage_error_names_cause(run_pipeline, corpus, override, message):
    with pytest.raises(CorpusvecError, match=message):
        run_pipeline(corpus, override)
