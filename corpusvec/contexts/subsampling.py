"""Subsampling of frequent words (Mikolov et al. 2013), with random numbers that depend only on the document."""

import numpy as np
from numpy.typing import NDArray

from corpusvec.contexts.pair_arrays import Ids
from corpusvec.native.hashing import GOLDEN_GAMMA, splitmix64
from corpusvec.native.kernels import kernel

DROPPED = -1
"""The id of a token that is outside the vocabulary or removed by subsampling."""

_BASE_THRESHOLD = 1e-4
_MIN_THRESHOLD_COUNT = 25


def choose_threshold(counts: NDArray[np.int64], token_count: int) -> float:
    """Choose the default subsampling threshold for a corpus.

    Subsampling should remove only redundant tokens: those of words that are far more frequent than the average word,
    and that still have many occurrences afterwards. A fixed threshold does so only for a large Zipfian vocabulary.

    Args:
        counts: The count of each word of the vocabulary.
        token_count: The number of tokens of those words.

    Returns:
        The largest of 1e-4, the mean frequency of a word, and the frequency of a word with 25 occurrences.
    """
    return max(_BASE_THRESHOLD, 1 / len(counts), _MIN_THRESHOLD_COUNT / token_count)


def compute_keep_probabilities(
    counts: NDArray[np.int64], threshold: float | None, token_count: int | None = None
) -> NDArray[np.float64]:
    """Compute min(1, sqrt(t/f) + t/f) for each word of frequency f.

    Args:
        counts: The count of each word.
        threshold: t. 0 keeps every token, and None uses `choose_threshold`.
        token_count: The length of the corpus. The default is the sum of `counts`.

    Returns:
        The probability with which each word's tokens are kept.
    """
    token_count = token_count or int(counts.sum())
    threshold = choose_threshold(counts, token_count) if threshold is None else threshold
    ratio = threshold * token_count / counts if threshold else np.ones(len(counts))
    return np.minimum(np.sqrt(ratio) + ratio, 1.0)


@kernel
def subsample_tokens(
    ids: Ids,
    sentence_starts: Ids,
    document_starts: Ids,
    document_hashes: NDArray[np.int64],
    keep_probabilities: NDArray[np.float64],
    seed: int,
    preserve_context: bool,
) -> Ids:
    """Subsample the tokens of a batch of documents.

    Args:
        ids: The word id of each token, or `DROPPED`.
        sentence_starts: The Arrow list offsets of the sentences in `ids`.
        document_starts: The Arrow list offsets of the documents in the sentences.
        document_hashes: The content hash of each document.
        keep_probabilities: The keep probability of each word.
        seed: The random seed.
        preserve_context: Whether a word that is never subsampled keeps its nearest neighbor in a sentence that would
            otherwise lose all other tokens. A rare word then has a pair wherever it has a context.

    Returns:
        A copy of `ids` with `DROPPED` for each removed token.
    """
    sampled_ids = ids.copy()
    for document in range(len(document_hashes)):
        document_start = sentence_starts[document_starts[document]]
        document_hash = document_hashes[document]
        for sentence in range(document_starts[document], document_starts[document + 1]):
            start = sentence_starts[sentence]
            end = sentence_starts[sentence + 1]
            kept_count = 0
            for token in range(start, end):
                word = ids[np.uint64(token)]
                probability = keep_probabilities[np.uint64(max(word, 0))]
                survives = (word >= 0) & is_kept(probability, seed, document_hash, token - document_start)
                # Branch-free, as the outcome is unpredictable: survives - 1 is 0, or all ones (DROPPED).
                sampled_ids[np.uint64(token)] = word | (survives - 1)
                kept_count += survives
            if preserve_context and kept_count == 1:
                _restore_nearest_token(ids[start:end], sampled_ids[start:end], keep_probabilities)
    return sampled_ids


@kernel
def _restore_nearest_token(ids: Ids, sampled_ids: Ids, keep_probabilities: NDArray[np.float64]) -> None:
    """Restore the token nearest to a sentence's only survivor, unless the survivor's word is itself subsampled."""
    survivor = int(sampled_ids.argmax())
    if keep_probabilities[sampled_ids[survivor]] < 1:
        return
    for distance in range(1, len(ids)):
        for token in (survivor + distance, survivor - distance):
            if 0 <= token < len(ids) and ids[token] >= 0:
                sampled_ids[token] = ids[token]
                return


@kernel
def is_kept(probability: float, seed: int, document_hash: int, position: int) -> bool:
    """Return true with the given `probability`, as a pure function of `seed`, `document_hash` and `position`."""
    document_key = splitmix64(np.uint64(document_hash) ^ splitmix64(np.uint64(seed)))
    random_bits = splitmix64(document_key + np.uint64(position) * GOLDEN_GAMMA)
    return bool(np.int64(random_bits >> np.uint64(11)) < probability * 2.0**53)


@kernel
def is_phrase_kept(probability: float, seed: int, document_hash: int, position: int, word_count: int) -> bool:
    """Apply `is_kept` to a phrase of `word_count` words, with the same `probability`, `document_hash` and `position`.

    `seed` is offset by `word_count`, so the outcome is independent of the first word's and of other phrases that start
    at the same position.
    """
    return is_kept(probability, seed + (np.int64(word_count) << 40), document_hash, position)  # type: ignore[arg-type]
