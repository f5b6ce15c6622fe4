"""Support for numba kernels: compilation, caching, threading, SIMD intrinsics and hashing."""
