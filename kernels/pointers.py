"""Calls by address, so that one compiled loop serves every task and feature map.

The loop then holds none of their code: it is compiled once, it can be cached on disk even when
they are a user's, and a user's task runs as fast as a built-in one. Errors pass through.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core import cgutils

from rankone.kernels.jit import Array, bind, intrinsic

VECTOR, MATRIX, STREAM = types.float64[::1], types.float64[:, ::1], types.uint64[::1]


class Routine(NamedTuple):
    """A compiled function, and the record of parameters that it takes first."""

    address: Array  # (runs,)
    params: Array  # (runs, bytes)


def routine_for(
    template: Any, arguments: tuple[Any, ...], params: Array, runs: int, **parts: Any
) -> Routine:
    """Compile `template(params, *arguments)`, for `runs` runs that share the record `params`."""
    compiled = bind(template, (numba.from_dtype(params.dtype), *arguments), **parts)
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    data = params.reshape(1).view(np.uint8)
    return Routine(np.broadcast_to(address, runs), np.broadcast_to(data, (runs, len(data))))


def _caller(result: Any) -> Callable[..., Any]:
    def call(_: Any, routine: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            address, params = cgutils.unpack_tuple(builder, given[0])
            record = context.make_array(routine[1])(context, builder, params).data
            kinds = (types.voidptr, *arguments)
            values = (record, *cgutils.unpack_tuple(builder, given[1]))
            convention = context.call_conv
            kind = convention.get_function_type(result, kinds)
            function = builder.inttoptr(address, kind.as_pointer())
            status, value = convention.call_function(builder, function, result, kinds, values)
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return value

        return result(routine, arguments), emit

    return intrinsic(call)


call = _caller(types.none)
"""call(routine, arguments). The tuple of arguments must have the types it was compiled for."""
call_step = _caller(types.Tuple((types.float64, types.boolean)))
"""Like `call`, for a routine that returns (reward, terminated)."""
