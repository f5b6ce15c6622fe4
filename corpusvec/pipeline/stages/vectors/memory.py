"""Checks the estimated memory use of training against the driver's limit before training starts."""

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.recipe import Recipe
from sparkutils import machine

_PROCESS_BYTES = 0.45e9  # Python with its libraries and kernels, the vocabulary, and small work arrays.


def get_memory_budget_bytes(recipe: Recipe) -> float:
    """Return the soft limit for training arrays: `train.memory_gb` of `recipe` minus overhead, or a third of memory."""
    return (
        _subtract_process_overhead(recipe.train.memory_gb * 1e9)
        if recipe.train.memory_gb
        else machine.get_memory_limit_bytes() / 3
    )


def _subtract_process_overhead(limit_bytes: float) -> float:
    """Subtract the interpreter's memory. A limit below that overhead is taken to apply to the arrays only."""
    return limit_bytes - _PROCESS_BYTES if limit_bytes > _PROCESS_BYTES else limit_bytes


def check_memory_limit(recipe: Recipe, array_bytes: float, description: str) -> None:
    """Raise a `CorpusvecError` that starts with `description` if `array_bytes` exceeds the limit for `recipe`."""
    limit_bytes = recipe.train.memory_gb * 1e9 if recipe.train.memory_gb else machine.get_memory_limit_bytes()
    if array_bytes > _subtract_process_overhead(limit_bytes):
        required_bytes = array_bytes + _PROCESS_BYTES
        raise CorpusvecError(
            f"{description} needs about {required_bytes / 1e9:.3g} GB, "
            f"but the driver's limit is {limit_bytes / 1e9:.3g} GB: "
            "lower train.dim, raise vocabulary.min_count or set vocabulary.max_size"
        )
