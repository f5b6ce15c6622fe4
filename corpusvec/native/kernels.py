"""Decorators that compile numba kernels, and helpers that run them in threads."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

from corpusvec.native.blas import limit_blas_threads
from corpusvec.native.digest import compute_kernel_digest
from sparkutils.machine import get_cpu_count
from sparkutils.temporary import get_process_directory

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

logger = logging.getLogger(__name__)

# Allows reordering and fusing arithmetic so that sums vectorize, but preserves NaN and infinity.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    """Decorate `function` to compile at its first call, cache on disk, and release the GIL while it runs."""
    # numba names cache files by __qualname__, and only checks the function's own source file for changes.
    function.__qualname__ += f"_{compute_kernel_digest(function.__module__)}"
    compile_lazily = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    try:
        return cast(Function, compile_lazily(function))
    except RuntimeError:
        # Neither the install nor the home directory is writable, as on many executors.
        logger.info("no kernel cache directory is writable, so each process compiles its own")
        numba.config.CACHE_DIR = str(get_process_directory() / "kernels")  # type: ignore[attr-defined]
        return cast(Function, compile_lazily(function))


def load_runtime() -> None:
    """Initialize numba's runtime, which otherwise happens at the first kernel call, so that forks inherit it."""
    from numba.core.registry import cpu_target

    cpu_target.target_context.refresh()


def inline_kernel(function: Function) -> Function:
    """Decorate `function` to be inlined into kernels, avoiding call and reference-count overhead in inner loops.

    The function cannot allocate arrays.
    """
    options: dict[str, Any] = {"forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(fastmath=_FAST_MATH, error_model="numpy", **options)(function))


def map_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], *, threads: int | None = None
) -> list[Result]:
    """Apply a function to items in a thread pool, with BLAS limited to one thread to avoid oversubscription.

    Args:
        function: Called with each item. It must release the GIL to run in parallel.
        items: The inputs.
        threads: The number of threads. The default is the CPU count.

    Returns:
        The results, in the order of `items`.
    """
    with limit_blas_threads(), ThreadPoolExecutor(threads or get_cpu_count()) as pool:
        return list(pool.map(function, items))


def prefetch_items(items: Iterator[Item]) -> Iterator[Item]:
    """Yield from `items` while a background thread produces the next item. No item may be None."""
    with ThreadPoolExecutor(1) as pool:
        next_item = pool.submit(next, items, None)
        while (item := next_item.result()) is not None:
            next_item = pool.submit(next, items, None)
            yield item
