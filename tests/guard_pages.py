"""Runs kernels on arrays that end at an unreadable page, so that any access past an array's end is a fault."""

import ctypes
import mmap

import numpy as np

_GUARD_BYTES = 1 << 20


def copy_before_guard(array):
    data_bytes = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, data_bytes + _GUARD_BYTES), np.uint8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory[data_bytes:].ctypes.data), _GUARD_BYTES, 0) == 0
    copy = memory[data_bytes - array.nbytes : data_bytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    copy.flags.writeable = array.flags.writeable
    return copy


def guard_kernel(kernel):
    """Wrap `kernel` to run on guarded copies of its arrays, also those in named tuples, and copy its writes back."""

    def call(*arguments):
        copies = []

        def guard(value):
            if isinstance(value, np.ndarray):
                copies.append((value, value.copy(), copy_before_guard(value)))
                return copies[-1][-1]
            return type(value)(*map(guard, value)) if hasattr(value, "_fields") else value

        result = kernel(*map(guard, arguments))
        for original, before, after in copies:
            if original.flags.writeable:
                # Only the changed elements, since other threads write to other parts of the same array.
                np.copyto(original, after, where=before != after)
        call.count += 1
        return result

    call.count = 0
    return call
