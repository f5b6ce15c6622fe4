"""Tests each word for a difference in its contexts between two samples of documents, as executor tasks.

Map tasks sample each word's occurrences, and shuffle their windows by word. A reduce task sums the windows of its words
by fold and runs the permutation test. The sample of a word is capped, so the shuffle is bounded by the vocabulary size.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpusvec.analysis.canonical import project_on_canonical_axes
from corpusvec.analysis.document_sets import DocumentSample
from corpusvec.analysis.occurrences import add_windows, gather_windows, sample_occurrences
from corpusvec.analysis.permutation import FOLD_COUNT, compute_q_values, compute_z_scores
from corpusvec.contexts.pair_arrays import Ids
from corpusvec.contexts.vocabulary import Vocabulary
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.text.phrases.matching import PhraseSpans, format_phrases, read_joints
from sparkutils.executors.interface import Executor
from sparkutils.storage.location import Location
from sparkutils.storage.parquet import read_part

MAX_CONTEXT_COUNT = 100_000
"""The number of most frequent words that have a context vector."""

_CONTEXT_DIM = 128
_MIN_CONTEXT_COUNT = 15
_MIN_DISPERSED_DOCUMENTS = 10
_SIF_SMOOTHING = 5e-4
_MAX_OCCURRENCES = 8192  # The expected sample size of a word on one side is at most this.
_MIN_OCCURRENCES_PER_DOCUMENT = 4
_MAX_BUCKET_WORDS = 2048  # The fold sums of a bucket take 64 MiB.

_Block = tuple[Ids, Ids, NDArray[np.float32]]
"""The windows of some occurrences, their cells in a bucket's fold sums, and their weights."""


class Significance(NamedTuple):
    """The test's results by word."""

    z_scores: np.ndarray
    """The standardized statistic, or NaN for a word that was not tested."""
    q_values: np.ndarray
    is_concentrated: NDArray[np.bool_]
    """Whether a side has the word in only a few documents, as is typical of names."""


def build_context_vectors(first: np.ndarray, second: np.ndarray, counts: np.ndarray) -> NDArray[np.float32]:
    """Combine two sides' word vectors into the context vectors that describe the occurrences of both.

    Vectors that fit one side's sampling noise would make the sides differ under the null hypothesis. So each axis is
    weighted by its squared canonical correlation, and rare words, whose vectors are mostly such noise, are left out.

    Args:
        first: The first side's vectors of the most frequent words, in descending order of frequency.
        second: The second side's vectors of the same words.
        counts: The counts of all words on each side, of shape (2, words).

    Returns:
        A row for each row of `first`, whose length is the word's SIF weight (Arora et al. 2017) or 0.
    """
    first, second, correlations = project_on_canonical_axes(first, second, _CONTEXT_DIM)
    frequencies = counts.sum(axis=0) / max(counts.sum(), 1)
    weights = (counts.min(axis=0) >= _MIN_CONTEXT_COUNT) * _SIF_SMOOTHING / (_SIF_SMOOTHING + frequencies)
    directions = normalize_rows((first + second) * correlations.astype(np.float32) ** 2)
    return np.asarray(directions * weights[: len(first), None].astype(np.float32))


def compute_significance(
    executor: Executor,
    samples: Sequence[DocumentSample],
    words: Sequence[str],
    counts: np.ndarray,
    contexts: NDArray[np.float32],
    phrase_keys: Sequence[str] = (),
) -> Significance:
    """Test whether the mean context of each word differs between two samples, with documents as the unit.

    Args:
        executor: Runs the tasks.
        samples: Two disjoint samples of documents, neither of them empty.
        words: The vocabulary.
        counts: The count of each word in each sample's document set, of shape (2, words). A word with a count of 0
            is not tested.
        contexts: The context vectors of the first words, from `build_context_vectors`.
        phrase_keys: The keys of the phrases of both runs.

    Returns:
        The result for each of `words`.
    """
    word_array = pa.array(words, pa.string())
    keys = pa.array(phrase_keys, pa.string())
    keys = keys.filter(pc.is_in(format_phrases(keys), word_array))
    vocabulary = Vocabulary(word_array, counts.sum(axis=0), keys if len(keys) else None)
    # A few long documents each contribute more occurrences. Both sides use one limit, so that their variances match.
    max_per_document = max(_MIN_OCCURRENCES_PER_DOCUMENT, _MAX_OCCURRENCES // max(sample.size for sample in samples))
    occurrence_counts = [
        np.minimum(side_counts * sample.fraction, sample.size * max_per_document)
        for side_counts, sample in zip(counts, samples, strict=True)
    ]
    keep_probabilities = counts.all(axis=0) * _MAX_OCCURRENCES / np.maximum(occurrence_counts, _MAX_OCCURRENCES)
    bucket_count = executor.slots * math.ceil(len(words) / (_MAX_BUCKET_WORDS * executor.slots))
    results = executor.shuffle(
        partial(_emit_windows, vocabulary, keep_probabilities, max_per_document, bucket_count),
        [(side, *part) for side, sample in enumerate(samples) for part in sample.masks.items()],
        partial(_test_bucket, contexts, math.ceil(len(words) / bucket_count)),
        bucket_count,
    )
    bucket_z_scores, bucket_document_counts, histograms = zip(*results, strict=True)
    z_scores, document_counts = (
        np.stack(values, axis=1).ravel()[: len(words)] for values in (bucket_z_scores, bucket_document_counts)
    )
    q_values = compute_q_values(z_scores, np.sum(histograms, axis=0))
    return Significance(z_scores, q_values, document_counts < _MIN_DISPERSED_DOCUMENTS)


def _emit_windows(
    vocabulary: Vocabulary,
    keep_probabilities: np.ndarray,
    max_per_document: int,
    bucket_count: int,
    task: tuple[int, Location, NDArray[np.uint8]],
) -> Iterator[tuple[int, _Block]]:
    """Yield the sampled occurrences in one part by bucket. Word i is row i // `bucket_count` of its bucket."""
    side, part, packed_mask = task
    mask = np.unpackbits(packed_mask).view(bool)
    for documents in read_part(part, ["hash", "sentences", "joints"] if vocabulary.phrases else ["hash", "sentences"]):
        is_included, mask = np.split(mask, [len(documents)])
        if not is_included.any():
            continue
        sentences = documents["sentences"].values
        sentence_starts = sentences.offsets.to_numpy()
        token_starts = sentence_starts[documents["sentences"].offsets.to_numpy()]
        hashes = documents["hash"].to_numpy().view(np.uint64)
        ids = vocabulary.lookup_ids(sentences.values)
        positions = np.arange(len(ids) + 1, dtype=np.int32)
        all_spans = [PhraseSpans(positions[:-1], positions[1:], ids)]
        if vocabulary.phrases:
            all_spans.append(vocabulary.find_phrase_spans(sentences.values, read_joints(documents)))
        for starts, ends, words in all_spans:
            document_starts = np.searchsorted(starts, token_starts)
            included_words = np.where(np.repeat(is_included, np.diff(document_starts)), words, -1)
            indices, folds, weights = sample_occurrences(
                included_words, document_starts, hashes, keep_probabilities[side], max_per_document
            )
            windows = gather_windows(ids, sentence_starts, starts[indices], ends[indices])
            rows, buckets = np.divmod(words[indices], bucket_count)
            cells = (2 * rows + side) * FOLD_COUNT + folds
            order = np.argsort(buckets.astype(np.uint16), kind="stable")
            for bucket, selected in enumerate(np.split(order, np.cumsum(np.bincount(buckets))[:-1])):
                yield bucket, (windows[selected], cells[selected], weights[selected])


def _test_bucket(
    contexts: NDArray[np.float32], word_count: int, _bucket: int, blocks: Iterator[_Block]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each word's z-score and the lower of its two document counts, and the bucket's null histogram."""
    sums = np.zeros((word_count, 2 * FOLD_COUNT, contexts.shape[1]))
    weights = np.zeros(sums.shape[:2])
    for block in blocks:
        add_windows(*block, contexts, sums.reshape(-1, contexts.shape[1]), weights.ravel())
    z_scores, histogram = compute_z_scores(sums, weights)
    return z_scores, weights.reshape(word_count, 2, FOLD_COUNT).sum(axis=2).min(axis=1).round(), histogram
