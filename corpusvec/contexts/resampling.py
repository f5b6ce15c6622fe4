"""The Poisson bootstrap of documents (Hanley and MacGibbon 2006), which needs no pass over the whole corpus."""

import math

import numpy as np
from numpy.typing import NDArray

from corpusvec.native.hashing import GOLDEN_GAMMA, splitmix64
from corpusvec.native.kernels import kernel

_POISSON_CDF = np.cumsum([math.exp(-1) / math.factorial(count) for count in range(16)])


def draw_poisson_weights(document_hashes: NDArray[np.int64], seed: int) -> NDArray[np.uint8]:
    """Draw a Poisson(1) weight for each of `document_hashes`, as a pure function of the hash and `seed`."""
    return np.searchsorted(_POISSON_CDF, _draw_uniforms(document_hashes, seed), side="right").astype(np.uint8)


@kernel
def _draw_uniforms(document_hashes: NDArray[np.int64], seed: int) -> NDArray[np.float64]:
    uniforms = np.empty(len(document_hashes))
    key = splitmix64(np.uint64(seed) * GOLDEN_GAMMA)
    for index in range(len(uniforms)):
        uniforms[index] = np.int64(splitmix64(np.uint64(document_hashes[index]) + key) >> np.uint64(11)) * 2.0**-53
    return uniforms
