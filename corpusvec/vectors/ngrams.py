"""Extracts the subwords of a word: its Chinese characters, and the character n-grams of its other parts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BOUNDARY_MARKER = " "
MAX_WORD_LENGTH = 40  # Longer tokens are mostly URLs, and are truncated to save time.
_HASH_BASE = np.uint64(0x9E3779B97F4A7C15)


def build_ngram_matrix(words: Sequence[str], min_length: int, max_length: int) -> tuple["csr_array", np.ndarray]:
    """Build the incidence matrix of words and subwords.

    Args:
        words: The words.
        min_length: The minimum n-gram length, in characters.
        max_length: The maximum n-gram length, in characters.

    Returns:
        A binary float32 matrix of shape (len(words), subword count), and the sorted hash of each column.
    """
    from scipy.sparse import csr_array

    rows, hashes = hash_ngrams(words, min_length, max_length)
    distinct, columns = np.unique(hashes, return_inverse=True)
    subwords = csr_array((np.ones(len(columns), bool), (rows, columns)), (len(words), len(distinct)))
    return subwords.astype(np.float32), distinct


def hash_ngrams(words: Sequence[str], min_length: int, max_length: int) -> tuple[np.ndarray, np.ndarray]:
    """Hash every subword of `words` with a polynomial rolling hash.

    Args:
        words: The words.
        min_length: The minimum n-gram length, in characters.
        max_length: The maximum n-gram length, in characters.

    Returns:
        The word index and the 64-bit hash of each subword. The hash of a Chinese character is its code point.
    """
    framed = [f"{_BOUNDARY_MARKER}{word[:MAX_WORD_LENGTH]}{_BOUNDARY_MARKER}" for word in words]
    codes = np.frombuffer("".join(framed).encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    word_indices = np.repeat(
        np.arange(len(words), dtype=np.int32), np.fromiter(map(len, framed), np.int64, len(framed))
    )
    is_chinese = ((codes >= 0x3400) & (codes <= 0x9FFF)) | ((codes >= 0x20000) & (codes <= 0x323AF))
    rows = [word_indices[is_chinese]]
    hashes = [codes[is_chinese]]
    rolling_hashes = codes
    is_ngram = ~is_chinese
    for size in range(1, max_length + 1):
        if size >= min_length:
            rows.append(word_indices[: len(is_ngram)][is_ngram])
            hashes.append(rolling_hashes[is_ngram])
        rolling_hashes = rolling_hashes[:-1] * _HASH_BASE + codes[size:]
        is_ngram = is_ngram[:-1] & ~is_chinese[size:] & (word_indices[size:] == word_indices[:-size])
    return np.concatenate(rows), np.concatenate(hashes)
