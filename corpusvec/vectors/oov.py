"""Estimates vectors for out-of-vocabulary (OOV) words from the vocabulary words with the most similar spelling.

Each such neighbor has the weight recall^2 * precision / edit_distance^2. Recall is the fraction of the OOV word's
subwords that the neighbor contains, and precision is the fraction of the neighbor's subwords that the OOV word
contains. Subwords are weighted by inverse document frequency (IDF). A misspelling is therefore dominated by its
correction, while a new compound or inflection averages many related words.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corpusvec.linalg.normalization import compute_inverse_norms, normalize_rows
from corpusvec.linalg.row_sums import add_weighted_sums
from corpusvec.native.kernels import inline_kernel, kernel
from corpusvec.native.simd import prefetch_read
from corpusvec.vectors.ngrams import MAX_WORD_LENGTH, build_ngram_matrix

_NGRAM_RANGE = 2, 3
_NEIGHBOR_COUNT = 24
_MAX_POSTINGS = 1500
"""The search for neighbors reads posting lists, rarest subword first, and stops after this many postings."""


class _WordFeatures(NamedTuple):
    """Subwords and code points of words. Word w has `subwords[starts[w]:starts[w + 1]]` and `codes[w, :lengths[w]]`."""

    starts: np.ndarray
    subwords: np.ndarray
    totals: np.ndarray
    """The sum of the IDF weights of each word's subwords."""
    codes: np.ndarray
    lengths: np.ndarray


class OovVectorEstimator:
    """Estimates OOV vectors through an inverted index of subwords, which is built once for the whole vocabulary.

    Args:
        words: The vocabulary.
        matrix: The vector of each word, of shape (len(words), dim).
    """

    def __init__(self, words: Sequence[str], matrix: np.ndarray) -> None:
        words = [word.lower() for word in words]
        subwords, self._hashes = build_ngram_matrix(words, *_NGRAM_RANGE)
        by_subword = subwords.T.tocsr()
        self._inverted_index = by_subword.indptr.astype(np.int64), by_subword.indices.astype(np.uint32)
        # The last entry stands for all subwords that are not in the vocabulary.
        document_frequencies = np.append(np.diff(by_subword.indptr), 0)
        self._idf = np.log1p(len(words) / (document_frequencies + 1)).astype(np.float32)
        self._vocabulary_features = self._build_features(words, subwords.indptr, subwords.indices)
        self._max_code_point = self._vocabulary_features.codes.max(initial=0)
        self._matrix = np.ascontiguousarray(matrix, np.float32)
        self._inverse_norms = compute_inverse_norms(matrix)
        self._mean = self._inverse_norms @ matrix / max(len(words), 1)

    def __call__(self, oov_words: Sequence[str]) -> np.ndarray:
        """Return a unit vector for each of `oov_words`, or zeros for a word that has no known subword.

        The vectors are about as far from the mean as those of the vocabulary are.
        """
        directions = self.compute_directions(oov_words)
        mean_distance = np.sqrt(np.maximum(1 - self._mean @ self._mean, 0))
        return normalize_rows(self._mean * directions.any(axis=1, keepdims=True) + mean_distance * directions)

    def compute_directions(self, oov_words: Sequence[str]) -> np.ndarray:
        """Return, for each of `oov_words`, the unit vector from the vocabulary's mean towards its neighbors."""
        words = [word.lower() for word in oov_words]
        subwords, hashes = build_ngram_matrix(words, *_NGRAM_RANGE)
        subword_ids = np.searchsorted(self._hashes, hashes)
        subword_ids[subword_ids == np.searchsorted(self._hashes, hashes, "right")] = len(self._hashes)
        queries = self._build_features(words, subwords.indptr, subword_ids[subwords.indices])
        position_masks = np.zeros(queries.codes.max(initial=self._max_code_point) + 1, np.int64)
        rows, weights = _find_neighbors(
            queries, self._vocabulary_features, *self._inverted_index, self._idf, position_masks
        )
        sums = np.outer(-weights.sum(axis=1), self._mean).astype(np.float32, copy=False)
        row_weights = (weights * self._inverse_norms[rows]).astype(np.float32, copy=False).ravel()
        add_weighted_sums(np.arange(len(words) + 1) * _NEIGHBOR_COUNT, rows.ravel(), row_weights, self._matrix, sums)
        return normalize_rows(sums)

    def _build_features(self, words: list[str], starts: np.ndarray, subwords: np.ndarray) -> _WordFeatures:
        word_indices = np.repeat(np.arange(len(words)), np.diff(starts))
        totals = np.bincount(word_indices, self._idf[subwords], len(words)).astype(np.float32)
        codes = np.array(words, f"U{MAX_WORD_LENGTH}").view(np.uint32).reshape(-1, MAX_WORD_LENGTH)
        return _WordFeatures(
            starts.astype(np.int32), subwords.astype(np.uint32), totals, codes, (codes > 0).sum(axis=1)
        )


def estimate_oov_vectors(oov_words: Sequence[str], words: Sequence[str], matrix: np.ndarray) -> np.ndarray:
    """Estimate mean-centered vectors for out-of-vocabulary words.

    Args:
        oov_words: The words to estimate vectors for.
        words: The vocabulary.
        matrix: The vector of each of `words`.

    Returns:
        A unit row for each of `oov_words`, or zeros if the word has no known subword.
    """
    return OovVectorEstimator(words, matrix).compute_directions(oov_words)


@kernel
def _find_neighbors(
    queries: _WordFeatures,
    vocabulary: _WordFeatures,
    posting_offsets: np.ndarray,
    postings: np.ndarray,
    idf: np.ndarray,
    position_masks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Select the neighbors of each query by their Dice coefficient, and weight them as the module describes.

    Returns their rows and weights, both of shape (query count, _NEIGHBOR_COUNT). Unused entries have the weight 0.
    `position_masks` is scratch space with one entry for each code point, and is all zeros before and after the call.
    """
    starts, subwords, totals, codes, lengths = vocabulary
    rows = np.zeros((len(queries.totals), _NEIGHBOR_COUNT), np.int32)
    weights = np.zeros(rows.shape, np.float32)
    overlap = np.zeros(len(totals), np.float32)
    visited = np.empty(2 * _MAX_POSTINGS + 1, np.uint32)
    query_idf = np.zeros_like(idf)
    for word, query_total in enumerate(queries.totals):
        query_subwords = queries.subwords[queries.starts[word] : queries.starts[word + 1]]
        characters = queries.codes[word, : queries.lengths[word]]
        query_idf[query_subwords] = idf[query_subwords]
        visited_count = _accumulate_overlaps(query_subwords, query_idf, posting_offsets, postings, overlap, visited)
        best_rows = rows[word]
        dice = weights[word]
        threshold = np.float32(0)
        for row in visited[:visited_count]:
            shared_idf = overlap[row]
            combined_idf = totals[row] + query_total
            overlap[row] = 0
            if (
                shared_idf > threshold * combined_idf and shared_idf / combined_idf > threshold
            ):  # The first comparison avoids most divisions.
                threshold = _insert_sorted(best_rows, dice, row, shared_idf / combined_idf)
        neighbors = best_rows[: min(visited_count, _NEIGHBOR_COUNT)]
        for row in neighbors:
            prefetch_read(codes, row * MAX_WORD_LENGTH)
            prefetch_read(subwords, starts[row])
        query_idf[query_subwords] = idf[query_subwords]
        for index, character in enumerate(characters):
            position_masks[character] |= 1 << index
        for index, row in enumerate(neighbors):
            shared_idf = np.float32(0)
            for offset in range(starts[row], starts[row + 1]):
                shared_idf += query_idf[subwords[offset]]
            edit_distance = _compute_edit_distance(position_masks, len(characters), codes[row, : lengths[row]])
            weights[word, index] = (shared_idf / query_total / max(edit_distance, 1)) ** 2 * shared_idf / totals[row]
        query_idf[query_subwords] = 0
        position_masks[characters] = 0
    return rows, weights


@kernel
def _accumulate_overlaps(
    query_subwords: np.ndarray,
    query_idf: np.ndarray,
    posting_offsets: np.ndarray,
    postings: np.ndarray,
    overlap: np.ndarray,
    visited: np.ndarray,
) -> int:
    """Add the IDF of each query subword, rarest first, to `overlap` for every word in its posting list.

    Writes the rows of those words to `visited` and returns their number. Each IDF that is used is zeroed in
    `query_idf`.
    """
    visited_count = posting_count = 0
    query_idf[-1] = 0
    while posting_count < _MAX_POSTINGS and len(query_subwords):
        rarest = query_subwords[0]
        for subword in query_subwords:
            if query_idf[subword] > query_idf[rarest]:
                rarest = subword
        weight = query_idf[rarest]
        query_idf[rarest] = 0
        if not weight:
            break
        for row in postings[posting_offsets[rarest] : posting_offsets[rarest + 1]][:_MAX_POSTINGS]:
            visited[np.uint64(visited_count)] = row
            visited_count += overlap[row] == 0
            overlap[row] += weight
            posting_count += 1
    return visited_count


@inline_kernel
def _insert_sorted(rows: np.ndarray, scores: np.ndarray, row: int, score: float) -> np.float32:
    """Insert in place, in descending order of `scores`. Drop the last entry and return the new minimum."""
    index = len(rows) - 1
    while index and scores[index - 1] < score:
        rows[index] = rows[index - 1]
        scores[index] = scores[index - 1]
        index -= 1
    rows[index] = row
    scores[index] = score
    return np.float32(scores[-1])


@inline_kernel
def _compute_edit_distance(position_masks: np.ndarray, length: int, other: np.ndarray) -> int:
    """Compute the restricted Damerau-Levenshtein distance by the bit-parallel algorithm of Hyyrö (2003).

    Bit i of `position_masks[c]` is set if character i of the first word, which has `length` characters, is c. `other`
    contains the code points of the second word. The other bit vectors encode the differences (+1, -1 or 0) between
    adjacent cells of the dynamic programming table.
    """
    vertical_plus = -1
    vertical_minus = 0
    diagonal_zero = 0
    previous_matches = 0
    distance = length
    for character in other:
        matches = position_masks[character]
        transpositions = (~diagonal_zero & matches) << 1 & previous_matches
        diagonal_zero = (
            ((matches & vertical_plus) + vertical_plus ^ vertical_plus) | matches | vertical_minus | transpositions
        )
        horizontal_plus = (vertical_minus | ~(diagonal_zero | vertical_plus)) << 1 | 1
        horizontal_minus = (diagonal_zero & vertical_plus) << 1
        distance += (horizontal_plus >> length & 1) - (horizontal_minus >> length & 1)
        vertical_plus = horizontal_minus | ~(diagonal_zero | horizontal_plus)
        vertical_minus = horizontal_plus & diagonal_zero
        previous_matches = matches
    return distance
