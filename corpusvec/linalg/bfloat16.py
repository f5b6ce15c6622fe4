"""Packs float32 values as pairs of bfloat16, which `corpusvec.native.simd.unpack_bfloat16` unpacks."""

import numpy as np
from numpy.typing import NDArray

from corpusvec.native.kernels import inline_kernel


@inline_kernel
def pack_bfloat16(source: NDArray[np.uint32], target: NDArray[np.uint32], pair_count: int) -> None:
    """Round float32 values to the nearest bfloat16, and store two in each element of `target`.

    Args:
        source: The bit patterns of at least 2 * `pair_count` float32 values.
        target: Element i receives `source[i]` in its low half and `source[pair_count + i]` in its high half.
        pair_count: The number of elements to write.
    """
    for index in range(pair_count):
        target[index] = (source[index] + 0x8000) >> 16 | (source[pair_count + index] + 0x8000) & 0xFFFF0000
