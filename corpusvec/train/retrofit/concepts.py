"""Computes vectors from the classes of a word: its taxonomy classes, its sememes or its characters."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.linalg.sparse_matmul import multiply
from corpusvec.linalg.whitening import whiten_rows


def compute_concept_vectors(memberships: csr_array, vectors: Float32Matrix) -> Float32Matrix:
    """Compute each word's IDF-weighted sum of the centroids of its classes.

    Centroids share a few dominant directions, which would make all verbs or all abstract words similar, so the
    result is whitened.

    Args:
        memberships: The word-by-class membership weights.
        vectors: The word vectors from which the centroids are computed.

    Returns:
        A unit vector for each word, or zeros if the word is in no class.
    """
    rows = np.flatnonzero(np.diff(memberships.indptr))
    memberships = memberships[rows][:, np.unique(memberships.indices)]
    normalized_memberships = csr_array(diags_array(1 / np.maximum(memberships.sum(axis=1), 1)) @ memberships)
    directions = normalize_rows(multiply(normalized_memberships.T.tocsr(), vectors[rows]))
    idf = np.log1p(len(vectors) / (memberships > 0).sum(axis=0))
    result = np.zeros_like(vectors)
    result[rows] = whiten_rows(multiply(csr_array(memberships @ diags_array(idf)), directions), 0.5)
    return result
