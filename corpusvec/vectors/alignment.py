"""Aligns two sets of vectors by orthogonal Procrustes analysis."""

import numpy as np
from numpy.typing import NDArray

from corpusvec.linalg.normalization import normalize_rows
from corpusvec.vectors import Vectors
from corpusvec.vectors.table import get_most_frequent_rows
from corpusvec.vectors.words import get_word_index

_MAX_ANCHOR_COUNT = 50_000  # Only the most frequent shared words are used, because rare words mostly add noise.


def align_vectors(new: Vectors, old: Vectors) -> Vectors:
    """Rotate `new` so that its shared words are as close as possible to those of `old`. Cosines are preserved.

    Args:
        new: The vectors to rotate.
        old: The vectors to align with.

    Returns:
        The rotated vectors, or `new` itself if the dimensions differ or no word is shared.
    """
    old_rows = find_shared_rows(old, new)
    by_frequency = np.arange(len(new))[get_most_frequent_rows(new, len(new))]
    anchors = by_frequency[old_rows[by_frequency] >= 0][:_MAX_ANCHOR_COUNT]
    if new.dim != old.dim or not len(anchors):
        return new
    rotation = solve_procrustes(new.matrix[anchors], old.matrix[old_rows[anchors]])
    contexts = new.contexts and new.contexts.replace(matrix=new.contexts.matrix @ rotation)
    return new.replace(matrix=new.matrix @ rotation, contexts=contexts)


def solve_procrustes(rows: np.ndarray, targets: np.ndarray) -> NDArray[np.float32]:
    """Return the orthogonal matrix R that minimizes |`rows` R - `targets`|, with both normalized to unit rows.

    R = U V^T, where U S V^T is the SVD of rows^T targets (Schönemann 1966).
    """
    left, _, right = np.linalg.svd(
        (normalize_rows(rows).T @ normalize_rows(targets)).astype(np.float64), full_matrices=False
    )
    return np.asarray(left @ right, np.float32)


def find_shared_rows(vectors: Vectors, reference: Vectors) -> NDArray[np.int64]:
    """Return the row in `vectors` of each word of `reference`, or -1 if it is missing."""
    index = get_word_index(vectors).index
    return np.array([index.get(word, -1) for word in reference.words], np.int64)
