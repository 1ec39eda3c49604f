"""Short loops that must be unrolled, and vectors that can then be held in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from rankone.kernels.jit import intrinsic
from rankone.kernels.lanes import LANES, Lanes
from rankone.kernels.views import emit_view

MOST = 16


@intrinsic
def repeat(typing: Any, count: Any, part: Any, arguments: Any) -> Any:
    """part(k, *arguments) for each k below `count`, a constant of at most `MOST`.

    LLVM does not unroll a triangular nest by itself. With k constant, it unrolls what is inside.
    """
    each = typing.resolve_function_type(part, (types.intp, *arguments), {})

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        call, values = context.get_function(part, each), cgutils.unpack_tuple(builder, given[2])
        for k in map(given[0].type, range(MOST)):
            with builder.if_then(builder.icmp_signed("<", k, given[0])):
                call(builder, [k, *values])

    return types.void(types.intp, part, arguments), emit


@intrinsic
def local_registers(_: Any) -> Any:
    """An uninitialised vector as long as `MOST` registers, which lasts until the caller returns.

    Nothing else can refer to it, so where every index is constant it never touches memory.
    """
    kind = types.float64[::1]

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        space = cgutils.alloca_once(builder, ir.ArrayType(Lanes(types.float64).llvm, MOST))
        return emit_view(context, builder, kind, space, 0, [MOST * LANES])

    return kind(), emit
