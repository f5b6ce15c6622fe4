"""Reference counting for process-wide state that overlapping runs share."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Generic, TypeVar

Value = TypeVar("Value")


class SharedContext(Generic[Value]):
    """A context that the first of several overlapping users enters and the last one exits, in any threads."""

    _value: Value

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._user_count = 0

    @contextmanager
    def acquire(self, create_context: Callable[[], AbstractContextManager[Value]]) -> Iterator[Value]:
        """Keep the context open for the duration of the block.

        Args:
            create_context: Creates the context. It is not called if another user has the context open.

        Yields:
            The value of the open context.
        """
        with self._lock:
            if self._user_count == 0:
                self._value = self._stack.enter_context(create_context())
            self._user_count += 1
        try:
            yield self._value
        finally:
            with self._lock:
                self._user_count -= 1
                if self._user_count == 0:
                    self._stack.close()
