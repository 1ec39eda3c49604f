"""The few operations that are the card's own. `simulated` has them for numba's simulator.

A run belongs to a team of `TEAM` threads: one, a warp, or a block of several warps.
"""

import math
from typing import Any

import numpy as np
from numba import cuda, types
from numba.core import cgutils

from rankone.kernels.jit import intrinsic
from rankone.kernels.views import emit_view

WARP = 32
TEAM = 1  # `porting` supplies it.
_ALL_LANES = 0xFFFFFFFF


def member() -> int:
    """This thread's place in its team."""
    return int(cuda.threadIdx.x) & (TEAM - 1)  # The mask tells the compiler its range.


def run_index() -> int:
    """The run that this thread works for."""
    return int(cuda.blockIdx.x) if TEAM > 1 else int(cuda.grid(1))


def sync() -> None:
    """Wait for the team, and see what it has written."""
    if TEAM > WARP:
        cuda.syncthreads()
    elif TEAM > 1:
        cuda.syncwarp(_ALL_LANES)


def exchange(value: float, distance: int) -> Any:
    """The `value` of the lane whose index is this one's xor `distance`. The whole team calls it."""
    return cuda.shfl_xor_sync(_ALL_LANES, value, distance)


def add(a: float, b: float) -> Any:
    """a + b, never fused with a product, so that two lanes that swap terms get the same bits."""
    return cuda.libdevice.dadd_rn(a, b)


def _start(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


@intrinsic
def view(_: Any, array: Any, offset: Any, shape: Any, dtype: Any) -> Any:
    """The contiguous array that starts `offset` bytes into `array`. Nothing is checked."""
    kind, sizes = types.Array(dtype.dtype, len(shape), "C"), types.UniTuple(types.intp, len(shape))

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        start, lengths = (
            _start(context, builder, array, given[0]),
            cgutils.unpack_tuple(builder, given[2]),
        )
        return emit_view(context, builder, kind, start, given[1], lengths)

    return kind(array, types.intp, sizes, dtype), emit


@intrinsic
def record_at(_: Any, array: Any, dtype: Any) -> Any:
    """The record that starts `array`."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        start = _start(context, builder, array, given[0])
        return builder.bitcast(start, context.get_value_type(dtype.dtype))

    return dtype.dtype(array, dtype), emit


def scalar_ufuncs() -> dict[Any, Any]:
    """Forms of the common ufuncs that numba-cuda lacks, for numbers."""
    from numba.cuda import libdevice

    return {
        np.add: lambda a, b: a + b,
        np.power: lambda a, b: a**b,
        np.square: lambda x: x * x,
        np.sign: lambda x: 1.0 if x > 0 else -1.0 if x < 0 else x,
        np.abs: abs,
        np.sqrt: math.sqrt,
        np.exp: math.exp,
        np.expm1: math.expm1,
        np.log1p: math.log1p,
        np.isfinite: math.isfinite,
        np.rint: libdevice.rint,
        np.floor: libdevice.floor,
        np.ceil: libdevice.ceil,
    }
