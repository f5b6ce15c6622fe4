"""Compares the contexts in text with phrases against brute-force results."""

import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from corpusvec.contexts import counting, dependency, window
from corpusvec.contexts.settings import ContextSettings
from corpusvec.contexts.vocabulary import Vocabulary
from corpusvec.text.phrases.matching import ADJACENT, BREAK
from corpusvec.text.tokenizer import SENTENCES_TYPE

PHRASES = ["a_b", "b_c", "a_b_c", "c_c", "a_a_b_c_a"]
WORDS = ["a", "b", "c", *PHRASES]


def build_vocabulary(words):
    keys = [word.replace("_", " _ ") for word in words if "_" in word]
    return Vocabulary(pa.array(words), np.full(len(words), 100), pa.array(keys) if keys else None)


def build_batch(documents):
    joints = [bytes(joint for words in text for joint in [BREAK] + [ADJACENT] * (len(words) - 1)) for text in documents]
    hashes = [len(str(text)) for text in documents]
    return pa.record_batch({"hash": hashes, "sentences": pa.array(documents, SENTENCES_TYPE), "joints": joints})


def generate_documents(seed):
    rng = random.Random(seed)
    return [[rng.choices([*"abcabc", "rare"], k=rng.randint(1, 30)) for _ in range(5)] for _ in range(20)]


def count_pairs(kind, batch, vocabulary, settings):
    words = vocabulary.words.to_pylist()
    return Counter(
        (words[word], words[context], label)
        for labelled in kind.extract_pairs(batch, vocabulary, settings)
        for word, context, label in zip(
            *labelled.pairs.flatten()[:2], labelled.label_names.take(labelled.labels).to_pylist(), strict=True
        )
    )


def count_expected_pairs(documents, width):
    """Pair all non-overlapping tokens, at a distance of 1 plus the number of words between them."""
    expected = Counter()
    for words in (sentence for text in documents for sentence in text):
        runs = [(i, j, "_".join(words[i:j])) for i in range(len(words)) for j in range(i + 1, len(words) + 1)]
        tokens = [run for run in runs if run[2] in WORDS]
        for _, end, left in tokens:
            for start, _, right in tokens:
                distance = 1 + sum(word != "rare" for word in words[end:start])
                if end <= start and distance <= width:
                    expected.update([(left, right, f"+{distance}"), (right, left, f"-{distance}")])
    return expected


@pytest.mark.parametrize("width", [1, 2, 5])
def test_phrase_window_pairs(width, monkeypatch):
    monkeypatch.setattr(window, "PAIR_BATCH_SIZE", 900)
    documents = generate_documents(width)
    expected = count_expected_pairs(documents, width)
    settings = ContextSettings(window=width, subsample=0)
    assert count_pairs(window.KIND, build_batch(documents), build_vocabulary(WORDS), settings) == expected


@pytest.mark.parametrize("width", [1, 2, 5])
def test_phrase_window_counts(width):
    documents = generate_documents(width)
    expected = count_expected_pairs(documents, width)
    settings = ContextSettings(window=width, subsample=0)
    ids, shapes = window.select_tokens(build_batch(documents), build_vocabulary(WORDS), settings)
    [block] = counting.count_windows(ids, window.compute_distance_weights(settings), np.array([0, len(WORDS)]), shapes)
    [rows] = counting.unpack_rows(block, 1000)
    sums = Counter()
    for (word, context, offset), count in expected.items():
        sums[WORDS.index(word), WORDS.index(context)] += count * (width + 1 - abs(int(offset)))
    cells = zip(np.repeat(range(len(WORDS)), np.diff(rows.offsets)), rows.columns, strict=True)
    assert dict(zip(cells, rows.values, strict=True)) == sums


def test_phrases_preserve_other_pairs():
    batch = build_batch(generate_documents(0))
    settings = ContextSettings(subsample=0.03)
    all_pairs = count_pairs(window.KIND, batch, build_vocabulary(WORDS), settings)
    for words in WORDS[:3], WORDS[:5]:
        subset_pairs = count_pairs(window.KIND, batch, build_vocabulary(words), settings)
        assert subset_pairs == {pair: count for pair, count in all_pairs.items() if set(pair[:2]) <= set(words)}
    assert (
        0
        < all_pairs.total()
        < count_pairs(window.KIND, batch, build_vocabulary(WORDS), ContextSettings(subsample=0)).total() / 2
    )


def test_phrase_run_is_bounded():
    vocabulary = build_vocabulary(["c_c"])
    pairs = count_pairs(window.KIND, build_batch([[["c"] * 1000]]), vocabulary, ContextSettings(subsample=0))
    assert 1000 < pairs.total() < 300 * 1000


def test_phrase_dependency_contexts():
    sentences = [
        "big,3,amod new,3,compound york,4,nsubj sleeps,0,root new,4,dep",
        "york,0,root new,1,dep ;,1,punct york,1,conj",
        "covid,4,nsubj -,1,punct 19,1,nummod sleeps,0,root",
    ]
    rows = [[token.split(",") for token in sentence.split()] for sentence in sentences]

    def build_column(value, kind=SENTENCES_TYPE):
        return pa.array([[list(map(value, row)) for row in rows]], kind)

    batch = pa.record_batch(
        {
            "hash": [1],
            "forms": build_column(lambda token: token[0]),
            "words": build_column(lambda token: token[0].strip(";-")),
            "heads": build_column(lambda token: int(token[1]), pa.list_(pa.list_(pa.int32()))),
            "labels": build_column(lambda token: token[2]),
            "tags": build_column(lambda token: "_"),
        }
    )
    words = pa.array(["big", "new", "york", "sleeps", "covid", "19", "new_york", "covid-19"])
    vocabulary = Vocabulary(words, np.full(8, 100), pa.array(["new _ york", "covid - 19"]))
    settings = ContextSettings(kind="dependency")
    plain = count_pairs(dependency.KIND, batch, Vocabulary(words, vocabulary.counts), settings)
    added = [("new_york", "big", "amod"), ("new_york", "sleeps", "nsubj-1"), ("covid-19", "sleeps", "nsubj-1")]
    assert count_pairs(dependency.KIND, batch, vocabulary, settings) == plain + Counter(added)
    assert not count_pairs(dependency.KIND, batch, vocabulary, ContextSettings(kind="dependency", subsample=1e-12))
