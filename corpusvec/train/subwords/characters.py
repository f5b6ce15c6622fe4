"""Subwords for Chinese. A character's vector is the weighted mean of the other words that contain it.

A character contributes to a word only if their vectors are similar, which excludes transliterations.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from corpusvec.linalg import Float32Matrix
from corpusvec.train.subwords.agreement import apply_linear_ramp, compute_row_dots
from corpusvec.vectors.ngrams import build_ngram_matrix

# Chosen on the tuning sets.
_COSINE_RAMP = 0.0, 0.3  # The cosines with a word at which a character's weight is 0 and 1.
_HALF_WEIGHT_COUNT = 1000  # A word with this count has weight 0.5 in its characters. Rare words are mostly names.
_SHRINKAGE = 2  # Each mean includes this many additional zero vectors.
_HALF_OFFSET_NORM = 0.13  # An offset with this norm is rescaled to norm 0.5.


class CharacterModel:
    """The character vectors of a vocabulary.

    Args:
        words: The vocabulary.
        centered: The centered, normalized word vectors.
        counts: The count of each word.

    Attributes:
        has_any: Whether each word contains a Chinese character.
    """

    def __init__(self, words: Sequence[str], centered: Float32Matrix, counts: np.ndarray) -> None:
        self._memberships = build_ngram_matrix(words, 1, 0)[0]  # With no n-grams, only the characters are left.
        self._centered = centered
        self._word_weights = (counts / (counts + _HALF_WEIGHT_COUNT)).astype(np.float32)
        self._sums = csr_array(self._memberships.T.multiply(self._word_weights)) @ centered
        self._total_weights = self._word_weights @ self._memberships
        self._squared_norms = np.vecdot(self._sums, self._sums)
        self.has_any = np.diff(self._memberships.indptr) > 0

    def compute_offsets(self, block: slice) -> Float32Matrix:
        """Return the offset toward its characters for each word in `block`. Each offset has a norm below 1."""
        memberships, vectors, word_weights = self._memberships[block], self._centered[block], self._word_weights[block]
        rows, characters = (indices.astype(np.intp) for indices in memberships.nonzero())
        # Leave-one-out: each word's contribution is subtracted from the sums of its characters.
        dots = compute_row_dots(vectors, rows, self._sums, characters)
        self_weights = word_weights[rows]
        norms = np.sqrt(np.maximum(self._squared_norms[characters] - 2 * self_weights * dots + self_weights**2, 1e-8))
        weights = apply_linear_ramp((dots - self_weights) / norms, *_COSINE_RAMP) / (
            self._total_weights[characters] - self_weights + _SHRINKAGE
        )
        mixing = csr_array((weights, (rows, characters)), memberships.shape, dtype=np.float32)
        offsets = mixing @ self._sums - (mixing.sum(axis=1) * word_weights)[:, None] * vectors
        return np.asarray(offsets / (np.sqrt(np.vecdot(offsets, offsets)) + _HALF_OFFSET_NORM)[:, None])
