import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import svds

from corpusvec.linalg.sparse_matmul import multiply
from corpusvec.train.svd import RowBlock, SvdSettings, compute_blockwise_svd, compute_truncated_svd, extract_vectors


def make_skewed_matrix(row_count, column_count, seed=0):
    """Return a sparse matrix with decaying singular values, like a corpus's, and with an empty row and column."""
    rng = np.random.default_rng(seed)
    dense = (
        rng.random((row_count, column_count))
        * (rng.random((row_count, column_count)) < 0.05)
        * np.arange(1, column_count + 1) ** -0.5
    )
    dense[5], dense[:, 9] = 0, 0
    return sparse.csr_array(dense.astype(np.float32))


@pytest.mark.parametrize("width", [1, 64, 100])
def test_product_equals_scipy(width):
    matrix, dense = make_skewed_matrix(300, 200), np.random.default_rng(1).standard_normal((200, width), np.float32)
    np.testing.assert_allclose(multiply(matrix, dense), matrix @ dense, atol=1e-5)


@pytest.mark.parametrize("shape", [(1500, 1000), (900, 1400), (200, 150)])
def test_triplets_equal_scipy(shape):
    matrix = make_skewed_matrix(*shape)
    left, values, right = svds(matrix.astype(np.float64), 20, random_state=0)
    svd = compute_truncated_svd(matrix, 20, iterations=8)
    np.testing.assert_allclose(svd.values, values[::-1], rtol=1e-3)
    best = left * values @ right
    assert np.linalg.norm(svd.left * svd.values @ svd.right.T - best) < 0.02 * np.linalg.norm(best)
    for factor in svd.left, svd.right:
        np.testing.assert_allclose(factor.T @ factor, np.eye(20), atol=1e-4)


def test_column_order_invariance():
    matrix, keys = make_skewed_matrix(1500, 1000), np.random.PCG64(1).random_raw(1000)
    order = np.random.default_rng(0).permutation(1000)
    original, permuted = (
        compute_truncated_svd(matrix[:, columns], 40, iterations=1, keys=keys[columns]).left
        for columns in (slice(None), order)
    )
    assert np.linalg.svd(original.T @ permuted)[1].min() > 0.99


def test_blockwise_matches_scipy():
    matrix = make_skewed_matrix(1500, 1000)
    blocks = [RowBlock.from_csr(matrix[start : start + 400]) for start in range(0, 1500, 400)]
    streamed = compute_blockwise_svd(
        lambda: iter(blocks), matrix.shape, 10, iterations=6, keys=np.random.PCG64(1).random_raw(1000)
    )
    left, values, _ = svds(matrix, 10, random_state=0)
    np.testing.assert_allclose(streamed.values, values[::-1], rtol=1e-3)
    assert abs(streamed.left[:, 0] @ left[:, -1]) > 0.999


@pytest.mark.parametrize("size", [12, 1200])
def test_rank_deficient_matrix(size):
    rng = np.random.default_rng(0)
    dense = rng.random((size, 3)) @ rng.random((3, size))
    dense[4], dense[:, 4] = 0, 0
    svd = compute_truncated_svd(sparse.csr_array(dense), 30)
    np.testing.assert_allclose(svd.left * svd.values @ svd.right.T, dense, atol=0.02)
    words, _ = extract_vectors(svd, SvdSettings(), contexts_are_words=True)
    assert words.shape == (size, 30)
    assert np.isfinite(words).all()
    assert not words[4].any()
