from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from corpusvec.contexts import window as windows
from corpusvec.contexts.labelled import ContextCounter, ContextIndex
from corpusvec.contexts.settings import ContextSettings

WORDS = ["a", "b/c", "d", "/", "猫"]


def generate_sentences(seed):
    rng = np.random.default_rng(seed)
    sentences = [rng.integers(len(WORDS), size=rng.integers(12)).tolist() for _ in range(60)]
    return sentences, np.array([word for sentence in sentences for word in [*sentence, -1]], np.int32)


def list_expected_pairs(sentences, window):
    return [
        (word, other, j - i)
        for sentence in sentences
        for i, word in enumerate(sentence)
        for j, other in enumerate(sentence)
        if 0 < abs(j - i) <= window
    ]


@pytest.mark.parametrize("window", [1, 3, 20])
def test_window_pairs_across_batches(window, monkeypatch):
    monkeypatch.setattr(windows, "PAIR_BATCH_SIZE", 90)
    sentences, ids = generate_sentences(window)
    batches = windows.extract_window_pairs(ids, ContextSettings(window=window, weighting="linear"))
    actual = [
        row
        for batch in batches
        for row in zip(*batch.pairs.flatten(), batch.label_names.take(batch.labels).to_pylist(), strict=True)
    ]
    assert actual == [
        (word, context, window + 1 - abs(offset), f"{offset:+}")
        for word, context, offset in list_expected_pairs(sentences, window)
    ]


def count_contexts(seed):
    sentences, ids = generate_sentences(seed)
    [batch] = windows.extract_window_pairs(ids, ContextSettings(window=4))
    expected = [(word, f"{WORDS[other]}/{offset:+}") for word, other, offset in list_expected_pairs(sentences, 4)]
    counter = ContextCounter()
    counter.add(batch)
    counter.add(batch._replace(labels=len(batch.label_names) - 1 - batch.labels, label_names=batch.label_names[::-1]))
    names, counts = counter.get_counts(pa.array(WORDS))
    return batch, expected, names, counts


@pytest.mark.parametrize("seed", range(3))
def test_context_counter(seed):
    _, expected, names, counts = count_contexts(seed)
    assert dict(zip(names.to_pylist(), counts, strict=True)) == Counter(name for _, name in expected * 2)


@pytest.mark.parametrize("seed", range(3))
def test_context_index(seed):
    batch, expected, names, _ = count_contexts(seed)
    indexed_contexts = np.random.default_rng(seed).permutation(names.to_pylist())[: 3 + 10 * seed].tolist()
    words, contexts, _ = ContextIndex(pa.array(indexed_contexts), pa.array(WORDS)).encode_pairs(batch).flatten()
    assert [(word, indexed_contexts[context]) for word, context in zip(words, contexts, strict=True)] == [
        pair for pair in expected if pair[1] in indexed_contexts
    ]


@pytest.mark.parametrize(
    ("weighting", "max_weight", "expected_rates"),
    [("flat", 1, [1, 1, 1]), ("linear", 3, [1, 2 / 3, 1 / 3]), ("harmonic", 6, [1, 1 / 2, 1 / 3])],
)
def test_sample_by_weight(weighting, max_weight, expected_rates):
    ids = np.array([0, 1, 2, 3, -1] * 5000 + [4, -1], np.int32)
    [batch] = windows.extract_window_pairs(ids, ContextSettings(window=3, weighting=weighting))
    samples = [
        sample.sample_by_weight(np.random.PCG64(seed).random_raw(len(sample.words)), max_weight)
        for seed, sample in enumerate(batch.pairs.iter_batches(999))
    ]
    pair_counts = Counter(pair for sample in samples for pair in zip(*sample.flatten()[:2], strict=True))
    assert [pair_counts[0, other] / 5000 for other in (1, 2, 3)] == pytest.approx(expected_rates, abs=0.03)
    assert not any(4 in sample.words for sample in samples)
