"""Fits word vectors whose sum over a snippet has the direction of the teacher's vector of that snippet.

First, one linear map from a word's teacher vector and corpus vector is fitted for all words, so that rare words benefit
from frequent ones. Then a ridge regression on the snippets refines each word's vector.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.normalization import compute_inverse_norms, normalize_rows
from corpusvec.linalg.sparse_matmul import multiply
from corpusvec.linalg.whitening import PrincipalAxes
from corpusvec.vectors import Vectors
from corpusvec.vectors.words import get_word_index

_WHITENING_POWER = 0.15
"""Each principal axis of the teacher's vectors is divided by its variance to this power."""
_MAP_RIDGE = 1.0
_WORD_RIDGE = 0.7
_CG_ITERATIONS = 8
_CENTERING_WORD_COUNT = 20_000
_MAP_SNIPPET_COUNT = 100_000
_PCA_WORD_COUNT = 1000  # Words supplement the snippets in the PCA, in case the corpus has few.


def distill_teacher(
    corpus: Vectors,
    word_encodings: np.ndarray,
    bags: sparse.csr_array,
    snippet_encodings: np.ndarray,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Float32Matrix:
    """Distill a sentence encoder into word vectors.

    Args:
        corpus: The vectors trained on the corpus.
        word_encodings: The teacher's vector of each word of `corpus`.
        bags: The snippet-by-word counts.
        snippet_encodings: The teacher's vector of each snippet.
        progress: Called with the completed fraction.

    Returns:
        A vector for each word of `corpus`. Its norm is the word's weight in a text, and the median norm is 1.
    """
    pca_sample = [snippet_encodings[:_MAP_SNIPPET_COUNT], word_encodings[:_PCA_WORD_COUNT]]
    mean, axes = _fit_pca(_normalize_as_float32(np.vstack(pca_sample)), corpus.dim)
    targets = normalize_rows((_normalize_as_float32(snippet_encodings) - mean) @ axes)
    weights = get_word_index(corpus).compute_weights(np.arange(len(corpus))).astype(np.float32)[:, None]
    features = (
        np.hstack([_center_on_frequent_words(word_encodings), _center_on_frequent_words(corpus.matrix)]) * weights
    )
    rows = normalize_rows(features[:, : len(axes)] @ axes) * weights

    sample_bags = _normalize_bags(bags[:_MAP_SNIPPET_COUNT], rows)
    sums = multiply(sample_bags, features)
    residuals = targets[:_MAP_SNIPPET_COUNT] - multiply(sample_bags, rows)
    gram = sums.T @ sums + _MAP_RIDGE * np.eye(features.shape[1])
    rows += features @ np.linalg.solve(gram, sums.T @ residuals).astype(np.float32)
    del features, sums, residuals

    rows = _scale_to_unit_median_norm(rows)
    return _scale_to_unit_median_norm(_solve_ridge(_normalize_bags(bags, rows), targets, rows, progress))


def estimate_peak_memory_bytes(word_count: int, snippet_count: int, dim: int) -> int:
    """Estimate the peak memory to fit `word_count` vectors of `dim` dimensions to `snippet_count` snippets.

    The estimate assumes a teacher of 384 to 768 dimensions.
    """
    return 4 * (word_count * (1500 + 6 * dim) + snippet_count * (1000 + 2 * dim))


def _solve_ridge(
    bags: sparse.csr_array, targets: Float32Matrix, initial_rows: Float32Matrix, progress: Callable[[float], None]
) -> Float32Matrix:
    """Minimize |bags @ rows - targets|^2 + ridge * |rows - initial_rows|^2 by preconditioned conjugate gradients."""
    transposed = bags.T.tocsr()
    diagonal = (transposed.power(2).sum(axis=1) + _WORD_RIDGE).astype(np.float32)[:, None]
    rows = initial_rows.copy()
    residual = multiply(transposed, targets - multiply(bags, initial_rows))
    direction = residual / diagonal
    residual_norm = _compute_inner_product(residual, direction)
    for iteration in range(_CG_ITERATIONS):
        if not residual_norm:
            break
        hessian_product = multiply(transposed, multiply(bags, direction)) + _WORD_RIDGE * direction
        step_size = residual_norm / _compute_inner_product(direction, hessian_product)
        rows += step_size * direction
        residual -= step_size * hessian_product
        preconditioned_residual = residual / diagonal
        previous_norm, residual_norm = residual_norm, _compute_inner_product(residual, preconditioned_residual)
        direction = preconditioned_residual + residual_norm / previous_norm * direction
        progress((iteration + 1) / _CG_ITERATIONS)
    return rows


def _compute_inner_product(left: Float32Matrix, right: Float32Matrix) -> float:
    return float(np.vecdot(left, right).sum(dtype=np.float64))


def _fit_pca(unit: Float32Matrix, dim: int) -> tuple[Float32Matrix, Float32Matrix]:
    """Return the mean and the projection onto the top `dim` principal axes, both regularized for small samples."""
    row_count, width = unit.shape
    mean = unit.sum(axis=0) / (row_count + width)
    unit -= mean
    principal = PrincipalAxes.from_gram(unit.T @ unit, ridge=1)
    projection = principal.build_pca_matrix(_WHITENING_POWER, unit=principal.variances.max())[:, ::-1][:, :dim]
    return mean, np.pad(projection, [(0, 0), (0, dim - projection.shape[1])]).astype(np.float32)


def _normalize_bags(bags: sparse.csr_array, rows: Float32Matrix) -> sparse.csr_array:
    """Scale `bags` so that each snippet's sum of `rows` has norm 1, like its target."""
    return sparse.csr_array(sparse.diags_array(compute_inverse_norms(multiply(bags, rows))) @ bags)


def _normalize_as_float32(matrix: np.ndarray) -> Float32Matrix:
    return normalize_rows(matrix.astype(np.float32, copy=False))


def _center_on_frequent_words(matrix: np.ndarray) -> Float32Matrix:
    unit = _normalize_as_float32(matrix)
    frequent_rows = unit[:_CENTERING_WORD_COUNT]
    return normalize_rows(unit - frequent_rows.sum(axis=0) / (len(frequent_rows) + 1))


def _scale_to_unit_median_norm(rows: Float32Matrix) -> Float32Matrix:
    rows *= np.median(compute_inverse_norms(rows))
    return rows
