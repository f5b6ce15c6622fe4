"""Kernels for the dense layers of spaCy's small networks.

Every row is summed in the same order regardless of its index in the batch, which BLAS does not guarantee. A parse is
therefore independent of batching, and a cached parse equals a recomputed one.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusvec.linalg.dense_matmul import TILE_ROWS, multiply_tile
from corpusvec.native.kernels import kernel
from corpusvec.native.simd import SIMD_WIDTH, allocate_aligned_zeros, load, maximum, round_up_to_lanes, store

FloatArray = NDArray[np.float32]

_LAYER_NORM_EPSILON = 1e-8
_BLOCK_ROWS = 16 * TILE_ROWS  # A block of input rows stays in the CPU cache during one pass over the weights.


class DenseLayer(NamedTuple):
    """A maxout layer (Goodfellow et al. 2013), `y = max_p(W_p x + b_p)`. With one piece it is a linear layer.

    Attributes:
        weights: One panel for each `SIMD_WIDTH` outputs and piece: the bias vector, then one vector per input.
        input_size: The number of inputs.
        output_size: The number of outputs, padded to a multiple of `SIMD_WIDTH`.
        piece_count: The number of maxout pieces.
    """

    weights: FloatArray
    input_size: int
    output_size: int
    piece_count: int

    @classmethod
    def from_weights(cls, weights: Any, bias: Any) -> "DenseLayer":
        """Pack `weights` of shape (outputs, [pieces,] inputs) and `bias` of shape (outputs, [pieces]) into panels."""
        output_size = len(weights)
        input_size = weights.shape[-1]
        parameters = np.concatenate(
            [bias.reshape(output_size, -1, 1), weights.reshape(output_size, -1, input_size)], axis=2
        )
        parameters = np.pad(parameters, [(0, round_up_to_lanes(output_size) - output_size), (0, 0), (0, 0)])
        packed = allocate_aligned_zeros(1, parameters.size)[0]
        packed[:] = parameters.reshape(-1, SIMD_WIDTH, *parameters.shape[1:]).transpose(0, 2, 3, 1).ravel()
        return cls(packed, input_size, round_up_to_lanes(output_size), parameters.shape[1])


@kernel
def apply_dense_layer(layer: DenseLayer, x: FloatArray, out: FloatArray) -> None:
    """Apply `layer` to the rows of `x`, and write the result to `out`, whose row count is a multiple of `TILE_ROWS`.

    Output row i reads `layer.input_size` values from `x[i]` on, so a layer wider than `x` is a convolution over rows.
    """
    weights, input_size, output_size, piece_count = layer
    for block in range(0, len(out), _BLOCK_ROWS):
        for panel in range(output_size // SIMD_WIDTH * piece_count):
            panel_offset = panel * (input_size + 1) * SIMD_WIDTH
            for row in range(block, min(block + _BLOCK_ROWS, len(out)), TILE_ROWS):
                tile = multiply_tile(
                    x, row, weights, panel_offset + SIMD_WIDTH, input_size, load(weights, panel_offset)
                )
                offset = row * output_size + panel // piece_count * SIMD_WIDTH
                for sums in tile:
                    store(out, offset, maximum(sums, load(out, offset)) if panel % piece_count else sums)
                    offset += output_size


@kernel
def add_layer_norm(y: FloatArray, gain: FloatArray, bias: FloatArray, out: FloatArray) -> None:
    """Add the layer normalization (Ba et al. 2016) of each row of `y` to `out`, as a residual connection.

    `out += (y - mean) / sqrt(variance + epsilon) * gain + bias`, where `gain` and `bias` have one value per column.
    """
    width = len(gain)
    for row in range(len(out)):
        mean = variance = np.float32(0)
        for column in range(width):
            mean += y[row, column]
        mean /= np.float32(width)
        for column in range(width):
            variance += (y[row, column] - mean) * (y[row, column] - mean)
        scale = np.float32(1) / np.sqrt(variance / np.float32(width) + np.float32(_LAYER_NORM_EPSILON))
        for column in range(width):
            out[row, column] += (y[row, column] - mean) * scale * gain[column] + bias[column]
