"""The base class for the subword vectors of imported fastText and model2vec models."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from corpusvec.linalg.normalization import normalize_rows

MAX_PIECE_LENGTH = 1 << 18
_PIECE = re.compile("|".join(f".{{1,{MAX_PIECE_LENGTH}}}{end}" for end in (r"(?=\n|\Z)", "(?= )", "")), re.DOTALL)


def split_long_text(text: str) -> list[str]:
    """Split `text` into pieces that a tokenizer handles in bounded memory: before a line feed, else before a space."""
    return [text] if len(text) <= MAX_PIECE_LENGTH else _PIECE.findall(text)


class SubwordModel(ABC):
    """Subword vectors, and the rule that splits a string into subwords.

    Args:
        matrix: One row per subword.
        settings: The parameters of the splitting rule, as JSON-serializable values.
    """

    format: ClassVar[str]
    """The name of the module in `corpusvec.vectors` that defines this class as `Subwords`."""
    embeds_texts: ClassVar[bool] = False
    """Whether the model embeds entire texts, as opposed to out-of-vocabulary words only."""

    def __init__(self, matrix: np.ndarray, settings: dict[str, Any]) -> None:
        self.matrix = matrix
        self.settings = settings

    @abstractmethod
    def split(self, strings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Split `strings` into subwords, and return the string index and the matrix row of each subword."""

    def tokenize(self, text: str) -> list[str]:
        """Return the subwords of `text`. Only models with `embeds_texts` implement this."""
        raise NotImplementedError

    def sum_subwords(self, strings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the sum of the subword vectors of each of `strings`, and its number of subwords."""
        from scipy.sparse import csr_array

        string_indices, rows = self.split(strings)
        counts = csr_array((np.ones(len(rows), np.float32), (string_indices, rows)), (len(strings), len(self.matrix)))
        return counts @ self.matrix, np.bincount(string_indices, minlength=len(strings))

    def embed(self, strings: Sequence[str]) -> np.ndarray:
        """Return a unit row for each of `strings`, or zeros if it has no subword."""
        return normalize_rows(self.sum_subwords(strings)[0])
