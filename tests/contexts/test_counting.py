from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from corpusvec.contexts import counting
from corpusvec.contexts.pair_arrays import BOUNDARY
from corpusvec.contexts.settings import ContextSettings, SppmiSettings
from corpusvec.contexts.sppmi import compute_context_factors, compute_sppmi_rows
from corpusvec.contexts.subsampling import choose_threshold, compute_keep_probabilities, subsample_tokens
from corpusvec.contexts.vocabulary import Vocabulary
from corpusvec.contexts.window import compact_sentences, compute_distance_weights


def unpack_cells(blocks, edges):
    cells = {}
    for start_row, block in zip(edges, blocks, strict=False):
        for rows in counting.unpack_rows(block, 50):
            for row in range(len(rows.offsets) - 1):
                span = slice(*rows.offsets[row : row + 2])
                assert np.all(np.diff(rows.columns[span]) > 0)
                for column, value in zip(rows.columns[span], rows.values[span], strict=True):
                    cells[start_row + rows.first_row + row, column] = value
    return cells


@pytest.mark.parametrize(
    ("weighting", "expected"), [("flat", [1, 1, 1, 1]), ("linear", [4, 3, 2, 1]), ("harmonic", [12, 6, 4, 3])]
)
def test_distance_weights(weighting, expected):
    assert compute_distance_weights(ContextSettings(window=4, weighting=weighting)).tolist() == expected


@pytest.mark.parametrize("seed", range(6))
def test_window_counts(seed):
    rng = np.random.default_rng(seed)
    vocabulary_size = [3, 70, 9000][seed % 3]
    window = int(rng.integers(1, 21))
    sentences = [(rng.zipf(1.2, rng.integers(0, 30)) % vocabulary_size).tolist() for _ in range(60)]
    distance_weights = compute_distance_weights(ContextSettings(window=window, weighting="harmonic"))
    expected = Counter()
    for sentence in sentences:
        for i, word in enumerate(sentence):
            for j, context in enumerate(sentence):
                if 0 < abs(i - j) <= window:
                    expected[word, context] += int(distance_weights[abs(i - j) - 1])

    ids = np.array([word for sentence in sentences for word in [*sentence, BOUNDARY]], np.int32)
    edges = np.array([0, 1, vocabulary_size - 1, vocabulary_size])
    assert unpack_cells(counting.count_windows(ids, distance_weights, edges), edges) == expected


def test_counts_exceed_32_bits(monkeypatch):
    monkeypatch.setattr(counting, "_MERGE_THRESHOLD_BYTES", 100)
    rng = np.random.default_rng(0)
    edges = np.array([0, 5])
    expected = Counter()
    blocks = []
    for _ in range(9):
        triples = np.stack([rng.integers(0, 5, 200), rng.integers(0, 9, 200) * 999, rng.integers(1, 2**31, 200)])
        for word, context, weight in triples.T.tolist():
            expected[word, context] += weight
        blocks += counting.count_pairs(*triples.astype(np.int32), edges, 8000)
    assert max(expected.values()) > 2**32
    assert unpack_cells([counting.sum_blocks(blocks, 5, 8000)], edges) == expected


def test_keep_probabilities():
    keep_probabilities = compute_keep_probabilities(np.array([9000, 900, 100]), 0.01)
    assert keep_probabilities == pytest.approx([(1 / 90) ** 0.5 + 1 / 90, 1 / 3 + 1 / 9, 1])


def test_subsampling_rates():
    keep_probabilities = compute_keep_probabilities(np.array([9000, 900, 100]), 0.01)
    ids = np.tile(np.array([0, 1, 2, -1], np.int32), 20_000)
    starts = np.array([0, len(ids)], np.int32), np.array([0, 1], np.int32)
    selected = compact_sentences(subsample_tokens(ids, *starts, np.array([-7]), keep_probabilities, 1, False), *starts)
    assert selected[-1] == BOUNDARY
    assert np.bincount(selected[:-1]) / 20_000 == pytest.approx(keep_probabilities, abs=0.01)
    reseeded = compact_sentences(subsample_tokens(ids, *starts, np.array([-7]), keep_probabilities, 2, False), *starts)
    assert not np.array_equal(selected, reseeded)


@pytest.mark.parametrize(("shift", "smoothing"), [(1, 0.75), (1, 1), (5, 0.75)])
def test_sppmi_matches_dense_formula(shift, smoothing):
    rng = np.random.default_rng(1)
    counts = rng.zipf(1.6, (40, 30)) * (rng.random((40, 30)) < 0.3)
    counts[3] = 0
    counts[:, 7] = 0
    smoothed = counts.sum(axis=0) ** smoothing
    with np.errstate(all="ignore"):
        pmi = np.log(counts * smoothed.sum() / np.outer(counts.sum(axis=1), smoothed))
    expected = np.where(counts > 0, np.maximum(pmi - np.log(shift), 0), 0)

    rows = csr_array(counts)
    factors = compute_context_factors(counts.sum(axis=0), SppmiSettings(shift=shift, smoothing=smoothing))
    offsets, columns, values = compute_sppmi_rows(rows.indptr, rows.indices, rows.data, factors)
    assert values.min() > 0
    np.testing.assert_allclose(csr_array((values, columns, offsets), counts.shape).toarray(), expected, rtol=1e-5)


def test_vocabulary_lookup():
    rng = np.random.default_rng(0)
    strings = ["".join(rng.choice(list("abñ火"), rng.integers(0, 14))) for _ in range(20_000)]
    words = list(dict.fromkeys(filter(None, strings[:9000])))
    vocabulary = Vocabulary(pa.array(words), np.ones(len(words)))
    ids_by_word = {word: index for index, word in enumerate(words)}
    for tokens in strings[5000:], strings[::-3], []:
        ids = vocabulary.lookup_ids(pa.array(tokens, pa.string()).dictionary_encode())
        assert ids.tolist() == [ids_by_word.get(token, -1) for token in tokens]


@pytest.mark.parametrize(
    ("counts", "threshold"),
    [(2_000_000 // np.arange(1, 50_001), 1e-4), (np.full(60, 1_000_000), 1 / 60), (np.full(1000, 10), 0.0025)],
    ids=["large", "small_vocabulary", "small_corpus"],
)
def test_default_threshold(counts, threshold):
    assert choose_threshold(counts, counts.sum()) == pytest.approx(threshold)


def test_rare_word_keeps_nearest_neighbor():
    ids = np.array([0, 0, -1, 1, -1, -1, 0, 0, 0, 1, -1], np.int32)
    starts = np.array([0, 7, 9, 11], np.int32), np.array([0, 3], np.int32)
    sampled_ids = subsample_tokens(ids, *starts, np.array([5]), np.array([0.0, 1.0]), 1, True)
    assert sampled_ids.tolist() == [-1, 0, -1, 1, -1, -1, -1, -1, -1, 1, -1]
