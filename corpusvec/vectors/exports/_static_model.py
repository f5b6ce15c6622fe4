"""What the two tokenizers of a model2vec export have in common."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

UNKNOWN_TOKEN = "[UNK]"
PIECE_SAMPLE_SIZE = 100_000
"""Pieces are counted in this many of the most frequent words."""
PIECE_WEIGHT = 0.5

_MAX_PIECE_COUNT = 10_000
_MAX_PIECE_LENGTH = 4


class StaticModel(NamedTuple):
    """A tokenizer and a row of `matrix` for each of its tokens. The first `word_count` tokens are the vocabulary."""

    tokenizer: Tokenizer
    matrix: np.ndarray
    word_count: int


def count_pieces(words: list[str], spaced_words: list[str]) -> list[tuple[str, int]]:
    """Count the characters of `words` and the most frequent non-initial n-grams of `spaced_words`."""
    sizes = range(2, _MAX_PIECE_LENGTH + 1)
    ngrams = Counter(
        word[start : start + size]
        for word in spaced_words
        for size in sizes
        for start in range(1, len(word) - size + 1)
    )
    return [*Counter("".join(words)).items(), *ngrams.most_common(min(_MAX_PIECE_COUNT, len(words)))]
