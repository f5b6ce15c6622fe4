"""Draws negative samples such that a key gives the same context after a small change to the counts.

This is inverse transform sampling with a guide table (Chen and Asau 1974), over contexts sorted by their keys. With a
single draw, a change to any weight would shift all later intervals. So one draw selects a bucket of contexts, and a
second selects a context within that bucket.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusvec.contexts.pair_arrays import Ids
from corpusvec.native.hashing import GOLDEN_GAMMA, splitmix64
from corpusvec.native.kernels import inline_kernel, kernel
from corpusvec.native.simd import prefetch_read
from corpusvec.train.hash_rng import Keys

_BUCKET_BITS = 8
_PREFETCH_DISTANCE = 16
_CDF_SCALE = 2**31  # Cumulative probabilities are stored as integers up to this value.
_BUCKET_GUIDE_SIZE = 4096


class _Cdf(NamedTuple):
    """A cumulative distribution function in fixed point."""

    ends: NDArray[np.uint32]
    """Zero, followed by the upper bound of each interval."""
    guide: NDArray[np.uint32]
    """The interval at each of a set of evenly spaced positions, which shortens a search to one or two steps."""

    @classmethod
    def from_ends(cls, ends: NDArray[np.uint32], guide_size: int) -> "_Cdf":
        ends = np.append(np.uint32(0), ends)
        return cls(
            ends, np.searchsorted(ends, np.arange(guide_size) * _CDF_SCALE // guide_size, "right").astype(np.uint32)
        )


class NegativeSampler:
    """Samples context ids in proportion to `weights`. `keys` has a random key for each context."""

    def __init__(self, weights: NDArray[np.float64], keys: Keys) -> None:
        order = np.argsort(keys)
        ends = np.cumsum(weights[order])
        ends = np.rint(ends / ends[-1] * _CDF_SCALE).astype(np.uint32)
        buckets = keys[order] >> np.uint64(64 - _BUCKET_BITS)
        bucket_last_indices = np.flatnonzero(np.append(buckets[1:] != buckets[:-1], True))
        self._buckets = _Cdf.from_ends(ends[bucket_last_indices], _BUCKET_GUIDE_SIZE)
        self._contexts = _Cdf.from_ends(ends, 2 * len(ends))
        self._ids = order.astype(np.int32)

    def draw(self, keys: Keys, counts: NDArray[np.int32]) -> Ids:
        """Draw `counts[i]` context ids from the seed `keys[i]` for each i, and return them concatenated."""
        return _draw_samples(self._buckets, self._contexts, self._ids, keys, counts)


@inline_kernel
def _look_up_guide(guide: NDArray[np.uint32], position: np.uint64) -> np.uint64:
    return np.uint64(guide[position * np.uint64(len(guide)) >> np.uint64(31)])


@inline_kernel
def _find_interval(ends: NDArray[np.uint32], interval: np.uint64, position: np.uint64) -> np.uint64:
    """Return the 1-based interval that contains `position`, searching forward from `interval`."""
    interval += np.uint64(ends[interval] <= position)  # Branchless: this step is often mispredicted.
    while ends[interval] <= position:
        interval += np.uint64(1)
    return interval


@kernel
def _draw_samples(buckets: _Cdf, contexts: _Cdf, ids: Ids, keys: Keys, counts: NDArray[np.int32]) -> Ids:
    """Implement `NegativeSampler.draw` in separate passes, so that the cache misses of many draws overlap."""
    bucket_ends, bucket_guide = buckets
    context_ends, context_guide = contexts
    positions = np.empty(counts.sum(), np.uint64)
    sample_count = 0
    one = np.uint64(1)
    for index in range(len(keys)):
        for draw in range(counts[index]):
            bits = splitmix64(keys[index] + np.uint64(draw + 1) * GOLDEN_GAMMA)
            position = bits >> np.uint64(33)
            bucket = _find_interval(bucket_ends, _look_up_guide(bucket_guide, position), position)
            start, end = np.uint64(bucket_ends[bucket - one]), np.uint64(bucket_ends[bucket])
            positions[sample_count] = start + ((bits & np.uint64(0xFFFFFFFF)) * (end - start) >> np.uint64(32))
            sample_count += 1
    samples = np.empty(sample_count, np.int32)
    for index in range(sample_count):
        samples[index] = _look_up_guide(context_guide, positions[index])
    for index in range(sample_count):
        prefetch_read(context_ends, samples[min(index + _PREFETCH_DISTANCE, sample_count - 1)])
        samples[index] = _find_interval(context_ends, np.uint64(samples[index]), positions[index]) - one
    for index in range(sample_count):
        samples[index] = ids[np.uint64(samples[index])]
    return samples
