"""Computes the cache key of a module's kernels from everything compiled into them, so the cache is never stale."""

import hashlib
import sys
from collections.abc import Iterator
from enum import Enum
from functools import cache
from importlib.machinery import SourceFileLoader
from types import ModuleType

import numba
import numpy as np


def compute_kernel_digest(module: str) -> str:
    """Return a hex digest of the source and the constants defined so far in the module named `module`.

    The modules from which it imports kernels are included, transitively.
    """
    digest = hashlib.sha256(_hash_module_source("corpusvec.native.kernels") + repr(numba.config.BOUNDSCHECK).encode())  # type: ignore[attr-defined]
    package = module.partition(".")[0]
    modules = [module]
    for name in modules:  # The list grows as imports are found.
        digest.update(_hash_module_source(name))
        for key, value in list(vars(sys.modules[name]).items()):
            if key.startswith("__"):
                continue
            for chunk in _serialize_constant(value):
                digest.update(chunk)
            dependency = _get_defining_module(value)
            if dependency not in modules and dependency.partition(".")[0] in (package, "corpusvec"):
                modules.append(dependency)
    return digest.hexdigest()[:12]


@cache
def _hash_module_source(module: str) -> bytes:
    """Return the SHA-256 of the module's source, read through its loader because it may be in a zip file."""
    module_object = sys.modules[module]
    file = getattr(module_object, "__file__", None)
    loader = (
        module_object.__loader__
        if hasattr(module_object.__loader__, "get_data")
        else SourceFileLoader(module, file or "")
    )
    return hashlib.sha256(loader.get_data(file) if file else b"").digest()  # type: ignore[union-attr]


def _serialize_constant(value: object) -> Iterator[bytes]:
    """Yield the bytes of `value` if it is a global that numba would freeze into compiled code."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield repr((value.dtype, value.shape)).encode() + value.tobytes()
    elif isinstance(value, tuple):
        for item in value:
            yield from _serialize_constant(item)
    elif isinstance(value, int | float | str | bytes | np.generic | np.dtype):
        yield repr(value).encode()


def _get_defining_module(value: object) -> str:
    """Return the module name of a kernel, intrinsic, named tuple, enum or module, and "" for any other value."""
    if isinstance(value, ModuleType):
        # A package has its submodules as attributes only once something imports them, which would vary.
        return "" if hasattr(value, "__path__") else value.__name__
    is_record = isinstance(value, type) and issubclass(value, tuple | Enum)
    return str(getattr(value, "__module__", "")) if is_record or type(value).__module__.startswith("numba.") else ""
