"""Register operations for kernels that hold a different sample, or run, in each lane."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from rankone.kernels.jit import intrinsic
from rankone.kernels.lanes import LANES, Lanes, address_of, broadcast, shuffle

_REGISTER = Lanes(types.float64)


@intrinsic
def with_lane(_: Any, value: Any, lane: Any, scalar: Any) -> Any:
    """`value`, with `scalar` in one lane."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.insert_element(given[0], given[2], given[1])

    return value(value, types.intp, types.float64), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line at flat `index`, which may be past the end."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        address = builder.bitcast(address_of(context, builder, array, *given), cgutils.voidptr_t)
        arguments = [address, *map(ir.IntType(32), (0, 3, 1))]  # To read, to keep, and as data.
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments
        )

    return types.void(array, types.intp), emit


def _absolute(builder: Any, value: Any) -> Any:
    kind = ir.FunctionType(value.type, [value.type])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fabs.{_REGISTER.suffix}")
    return builder.call(function, [value])


@intrinsic
def absolute(_: Any, value: Any) -> Any:
    """|value| in each lane."""
    return value(value), lambda c, builder, s, given: _absolute(builder, given[0])


@intrinsic
def where_within(_: Any, value: Any, limit: Any, inside: Any, outside: Any) -> Any:
    """`inside` in the lanes where |value| is at most the number `limit`, and `outside` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        size, bound = _absolute(builder, given[0]), broadcast(builder, given[1], LANES)
        return builder.select(builder.fcmp_ordered("<=", size, bound), given[2], given[3])

    return value(value, types.float64, value, value), emit


@intrinsic
def inverse_beyond(_: Any, value: Any, limit: Any) -> Any:
    """1 / value in the lanes where |value| is finite and above `limit`, and 0 in the others."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        zero, one, infinity = (_REGISTER.llvm([x] * LANES) for x in (0.0, 1.0, float("inf")))
        size = _absolute(builder, given[0])
        above, finite = (
            builder.fcmp_ordered("<", *pair) for pair in ((given[1], size), (size, infinity))
        )
        return builder.select(builder.and_(above, finite), builder.fdiv(one, given[0]), zero)

    return value(value, limit), emit


@intrinsic
def transpose(_: Any, source: Any, start: Any, stride: Any, out: Any, to: Any, step: Any) -> Any:
    """out[to + i * step + j] <- source[start + j * stride + i], for i and j below `LANES`.

    The indices are flat, into contiguous float64 arrays.
    """

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        def address(side: int, row: int) -> Any:
            array, first, gap = given[side : side + 3]
            index = builder.add(first, builder.mul(gap, gap.type(row)))
            pointer = address_of(context, builder, signature.args[side], array, index)
            return builder.bitcast(pointer, _REGISTER.llvm.as_pointer())

        rows = [builder.load(address(0, row), align=8) for row in range(LANES)]
        for run in (1 << level for level in range(LANES.bit_length() - 1)):
            # Rows that are `run` apart trade every other run of lanes.
            low = [lane + (LANES - run if lane & run else 0) for lane in range(LANES)]
            rows = [
                shuffle(builder, rows[i & ~run], rows[i | run], [k + (i & run) for k in low])
                for i in range(LANES)
            ]
        for i, row in enumerate(rows):
            builder.store(row, address(3, i), align=8)

    return types.void(source, types.intp, types.intp, out, types.intp, types.intp), emit
