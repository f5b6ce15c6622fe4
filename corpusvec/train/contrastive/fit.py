"""Trains word rows whose sum over a query has a high cosine with their sum over the passage that answers it.

A row has two parts, which are trained separately. The topical part starts from the word's meaning, and learns to match
a span with the rest of its passage. The lexical part starts from a random code, and learns to match a span with the
passage that contains it, which also cancels the collisions between the codes of the corpus's words.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.normalization import compute_inverse_norms
from corpusvec.linalg.row_sums import add_weighted_sums
from corpusvec.native.blas import limit_blas_threads
from corpusvec.native.kernels import kernel, prefetch_items
from corpusvec.train.contrastive.features import WordFeatures
from corpusvec.train.contrastive.loss import compute_loss_gradient
from corpusvec.train.contrastive.passages import QUERIES_PER_PASSAGE, PassageStore, TrainingBatch
from corpusvec.train.contrastive.settings import ContrastiveSettings
from corpusvec.train.hash_rng import draw_uniform_rows, hash_names
from sparkutils.machine import get_cpu_count

_BATCH_SIZE = 256
_SHARD_COUNT = 4
"""The number of tasks into which each part of a step is split. It is fixed, so that results do not depend on cores."""
_FREQUENCY_BATCH_SIZE = 8192
_NORM_SAMPLE_SIZE = 4096
_IDF_POWER = 0.5
_UNSEEN_WEIGHT = 0.5
"""Scales the rows of features that the corpus lacks, which can match no passage exactly."""


class _Objective(NamedTuple):
    """The hyperparameters of one part of the rows. `learning_rate` is relative to the mean initial row norm."""

    name: str
    temperature: float
    learning_rate: float
    removal_probability: float


_TOPICAL = _Objective("topical", temperature=0.14, learning_rate=0.1, removal_probability=0.9)
_LEXICAL = _Objective("lexical", temperature=0.06, learning_rate=0.5, removal_probability=0.0)


def fit_contrastive(
    word_rows: Float32Matrix,
    word_counts: np.ndarray,
    features: WordFeatures,
    passages: PassageStore,
    settings: ContrastiveSettings,
    *,
    seed: int,
    progress: Callable[[float, str], None] = lambda fraction, message: None,
) -> Float32Matrix:
    """Minimize the InfoNCE loss of queries drawn from `passages`, by row-wise AdaGrad (Duchi et al. 2011).

    Args:
        word_rows: What each word adds to a text before this training.
        word_counts: The count of each word. The words of a stem are averaged with these weights.
        features: The features of the words.
        passages: The corpus.
        settings: The hyperparameters.
        seed: Determines the random codes of the features.
        progress: Called with the fraction done and a message.

    Returns:
        A row for each word, with `settings.lexical_dim` more columns than `word_rows`. The median norm is 1.
    """
    memberships = sparse.csr_array(features.weights.T.multiply(np.maximum(word_counts, 1)))
    topical_rows = _sum_rows(sparse.csr_array(memberships / memberships.sum(axis=1)[:, None]), word_rows)
    norms = _scale_by_idf(topical_rows, features, passages)
    parts = [(_TOPICAL, topical_rows, 1.0)]
    if settings.lexical_dim:
        codes = draw_uniform_rows(hash_names(features.names, seed), settings.lexical_dim)
        codes *= (norms * compute_inverse_norms(codes))[:, None]
        parts.append((_LEXICAL, codes, settings.lexical_weight))

    step_count = len(parts) * settings.epochs * -(-len(passages) // _BATCH_SIZE)
    step = 0
    sample = next(passages.iter_batches(0, _NORM_SAMPLE_SIZE))
    sample_weights = sample.counts[: sample.passage_count] @ features.weights
    for objective, rows, weight in parts:
        for loss in _train_rows(rows, features, passages, objective, settings.epochs):
            step += 1
            progress(step / step_count, f"contrastive, {objective.name} loss {loss:.3f}")
        rows *= weight / np.median(np.linalg.norm(_sum_rows(sample_weights, rows), axis=1))
    matrix = np.hstack([_sum_rows(features.weights, rows) for _, rows, _ in parts])
    matrix *= np.median(compute_inverse_norms(matrix))
    return matrix


def estimate_peak_memory_bytes(word_count: int, initial_dim: int, lexical_dim: int) -> int:
    """Estimate the memory for `word_count` rows of `initial_dim` dimensions that gain `lexical_dim` more."""
    return 4 * word_count * (2 * initial_dim + 3 * (initial_dim + lexical_dim))


def _scale_by_idf(rows: Float32Matrix, features: WordFeatures, passages: PassageStore) -> np.ndarray:
    """Scale each feature's row in place by a power of its IDF, to a mean norm of 1, and return the new norms."""
    frequencies = np.zeros(len(rows), np.int64)
    for counts in passages.iter_word_counts(_FREQUENCY_BATCH_SIZE):
        frequencies += np.bincount((counts @ features.weights).indices, minlength=len(rows))
    idf = np.log1p((len(passages) - frequencies + 0.5) / (frequencies + 0.5))  # As in BM25.
    scales = (idf**_IDF_POWER * np.where(frequencies > 0, 1, _UNSEEN_WEIGHT)).astype(np.float32)
    norms = np.sqrt(np.vecdot(rows, rows))
    scales /= (scales * norms)[frequencies > 0].mean()
    rows *= scales[:, None]
    return np.asarray(scales * norms)


def _train_rows(
    rows: Float32Matrix, features: WordFeatures, passages: PassageStore, objective: _Objective, epoch_count: int
) -> Iterator[float]:
    """Train the features' `rows` in place, and yield the mean loss of each step."""
    squared_gradients = np.zeros(len(rows), np.float32)
    batches = (batch for epoch in range(epoch_count) for batch in passages.iter_batches(epoch, _BATCH_SIZE))
    with limit_blas_threads(), ThreadPoolExecutor(min(get_cpu_count(), _SHARD_COUNT)) as pool:
        for batch, transposed in prefetch_items(map(partial(_map_to_features, features), batches)):
            yield _take_step(batch, transposed, rows, squared_gradients, objective, pool)


def _map_to_features(features: WordFeatures, batch: TrainingBatch) -> tuple[TrainingBatch, sparse.csr_array]:
    """Return `batch` with feature weights instead of word counts, and the transpose of those weights."""
    weights = batch.counts @ features.weights
    return batch._replace(counts=weights), sparse.csr_array(weights.T)


def _take_step(
    batch: TrainingBatch,
    transposed: sparse.csr_array,
    rows: Float32Matrix,
    squared_gradients: np.ndarray,
    objective: _Objective,
    pool: ThreadPoolExecutor,
) -> float:
    """Update `rows` and `squared_gradients` in place from one batch, and return its mean loss."""
    weights = batch.counts
    passage_count = batch.passage_count
    removed_fractions = (batch.removal_draws < objective.removal_probability).astype(np.float32)
    sums = np.zeros((weights.shape[0], rows.shape[1]), np.float32)

    def sum_texts(start: int, end: int) -> None:
        add_weighted_sums(weights.indptr[start:], weights.indices, weights.data, rows, sums[start:end])

    def compute_gradients(start: int, end: int) -> tuple[float, Float32Matrix]:
        """Replace the sums of these queries with their gradients."""
        sum_texts(passage_count + start, passage_count + end)
        queries = sums[passage_count + start : passage_count + end]
        positive_indices = np.arange(start, end) // QUERIES_PER_PASSAGE
        gradient = compute_loss_gradient(
            queries, sums[:passage_count], positive_indices, removed_fractions[start:end], objective.temperature
        )
        queries[:] = gradient.queries
        return gradient.loss, gradient.passages

    def update_rows(shard: int) -> None:
        arrays = transposed.indptr, transposed.indices, transposed.data
        _apply_adagrad(*arrays, sums, rows, squared_gradients, objective.learning_rate, shard)

    bounds = np.arange(_SHARD_COUNT + 1) * passage_count // _SHARD_COUNT
    list(pool.map(sum_texts, bounds[:-1], bounds[1:]))
    bounds *= QUERIES_PER_PASSAGE
    losses, passage_gradients = zip(*pool.map(compute_gradients, bounds[:-1], bounds[1:]), strict=True)
    sums[:passage_count] = sum(passage_gradients)
    list(pool.map(update_rows, range(_SHARD_COUNT)))
    return float(sum(losses)) / len(removed_fractions)


@kernel
def _apply_adagrad(
    offsets: np.ndarray,
    text_indices: np.ndarray,
    weights: np.ndarray,
    text_gradients: Float32Matrix,
    rows: Float32Matrix,
    squared_gradients: np.ndarray,
    learning_rate: float,
    shard: int,
) -> None:
    """Update every `_SHARD_COUNT`-th row from `shard` on, given the CSR matrix of features by texts.

    With g the weighted sum of the gradients of the feature's texts: G += |g|^2, and row -= learning_rate * g / sqrt(G).
    """
    gradient = np.empty((1, rows.shape[1]), np.float32)
    for feature in range(shard, len(rows), _SHARD_COUNT):
        if offsets[feature] == offsets[feature + 1]:
            continue
        gradient[:] = 0
        add_weighted_sums(offsets[feature:], text_indices, weights, text_gradients, gradient)
        squared_norm = np.float32(0)
        for axis in range(rows.shape[1]):
            squared_norm += gradient[0, axis] * gradient[0, axis]
        if squared_norm > 0:
            squared_gradients[feature] += squared_norm
            step_size = np.float32(learning_rate) / np.sqrt(squared_gradients[feature])
            for axis in range(rows.shape[1]):
                rows[feature, axis] -= step_size * gradient[0, axis]


def _sum_rows(weights: sparse.csr_array, rows: Float32Matrix) -> Float32Matrix:
    """Return `weights @ rows`, without the copy of `rows` that `sparse_matmul.multiply` makes."""
    sums = np.zeros((weights.shape[0], rows.shape[1]), np.float32)
    add_weighted_sums(weights.indptr, weights.indices, weights.data.astype(np.float32), rows, sums)
    return sums
