"""Kernels that sample the occurrences of words with their context windows, and sum the windows' vectors by fold."""

import numpy as np
from numpy.typing import NDArray

from corpusvec.analysis.permutation import FOLD_COUNT
from corpusvec.contexts.pair_arrays import Ids
from corpusvec.native.hashing import GOLDEN_GAMMA, splitmix64
from corpusvec.native.kernels import kernel

WINDOW = 5
"""The number of context tokens on each side of an occurrence."""


@kernel
def sample_occurrences(
    words: Ids, document_starts: Ids, hashes: NDArray[np.uint64], keep_probabilities: np.ndarray, max_per_document: int
) -> tuple[Ids, Ids, NDArray[np.float32]]:
    """Sample documents for each word, and evenly spaced occurrences within each of those documents.

    Args:
        words: The word id of each occurrence, or -1.
        document_starts: The index in `words` at which each document starts, and then `len(words)`.
        hashes: The hash of each document, which determines its fold and the words that sample it.
        keep_probabilities: The probability that each word samples a document.
        max_per_document: The largest number of occurrences of a word to take from one document.

    Returns:
        The indices in `words` of the sample, their folds, and weights that sum to 1 for each word and document.
    """
    indices = np.empty(len(words), np.int32)
    folds = np.empty(len(words), np.int32)
    weights = np.empty(len(words), np.float32)
    totals = np.zeros(len(keep_probabilities), np.int64)
    seen_counts = np.zeros(len(keep_probabilities), np.int64)
    size = 0
    for document in range(len(hashes)):
        start = document_starts[document]
        end = document_starts[document + 1]
        key = splitmix64(hashes[document])
        for word in words[start:end]:
            if word >= 0:
                totals[word] += 1
        for index in range(start, end):
            word = words[index]
            if word < 0:
                continue
            total = totals[word]
            seen_count = seen_counts[word]
            sample_size = min(total, max_per_document)
            is_selected = total == sample_size or seen_count * sample_size % total < sample_size
            if is_selected and splitmix64(key + GOLDEN_GAMMA * np.uint64(word)) < keep_probabilities[word] * 2.0**64:
                indices[size] = index
                folds[size] = key % np.uint64(FOLD_COUNT)
                weights[size] = 1 / sample_size
                size += 1
            seen_counts[word] += 1
            if seen_counts[word] == total:
                totals[word] = 0
                seen_counts[word] = 0
    return indices[:size], folds[:size], weights[:size]


@kernel
def gather_windows(ids: Ids, sentence_starts: Ids, starts: Ids, ends: Ids) -> Ids:
    """Return the `ids` around each span, padded with -1 at its sentence's boundaries. `starts` must be ascending."""
    windows = np.full((len(starts), 2 * WINDOW), -1, np.int32)
    sentence = 0
    for span in range(len(starts)):
        while sentence_starts[sentence + 1] <= starts[span]:
            sentence += 1
        for offset in range(min(WINDOW, starts[span] - sentence_starts[sentence])):
            windows[span, offset] = ids[starts[span] - 1 - offset]
        for offset in range(min(WINDOW, sentence_starts[sentence + 1] - ends[span])):
            windows[span, WINDOW + offset] = ids[ends[span] + offset]
    return windows


@kernel
def add_windows(
    windows: Ids,
    cells: Ids,
    weights: NDArray[np.float32],
    contexts: NDArray[np.float32],
    sums: NDArray[np.float64],
    total_weights: NDArray[np.float64],
) -> None:
    """Add weight * (the unit sum of a window's rows of `contexts`) to its cell of `sums`, and weight to its total.

    An id without a row is skipped, and so is a window whose sum is zero.
    """
    vector = np.empty(contexts.shape[1], np.float32)
    for index in range(len(windows)):
        vector[:] = 0
        for offset in range(2 * WINDOW):
            context = windows[index, offset]
            if 0 <= context < len(contexts):
                for axis in range(len(vector)):
                    vector[axis] += contexts[context, axis]
        squared_norm = np.float32(0)
        for axis in range(len(vector)):
            squared_norm += vector[axis] * vector[axis]
        if squared_norm > 0:
            cell = cells[index]
            scale = weights[index] / np.sqrt(squared_norm)
            for axis in range(len(vector)):
                sums[cell, axis] += scale * vector[axis]
            total_weights[cell] += weights[index]
