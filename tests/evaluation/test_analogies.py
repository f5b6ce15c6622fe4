import numpy as np
import pytest
from gensim.models import KeyedVectors
from scipy import sparse

from corpusvec.evaluation import analogies, evaluate
from corpusvec.vectors import Vectors
from corpusvec.vectors.explicit import ExplicitVectors


@pytest.fixture(scope="module")
def analogy_data():
    """Return noisy analogy pairs in a vocabulary that spans several blocks and contains case variants."""
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(2500, 16)).astype(np.float32)
    matrix[1:60:2] = matrix[0:60:2] + rng.normal(size=16) + 0.6 * rng.normal(size=(30, 16))
    matrix[2000:2020] = matrix[:20] + 0.3 * rng.normal(size=(20, 16))
    words = [f"w{row}" for row in range(2500)]
    words[2000:2010] = [word.upper() for word in words[:10]]
    questions = [[f"w{row}" for row in (i, i + 1, j, j + 1)] for i in range(0, 60, 2) for j in range(0, 60, 2)]
    return words, matrix, [*questions, ["w0", "w1", "w2", "absent"]]


def test_3cosadd_matches_gensim(analogy_data, tmp_path):
    words, matrix, questions = analogy_data
    file = tmp_path / "questions.txt"
    lines = [" ".join(question) for question in questions]
    file.write_text("\n".join([": one", *lines[:400], ": two", *lines[400:]]))
    reference = KeyedVectors(16)
    reference.add_vectors(words, matrix)
    accuracy, sections = reference.evaluate_word_analogies(file)

    covered, is_correct = analogies.solve_analogies(Vectors(words, matrix), questions)
    correct_questions = {
        tuple(map(str.upper, question)) for question, hit in zip(questions, is_correct[0], strict=True) if hit
    }
    assert correct_questions == set(sections[-1]["correct"])
    assert 0.2 < accuracy < 0.8
    assert covered.tolist() == [True] * 900 + [False]

    score = evaluate(Vectors(words, matrix), file)[0]
    assert (score.metric, score.score, score.total, score.covered) == ("3cosadd", pytest.approx(accuracy), 901, 900)
    assert score.low < score.score < score.high
    for section_score, section in zip(score.sections, sections[:2], strict=True):
        assert (section_score.name, round(section_score.score * section_score.covered)) == (
            section["section"],
            len(section["correct"]),
        )


def test_3cosmul_matches_formula(analogy_data, monkeypatch):
    words, matrix, questions = analogy_data
    unit = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    lowered = np.char.lower(words)
    expected = []
    for question in questions[:-1]:
        a, b, c = (unit[[words.index(word) for word in question[:3]]] @ unit.T + 1) / 2
        scores = np.where(np.isin(lowered, question[:3]), -1, b * c / (a + 0.001))
        expected.append(lowered[scores.argmax()] == question[3])
    assert analogies.solve_analogies(Vectors(words, matrix), questions)[1][1, :-1].tolist() == expected
    monkeypatch.setattr(analogies, "_WORD_BATCH_SIZE", 50)
    _, sparse_results = analogies.solve_analogies(ExplicitVectors(words, sparse.csr_array(matrix)), questions)
    assert sparse_results[1, :-1].tolist() == expected


def test_ties_are_incorrect(analogy_data):
    words, matrix, questions = analogy_data
    for constant_matrix in (np.zeros_like(matrix), np.ones_like(matrix)):
        assert not analogies.solve_analogies(Vectors(words, constant_matrix), questions)[1].any()
