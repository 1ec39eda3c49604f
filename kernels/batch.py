"""Batches: the state of many runs, as one NamedTuple whose arrays lead with the run axis.

Kernels are written for one run's state, and `take` gives them that. The arrays of a batch are
views of one block that keeps each run's fields together, on cache lines of their own. So
threads share no lines, and a run's small vectors do not compete for the same cache sets.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numba
import numpy as np
from numba import types
from numba.core import cgutils, imputils
from numba.extending import lower_builtin, type_callable
from numba.np import arrayobj

from rankone.kernels.jit import Array

State = TypeVar("State")
_LINE = 64


def leaves(state: Any, path: str = "") -> Iterator[tuple[str, Array]]:
    """Each array of a nested NamedTuple, with its dotted name."""
    if not isinstance(state, tuple):
        yield path, state
        return
    for name, field in zip(state._fields, state, strict=True):  # type: ignore[attr-defined]
        yield from leaves(field, f"{path}.{name}" if path else name)


def mapped(function: Callable[[Any], Any], state: State) -> State:
    """`state`, with `function` applied to each of its arrays in the order of `leaves`."""
    if isinstance(state, tuple):
        return type(state)(*(mapped(function, field) for field in state))
    return function(state)  # type: ignore[no-any-return]


def _span(array: Array) -> int:
    """Bytes set aside for `array`: whole lines, or whole words if it is less than a line."""
    unit = _LINE if array.nbytes >= _LINE else 8
    return -(-array.nbytes // unit) * unit


def footprint(state: Any) -> int:
    """Bytes that each run takes in `replicate(state, runs)`."""
    return -(-sum(_span(np.asarray(array)) for _, array in leaves(state)) // _LINE) * _LINE


def replicate(state: State, runs: int) -> State:
    """A batch of `runs` copies of one run's `state`, whose arrays have at least one axis."""
    stride = footprint(state)
    block = np.zeros(runs * stride + _LINE, np.uint8)
    front = -block.ctypes.data % _LINE
    back = front + stride

    def place(value: Any) -> Array:
        nonlocal front, back
        array = np.asarray(value)
        # Long arrays are laid from the front, where they stay aligned; short ones from the back.
        if array.nbytes >= _LINE:
            offset, front = front, front + _span(array)
        else:
            offset = back = back - _span(array)
        strides = np.cumprod([array.itemsize, *array.shape[:0:-1]])[::-1].tolist()
        view = np.ndarray((runs, *array.shape), array.dtype, block, offset, (stride, *strides))
        if array.any():  # Untouched zero pages cost no time.
            view[:] = array
        return view

    return mapped(place, state)


def arena(batch: Any) -> Array:
    """The block that `replicate` made for `batch`, as a row of bytes for each run."""
    array = next(leaves(batch))[1]
    block: Any = array.base
    start = -block.ctypes.data % _LINE
    return np.ndarray((len(array), array.strides[0]), np.uint8, block, start)


def batch_type(batch: Any) -> Any:
    """numba's type for a batch. It is the same for any number of runs."""
    if isinstance(batch, tuple):
        return types.BaseTuple.from_types([batch_type(field) for field in batch], type(batch))
    return types.Array(numba.from_dtype(batch.dtype), batch.ndim, "A")


def take(batch: State, run: int) -> State:
    """One run's state: views of the batch's arrays, or their element where they have one axis.

    In compiled code, `run` is not checked.
    """
    return mapped(lambda array: array[run], batch)


def _taken_type(kind: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types([_taken_type(k) for k in kind], kind.instance_class)
    return kind.dtype if kind.ndim == 1 else types.Array(kind.dtype, kind.ndim - 1, "C")


def _emit_take(context: Any, builder: Any, kind: Any, value: Any, run: Any) -> Any:
    taken = _taken_type(kind)
    if isinstance(kind, types.BaseNamedTuple):
        fields = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        parts = [_emit_take(context, builder, *field, run) for field in fields]
        return context.make_tuple(builder, taken, parts)
    array = context.make_array(kind)(context, builder, value)
    shape, strides = (
        cgutils.unpack_tuple(builder, field) for field in (array.shape, array.strides)
    )
    start = builder.bitcast(array.data, cgutils.voidptr_t)
    data = builder.bitcast(builder.gep(start, [builder.mul(run, strides[0])]), array.data.type)
    if kind.ndim == 1:
        return arrayobj.load_item(context, builder, kind, data)
    view = context.make_array(taken)(context, builder)
    arrayobj.populate_array(
        view, data, shape[1:], strides[1:], array.itemsize, array.meminfo, array.parent
    )
    return view._getvalue()


# An inlined overload would do, but numba then deletes stores to the views as dead code.
@type_callable(take)  # type: ignore[untyped-decorator]
def _type_take(_: Any) -> Any:
    return lambda batch, run: _taken_type(batch)(batch, types.intp)


@lower_builtin(take, types.BaseNamedTuple, types.intp)  # type: ignore[untyped-decorator]
def _lower_take(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    value = _emit_take(context, builder, signature.args[0], *given)
    return imputils.impl_ret_borrowed(context, builder, signature.return_type, value)
