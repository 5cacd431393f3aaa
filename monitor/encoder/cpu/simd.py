"""A SIMD vector type of 32 floats for Numba kernels.

Numba's own vectoriser neither shuffles lanes nor keeps a tile in registers. LLVM maps this type onto whatever
registers the CPU has. In arithmetic, a scalar is broadcast to all lanes.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 32
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_INDICES = ir.Constant(_INTEGERS, list(range(LANES)))


class _VectorType(types.Type):
    pass


vector = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def instruction(result: Any, *parameters: Any) -> Callable[[Any], Any]:
    """Turn a function that emits LLVM IR into a Numba intrinsic. A parameter of None accepts any type."""

    def decorate(emit: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            supplied = zip(
                parameters, signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True
            )
            values = []
            for wanted, kind, value in supplied:
                if wanted is vector and kind != vector:
                    value = splat(builder, context.cast(builder, value, kind, types.float32), _FLOATS)
                elif wanted is not None:
                    value = context.cast(builder, value, kind, wanted)
                values.append(value)
            out = emit(builder, *values)
            return context.get_dummy_value() if result is types.void else out

        def infer(context: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), lower

        return intrinsic(infer)

    return decorate


def splat(builder: Any, value: Any, kind: Any) -> Any:
    one = builder.insert_element(kind(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), kind.count)(None))


def llvm(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    """Call one of LLVM's intrinsics."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values, **flags)


def _call(builder: Any, name: str, *rest: Any, **flags: Any) -> Any:
    return llvm(builder, f"{name}.v{LANES}f32", *rest, **flags)


def address(builder: Any, pointer: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), kind.as_pointer())


def prefetch(builder: Any, pointer: Any, index: Any) -> None:
    """Start loading a cache line into the L2 cache. An index past the end is harmless."""
    read, locality, data = map(ir.IntType(32), (0, 2, 1))
    line = address(builder, pointer, index, ir.IntType(8))
    llvm(builder, "prefetch.p0", ir.VoidType(), line, read, locality, data)


@instruction(types.CPointer(types.float32), types.intp)
def scratch(builder: Any, count: Any) -> Any:
    """Allocate `count` zeroed floats on the stack, which last until the kernel returns."""
    buffer = builder.alloca(ir.FloatType(), count)
    buffer.align = 64
    cgutils.memset(builder, buffer, builder.mul(count, count.type(4)), 0)
    return buffer


@instruction(vector, vector)
def broadcast(builder: Any, number: Any) -> Any:
    return number


@instruction(vector, None, types.intp)
def load(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load(address(builder, pointer, index, _FLOATS), align=4)


@instruction(types.void, None, types.intp, vector)
def store(builder: Any, pointer: Any, index: Any, x: Any) -> None:
    builder.store(x, address(builder, pointer, index, _FLOATS), align=4)


@instruction(types.void, None, types.intp, vector)
def store_bytes(builder: Any, pointer: Any, index: Any, x: Any) -> None:
    """Round the lanes down and store them as bytes. They must be at least 0 and below 256."""
    truncated = builder.trunc(builder.fptosi(x, _INTEGERS), ir.VectorType(ir.IntType(8), LANES))
    builder.store(truncated, address(builder, pointer, index, truncated.type), align=1)


@instruction(vector, vector, vector)
def maximum(builder: Any, x: Any, y: Any) -> Any:
    """Return the larger value in each lane, or that of `y` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


@instruction(vector, vector)
def absolute(builder: Any, x: Any) -> Any:
    return _call(builder, "fabs", _FLOATS, x)


@instruction(types.float32, vector)
def reduce_max(builder: Any, x: Any) -> Any:
    return _call(builder, "vector.reduce.fmax", ir.FloatType(), x)


@instruction(types.float32, vector)
def reduce_sum(builder: Any, x: Any) -> Any:
    return _call(builder, "vector.reduce.fadd", ir.FloatType(), ir.FloatType()(0), x, fastmath=["reassoc"])


@instruction(vector, types.int32, vector, vector)
def keep_first(builder: Any, count: Any, x: Any, rest: Any) -> Any:
    """Take the first `count` lanes from `x`, and the others from `rest`."""
    return builder.select(builder.icmp_signed("<", _INDICES, splat(builder, count, _INTEGERS)), x, rest)


def _xor_shuffle(builder: Any, x: Any, distance: int) -> Any:
    return builder.shuffle_vector(x, x, _INTEGERS([lane ^ distance for lane in range(LANES)]))


@instruction(vector, vector)
def swap_pairs(builder: Any, x: Any) -> Any:
    """Swap the two lanes of each adjacent pair."""
    return _xor_shuffle(builder, x, 1)


@instruction(types.UniTuple(vector, 2), vector, vector)
def interleave(builder: Any, x: Any, y: Any) -> Any:
    """Take lanes from `x` and `y` in turn, into two vectors."""
    order = [lane + side for lane in range(LANES) for side in (0, LANES)]
    halves = [builder.shuffle_vector(x, y, _INTEGERS(half)) for half in (order[:LANES], order[LANES:])]
    return cgutils.pack_array(builder, halves)


@instruction(vector, vector)
def hadamard(builder: Any, x: Any) -> Any:
    """Multiply by the unnormalised Hadamard matrix, whose entries are 1 and -1."""
    for distance in (1, 2, 4, 8, 16):
        signs = _FLOATS([-1.0 if lane & distance else 1.0 for lane in range(LANES)])
        x = _call(builder, "fmuladd", _FLOATS, x, signs, _xor_shuffle(builder, x, distance))
    return x


@instruction(vector, vector)
def exp(builder: Any, x: Any) -> Any:
    """Approximate the exponential to a relative error of 1e-5.

    `x` is clamped to [-40, 40], which keeps later multiplications clear of slow denormal numbers.
    """
    for test, bound in (("<", _FLOATS(-40.0)), (">", _FLOATS(40.0))):
        x = builder.select(builder.fcmp_ordered(test, x, bound), bound, x)
    twos = _call(builder, "rint", _FLOATS, builder.fmul(x, _FLOATS(1 / math.log(2))))
    rest, series = _call(builder, "fmuladd", _FLOATS, twos, _FLOATS(-math.log(2)), x), _FLOATS(1 / 120)
    for power in reversed(range(5)):
        series = _call(builder, "fmuladd", _FLOATS, series, rest, _FLOATS(1 / math.factorial(power)))
    exponent = builder.shl(builder.add(builder.fptosi(twos, _INTEGERS), _INTEGERS(127)), _INTEGERS(23))
    return builder.fmul(series, builder.bitcast(exponent, _FLOATS))


def _arithmetic(operation: Any, name: str) -> None:
    apply = instruction(vector, vector, vector)(
        lambda builder, x, y: getattr(builder, name)(x, y, flags=["contract"])
    )
    overload(operation, inline="always")(
        lambda x, y: (lambda x, y: apply(x, y)) if vector in (x, y) else None
    )


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")
