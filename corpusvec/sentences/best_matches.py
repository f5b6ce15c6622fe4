"""Finds each word's most similar word in the other sentence of its pair. Sentences 2p and 2p + 1 form pair p."""

from dataclasses import dataclass

import numpy as np

from corpusvec.native.kernels import kernel, map_in_threads
from corpusvec.sentences.bags import WordBags

_PAIRS_PER_TASK = 256
_NO_MATCH = -2.0
_IDENTICAL_THRESHOLD = 1.5  # Between the maximum cosine, 1, and the score of identical words, 2.


@dataclass(frozen=True)
class BestMatches:
    """The result of `find_best_matches`. Each array has one value per entry of the `WordBags`."""

    shared: np.ndarray
    """Whether the word also occurs in the other sentence."""
    plain: np.ndarray
    """The paper's score: 1 for a shared word, 0 for an unknown one, else the best cosine with a known word."""
    refined: np.ndarray
    """Like `plain`, but unknown words use estimated vectors, numbers match only themselves, and the minimum is 0."""
    partner_indices: np.ndarray
    """The index of the entry that produced the `refined` score, or -1."""


def find_best_matches(bags: WordBags, unit_vectors: np.ndarray, threads: int | None) -> BestMatches:
    """Find the best match of every word in `bags`.

    Args:
        bags: The sentences, with the two of each pair adjacent.
        unit_vectors: A unit row for each of `bags.words`.
        threads: The number of threads, or None for all cores.

    Returns:
        The scores and the matching entries.
    """
    entry_count = len(bags.word_ids)
    pair_count = len(bags) // 2
    plain = np.full(entry_count, _NO_MATCH, np.float32)
    refined = np.zeros(entry_count, np.float32)
    partner_indices = np.full(entry_count, -1)
    is_known = bags.rows >= 0

    def match_batch(first_pair: int) -> None:
        offsets = bags.offsets[2 * first_pair : 2 * (first_pair + _PAIRS_PER_TASK) + 1]
        _match_words(offsets, bags.word_ids, unit_vectors, is_known, bags.is_number, plain, refined, partner_indices)

    map_in_threads(match_batch, range(0, pair_count, _PAIRS_PER_TASK), threads=threads)
    shared = plain > _IDENTICAL_THRESHOLD
    plain[plain == _NO_MATCH] = 0
    return BestMatches(shared, np.minimum(plain, 1), np.minimum(refined, 1), partner_indices)


@kernel
def _match_words(
    offsets: np.ndarray,
    word_ids: np.ndarray,
    unit_vectors: np.ndarray,
    is_known: np.ndarray,
    is_number: np.ndarray,
    plain: np.ndarray,
    refined: np.ndarray,
    partner_indices: np.ndarray,
) -> None:
    """Update `plain`, `refined` and `partner_indices` in place with each entry's maximum cosine within its pair.

    `offsets` delimits the sentences in `word_ids` and in those three arrays. `unit_vectors`, `is_known` and `is_number`
    are indexed by word ID. Identical words score 2, which exceeds every cosine.
    """
    for sentence in range(0, len(offsets) - 1, 2):
        for i in range(offsets[sentence], offsets[sentence + 1]):
            left = word_ids[i]
            for j in range(offsets[sentence + 1], offsets[sentence + 2]):
                right = word_ids[j]
                is_same = left == right
                cosine = np.float32(2 * is_same)
                if not is_same:
                    for axis in range(unit_vectors.shape[1]):
                        cosine += unit_vectors[left, axis] * unit_vectors[right, axis]
                if is_same or (is_known[left] and is_known[right]):
                    plain[i], plain[j] = max(plain[i], cosine), max(plain[j], cosine)
                if is_same or not (is_number[left] or is_number[right]):
                    if cosine > refined[i]:
                        refined[i] = cosine
                        partner_indices[i] = j
                    if cosine > refined[j]:
                        refined[j] = cosine
                        partner_indices[j] = i
