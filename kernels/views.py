"""Views whose lengths stay constants for the compiler, which slices' checks would hide."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np import arrayobj, numpy_support

from rankone.kernels.jit import intrinsic

_INDEX = ir.IntType(64)


def emit_view(context: Any, builder: Any, kind: Any, base: Any, offset: Any, shape: Any) -> Any:
    """LLVM code for a contiguous array, `offset` bytes from `base`. Numbers may be Python's."""
    offset, *sizes = (_INDEX(n) if isinstance(n, int) else n for n in (offset, *shape))
    array = context.make_array(kind)(context, builder)
    steps = [_INDEX(numpy_support.as_dtype(kind.dtype).itemsize)]
    for size in sizes[:0:-1]:
        steps.insert(0, builder.mul(steps[0], size))
    start = builder.gep(builder.bitcast(base, cgutils.voidptr_t), [offset], inbounds=True)
    data = builder.bitcast(start, array.data.type)
    arrayobj.populate_array(array, data, sizes, steps, steps[-1], None)
    return array._getvalue()


def _emit_stretch(
    context: Any, builder: Any, kind: Any, array: Any, start: Any, length: Any
) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    first = builder.gep(data, [start], inbounds=True)
    return emit_view(context, builder, kind.dtype[::1], first, 0, [length])


@intrinsic
def stretch(_: Any, array: Any, start: Any, length: Any) -> Any:
    """A contiguous array's flat [start : start + length], unchecked, so a constant length stays one."""
    signature = array.dtype[::1](array, types.intp, types.intp)
    return signature, lambda context, builder, _, given: _emit_stretch(
        context, builder, array, *given
    )


@intrinsic
def row(_: Any, matrix: Any, index: Any, width: Any) -> Any:
    """matrix[index], for a contiguous matrix `width` wide. A constant width lets loops vectorise."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        start = builder.mul(given[1], given[2])
        return _emit_stretch(context, builder, matrix, given[0], start, given[2])

    return matrix.dtype[::1](matrix, types.intp, types.intp), emit


@intrinsic
def scratch(_: Any, rows: Any, columns: Any, dtype: Any) -> Any:
    """A matrix on the caller's stack, of a literal shape. Its values are not set."""
    if not all(isinstance(size, types.IntegerLiteral) for size in (rows, columns)):
        return None
    kind, shape = dtype.instance_type[:, ::1], (rows.literal_value, columns.literal_value)

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), shape[0] * shape[1])
        return emit_view(context, builder, kind, data, 0, shape)

    return kind(rows, columns, dtype), emit
