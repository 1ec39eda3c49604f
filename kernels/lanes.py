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
from numba.core.typing import Signature
from numba.extending import lower_builtin, models, register_model, type_callable

from rankone.kernels.jit import intrinsic, kernel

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


def _call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments)


def shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    """LLVM code for the lanes that `order` names, counting through `first` and on through `second`."""
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(order))(list(order)))


def broadcast(builder: Any, scalar: Any, count: int) -> Any:
    """LLVM code for `scalar` in each of `count` lanes."""
    first = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _INT32(0))
    return shuffle(builder, first, first, [0] * count)


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    if given == wanted:
        return value
    return broadcast(builder, context.cast(builder, value, given, wanted.dtype), wanted.count)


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


def _mask(builder: Any, kind: Lanes, count: Any, relation: str = "<") -> Any:
    order = ir.VectorType(_INT32, kind.count)(list(range(kind.count)))
    limit = broadcast(builder, builder.trunc(count, _INT32), kind.count)
    return builder.icmp_signed(relation, order, limit)


@intrinsic
def lane_count(_: Any, array: Any) -> Any:
    """How many elements of `array` fill a register."""
    return types.intp(array), lambda *_: _INT64(Lanes(array.dtype).count)


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """`scalar` in every lane."""
    kind = Lanes(scalar)
    return kind(scalar), lambda c, builder, s, given: broadcast(builder, given[0], kind.count)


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


@intrinsic
def are_zero(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Whether a literal `count` of float64, from flat `index` of a contiguous array, are all zero."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind, flags = (
        ir.VectorType(ir.DoubleType(), count.literal_value),
        ir.IntType(count.literal_value),
    )

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        values = builder.load(_address(context, builder, signature, given, kind), align=8)
        others = builder.bitcast(builder.fcmp_unordered("!=", values, kind(None)), flags)
        return builder.icmp_unsigned("==", others, flags(0))

    return types.boolean(array, types.intp, count), emit


@intrinsic
def alone(_: Any, scalar: Any, lane: Any) -> Any:
    """`scalar` in one lane, and zero in the others."""
    kind = Lanes(scalar)

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        chosen = _mask(builder, kind, given[1], "==")
        return builder.select(chosen, broadcast(builder, given[0], kind.count), kind.llvm(None))

    return kind(scalar, types.intp), emit


def _halved(builder: Any, value: Any, join: Callable[..., Any], count: int) -> Any:
    """Join the two halves of a register, until `count` lanes are left."""
    while (size := value.type.count) > count:
        halves = range(size // 2), range(size // 2, size)
        value = join(builder, *(shuffle(builder, value, value, half) for half in halves))
    return value


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _reduction(join: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(_: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            pair = _halved(builder, given[0], join, 2)
            return join(builder, *(builder.extract_element(pair, _INT32(i)) for i in (0, 1)))

        return value.dtype(value), emit

    return intrinsic(reduce)


total = _reduction(ir.IRBuilder.fadd)
"""The sum of the lanes."""
greatest = _reduction(_larger)
"""The largest lane. No lane may be NaN."""


@intrinsic
def store_totals(_: Any, array: Any, index: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """array[index : index + 4] = the totals of a, b, c and d, in half the work of four `total`."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        def fold(first: Any, second: Any, run: int) -> Any:
            # Add neighbouring runs of lanes, taking turns between the two registers.
            starts = [i + side for i in range(0, a.count, 2 * run) for side in (0, a.count)]
            low = [start + i for start in starts for i in range(run)]
            halves = [shuffle(builder, first, second, [i + k for i in low]) for k in (0, run)]
            return builder.fadd(*halves)

        sums = fold(fold(given[2], given[3], 1), fold(given[4], given[5], 1), 2)
        sums = _halved(builder, sums, ir.IRBuilder.fadd, 4)
        builder.store(sums, _address(context, builder, signature, given, sums.type), align=4)

    return types.void(array, types.intp, a, b, c, d), emit


def _on_lanes(build: Callable[..., Any]) -> Callable[..., Any]:
    """The code generator of `build(builder, left, right)`, where one of the two may be a scalar."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        pairs, kind = zip(given, signature.args, strict=True), signature.return_type
        return build(builder, *(_as_lanes(context, builder, *pair, kind) for pair in pairs))

    return emit


def _result(left: Any, right: Any) -> Lanes | None:
    return left if isinstance(left, Lanes) else right if isinstance(right, Lanes) else None


def _elementwise(build: Callable[..., Any]) -> Callable[..., Any]:
    """An operation on two registers, or on a register and a scalar."""

    def operation(_: Any, left: Any, right: Any) -> Any:
        return Signature(_result(left, right), (left, right), None), _on_lanes(build)

    return intrinsic(operation)


# Operators are lowered in place, not as calls, so that `fusing` sees whole expressions.
for _symbol, _build in (
    (operator.add, ir.IRBuilder.fadd),
    (operator.iadd, ir.IRBuilder.fadd),
    (operator.sub, ir.IRBuilder.fsub),
    (operator.mul, ir.IRBuilder.fmul),
):
    type_callable(_symbol)(lambda _: _result)
    for _kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(_symbol, *_kinds)(_on_lanes(_build))

larger = _elementwise(_larger)
"""The larger of two values in each lane; the second where either is NaN."""


def _power_of_two(builder: Any, value: Any, exponent: Any) -> Any:
    kind = value.type
    words = ir.VectorType(_INT64, kind.count)
    biased = builder.fadd(exponent, kind([2.0**52 + 1023] * kind.count))
    bits = builder.shl(builder.bitcast(biased, words), words([52] * kind.count))
    return builder.fmul(value, builder.bitcast(bits, kind))


ldexp = _elementwise(_power_of_two)
"""value * 2**exponent in float64, for whole exponents up to 1023. At -1023 it gives zero."""


@intrinsic
def rounded(_: Any, value: Any) -> Any:
    """The nearest whole number in each lane."""
    name = f"llvm.rint.{value.suffix}"
    return value(value), lambda c, builder, s, given: _call(builder, name, value.llvm, list(given))
