"""Computes the row that each word adds to a text embedding: weight * (semantic vector + spelling vector).

The semantic vector is the word's unit vector after centering and ZCA whitening, so that directions common to most words
do not dominate cosines. The spelling vector separates words with nearly equal vectors, such as two names or years, and
connects the forms of one stem. It lies mostly in the low-variance directions, which leaves the others available to a
classifier. The weight is the smooth inverse frequency (SIF; Arora et al. 2017).

Distilled vectors were trained to be summed directly. They are not whitened, and their norm is their weight. With the
pooling `sum`, the stored rows are used as they are.
"""

import re
import sys
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from corpusvec.linalg.dense_matmul import LinearMap
from corpusvec.linalg.normalization import compute_inverse_norms, normalize_rows
from corpusvec.linalg.row_sums import compute_normalized_sums
from corpusvec.linalg.whitening import PrincipalAxes
from corpusvec.vectors.ngrams import build_ngram_matrix, hash_ngrams
from corpusvec.vectors.table import VectorTable, compute_unit_vectors, get_most_frequent_rows, select_most_frequent
from corpusvec.vectors.words import get_word_index

_WHITENING_WORD_COUNT = 30_000
_CHARACTER_WORD_COUNT = 300_000
_SIF_SMOOTHING = 5e-4
# The norm of each kind of spelling vector. That of the semantic vector is about 1.
_NGRAM_WEIGHT = 1.0
_NUMERIC_NGRAM_WEIGHT = 2.5
_CHARACTER_WEIGHT = 0.35
_DISTILLED_SPELLING_WEIGHT = 0.65
_ESTIMATED_ROW_NORM = 0.5
"""The norm of an unknown word's row under the pooling `sum`, where the median norm is 1."""
_BUCKET_COUNT = 4093
_NGRAM_RANGE = 2, 4
_DIGIT = re.compile(r"\d")


def create_row_function(vectors: VectorTable) -> Callable[[Sequence[str]], np.ndarray]:
    """Return the function that computes the rows of a list of words, according to `vectors.pooling`."""
    return partial(_look_up_rows, vectors) if vectors.pooling == "sum" else WordRows(vectors)


def _look_up_rows(vectors: VectorTable, words: Sequence[str]) -> np.ndarray:
    """Return the stored row of each known word, and a scaled estimate for each unknown one."""
    indices = get_word_index(vectors).find_rows(words)
    rows = np.asarray(vectors.matrix[indices])
    if len(unknown := np.flatnonzero(indices < 0)):
        estimates = compute_unit_vectors(vectors, [words[index] for index in unknown.tolist()], indices[unknown])
        rows[unknown] = _ESTIMATED_ROW_NORM * estimates
    return rows


class WordRows:
    """Computes embedding rows for `vectors`. A row is bit-identical regardless of the other words in the call."""

    def __init__(self, vectors: VectorTable) -> None:
        self._vectors = vectors
        self._mean, principal = _compute_principal_axes(vectors)
        variances, axes = principal
        self._whiten = LinearMap(principal.build_zca_matrix(0.5, unit=1 / vectors.dim))
        # Near 1 for low-variance axes and near 0 for the others. A hard cutoff would be unstable between updates.
        axis_weights = 1 / (1 + (variances / np.exp(np.log(variances).mean())) ** 2)
        # NumPy guarantees that the output of `RandomState` is the same in all versions.
        signs = np.random.RandomState(0).randint(2, size=(_BUCKET_COUNT, vectors.dim), dtype=np.int8) - np.float32(0.5)
        self._ngram_vectors = signs @ (axes * np.sqrt(axis_weights) @ axes.T).astype(np.float32)

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        """Return a float32 array of shape (len(`words`), dim)."""
        word_index = get_word_index(self._vectors)
        vocabulary_rows = word_index.find_rows(words)
        unit_vectors = compute_unit_vectors(self._vectors, words, vocabulary_rows)
        if (untagged := word_index.untagged_words) is not word_index.words:  # Tags are excluded from the spelling.
            words = [
                untagged[row] if row >= 0 else word for word, row in zip(words, vocabulary_rows.tolist(), strict=True)
            ]
        if self._vectors.teacher:
            norms = np.where(vocabulary_rows >= 0, np.linalg.norm(self._vectors.matrix[vocabulary_rows], axis=1), 1)
            return np.asarray(
                (unit_vectors + _DISTILLED_SPELLING_WEIGHT * self._embed_spellings(words)) * norms[:, None]
            )
        unit_vectors[unit_vectors.any(axis=1)] -= self._mean
        rows = self._whiten(unit_vectors) + self._embed_spellings(words)
        rows *= word_index.compute_weights(vocabulary_rows, _SIF_SMOOTHING).astype(np.float32)[:, None]
        return rows

    def _embed_spellings(self, words: Sequence[str]) -> np.ndarray:
        """Sum a random vector for each n-gram. A known Chinese character uses the mean vector of its words."""
        word_indices, hashes = hash_ngrams(list(map(str.lower, words)), *_NGRAM_RANGE)
        characters = np.full(len(hashes), -1)
        if (is_character := hashes <= sys.maxunicode).any():
            characters[is_character] = self._character_table[0][hashes[is_character]]
        is_known = characters >= 0
        spellings = _sum_by_word(
            len(words), word_indices[~is_known], hashes[~is_known] % _BUCKET_COUNT, self._ngram_vectors
        )
        has_digit = np.fromiter(map(bool, map(_DIGIT.search, words)), bool, len(words))
        spellings *= np.where(has_digit, _NUMERIC_NGRAM_WEIGHT, _NGRAM_WEIGHT).astype(np.float32)[:, None]
        if is_known.any():
            spellings += _CHARACTER_WEIGHT * _sum_by_word(
                len(words), word_indices[is_known], characters[is_known], self._character_table[1]
            )
        return spellings

    @cached_property
    def _character_table(self) -> tuple[np.ndarray, np.ndarray]:
        """The row of each code point or -1, and for each Chinese character the whitened mean of its words."""
        words, matrix = select_most_frequent(self._vectors, _CHARACTER_WORD_COUNT)
        incidence, characters = build_ngram_matrix(words, 1, 0)
        sums = incidence.T.multiply(compute_inverse_norms(matrix)).tocsr() @ matrix
        rows = np.full(sys.maxunicode + 1, -1, np.int32)
        rows[characters] = np.arange(len(characters))
        return rows, normalize_rows(self._whiten(sums - incidence.sum(axis=0)[:, None] * self._mean))


def _sum_by_word(word_count: int, word_indices: np.ndarray, subwords: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    order = np.argsort(word_indices, kind="stable")
    sums = np.zeros((word_count, vectors.shape[1]), np.float32)
    starts = np.searchsorted(word_indices[order], np.arange(word_count + 1))
    compute_normalized_sums(starts, subwords[order].astype(np.int32), np.ascontiguousarray(vectors), sums)
    return sums


def _compute_principal_axes(vectors: VectorTable) -> tuple[np.ndarray, PrincipalAxes]:
    """Compute the mean and the principal axes of the unit vectors.

    Words are weighted by their contribution to the texts of the corpus. To stabilize small vocabularies, the estimate
    is shrunk towards zero mean and equal variances, with one pseudo-observation per dimension.
    """
    unit_vectors = normalize_rows(select_most_frequent(vectors, _WHITENING_WORD_COUNT)[1])
    word_count, dim = unit_vectors.shape
    word_index = get_word_index(vectors)
    rows = np.arange(len(vectors))[get_most_frequent_rows(vectors, word_count)]
    weights = word_index.frequencies.values[rows] * word_index.compute_weights(rows)
    weights = (weights / weights.sum() * word_count / (word_count + dim)).astype(np.float32)
    mean = weights @ unit_vectors
    unit_vectors -= mean
    unit_vectors *= np.sqrt(weights)[:, None]
    return mean, PrincipalAxes.from_gram(unit_vectors.T @ unit_vectors, ridge=1 / (word_count + dim))
