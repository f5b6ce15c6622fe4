"""Limits BLAS to one thread, and restores the caller's setting even if runs overlap in several threads."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager

from threadpoolctl import threadpool_limits

from sparkutils.shared_context import SharedContext

_SHARED_LIMIT: SharedContext[None] = SharedContext()


def limit_blas_threads() -> AbstractContextManager[None]:
    """Return a context manager that limits BLAS to one thread until the last of its overlapping users exits."""
    return _SHARED_LIMIT.acquire(_apply_limit)


@contextmanager
def _apply_limit() -> Iterator[None]:
    """Set and restore the limit in one dedicated thread, since threadpoolctl ignores a restore from any other."""
    with ThreadPoolExecutor(1) as executor:
        stack = ExitStack()
        try:
            executor.submit(lambda: stack.enter_context(threadpool_limits(1, user_api="blas"))).result()
            yield
        finally:
            executor.submit(stack.close).result()
