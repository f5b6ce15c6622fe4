import itertools

import numpy as np
import pytest

from corpusvec.linalg.normalization import normalize_rows
from corpusvec.train.subwords import SubwordSettings
from corpusvec.train.subwords.mixing import mix_subwords
from corpusvec.train.subwords.stems import StemIndex
from corpusvec.vectors import Vectors

DIM = 200


def apply_subwords(words, matrix, count=20):
    result = np.array(matrix, np.float32)
    mix_subwords(words, result, np.full(len(words), count), SubwordSettings())
    return Vectors(words, result)


def test_relatives_match_brute_force():
    rng = np.random.default_rng(0)
    words = sorted({"".join(rng.choice(list("abñ"), size)) for size in rng.integers(1, 11, 120)})
    expected = {}
    for (one, first), (other, second) in itertools.permutations(enumerate(words), 2):
        for step in (1, -1):
            stem = max(n for n in range(11) if first[::step][:n] == second[::step][:n])
            if stem >= 3 and all(len(word) - stem <= min(stem, 4) for word in (first, second)):
                expected.setdefault((step, first[::step][stem:], second[::step][stem:]), set()).add((one, other))
    stems, actual = StemIndex(words, SubwordSettings(longest=4)), {}
    for block in slice(0, 50), slice(50, 200):
        for word, relative, rule in zip(*stems.find_stem_pairs(block), strict=True):
            actual.setdefault(rule, set()).add((word, relative))
    assert sorted(map(sorted, actual.values())) == sorted(map(sorted, expected.values()))


@pytest.fixture(scope="module")
def language():
    """Stems with an "-ed" form that means the same, and a rhyme in "t-" that does not. Every vector is noisy."""
    rng = np.random.default_rng(0)
    stems = ["w" + "".join(letters) for letters in rng.choice(list("abcfghiklmnopr"), (300, 5))]
    meanings, rhymes, past = *rng.normal(size=(2, 300, DIM)), rng.normal(size=DIM) / 2
    truth = np.vstack([meanings, meanings + past, rhymes])
    words = [*stems, *(f"{stem}ed" for stem in stems), *(f"t{stem[1:]}" for stem in stems)]
    noisy = truth + rng.normal(0, 1.2, truth.shape)
    return words, truth, Vectors(words, noisy), apply_subwords(words, noisy)


def test_inflections_are_denoised(language):
    _, truth, before, after = language
    mean_cosines = [
        np.vecdot(normalize_rows(vectors.matrix), normalize_rows(truth))[:600].mean() for vectors in (before, after)
    ]
    assert mean_cosines[1] > mean_cosines[0] + 0.05


def test_norms_are_preserved(language):
    *_, before, after = language
    np.testing.assert_allclose(*(np.linalg.norm(vectors.matrix, axis=1) for vectors in (before, after)), rtol=1e-5)


def test_rhymes_stay_apart(language):
    *_, after = language
    assert after.similarities(after.words[:300], after.words[600:900]).mean() < 0.06


def test_character_attracts_similar_words():
    rng = np.random.default_rng(0)
    words = [f"电{chr(0x5000 + n)}" for n in range(30)] + [chr(0x6000 + n) for n in range(300)]
    matrix, topic = rng.normal(size=(len(words), DIM)), rng.normal(size=DIM)
    matrix[1:30] += 0.7 * topic
    matrix[0] -= topic * (matrix[0] @ topic / (topic @ topic) + 0.05)  # A transliteration, unrelated to the topic.
    before, after = (
        normalize_rows(rows) @ normalize_rows(topic)
        for rows in (matrix, apply_subwords(words, matrix, count=500).matrix)
    )
    assert (after[1:30] > before[1:30] + 0.1).all()
    assert after[0] == pytest.approx(before[0], abs=0.02)


@pytest.mark.parametrize("words", [["ab", "cd"], ["1", "2"], ["电", "x" * 90]])
def test_unrelated_words_are_unchanged(words):
    np.testing.assert_allclose(apply_subwords(words, [[3, 4], [0, 0]]).matrix, [[3, 4], [0, 0]], rtol=1e-6)
