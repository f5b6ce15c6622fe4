import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logsumexp

from corpusvec.train.contrastive import ContrastiveSettings, fit
from corpusvec.train.contrastive.features import extract_features
from corpusvec.train.contrastive.loss import compute_loss_gradient
from corpusvec.train.contrastive.passages import QUERIES_PER_PASSAGE, DocumentBatch, PassageStore

WORDS = [f"w{index}" for index in range(400)]


def compute_reference_loss(queries, passages, positive_indices, removed_fractions, temperature):
    loss = 0
    for query, positive, fraction in zip(queries, positive_indices, removed_fractions, strict=True):
        candidates = passages.copy()
        candidates[positive] -= fraction * query
        logits = candidates @ query / np.linalg.norm(candidates, axis=1) / np.linalg.norm(query) / temperature
        loss += logsumexp(logits) - logits[positive]
    return loss


def build_store(path, documents, title_length=0):
    keys = np.array([hash(tuple(map(int, document))) % 2**63 for document in documents], np.uint64)
    offsets = np.cumsum([0, *map(len, documents)])
    batch = DocumentBatch(np.concatenate(documents), offsets, np.full(len(documents), title_length), keys)
    return PassageStore.from_documents([batch], len(WORDS), path / f"{len(list(path.iterdir()))}.bin")


def generate_documents(count):
    """Each document draws from one of 20 topics of 20 words."""
    rng = np.random.default_rng(0)
    return [index % 20 * 20 + rng.integers(20, size=30) for index in range(count)]


def train_rows(path, documents, **settings):
    initial_rows = np.random.default_rng(1).standard_normal((len(WORDS), 32), np.float32)
    settings = ContrastiveSettings(**{"epochs": 8, "lexical_dim": 32} | settings)
    features = extract_features(WORDS, None)
    return fit.fit_contrastive(initial_rows, np.ones(400), features, build_store(path, documents), settings, seed=1)


def test_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    queries = rng.standard_normal((6, 5))
    passages = 2 * rng.standard_normal((3, 5))
    arguments = np.arange(6) // 2, np.array([1, 0, 1, 1, 0, 1], np.float32), 0.2
    actual = compute_loss_gradient(queries.astype(np.float32), passages.astype(np.float32), *arguments)

    def compute_loss(values):
        return compute_reference_loss(*np.split(values.reshape(9, 5), [6]), *arguments)

    values = np.vstack([queries, passages]).ravel()
    assert actual.loss == pytest.approx(compute_loss(values), rel=1e-4)
    gradient = np.vstack([actual.queries, actual.passages]).ravel()
    assert np.allclose(gradient, approx_fprime(values, compute_loss), atol=1e-3)


def test_inflections_share_stem():
    stem_ids = extract_features(["prune", "pruning", "plum"], "en").stem_ids
    assert stem_ids[0] == stem_ids[1] != stem_ids[2]


def test_han_characters_are_features():
    features = extract_features(["图书", "书"], "zh")
    assert features.names.to_pylist() == ["图书", "书", "图"]
    assert (features.weights.toarray() > 0).tolist() == [[True, True, True], [False, True, False]]


def test_passages_cover_long_document(tmp_path):
    document = np.random.default_rng(0).integers(400, size=1001)
    store = build_store(tmp_path, [document, np.array([7])])
    [counts] = store.iter_word_counts(10)
    assert len(store) == 3
    assert np.array_equal(counts.sum(axis=0), np.bincount(document, minlength=400))


def test_titles_become_queries(tmp_path):
    documents = [np.r_[0, 1, 2, document + 3].clip(max=399) for document in generate_documents(200)]
    [batch] = build_store(tmp_path, documents, title_length=3).iter_batches(0, 200)
    passages, queries = np.split(batch.counts.toarray(), [200])
    assert (queries <= np.repeat(passages, QUERIES_PER_PASSAGE, axis=0)).all()
    is_title = (queries[:, :3] == 1).all(axis=1) & (queries.sum(axis=1) == 3)
    assert is_title.mean() == pytest.approx(0.25, abs=0.05)


def test_topics_are_learned(tmp_path):
    rows = train_rows(tmp_path, generate_documents(200), lexical_dim=0, epochs=40)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    nearest = (rows @ rows.T - 2 * np.eye(400)).argmax(axis=1)
    assert (nearest // 20 == np.arange(400) // 20).mean() > 0.5  # The random initial rows give 0.05.


def test_result_ignores_order_and_cores(tmp_path, monkeypatch):
    documents = generate_documents(300)
    expected = train_rows(tmp_path, documents)
    monkeypatch.setattr(fit, "get_cpu_count", lambda: 1)
    assert np.array_equal(train_rows(tmp_path, documents[::-1]), expected)


def test_added_documents_change_little(tmp_path):
    before, after = (train_rows(tmp_path, generate_documents(count)) for count in (600, 606))
    cosines = np.vecdot(before, after) / np.linalg.norm(before, axis=1) / np.linalg.norm(after, axis=1)
    assert cosines.mean() > 0.97
