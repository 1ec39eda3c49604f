"""Scratch space on the stack, for working on `BLOCK` points side by side.

A block has a row for each quantity and a column for each point, so that a register holds one
quantity of several points. A policy has no scratch in its state, which acting must not change.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.np import arrayobj

from rankone.kernels.jit import intrinsic
from rankone.kernels.lsvi.state import MAX_TERMS

BLOCK = 32


def _on_stack(*shape: int) -> Any:
    kind = types.Array(types.float64, len(shape), "C")
    size, strides = (shape[0] * BLOCK, (8 * BLOCK, 8)) if len(shape) == 2 else (shape[0], (8,))

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(types.float64), size)
        data.align = 64
        array = context.make_array(kind)(context, builder)
        sizes = ([cgutils.intp_t(n) for n in each] for each in (shape, strides))
        arrayobj.populate_array(array, data, *sizes, cgutils.intp_t(8), None)
        return array._getvalue()

    return intrinsic(lambda _: (kind(), emit))


# None of these is cleared, and each lasts until the function that asked for it returns.
row = _on_stack(BLOCK)
block = _on_stack(8, BLOCK)
"""Room for the axes and the reward, or for an action."""
tall_block = _on_stack(160, BLOCK)
"""Room for the model's inputs."""
long_row = _on_stack(MAX_TERMS)
"""Room for each of the model's terms, or for each corner of a cell."""
