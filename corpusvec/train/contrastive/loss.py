"""The InfoNCE loss (van den Oord et al. 2018) of the inverse cloze task (Lee, Chang and Toutanova 2019)."""

from typing import NamedTuple

import numpy as np

from corpusvec.linalg import Float32Matrix

_MIN_SQUARED_NORM = np.float32(1e-6)


class LossGradient(NamedTuple):
    """The summed loss of a batch of queries, and its gradients with respect to the queries and the passages."""

    loss: float
    queries: Float32Matrix
    passages: Float32Matrix


def compute_loss_gradient(
    queries: Float32Matrix,
    passages: Float32Matrix,
    positive_indices: np.ndarray,
    removed_fractions: np.ndarray,
    temperature: float,
) -> LossGradient:
    """Compute the softmax cross-entropy of cosines, with the other passages of the batch as negatives.

    The positive of a query q is p = d - r * q: its passage d without a fraction r of the query's own words. Since
    |p|^2 = |d|^2 - 2 r (q . d) + r^2 |q|^2, every cosine is a function of q . d, |q|^2 and |d|^2. So p is never
    formed, and any number of queries share one sum of their passage.

    Args:
        queries: The sum of the word rows of each query.
        passages: The sum of the word rows of each passage.
        positive_indices: For each query, the index of its passage.
        removed_fractions: For each query, r as a float32.
        temperature: The divisor of the cosines.

    Returns:
        The loss and its gradients.
    """
    positives = np.arange(len(queries)), positive_indices
    dots = queries @ passages.T
    query_squares = np.vecdot(queries, queries) + _MIN_SQUARED_NORM
    passage_squares = np.vecdot(passages, passages) + _MIN_SQUARED_NORM
    removed_squares = removed_fractions * query_squares
    positive_squares = passage_squares[positive_indices] + removed_fractions * (removed_squares - 2 * dots[positives])
    positive_squares = np.maximum(positive_squares, _MIN_SQUARED_NORM)

    inverse_norms = np.outer(query_squares**-0.5, passage_squares**-0.5)
    inverse_norms[positives] = (query_squares * positive_squares) ** -0.5
    dots[positives] -= removed_squares
    cosines = dots * inverse_norms
    probabilities = np.exp((cosines - cosines.max(axis=1, keepdims=True)) / np.float32(temperature))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    loss = -float(np.log(probabilities[positives], dtype=np.float64).sum())

    # The chain rule, from the cosines to the dot products and the squared norms. `radial` terms are dL/dcos * cos.
    probabilities[positives] -= 1
    cosine_gradients = probabilities / np.float32(temperature)
    dot_gradients = cosine_gradients * inverse_norms
    radial = cosine_gradients * cosines
    positive_scales = radial[positives] / positive_squares
    query_scales = radial.sum(axis=1) / query_squares
    query_scales += removed_fractions * (2 * dot_gradients[positives] + removed_fractions * positive_scales)
    dot_gradients[positives] += removed_fractions * positive_scales
    radial[positives] = 0
    passage_scales = radial.sum(axis=0) / passage_squares
    np.add.at(passage_scales, positive_indices, positive_scales)

    query_gradients = dot_gradients @ passages
    query_gradients -= query_scales[:, None] * queries
    passage_gradients = dot_gradients.T @ queries
    passage_gradients -= passage_scales[:, None] * passages
    return LossGradient(loss, query_gradients, passage_gradients)
