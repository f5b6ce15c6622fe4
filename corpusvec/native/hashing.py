"""SplitMix64 (Steele, Lea and Flood 2014), for random numbers that kernels derive from a key."""

import numpy as np

from corpusvec.native.kernels import kernel

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
"""The increment between consecutive SplitMix64 states: 2**64 divided by the golden ratio."""


@kernel
def splitmix64(value: np.uint64) -> np.uint64:
    """Apply the SplitMix64 finalizer to `value`, and return 64 pseudorandom bits."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))
