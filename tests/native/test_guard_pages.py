"""No SIMD kernel reads or writes past the end of its arrays. Sizes are chosen around the vector and tile widths."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from corpusvec.linalg import dense_matmul, row_sums, sparse_matmul
from corpusvec.text import chunks
from corpusvec.text.parser import layers, transitions
from corpusvec.train.retrofit import system
from corpusvec.train.sgns import SgnsSettings, steps
from corpusvec.train.sgns.model import SgnsModel
from corpusvec.train.sgns.training import PairCorpus, train_epochs
from corpusvec.train.wmf import fit as wmf_fit
from corpusvec.train.wmf import steps as wmf_steps
from tests.guard_pages import guard_kernel
from tests.train.test_sgns import build_pairs, make_keys
from tests.train.test_wmf import fit_dense, generate_word_counts

WIDTHS = [1, 15, 16, 17, 65]


@pytest.fixture
def guard(monkeypatch):
    guarded_kernels = []

    def guard(module, name):
        guarded_kernels.append(guard_kernel(getattr(module, name)))
        monkeypatch.setattr(module, name, guarded_kernels[-1])

    yield guard
    assert all(kernel.count for kernel in guarded_kernels)


def draw_matrix(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def draw_sparse(row_count, column_count):
    """Its last cell is nonzero, so that the last row of each operand is used."""
    dense = draw_matrix(row_count, column_count).clip(0)
    dense[-1, -1] = 1
    return sparse.csr_array(dense)


@pytest.mark.parametrize("width", WIDTHS)
def test_dense_product(guard, width):
    guard(dense_matmul, "_multiply_panels")
    rows, matrix = draw_matrix(7, width), draw_matrix(width, width + 1)
    np.testing.assert_allclose(dense_matmul.LinearMap(matrix)(rows), rows @ matrix, atol=1e-4)


@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize("width", WIDTHS)
def test_sparse_product(guard, width, bfloat16):
    guard(sparse_matmul, "_pack_rows")
    guard(sparse_matmul, "_add_panel")
    matrix, dense = draw_sparse(5, 9), draw_matrix(9, width)
    product = sparse_matmul.multiply(matrix, dense, bfloat16=bfloat16)
    np.testing.assert_allclose(product, matrix @ dense, atol=0.05 if bfloat16 else 1e-5)


@pytest.mark.parametrize("width", WIDTHS)
def test_row_sums(width):
    matrix, rows = draw_sparse(5, 9), draw_matrix(9, width)
    sums = np.zeros((5, width), np.float32)
    guard_kernel(row_sums.add_weighted_sums)(matrix.indptr.astype(np.int64), matrix.indices, matrix.data, rows, sums)
    np.testing.assert_allclose(sums, matrix @ rows, atol=1e-5)


@pytest.mark.parametrize("width", WIDTHS)
def test_retrofit_step(guard, width):
    guard(system, "_apply_jacobi_step")
    links, matrix = draw_sparse(9, 9), draw_matrix(9, width)
    expected = matrix + links @ matrix
    system.solve_jacobi(matrix, np.ones(9), links, iterations=1)
    np.testing.assert_allclose(matrix, expected, atol=1e-5)


@pytest.mark.parametrize(("size", "rank"), [(193, 6), (192, 32), (3, 33)])
def test_wmf_step(guard, size, rank):
    counts = generate_word_counts(size, scale=5)[::-1, ::-1]  # The last row is full, and follows a band of sparse rows.
    expected = fit_dense(counts, rank)
    guard(wmf_steps, "_update_bands")
    guard(wmf_fit, "pack_rows")
    np.testing.assert_allclose(fit_dense(counts, rank), expected, atol=1e-4)


@pytest.mark.parametrize(("method", "kernel_name"), [("sgns", "update_skip_gram"), ("cbow", "update_cbow")])
@pytest.mark.parametrize(("width", "max_noise"), [(1, 1), (16, 16), (17, 50)])
def test_negative_sampling_step(guard, method, kernel_name, width, max_noise):
    pairs = build_pairs([(0, []), (4, [4] * 23), (1, [4]), (2, []), (4, [0, 4])])
    corpus = PairCorpus(lambda epoch: [[pairs]], 100, np.ones(5, np.int64), make_keys(5), make_keys(5, seed=2))

    def train_table():
        model = SgnsModel.allocate(5, 5, width)
        model.initialize_randomly(make_keys(5))
        list(train_epochs(model, corpus, method, SgnsSettings(threads=1, max_noise=max_noise), epochs=2))
        return model.table

    expected = train_table()
    guard(steps, kernel_name)
    np.testing.assert_array_equal(train_table(), expected)


@pytest.mark.parametrize("width", WIDTHS)
def test_parser_layer(width):
    weights, bias, rows = draw_matrix(width, 3, 5), draw_matrix(width, 3), draw_matrix(12, 5)
    layer = layers.DenseLayer.from_weights(weights, bias)
    out = np.empty((12, layer.output_size), np.float32)
    guard_kernel(layers.apply_dense_layer)(layer, rows, out)
    np.testing.assert_allclose(out[:, :width], (np.einsum("opi,ri->rop", weights, rows) + bias).max(axis=2), atol=1e-5)


@pytest.mark.parametrize("length", [1, 2, 9])
def test_parser_decoding(length):
    features = draw_matrix(length + 1, transitions.FEATURE_COUNT * transitions.MAXOUT_PIECES * 16)
    upper = layers.DenseLayer.from_weights(draw_matrix(5, 16), draw_matrix(5))
    inputs = features, np.array([0]), np.array([0, length]), draw_matrix(32), upper, np.arange(5)
    expected, actual = np.zeros((2, 2, length), np.int32)
    transitions.decode_greedy(*inputs, *expected)
    guard_kernel(transitions.decode_greedy)(*inputs, *actual)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("length", [0, 1, 8, 9, 17])
def test_string_interning(guard, length):
    guard(chunks, "_intern_chunks")
    ids = chunks.StringInterner().intern(pa.array(["x" * length, "other", "x" * length]), add=True)
    assert ids[0] == ids[2] != ids[1]
