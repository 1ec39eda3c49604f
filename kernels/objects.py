"""Kernels that read NumPy's array objects themselves, for calls that take under 100 ns.

Checking an array's type and shape in Python, and numba's unpacking of it, each cost more than a
short dot product. The offsets here are those of NumPy's stable C interface. The GIL must be held.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, box, models, register_model, unbox

from rankone.kernels.jit import intrinsic
from rankone.kernels.lanes import LANES, load, load_part, splat, total
from rankone.kernels.strides import strides
from rankone.kernels.vectors import LARGEST
from rankone.kernels.views import emit_view

_HEAD, _WORD = object.__basicsize__, 8
_TYPE = _HEAD - _WORD
_DATA, _AXES, _SHAPE, _STRIDES, _BASE, _DTYPE = range(_HEAD, _HEAD + 6 * _WORD, _WORD)
_SCALAR_TYPE, _CODES = _HEAD, _HEAD + _WORD  # In a dtype. The codes are kind, type and byte order.
_BYTE, _INT32, _INT64, _POINTER = ir.IntType(8), ir.IntType(32), ir.IntType(64), cgutils.voidptr_t


class _Object(types.Type):  # type: ignore[misc]
    """Any Python object: borrowed as an argument, and a new reference as a result."""


OBJECT = _Object("object")
register_model(_Object)(models.OpaqueModel)
unbox(_Object)(lambda kind, value, _: NativeValue(value))
box(_Object)(lambda kind, value, _: value)


def _field(builder: Any, start: Any, offset: int, kind: Any = _POINTER) -> Any:
    return builder.load(builder.bitcast(builder.gep(start, [_INT64(offset)]), kind.as_pointer()))


@intrinsic
def _is_like(_: Any, value: Any, vector: Any) -> Any:
    """Whether `value` is a contiguous float64 array of the same class and shape as `vector`."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        found, result = given[0], cgutils.alloca_once_value(builder, cgutils.false_bit)

        def equals(start: Any, offset: int, wanted: Any) -> Any:
            return builder.icmp_unsigned("==", _field(builder, start, offset, wanted.type), wanted)

        with (
            builder.if_then(equals(found, _TYPE, _field(builder, given[1], _TYPE))),
            builder.if_then(equals(found, _AXES, _INT32(1))),
        ):
            size = _field(builder, _field(builder, given[1], _SHAPE), 0, _INT64)
            like = equals(_field(builder, found, _SHAPE), 0, size)
            like = builder.and_(like, equals(_field(builder, found, _STRIDES), 0, _INT64(8)))
            for i, code in enumerate(b"fd="):
                like = builder.and_(
                    like, equals(_field(builder, found, _DTYPE), _CODES + i, _BYTE(code))
                )
            builder.store(like, result)
        return builder.load(result)

    return types.boolean(value, vector), emit


@intrinsic
def _view(_: Any, vector: Any) -> Any:
    """A contiguous float64 array of one axis, as compiled code takes it."""
    kind = types.Array(types.float64, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        size = _field(builder, _field(builder, given[0], _SHAPE), 0, _INT64)
        return emit_view(context, builder, kind, _field(builder, given[0], _DATA), 0, [size])

    return kind(vector), emit


@intrinsic
def _scalar(_: Any, value: Any, vector: Any) -> Any:
    """`value` as a `numpy.float64`, a class that is found through the dtype of `vector`."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        kind = ir.FunctionType(_POINTER, [_POINTER, _INT64])
        allocate = cgutils.get_or_insert_function(builder.module, kind, "PyType_GenericAlloc")
        float64 = _field(builder, _field(builder, given[1], _DTYPE), _SCALAR_TYPE)
        scalar = builder.call(allocate, [float64, _INT64(0)])
        with builder.if_then(cgutils.is_not_null(builder, scalar), likely=True):
            place = builder.gep(scalar, [_INT64(_HEAD)])
            builder.store(given[0], builder.bitcast(place, given[0].type.as_pointer()))
        return scalar

    return OBJECT(types.float64, vector), emit


@intrinsic
def _none(_: Any) -> Any:
    return OBJECT(), lambda context, builder, *_: context.get_python_api(builder).make_none()


def checked_dot(weights: Any, features: Any) -> Any:
    """weights . features, or None unless `features` is like `weights` and the result is in range.

    `weights` must be a contiguous float64 array of one axis. `features` may be any object.
    """
    if not _is_like(features, weights):
        return _none()
    x, y, sums = _view(weights), _view(features), splat(0.0)
    whole = len(x) - len(x) % LANES
    for i in strides(whole, LANES):
        sums += load(x, i) * load(y, i)
    value = total(sums + load_part(x, whole, len(x) - whole) * load_part(y, whole, len(x) - whole))
    return _scalar(value, weights) if abs(value) < LARGEST else _none()
