"""Truncated SVD of a sparse matrix by shifted subspace iteration (Halko, Martinsson and Tropp 2011; Feng et al. 2024).

The matrix is read in blocks of rows, so it can be streamed. Memory use depends only on its shape and the rank.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse

from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.dense_matmul import map_row_blocks, rotate_rows
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.linalg.orthonormalization import (
    RANK_TOLERANCE,
    compute_gram,
    find_orthonormal_basis,
    orthonormalize_columns,
)
from corpusvec.linalg.sparse_matmul import add_product, multiply_panels, pack_panels, round_up_to_panels
from corpusvec.settings import Settings
from corpusvec.train.hash_rng import Keys, draw_uniform_rows

_OVERSAMPLING_COLUMNS = 16
_MAX_DENSE_ENTRIES = 1_000_000


class SvdSettings(Settings):
    """The `train.svd` settings, for the truncated SVD of the SPPMI matrix."""

    iterations: int = Field(default=3, ge=1, le=100)
    """The number of power iterations. Each takes two sparse matrix products."""
    power: float = Field(default=0.25, ge=0, le=1)
    """The exponent p of the singular values in the word vectors U * S^p and the context vectors V * S^p."""
    add_contexts: bool = True
    """Whether a word's vector is the sum of its normalized word and context vectors. Contexts must be plain words."""


class RowBlock(NamedTuple):
    """Consecutive `rows` of the matrix and their transpose, `transposed`, both in CSR format."""

    rows: sparse.csr_array
    transposed: sparse.csr_array

    @classmethod
    def from_csr(cls, rows: sparse.csr_array) -> "RowBlock":
        """Build a block by transposing `rows`."""
        return cls(rows, rows.T.tocsr())


class Svd(NamedTuple):
    """A truncated SVD, which approximates a matrix as `left * values @ right.T`.

    Attributes:
        left: The left singular vectors, as columns.
        values: The singular values, in descending order. Beyond the matrix's rank, values and vectors are zero.
        right: The right singular vectors, as columns.
    """

    left: Float32Matrix
    values: Float32Matrix
    right: Float32Matrix


def compute_truncated_svd(matrix: sparse.csr_array, rank: int, *, iterations: int = 3, keys: Keys | None = None) -> Svd:
    """Compute the truncated SVD of a sparse matrix that is in memory.

    Args:
        matrix: The matrix to decompose.
        rank: The number of singular triplets.
        iterations: The number of power iterations.
        keys: A random key for each column, which seeds the initial basis. The default is a fixed sequence.

    Returns:
        The `rank` largest singular triplets.
    """
    blocks = [RowBlock.from_csr(sparse.csr_array(matrix, dtype=np.float32))]
    keys = np.random.PCG64(1).random_raw(matrix.shape[1]) if keys is None else keys
    return compute_blockwise_svd(lambda: blocks, matrix.shape, rank, iterations=iterations, keys=keys)


def compute_blockwise_svd(
    blocks: Callable[[], Iterable[RowBlock]],
    shape: tuple[int, int],
    rank: int,
    *,
    iterations: int,
    keys: Keys,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Svd:
    """Compute the truncated SVD of a sparse matrix that is streamed in blocks. Small matrices are decomposed exactly.

    Args:
        blocks: Returns the blocks of rows in order. It is called once per pass.
        shape: The shape of the full matrix.
        rank: The number of singular triplets.
        iterations: The number of power iterations.
        keys: A random key for each column, which seeds the initial basis.
        progress: Called after each iteration with the completed fraction.

    Returns:
        The `rank` largest singular triplets.
    """
    width = round_up_to_panels(rank + _OVERSAMPLING_COLUMNS)
    if shape[0] * shape[1] <= _MAX_DENSE_ENTRIES or min(shape) <= width:
        return _compute_dense_svd(sparse.vstack([block.rows for block in blocks()]).toarray(), rank)

    basis = draw_uniform_rows(keys, width)
    shift = 0.0
    for iteration in range(iterations):
        # The bfloat16 rounding error is far below the change per iteration. The final product uses float32.
        packed = pack_panels(basis, bfloat16=True)
        basis *= -shift
        for block in blocks():
            add_product(basis, block.transposed, pack_panels(multiply_panels(block.rows, packed), bfloat16=True))
        del packed, block
        singular_values, _ = orthonormalize_columns(basis)
        # Shifting M'M by half its smallest retained eigenvalue widens the spectral gap, which speeds up convergence.
        if iteration and singular_values[-1] > shift:
            shift = float(singular_values[-1] + shift) / 2
        progress((iteration + 1) / (iterations + 1))

    packed = pack_panels(basis, bfloat16=False)
    products = [multiply_panels(block.rows, packed) for block in blocks()]
    del packed
    return _apply_rayleigh_ritz(basis, products, rank)


def extract_vectors(
    svd: Svd, settings: SvdSettings, *, contexts_are_words: bool
) -> tuple[Float32Matrix, Float32Matrix]:
    """Convert an SVD to word and context vectors, overwriting its singular vectors.

    Args:
        svd: The decomposition of the SPPMI matrix.
        settings: Provides `power` and `add_contexts`.
        contexts_are_words: Whether row i and column i are the same word, which `add_contexts` requires.

    Returns:
        The word vectors and the context vectors.
    """
    words, values, contexts = svd
    words *= values**settings.power
    contexts *= values**settings.power
    if settings.add_contexts and contexts_are_words:
        map_row_blocks(
            lambda word_rows, context_rows: np.add(
                normalize_rows(word_rows), normalize_rows(context_rows), out=word_rows
            ),
            words,
            contexts,
        )
    return words, contexts


def estimate_peak_memory_bytes(shape: tuple[int, int], rank: int) -> int:
    """Return the peak memory to compute `rank`-dimensional vectors from a matrix of `shape`, excluding the matrix."""
    return 4 * round_up_to_panels(rank + _OVERSAMPLING_COLUMNS) * 3 * sum(shape)


def _compute_dense_svd(dense: NDArray[np.float32], rank: int) -> Svd:
    left, values, right = np.linalg.svd(dense.astype(np.float64), full_matrices=False)
    values = np.where(values > RANK_TOLERANCE * values[0], values, 0)[:rank]
    # Computing U as M V / S makes an empty row exactly zero. Rounding error would give it an arbitrary direction.
    inverse = np.divide(1, values, out=np.zeros_like(values), where=values > 0)
    factors = dense @ right[:rank].T * inverse, values, dense.T @ left[:, :rank] * inverse
    padding = (0, rank - len(values))
    return Svd(*(np.pad(part, [(0, 0)] * (part.ndim - 1) + [padding]).astype(np.float32) for part in factors))


def _apply_rayleigh_ritz(basis: Float32Matrix, products: list[Float32Matrix], rank: int) -> Svd:
    """Return the best triplets in the span of `basis`, consuming `products`, the row blocks of M @ `basis`."""
    rotation, _ = find_orthonormal_basis(compute_gram(basis))
    ritz_vectors, values = find_orthonormal_basis(rotation.T @ sum(map(compute_gram, products)) @ rotation)
    left_transform = rotation @ ritz_vectors[:, :rank]
    left = np.empty((sum(map(len, products)), rank), np.float32)
    for rows in np.split(left, np.cumsum(list(map(len, products)))[:-1]):
        rotate_rows(products.pop(0), left_transform, rows)
    return Svd(left, values[:rank].astype(np.float32), rotate_rows(basis, left_transform * values[:rank]))
