"""Evaluates embeddings by the held-out accuracy of a logistic regression."""

import zlib

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from corpusvec.evaluation.benchmarks import LabelledTexts

_FOLD_COUNT = 5
_L2_PENALTY = 0.1  # scikit-learn's C = 10, which suits rows of length 1.


def score_classification(embeddings: np.ndarray, benchmark: LabelledTexts) -> np.ndarray:
    """Train a classifier on `embeddings`, which have one row per text of `benchmark`, and check its predictions.

    Returns:
        1 (correct) or 0 for each text of the test split. Without a split, all texts are scored by cross-validation.
    """
    classes, labels = np.unique(benchmark.labels, return_inverse=True)
    if benchmark.test_mask is None:
        # Folds are assigned by a hash of the text, so duplicates never leak from training to test data.
        folds = np.array([zlib.crc32(text.encode()) % _FOLD_COUNT for text in benchmark.texts])
        test_masks = [folds == fold for fold in range(_FOLD_COUNT)]
    else:
        test_masks = [benchmark.test_mask]
    is_correct = np.full(len(labels), np.nan)
    for test_mask in test_masks:
        weights = fit_logistic_regression(embeddings[~test_mask], labels[~test_mask], len(classes))
        is_correct[test_mask] = (embeddings[test_mask] @ weights[:-1] + weights[-1]).argmax(axis=1) == labels[test_mask]
    return is_correct[~np.isnan(is_correct)]


def fit_logistic_regression(features: np.ndarray, labels: np.ndarray, class_count: int) -> np.ndarray:
    """Fit a multinomial logistic regression with L-BFGS, minimizing summed cross-entropy + penalty / 2 * |weights|^2.

    Args:
        features: An array of shape (samples, dim).
        labels: The class index of each sample.
        class_count: The number of classes.

    Returns:
        Weights of shape (dim + 1, class_count). The last row contains the intercepts.
    """
    shape = (features.shape[1] + 1, class_count)
    rows = np.arange(len(labels))
    features = features.astype(np.float64)

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights = parameters.reshape(shape)[:-1]
        intercepts = parameters.reshape(shape)[-1]
        log_probabilities = log_softmax(features @ weights + intercepts, axis=1)
        residuals = np.exp(log_probabilities)
        residuals[rows, labels] -= 1
        loss = _L2_PENALTY / 2 * np.vdot(weights, weights) - log_probabilities[rows, labels].sum()
        return loss, np.vstack([features.T @ residuals + _L2_PENALTY * weights, residuals.sum(axis=0)]).ravel()

    result = minimize(compute_loss_and_gradient, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", tol=1e-6)
    return np.asarray(result.x).reshape(shape)
