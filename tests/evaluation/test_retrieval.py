import json

import numpy as np
import pytest
from sklearn.metrics import ndcg_score

import corpusvec
from corpusvec.evaluation import retrieval

WORDS = [f"word{chr(97 + index)}" for index in range(26)]


def write_collection(directory, documents, queries, judgments):
    (directory / "qrels").mkdir(parents=True)
    for name, records in ("corpus", documents), ("queries", queries):
        (directory / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    rows = [("query-id", "corpus-id", "score"), *judgments]
    (directory / "qrels/test.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return directory


@pytest.fixture
def vectors():
    return corpusvec.Vectors(WORDS, np.random.default_rng(0).standard_normal((26, 16)), pooling="sum")


def test_ndcg_matches_sklearn(tmp_path, vectors, monkeypatch):
    monkeypatch.setattr(retrieval, "_DOCUMENT_BATCH_SIZE", 17)
    rng = np.random.default_rng(1)
    texts = [" ".join(rng.choice(WORDS, 6)) for _ in range(80)]
    grades = rng.choice([0, 0, 0, 1, 2], (20, 60))
    documents = [{"_id": index, "title": text[:5], "text": text[6:]} for index, text in enumerate(texts[:60])]
    queries = [{"_id": str(index), "text": text} for index, text in enumerate(texts[60:])]
    judgments = [(*position, grade) for position, grade in np.ndenumerate(grades)]
    [score] = corpusvec.evaluate(vectors, write_collection(tmp_path / "toy", documents, queries, judgments))
    expected = ndcg_score(grades, vectors.embed(texts[60:]) @ vectors.embed(texts[:60]).T, k=10)
    assert (score.name, score.metric, score.total) == ("toy", "ndcg@10", 20)
    assert score.low < score.score == pytest.approx(expected)
    assert score.score < score.high


def test_query_skips_own_document(tmp_path, vectors):
    documents = [{"_id": "a", "text": "worda wordb"}, {"_id": "b", "text": "worda wordc"}]
    directory = write_collection(tmp_path / "toy", documents, documents[:1], [("a", "b", 1)])
    assert corpusvec.evaluate(vectors, directory)[0].score == 1


def test_malformed_record_is_located(tmp_path):
    directory = write_collection(tmp_path / "toy", [{"_id": "a", "text": "x"}, {"text": "y"}], [], [])
    with pytest.raises(corpusvec.CorpusvecError, match=r"corpus\.jsonl, line 2"):
        corpusvec.read_benchmark(directory)


def test_unmatched_judgments_are_rejected(tmp_path):
    records = [{"_id": "a", "text": "x"}]
    with pytest.raises(corpusvec.CorpusvecError, match="matches no query"):
        corpusvec.read_benchmark(write_collection(tmp_path / "toy", records, records, [("a", "z", 1)]))
