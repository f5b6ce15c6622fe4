"""Sparse rows as word vectors, such as those of the SPPMI matrix."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from corpusvec.vectors.words import WordSpace

if TYPE_CHECKING:
    from corpusvec.text.rules import TextRules


class ExplicitVectors(WordSpace):
    """Sparse word vectors with one column per context.

    Args:
        words: The vocabulary.
        matrix: A sparse matrix of shape (len(words), context count).
        rules: The tokenization rules of the corpus, which are applied to queries.
    """

    def __init__(self, words: Iterable[str], matrix: sparse.csr_array, *, rules: "TextRules | None" = None) -> None:
        super().__init__(words, rules)
        self.matrix = matrix

    def _compute_pair_cosines(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.asarray(self._normalize_rows(left).multiply(self._normalize_rows(right)).sum(axis=1))

    def _compute_cosines(self, rows: np.ndarray, others: np.ndarray | slice) -> np.ndarray:
        return np.ascontiguousarray(
            (self._normalize_rows(others) @ self._normalize_rows(rows).T).toarray().T, dtype=np.float32
        )

    def _normalize_rows(self, rows: np.ndarray | slice) -> sparse.csr_array:
        selected = self.matrix[rows].astype(np.float64)
        norms = np.sqrt(selected.power(2).sum(axis=1))
        return sparse.diags_array(1 / np.where(norms > 0, norms, 1)) @ selected
