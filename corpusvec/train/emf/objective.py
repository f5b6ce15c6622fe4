"""The EMF objective J and its gradient (Li et al. 2015; Chen and Jing 2017).

With X the counts, #w and #c their row and column sums, N their total and L the graph Laplacian of the lexicons:

    J = sum(Q softplus(Z) - X Z) + gamma tr(W' L W)        Z = W C'        Q = X + k #w #c / N

The sum splits into a sparse observed term, sum(X softplus(-Z)), and a dense noise term, k / N sum(#w #c softplus(Z)),
which is computed in blocks. Each term is either exact or an unbiased estimate from a sample.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.sparse_matmul import multiply
from corpusvec.native.kernels import kernel, map_in_threads
from corpusvec.train.hash_rng import Keys, derive_keys, draw_uniform
from sparkutils.machine import get_cpu_count

_BLOCK_ROWS = 512
_NOISE_SAMPLE_SIZE = 384
_NOISE_GROUP_COUNT = 32  # Rows of one group share their sample of columns.
_SAMPLED_NONZEROS_PER_WORD = 100.0
"""The approximate number of nonzeros sampled from each row and from each column."""
_MAX_THREADS = 8  # Each thread allocates a separate copy of the context gradients.
_MAX_SCORE = 40  # Prevents overflow in exp.


class Gradient(NamedTuple):
    """The `loss` J, and its derivatives with respect to the vectors of the `words` and `contexts`."""

    loss: float
    words: Float32Matrix
    contexts: Float32Matrix


class EmfObjective:
    """The EMF objective for one count matrix.

    Args:
        counts: The word-by-context counts, X.
        negatives: The number of negative samples, k.
        links: The symmetric word-by-word weights of the lexicon graph, for KbEMF.
    """

    def __init__(self, counts: csr_array, negatives: float, links: csr_array | None = None) -> None:
        self.counts = csr_array(counts, dtype=np.float32)
        self.negatives = negatives
        self._word_totals, self._context_totals = (self.counts.sum(axis=axis).astype(np.float64) for axis in (1, 0))
        self._laplacian = None if links is None else csr_array(diags_array(links.sum(axis=1)) - links)

    def compute_gradient(
        self, words: Float32Matrix, contexts: Float32Matrix, gamma: float, keys: tuple[Keys, Keys] | None = None
    ) -> Gradient:
        """Compute the loss and its gradient.

        Args:
            words: The word vectors, W.
            contexts: The context vectors, C.
            gamma: The weight of the lexicon penalty.
            keys: Random keys of the words and of the contexts, which select a sample. With None, the result is exact.

        Returns:
            J, dJ/dW and dJ/dC.
        """
        loss, word_gradients, context_gradients = self._compute_observed_term(words, contexts, keys)
        loss += self._add_noise_term(
            word_gradients, words, self._word_totals, contexts, self._context_totals, keys, compute_loss=True
        )
        self._add_noise_term(
            context_gradients,
            contexts,
            self._context_totals,
            words,
            self._word_totals,
            keys and keys[::-1],
            compute_loss=False,
        )
        if gamma and self._laplacian is not None:
            penalty_gradients = multiply(self._laplacian * (2 * gamma), words)
            loss += float(np.vecdot(words, penalty_gradients).sum(dtype=np.float64)) / 2
            word_gradients += penalty_gradients
        return Gradient(loss, word_gradients, context_gradients)

    def _compute_observed_term(
        self, words: Float32Matrix, contexts: Float32Matrix, keys: tuple[Keys, Keys] | None
    ) -> Gradient:
        """Return the observed term and its gradient."""
        counts = self.counts
        word_gradients = np.zeros_like(words)
        # With m the smaller of its row's and column's minimum weight, a count below m is sampled with probability
        # count / m, and is given the weight m.
        fraction = 1 / _SAMPLED_NONZEROS_PER_WORD if keys else 0
        min_weights = (
            (self._word_totals * fraction).astype(np.float32),
            (self._context_totals * fraction).astype(np.float32),
        )
        keys = keys or (np.zeros(len(words), np.uint64), np.zeros(len(contexts), np.uint64))
        thread_count = min(get_cpu_count(), _MAX_THREADS)
        boundaries = np.searchsorted(counts.indptr, np.linspace(0, counts.nnz, thread_count + 1)[1:-1])

        def process_rows(span: tuple[int, int]) -> tuple[float, Float32Matrix]:
            context_gradients = np.zeros_like(contexts)
            csr_arrays = counts.indptr, counts.indices, counts.data
            loss = _accumulate_observed_term(
                *csr_arrays, *min_weights, *keys, words, contexts, word_gradients, context_gradients, *span
            )
            return loss, context_gradients

        results = map_in_threads(process_rows, pairwise([0, *boundaries.tolist(), len(words)]))
        losses, (context_gradients, *other_gradients) = zip(*results, strict=True)
        for gradients in other_gradients:
            context_gradients += gradients
        return Gradient(sum(losses), word_gradients, context_gradients)

    def _add_noise_term(
        self,
        gradient: Float32Matrix,
        rows: Float32Matrix,
        row_totals: np.ndarray,
        columns: Float32Matrix,
        column_totals: np.ndarray,
        keys: tuple[Keys, Keys] | None,
        *,
        compute_loss: bool,
    ) -> float:
        """Add the noise term's derivative by `rows` to `gradient`. Return its value if `compute_loss`, else 0."""
        probabilities = column_totals / column_totals.sum()
        groups = keys[0] % _NOISE_GROUP_COUNT if keys else np.arange(len(rows)) // _BLOCK_ROWS

        def process_group(group: int) -> float:
            sampled_columns, weights = columns, probabilities.astype(np.float32)
            if keys:
                sample, weights = _draw_priority_sample(probabilities, derive_keys(keys[1], group))
                sampled_columns = columns[sample]
            group_rows = np.flatnonzero(groups == group)
            loss = 0.0
            for block in np.split(group_rows, range(_BLOCK_ROWS, len(group_rows), _BLOCK_ROWS)):
                scale = (self.negatives * row_totals[block]).astype(np.float32)
                odds = rows[block] @ sampled_columns.T
                np.exp(odds.clip(-_MAX_SCORE, _MAX_SCORE, out=odds), out=odds)
                loss += float(scale @ (np.log1p(odds) @ weights)) if compute_loss else 0.0
                odds /= 1 + odds
                odds *= weights
                gradient[block] += scale[:, None] * (odds @ sampled_columns)
            return loss

        return sum(map_in_threads(process_group, np.unique(groups).tolist()))


def _draw_priority_sample(probabilities: np.ndarray, keys: Keys) -> tuple[np.ndarray, np.ndarray]:
    """Return sampled indices and their unbiased weights, by priority sampling (Duffield, Lund and Thorup 2007).

    For the same `keys`, a small change of `probabilities` leaves most of the sample unchanged.
    """
    priorities = probabilities * 2.0**64 / (keys + 1.0)
    threshold = 0
    if len(probabilities) > _NOISE_SAMPLE_SIZE:
        threshold = np.partition(priorities, -_NOISE_SAMPLE_SIZE)[-_NOISE_SAMPLE_SIZE]
    sample = np.flatnonzero(priorities > threshold)
    return sample, np.maximum(probabilities[sample], threshold).astype(np.float32)


@kernel
def _accumulate_observed_term(
    offsets: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    word_min_weights: np.ndarray,
    context_min_weights: np.ndarray,
    word_keys: Keys,
    context_keys: Keys,
    words: Float32Matrix,
    contexts: Float32Matrix,
    word_gradients: Float32Matrix,
    context_gradients: Float32Matrix,
    start: int,
    stop: int,
) -> float:
    """Return the sampled sum(X softplus(-Z)) over rows `start` to `stop`, and add its derivatives to the gradients."""
    loss = 0.0
    for row in range(start, stop):
        word, word_gradient = words[row], word_gradients[row]
        for index in range(offsets[row], offsets[row + 1]):
            weight = max(counts[index], min(word_min_weights[row], context_min_weights[columns[index]]))
            if draw_uniform(word_keys[row] * context_keys[columns[index]]) * weight > counts[index]:
                continue
            context, context_gradient = contexts[columns[index]], context_gradients[columns[index]]
            score = np.float32(0)
            for axis in range(len(word)):
                score += word[axis] * context[axis]
            exponential = np.exp(-abs(score))
            loss += weight * (max(-score, 0) + np.log1p(exponential))
            derivative = np.float32(-weight * (exponential if score > 0 else 1) / (1 + exponential))
            for axis in range(len(word)):
                word_gradient[axis] += derivative * context[axis]
                context_gradient[axis] += derivative * word[axis]
    return loss
