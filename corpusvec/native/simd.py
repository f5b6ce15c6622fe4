"""SIMD intrinsics on vectors of 16 float32 values, for short kernel loops that LLVM auto-vectorizes poorly.

A vector is one cache line, and LLVM maps it to the registers of the host CPU. An `offset` counts elements from the
start of a contiguous array. There are no bounds checks.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model
from numpy.typing import NDArray

SIMD_WIDTH = 16

intrinsic: Any = extending.intrinsic  # numba's type hints wrongly require the typing context in every call.

_VECTOR = ir.VectorType(ir.FloatType(), SIMD_WIDTH)
_INT = ir.IntType(32)


class SimdVectorType(types.Type):
    """The numba type of a vector of `SIMD_WIDTH` float32 values."""


_simd_vector = SimdVectorType("SimdVector")


@register_model(SimdVectorType)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def round_up_to_lanes(width: int) -> int:
    """Return the smallest multiple of `SIMD_WIDTH` that is at least `width`."""
    return -(-width // SIMD_WIDTH) * SIMD_WIDTH


def allocate_aligned_zeros(row_count: int, width: int) -> NDArray[np.float32]:
    """Return `row_count` cache-line-aligned rows of zeros, with `width` rounded up to a multiple of `SIMD_WIDTH`."""
    size = row_count * round_up_to_lanes(width)
    memory = np.zeros(size + SIMD_WIDTH, np.float32)
    start = -memory.ctypes.data // memory.itemsize % SIMD_WIDTH
    return memory[start : start + size].reshape(row_count, round_up_to_lanes(width))


def _emit_address(context: Any, builder: Any, signature: Any, arguments: Any, element: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), element.as_pointer())


def _emit_call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    function_type = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments, **options)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Return the vector that starts at `offset` in `array`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_address(context, builder, signature, arguments, _VECTOR), align=4)

    return _simd_vector(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write the vector `value` to `array`, starting at `offset`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _emit_address(context, builder, signature, arguments, _VECTOR), align=4)

    return types.void(array, types.intp, _simd_vector), emit


def _make_prefetch_emitter(*, writing: bool) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        line = _emit_address(context, builder, signature, arguments, ir.IntType(8))
        locality = _INT(3)  # Keep the line in the L1 cache.
        data_cache = _INT(1)
        _emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), line, _INT(int(writing)), locality, data_cache)

    return emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Prefetch the cache line at `offset` in `array` for writing. Any offset and element type is safe."""
    return types.void(array, types.intp), _make_prefetch_emitter(writing=True)


@intrinsic
def prefetch_read(_: Any, array: Any, offset: Any) -> Any:
    """Prefetch the cache line at `offset` in `array` for reading. Any offset and element type is safe."""
    return types.void(array, types.intp), _make_prefetch_emitter(writing=False)


@intrinsic
def broadcast(_: Any, value: Any) -> Any:
    """Return a vector with the scalar `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], _INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT, SIMD_WIDTH)(None))

    return _simd_vector(types.float32), emit


@intrinsic
def reduce_sum(_: Any, value: Any) -> Any:
    """Return the sum of the lanes of `value`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{SIMD_WIDTH}f32"
        zero = ir.FloatType()(-0.0)
        return _emit_call(builder, name, ir.FloatType(), zero, arguments[0], fastmath=("reassoc",))

    return types.float32(_simd_vector), emit


@intrinsic
def multiply_add(_: Any, first: Any, second: Any, addend: Any) -> Any:
    """Return `first` * `second` + `addend` in each lane, fused if the CPU supports it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_call(builder, f"llvm.fmuladd.v{SIMD_WIDTH}f32", _VECTOR, *arguments)

    return _simd_vector(_simd_vector, _simd_vector, _simd_vector), emit


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    """Return the larger of `first` and `second` in each lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _simd_vector(_simd_vector, _simd_vector), emit


@intrinsic
def unpack_bfloat16(_: Any, value: Any) -> Any:
    """Convert the two bfloat16 values in each lane of `value` to float32, and return (low halves, high halves)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer_vector = ir.VectorType(_INT, SIMD_WIDTH)
        bits = builder.bitcast(arguments[0], integer_vector)
        parts = (
            builder.shl(bits, integer_vector([16] * SIMD_WIDTH)),
            builder.and_(bits, integer_vector([-(1 << 16)] * SIMD_WIDTH)),
        )
        return context.make_tuple(builder, signature.return_type, [builder.bitcast(part, _VECTOR) for part in parts])

    return types.UniTuple(_simd_vector, 2)(_simd_vector), emit
