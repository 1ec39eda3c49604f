"""Where a run's arrays lie, as constants that a loop can be compiled for.

A general loop reads each array's address and shape as it goes. One that is fitted to a layout
knows them all from one address, so its short loops unroll and its scalars stay in registers.
"""

import functools
import json
import typing
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.np import numpy_support

from rankone.kernels.jit import Array, Fixed, intrinsic
from rankone.kernels.views import emit_view


class Place(NamedTuple):
    """One array of a run, in a block that `batch.replicate` made."""

    anchor: str  # The name of the block's first array,
    offset: int  # and the bytes from there to this one.
    shape: list[int]
    content: str | None  # In hex, if the array is `Fixed`.


@functools.cache
def _annotations(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind, include_extras=True)


def annotated(state: Any, path: str) -> Iterator[tuple[str, Array, Any]]:
    """Each array of a nested NamedTuple, with its dotted name and its field's annotation."""
    notes = _annotations(state.__class__)
    for name, field in zip(state._fields, state, strict=True):
        if isinstance(field, tuple):
            yield from annotated(field, f"{path}.{name}")
        else:
            yield f"{path}.{name}", field, notes[name]


def describe(job: Any) -> str:
    """The layout of what a job's runs keep, as text for `fitted`."""
    places = {}
    for block in "learner", "scaling", "world":
        fields = list(annotated(getattr(job, block), block))
        anchor, first, _ = fields[0]
        for name, array, note in fields:
            content = array[0].tobytes().hex() if note is Fixed else None
            offset = array.ctypes.data - first.ctypes.data
            places[name] = Place(anchor, offset, list(array.shape[1:]), content)
    actions = job.setup.actions[0]
    places["setup.actions"] = Place("", 0, list(actions.shape), actions.tobytes().hex())
    return json.dumps(places)


@intrinsic
def fitted(_: Any, job: Any, layout: Any) -> Any:
    """One run's `job`, with the constants of `layout`: literal text from `describe`, or "{}"."""
    if not isinstance(layout, types.StringLiteral):
        return None
    places = {name: Place(*place) for name, place in json.loads(layout.literal_value).items()}

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        addresses = {}

        def fit(kind: Any, value: Any, path: str) -> Any:
            if isinstance(kind, types.BaseNamedTuple):
                fields = zip(kind, cgutils.unpack_tuple(builder, value), kind.fields, strict=True)
                parts = [fit(k, v, f"{path}.{name}" if path else name) for k, v, name in fields]
                return context.make_tuple(builder, kind, parts)
            if path not in places:
                return value
            anchor, offset, shape, content = places[path]
            addresses[path] = context.make_array(kind)(context, builder, value).data
            if content is None:
                return emit_view(context, builder, kind, addresses[anchor], offset, shape)
            array = np.frombuffer(bytes.fromhex(content), numpy_support.as_dtype(kind.dtype))
            return context.make_constant_array(builder, kind, array.reshape(shape))

        return fit(job, given[0], "")

    return job(job, layout), emit
