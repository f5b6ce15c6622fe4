from functools import cache

import numpy as np
import pytest

from corpusvec.linalg.normalization import normalize_rows
from corpusvec.vectors import Vectors
from corpusvec.vectors.oov import estimate_oov_vectors

WORDS = ["talk", "walking", "talked", "singing", "government", "governor", "电视", "电脑", "机器", "the", "Paris"]
MATRIX = np.random.default_rng(0).normal(size=(len(WORDS), 40)).astype(np.float32)


@cache
def compute_edit_distance(first, second):
    """Compute the restricted Damerau-Levenshtein distance by its recursive definition."""
    if not first or not second:
        return len(first + second)
    costs = [compute_edit_distance(first[1:], second) + 1, compute_edit_distance(first, second[1:]) + 1]
    costs.append(compute_edit_distance(first[1:], second[1:]) + (first[0] != second[0]))
    if len(first) > 1 and first[:2] == second[:2][::-1]:
        costs.append(compute_edit_distance(first[2:], second[2:]) + 1)
    return min(costs)


def get_subwords(word):
    framed = f" {word.lower()} "
    if word >= "一":
        return set(word)
    return {framed[start : start + size] for size in (2, 3) for start in range(len(framed) - size + 1)}


def sum_idf(pieces):
    return sum(np.log1p(len(WORDS) / (1 + sum(piece in get_subwords(word) for word in WORDS))) for piece in pieces)


def estimate_by_brute_force(word):
    centered = normalize_rows(MATRIX) - normalize_rows(MATRIX).mean(axis=0)
    total = np.zeros(MATRIX.shape[1])
    for known, row in zip(WORDS, centered, strict=True):
        shared = sum_idf(get_subwords(word) & get_subwords(known))
        edits = compute_edit_distance(word.lower(), known.lower())
        total += row * (shared / sum_idf(get_subwords(word)) / edits) ** 2 * shared / sum_idf(get_subwords(known))
    return normalize_rows(total)


def test_estimates_match_brute_force():
    oov_words = ["talking", "tlak", "PARISIAN", "电器", "qqq", ""]
    guessed = estimate_oov_vectors(oov_words, WORDS, MATRIX)
    np.testing.assert_allclose(guessed, [estimate_by_brute_force(word) for word in oov_words], atol=1e-5)
    assert guessed.any(axis=1).tolist() == [True] * 4 + [False] * 2


def test_empty_list_shape():
    assert estimate_oov_vectors([], WORDS, MATRIX).shape == (0, 40)


def test_scrambled_words_match_brute_force():
    rng = np.random.default_rng(0)
    sources = [word * times for word in WORDS[:6] for times in (1, 2, 4) for _ in range(8)]
    oov_words = ["".join(np.array(list(word))[np.argsort(rng.normal(range(len(word))))]) + "é" for word in sources]
    oov_words = [word[-40:] for word in oov_words]
    np.testing.assert_allclose(
        estimate_oov_vectors(oov_words, WORDS, MATRIX), list(map(estimate_by_brute_force, oov_words)), atol=1e-5
    )


def test_misspelling_finds_correction():
    rng = np.random.default_rng(1)
    words = list(dict.fromkeys("".join(letters) for letters in rng.choice(list("aeinorst"), (5000, 9))))
    vectors = Vectors(words, rng.normal(size=(len(words), 50)))
    misspellings = [word[:4] + word[5:] for word in words[::50]]
    nearest = (vectors.guess(misspellings) @ normalize_rows(vectors.matrix).T).argmax(axis=1)
    assert (nearest == np.arange(0, len(words), 50)).mean() > 0.9


def test_known_word_keeps_vector():
    vectors = Vectors(WORDS, MATRIX, counts=[1] * len(WORDS))
    np.testing.assert_allclose(vectors.guess("paris"), normalize_rows(MATRIX[-1]), atol=1e-6)


def test_compound_averages_its_parts():
    vectors = Vectors(WORDS, MATRIX, counts=[1] * len(WORDS))
    expected = normalize_rows(normalize_rows(MATRIX[[0, 5]]).sum(axis=0))
    np.testing.assert_allclose(vectors.guess(["governor_talk", "Talk-governor"]), [expected, expected], atol=1e-6)


def test_unusual_strings():
    vectors = Vectors(WORDS, MATRIX, counts=[1] * len(WORDS))
    assert vectors.guess(["talk" * 500, "\0", "-"]).any(axis=1).tolist() == [True, False, False]


def test_guessed_query_logs_warning(caplog):
    vectors = Vectors(WORDS, MATRIX)
    assert vectors.similar("government")[0][0] != "government"
    assert not caplog.records
    assert vectors.similar("goverment")[0][0] == "government"
    assert "guessed" in caplog.text


def test_unguessable_query_raises():
    vectors = Vectors(WORDS, MATRIX)
    with pytest.raises(KeyError, match=r"^'qqq' is not among"):
        vectors.similar("qqq")
