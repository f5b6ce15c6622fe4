"""Computes DEWE vectors, in each of the forms, from the SPPMI matrix M and the description matrix T."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np
from scipy.sparse import csr_array, diags_array

from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.linalg.sparse_matmul import multiply
from corpusvec.linalg.whitening import whiten_rows
from corpusvec.train.dewe.completion import complete_matrix
from corpusvec.train.dewe.settings import DeweSettings
from corpusvec.train.hash_rng import Keys
from corpusvec.train.svd import Svd, SvdSettings, compute_truncated_svd, extract_vectors


def train_dewe(
    multiply_sppmi: Callable[[Float32Matrix], Float32Matrix],
    svd: Svd,
    descriptions: csr_array,
    settings: DeweSettings,
    svd_settings: SvdSettings,
    *,
    iteration_count: int,
    keys: Keys | None = None,
) -> tuple[Float32Matrix, list[float]]:
    """Train word vectors with descriptions as side information.

    Args:
        multiply_sppmi: Returns M times a dense matrix.
        svd: The SVD of M. Its rank is the number of dimensions of the result.
        descriptions: T', which is 1 where a word's description contains a feature word.
        settings: The form, reduction and regularization.
        svd_settings: How `svd` is converted to word vectors.
        rounds: The number of matrix completion iterations.
        keys: A random key for each feature word, which seeds the SVD of `descriptions`.

    Returns:
        The word vectors, and the loss after each iteration. The baseline forms have no losses.
    """
    dim = len(svd.values)
    form = settings.form
    svd_vectors = normalize_rows(extract_vectors(deepcopy(svd), svd_settings, contexts_are_words=True)[0])
    if form == "descriptions":
        return _reduce_by_svd(descriptions, dim, keys), []
    if form == "joined":
        return np.hstack(
            [normalize_rows(svd_vectors[:, : dim - dim // 2]), _reduce_by_svd(descriptions, dim, keys, dim // 2)]
        ), []

    features = (
        _reduce_by_svd(descriptions, dim, keys)
        if settings.reduction == "svd"
        else _reduce_by_word_vectors(descriptions, svd_vectors)
    )
    products = multiply_sppmi(features)
    rank = dim - dim // 2 if form == "tadw" else dim
    word_map, feature_map, losses = complete_matrix(products, features, rank, settings.mu, iteration_count)
    if form == "tadw":
        halves = products @ np.float32(word_map.T), features @ np.float32(feature_map[: dim // 2].T)
        return np.hstack([normalize_rows(half) for half in halves]), losses
    paper_map = np.float32(word_map.T @ feature_map)
    if form == "paper":
        return products @ paper_map, losses
    # A column of W' H T is the SPPMI predicted from a word's description. Project it like a real column of M.
    scale = np.power(svd.values, svd_settings.power - 1, out=np.zeros_like(svd.values), where=svd.values > 0)
    predicted = features @ (paper_map.T @ (products.T @ svd.left) * scale)
    # Predictions have a lower effective rank than real rows. Unwhitened, they would make described words similar.
    return svd_vectors + settings.weight * whiten_rows(predicted, 0.5), losses


def _reduce_by_svd(
    descriptions: csr_array, rank: int, keys: Keys | None, output_dim: int | None = None
) -> Float32Matrix:
    svd = compute_truncated_svd(descriptions, rank, keys=keys)
    return normalize_rows((svd.left * np.sqrt(svd.values))[:, :output_dim])


def _reduce_by_word_vectors(descriptions: csr_array, vectors: Float32Matrix) -> Float32Matrix:
    """Embed each description as the IDF-weighted sum of its words' `vectors`, centered and normalized."""
    has_description = np.diff(descriptions.indptr) > 0
    idf = np.log1p(has_description.sum() / np.maximum(descriptions.sum(axis=0), 1))
    features = normalize_rows(multiply(csr_array(descriptions @ diags_array(idf)), vectors))
    if has_description.sum() > vectors.shape[1]:  # With fewer, centering would remove much of each row.
        features[has_description] -= features[has_description].mean(axis=0)
    return normalize_rows(features)
