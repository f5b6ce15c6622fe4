"""Counter-based random numbers, keyed by the text of words instead of their ids or positions.

Any change to a corpus shifts ids and positions. With keys, training on a similar corpus uses almost the same random
numbers, and so produces almost the same vectors.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusvec.contexts.pair_arrays import Ids
from corpusvec.native.hashing import GOLDEN_GAMMA, splitmix64
from corpusvec.native.kernels import kernel
from corpusvec.readers.hashes import hash_texts

Keys = NDArray[np.uint64]
"""An array of 64-bit pseudorandom keys."""

_HASH_WINDOW_RADIUS = 3  # The number of tokens on each side that contribute to a token's key.


def hash_names(names: pa.Array, seed: int) -> Keys:
    """Return a key for each word or context string in `names`, hashed with `seed`."""
    return hash_texts(names, seed)[:, 0].astype(np.uint64)


@kernel
def derive_keys(keys: Keys, stream_id: int) -> Keys:
    """Return an independent key for each of `keys`. Each `stream_id`, such as an epoch number, gives different keys."""
    derived_keys = np.empty_like(keys)
    for index in range(len(keys)):
        derived_keys[index] = splitmix64(keys[index] + np.uint64(stream_id + 1) * GOLDEN_GAMMA)
    return derived_keys


@kernel
def draw_uniform(key: np.uint64) -> float:
    """Convert `key` to a uniform number in [0, 1)."""
    return np.int64(key >> np.uint64(11)) * 2.0**-53


@kernel
def draw_uniform_rows(keys: Keys, width: int) -> NDArray[np.float32]:
    """Return a row of `width` uniform numbers in [-0.5, 0.5] for each of `keys`."""
    rows = np.empty((len(keys), width), np.float32)
    for row in range(len(keys)):
        for column in range(width):
            rows[row, column] = draw_uniform(splitmix64(keys[row] - np.uint64(column) * GOLDEN_GAMMA)) - 0.5
    return rows


@kernel
def hash_tokens(ids: Ids, word_keys: Keys) -> Keys:
    """Return a key for each token in `ids`: a rolling hash of the `word_keys` of the tokens in a window around it."""
    keys = np.empty(len(ids), np.uint64)
    rolling_hash = np.uint64(0)
    for index in range(len(ids) + _HASH_WINDOW_RADIUS):
        # A token's bits are shifted out after 2 * _HASH_WINDOW_RADIUS + 1 steps.
        rolling_hash <<= np.uint64(64 // (2 * _HASH_WINDOW_RADIUS + 1) + 1)
        if index < len(ids):
            rolling_hash += word_keys[ids[index]]
        if index >= _HASH_WINDOW_RADIUS:
            keys[index - _HASH_WINDOW_RADIUS] = splitmix64(rolling_hash)
    return keys
