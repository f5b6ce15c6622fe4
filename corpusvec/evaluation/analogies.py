"""Solves word analogies with 3CosAdd and 3CosMul (Levy and Goldberg 2014).

Thousands of questions use the same few hundred words, so cosines are computed once per word, not once per question. A
question is skipped as soon as any candidate scores at least as high as its expected answer.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from corpusvec.native.kernels import kernel, map_in_threads
from corpusvec.vectors.words import WordSpace, compute_cosines, get_word_index

METRICS = ("3cosadd", "3cosmul")
_MAX_CANDIDATES = 300_000
"""Questions and answers are restricted to this many of the most frequent words, as in gensim."""
_EPSILON = 0.001
_CANDIDATE_BLOCK_SIZE = 1024
_WORD_BATCH_SIZE = 8192


def solve_analogies(model: WordSpace, questions: Sequence[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
    """Check the model's answer to each analogy question. A tie counts as incorrect.

    Args:
        model: Dense or sparse word vectors.
        questions: The words (a, b, c, d) of each question "a is to b as c is to d".

    Returns:
        A mask of the questions whose words are all in the vocabulary, and a boolean array of shape (len(METRICS),
        len(questions)) that marks the correct answers.
    """
    rows = get_word_index(model).find_rows(chain.from_iterable(questions), ignore_case=True).reshape(-1, 4)
    covered = (rows.min(axis=1) >= 0) & (rows.max(axis=1) < _MAX_CANDIDATES)
    is_correct = np.zeros((len(METRICS), len(rows)), dtype=bool)
    # A question cannot be answered with one of its three input words.
    answerable = np.flatnonzero(covered & (rows[:, :3] != rows[:, 3:]).all(axis=1))
    if len(answerable):
        # Memory grows with the number of distinct words, so large files are processed in batches.
        fits_one_batch = len(np.unique(rows[answerable])) <= _WORD_BATCH_SIZE
        batch_count = 1 if fits_one_batch else 4 * len(answerable) // _WORD_BATCH_SIZE + 1
        for batch in np.array_split(answerable, batch_count):
            is_correct[:, batch] = _check_answers(model, rows[batch])
    return covered, is_correct


def _check_answers(model: WordSpace, rows: np.ndarray) -> np.ndarray:
    """Return, for each metric and each question in `rows` (n, 4), whether the expected answer has the top score."""
    words, questions = np.unique(rows, return_inverse=True)
    questions = np.ascontiguousarray(questions.reshape(-1, 4))
    candidate_count = min(len(model), _MAX_CANDIDATES)
    # For each candidate, the index of the question word that it equals when case is ignored, or -1.
    word_indices = np.full(len(model), -1)
    word_indices[words] = np.arange(len(words))
    word_indices = word_indices[get_word_index(model).caseless_rows[:candidate_count]]
    expected_scores = _compute_expected_scores(model, words, questions, word_indices)
    is_correct = np.ones(expected_scores.shape, dtype=bool)

    def check_block(start: int) -> None:
        block = slice(start, min(start + _CANDIDATE_BLOCK_SIZE, candidate_count))
        cosines = compute_cosines(model, words, block)
        question_word_columns = np.flatnonzero(word_indices[block] >= 0)
        cosines[word_indices[block][question_word_columns], question_word_columns] = np.nan
        _mark_incorrect(cosines, questions, expected_scores, is_correct)

    map_in_threads(check_block, range(0, candidate_count, _CANDIDATE_BLOCK_SIZE))
    return is_correct


def _compute_expected_scores(
    model: WordSpace, words: np.ndarray, questions: np.ndarray, word_indices: np.ndarray
) -> np.ndarray:
    """Compute the score of each question's expected answer, as the maximum over its case variants."""
    best = np.full((len(METRICS), len(questions)), -np.inf, dtype=np.float32)
    case_variants = np.flatnonzero(word_indices >= 0)
    while len(case_variants):
        distinct_words, first_variants = np.unique(word_indices[case_variants], return_index=True)
        question_indices = np.flatnonzero(np.isin(questions[:, 3], distinct_words))
        columns = np.searchsorted(distinct_words, questions[question_indices, 3])
        a, b, c = compute_cosines(model, words, case_variants[first_variants])[
            questions[question_indices, :3].T, columns
        ]
        scores = [b - a + c, (b + 1) * (c + 1) / (a + np.float32(1 + 2 * _EPSILON))]
        best[:, question_indices] = np.maximum(best[:, question_indices], scores)
        case_variants = np.delete(case_variants, first_variants)
    return best


@kernel
def _mark_incorrect(
    cosines: np.ndarray, questions: np.ndarray, expected_scores: np.ndarray, is_correct: np.ndarray
) -> None:
    """Clear `is_correct` (2, n) in place where a candidate x reaches the question's entry in `expected_scores` (2, n).

    `cosines` has shape (words, candidates), and `questions` (n, 4) indexes its rows. With a, b and c the cosines of x
    with the three input words:

        3CosAdd = b - a + c
        2 * 3CosMul = (b + 1) (c + 1) / (a + 1 + 2 epsilon)

    The cosine of a word with itself is NaN, which excludes the four words of a question from its candidates.
    """
    one = np.float32(1)
    denominator_offset = np.float32(1 + 2 * _EPSILON)
    for question in range(len(questions)):
        if not (is_correct[0, question] or is_correct[1, question]):
            continue
        a = cosines[questions[question, 0]]
        b = cosines[questions[question, 1]]
        c = cosines[questions[question, 2]]
        d = cosines[questions[question, 3]]
        expected_cosadd = expected_scores[0, question]
        expected_cosmul = expected_scores[1, question]
        fails_cosadd = fails_cosmul = False
        for x in range(len(a)):
            is_eligible = d[x] == d[x]  # False for NaN.
            fails_cosadd |= is_eligible & (b[x] - a[x] + c[x] >= expected_cosadd)
            fails_cosmul |= is_eligible & ((b[x] + one) * (c[x] + one) >= expected_cosmul * (a[x] + denominator_offset))
        if fails_cosadd:
            is_correct[0, question] = False
        if fails_cosmul:
            is_correct[1, question] = False
