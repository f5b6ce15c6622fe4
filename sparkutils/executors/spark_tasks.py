"""What every Spark task does around its function, and how the driver reads a task's failure."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager

from sparkutils.storage import stores

_MESSAGE_END_MARKER = "<end of message>"  # Not a control character, which Spark would strip from the traceback.
_USER_ERROR = re.compile(rf"TaskUserError: (.*?){_MESSAGE_END_MARKER}", re.DOTALL)
_MAX_CAUSE_LENGTH = 400


class TaskUserError(Exception):
    """Carries a message for the user through Spark's stack traces, with a marker after it."""


@contextmanager
def run_as_task(store_settings: stores.StoreSettings, user_errors: tuple[type[Exception], ...]) -> Iterator[None]:
    """Run the block in a worker with the driver's `store_settings`, and mark the message of any of `user_errors`."""
    stores.use_driver_settings(store_settings)
    try:
        yield
    except user_errors as error:
        raise TaskUserError(f"{error}{_MESSAGE_END_MARKER}") from None
    gc.callbacks.append(_freeze_surviving_objects)


def summarize_failure(trace: str, log_description: object) -> str:
    """Return the user's message in a failed job's `trace`, or else its cause followed by `log_description`."""
    if message := _USER_ERROR.search(trace):
        return message[1]
    return f"a Spark job failed: {find_failure_cause(trace)} (see {log_description})"


def find_failure_cause(trace: str) -> str:
    """Return the line of `trace` that has the first Python exception, or else Spark's own message."""
    python_errors = re.findall(r"^[\w.]+(?:Error|Exception): .*", trace, re.MULTILINE)
    # The first line of a Py4J error only names the method that was called.
    other_lines = (line for line in trace.splitlines() if line.strip() and not line.startswith("An error occurred"))
    cause = python_errors[0] if python_errors else next(other_lines, "").lstrip(": ")
    return cause[:_MAX_CAUSE_LENGTH]


def _freeze_surviving_objects(phase: str, collection: dict[str, int]) -> None:
    """After the next full garbage collection, exclude the surviving objects from later collections.

    Spark runs a collection after every task, and scanning numba's and spaCy's objects takes longer than a small task.
    """
    if phase == "stop" and collection["generation"] == 2:
        gc.callbacks.remove(_freeze_surviving_objects)
        gc.freeze()
