"""Inductive matrix completion: minimizes |M - W' H T|^2 + mu (|W|^2 + |H|^2) by exact alternating least squares.

M occurs only in P = M T', and every W equals A P' for a small matrix A, so the iterations need only P'P and T T'.
The update of H is a Sylvester equation, which is solved in the eigenbases of W W' and T T'.
"""

from typing import NamedTuple

import numpy as np

from corpusvec.linalg.whitening import PrincipalAxes


class Completion(NamedTuple):
    """The solution of an inductive matrix completion problem."""

    word_map: np.ndarray
    """A, for which W = A P'."""
    feature_map: np.ndarray
    """H."""
    losses: list[float]
    """The loss after each iteration, minus the constant |M|^2."""


def complete_matrix(
    products: np.ndarray, features: np.ndarray, rank: int, mu: float, iteration_count: int
) -> Completion:
    """Solve the completion problem.

    Args:
        products: M T', with a row per word.
        features: T', with a row per word.
        rank: The number of rows of W and of H.
        mu: The L2 regularization strength.
        iteration_count: The number of updates of both W and H.

    Returns:
        The factors and the losses.
    """
    product_gram = (products.T @ products).astype(np.float64)
    feature_gram = (features.T @ features).astype(np.float64)
    feature_variances, feature_axes = PrincipalAxes.from_gram(feature_gram)
    feature_variances = feature_variances.clip(0)
    # Initialize with the optimal subspace for mu = 0, scaled so that W and H have similar norms.
    whitening = PrincipalAxes(feature_variances + 1e-6 * feature_variances[-1], feature_axes).build_pca_matrix(0.5)
    eigenvalues, directions = np.linalg.eigh(whitening.T @ product_gram @ whitening)
    feature_map = (whitening @ directions * eigenvalues.clip(0) ** 0.25).T[::-1][:rank]
    losses = []
    for _ in range(iteration_count):
        # With B = H T, W = (B B' + mu I)^-1 B M'.
        regularized_gram = feature_map @ feature_gram @ feature_map.T + mu * np.eye(len(feature_map))
        word_map = np.linalg.solve(regularized_gram, feature_map)

        # With W W' = U diag(a) U' and T T' = V diag(b) V', H = U [(U' W M T' V) / (a b' + mu)] V'.
        cross_product = word_map @ product_gram
        word_gram = cross_product @ word_map.T
        word_variances, word_axes = np.linalg.eigh(word_gram)
        denominators = np.outer(word_variances.clip(0), feature_variances) + mu
        feature_map = word_axes @ (word_axes.T @ cross_product @ feature_axes / denominators) @ feature_axes.T

        prediction_squared_norm = np.sum(word_gram * (feature_map @ feature_gram @ feature_map.T))
        squared_error = prediction_squared_norm - 2 * np.sum(cross_product * feature_map)
        losses.append(float(squared_error + mu * (np.trace(word_gram) + np.sum(feature_map**2))))
    return Completion(word_map, feature_map, losses)
