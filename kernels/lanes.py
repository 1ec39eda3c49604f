"""Explicit vector instructions: `Lanes`, a register of floats that compiled code computes with.

The code is LLVM's portable vector form, so it runs on any processor. A register holds eight
float64 with AVX-512 and four elsewhere (one AVX2 register, or two on ARM). Data is laid out in
tiles of `TILE` values whatever the register, so saved state moves between machines.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import models, register_model

from rankone.kernels.jit import intrinsic, kernel, overload

TILE = 8


def _lane_count() -> int:
    features = config.CPU_FEATURES
    if features is None:
        features = "" if config.CPU_NAME else codegen.get_host_cpu_features()
    return 8 if "+avx512f" in features else 4


LANES = _lane_count()
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


@kernel
def padded(size: int) -> int:
    """`size`, rounded up to whole tiles."""
    return -(-size // TILE) * TILE


class Lanes(types.Type):  # type: ignore[misc]
    """numba's type for one register of float64, or of twice as many float32."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, LANES * 64 // dtype.bitwidth
        element = ir.DoubleType() if dtype == types.float64 else ir.FloatType()
        self.llvm = ir.VectorType(element, self.count)
        self.suffix = f"v{self.count}f{dtype.bitwidth}"
        super().__init__(f"Lanes({dtype})")


register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))


def _call(builder: Any, name: str, result: Any, arguments: list[Any], **flags: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, **flags)


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(order))(list(order)))


def _broadcast(builder: Any, scalar: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _INT32(0))
    return _shuffle(builder, first, first, [0] * count)


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    if given == wanted:
        return value
    return _broadcast(builder, context.cast(builder, value, given, wanted.dtype), wanted.count)


def address_of(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    """LLVM code for the address of flat `index` in a contiguous array."""
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


@intrinsic
def element(_: Any, array: Any, index: Any) -> Any:
    """The value at flat `index` of a contiguous array, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return context.unpack_value(
            builder, array.dtype, address_of(context, builder, array, *given)
        )

    return array.dtype(array, types.intp), emit


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    start = address_of(context, builder, signature.args[0], *arguments[:2])
    return builder.bitcast(start, vector.as_pointer())


def _mask(builder: Any, kind: Lanes, count: Any) -> Any:
    order = ir.VectorType(_INT32, kind.count)(list(range(kind.count)))
    limit = _broadcast(builder, builder.trunc(count, _INT32), kind.count)
    return builder.icmp_signed("<", order, limit)


@intrinsic
def lane_count(_: Any, array: Any) -> Any:
    """How many elements of `array` fill a register."""
    return types.intp(array), lambda *_: _INT64(Lanes(array.dtype).count)


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """`scalar` in every lane."""
    kind = Lanes(scalar)
    return kind(scalar), lambda c, builder, s, given: _broadcast(builder, given[0], kind.count)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The register that starts at flat `index` of a contiguous array. No bounds are checked."""
    kind = Lanes(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, signature, given, kind.llvm), align=4)

    return kind(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write `value` at flat `index` of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], _address(context, builder, signature, given, value.llvm), align=4)

    return types.void(array, types.intp, value), emit


@intrinsic
def load_part(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Like `load`, but reads at most `count` elements. The other lanes are zero."""
    kind = Lanes(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        address = _address(context, builder, signature, given, kind.llvm)
        arguments = [address, _INT32(4), _mask(builder, kind, given[2]), kind.llvm(None)]
        return _call(builder, f"llvm.masked.load.{kind.suffix}.p0", kind.llvm, arguments)

    return kind(array, types.intp, types.intp), emit


def _reduction(name: str, starts: bool) -> Callable[..., Any]:
    def reduce(_: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            element = value.llvm.element
            arguments = [element(-0.0), *given] if starts else list(given)
            function = f"llvm.vector.reduce.{name}.{value.suffix}"
            flags = ("reassoc",) if starts else ("nnan",)
            return _call(builder, function, element, arguments, fastmath=flags)

        return value.dtype(value), emit

    return intrinsic(reduce)


total = _reduction("fadd", starts=True)
"""The sum of the lanes."""
greatest = _reduction("fmax", starts=False)
"""The largest lane. No lane may be NaN."""


@intrinsic
def store_totals(_: Any, array: Any, index: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """array[index : index + 4] = the totals of a, b, c and d, in half the work of four `total`."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        def fold(first: Any, second: Any, run: int) -> Any:
            # Add neighbouring runs of lanes, taking turns between the two registers.
            starts = [i + side for i in range(0, a.count, 2 * run) for side in (0, a.count)]
            low = [start + i for start in starts for i in range(run)]
            halves = [_shuffle(builder, first, second, [i + k for i in low]) for k in (0, run)]
            return builder.fadd(*halves)

        sums = fold(fold(given[2], given[3], 1), fold(given[4], given[5], 1), 2)
        while (count := sums.type.count) > 4:
            halves = range(count // 2), range(count // 2, count)
            sums = builder.fadd(*(_shuffle(builder, sums, sums, half) for half in halves))
        builder.store(sums, _address(context, builder, signature, given, sums.type), align=4)

    return types.void(array, types.intp, a, b, c, d), emit


def _elementwise(build: Callable[..., Any]) -> Callable[..., Any]:
    """An operation on two registers, or on a register and a scalar."""

    def operation(_: Any, left: Any, right: Any) -> Any:
        kind = left if isinstance(left, Lanes) else right

        def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            pairs = zip(given, signature.args, strict=True)
            return build(builder, kind, *(_as_lanes(context, builder, *p, kind) for p in pairs))

        return kind(left, right), emit

    return intrinsic(operation)


def _define_operator(symbol: Any, instruction: str) -> None:
    operation = _elementwise(
        lambda builder, _, a, b: getattr(builder, instruction)(a, b, flags=("contract",))
    )

    @overload(symbol)
    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: operation(left, right)
        return None


for _symbol, _instruction in (
    (operator.add, "fadd"),
    (operator.iadd, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
):
    _define_operator(_symbol, _instruction)

larger = _elementwise(
    lambda builder, _, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
)
"""The larger of two values in each lane; the second where either is NaN."""


def _power_of_two(builder: Any, kind: Lanes, value: Any, exponent: Any) -> Any:
    words = ir.VectorType(_INT64, kind.count)
    biased = builder.fadd(exponent, kind.llvm([2.0**52 + 1023] * kind.count))
    bits = builder.shl(builder.bitcast(biased, words), words([52] * kind.count))
    return builder.fmul(value, builder.bitcast(bits, kind.llvm))


ldexp = _elementwise(_power_of_two)
"""value * 2**exponent in float64, for whole exponents up to 1023. At -1023 it gives zero."""


@intrinsic
def rounded(_: Any, value: Any) -> Any:
    """The nearest whole number in each lane."""
    name = f"llvm.rint.{value.suffix}"
    return value(value), lambda c, builder, s, given: _call(builder, name, value.llvm, list(given))
