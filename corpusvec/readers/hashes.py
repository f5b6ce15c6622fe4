"""Content hashes. They are stored, so they must never change."""

from itertools import repeat

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest, xxh3_128_digest


def hash_texts(texts: pa.Array, seed: int = 0) -> np.ndarray:
    """Return the XXH3-128 hash, with `seed`, of each of `texts` as a row of two int64. A null counts as empty."""
    contents = texts.cast(pa.binary()).fill_null(b"").to_pylist()
    digests = b"".join(map(xxh3_128_digest, contents, repeat(seed)))
    return np.frombuffer(digests, ">i8").astype(np.int64).reshape(-1, 2)


def derive_seed(*names: str) -> int:
    """Return a seed for `hash_texts` that depends on all of `names`."""
    return xxh3_64_intdigest("\0".join(names).encode(errors="surrogateescape"))
