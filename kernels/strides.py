"""`strides(stop, step)`: a `range` for loops that run only a few times.

LLVM unrolls a loop whose count it can work out, or turns it into a call of memset. For a few
registers, the code that sets that up costs more than the work. This index is hidden from it.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.extending import lower_builtin, models, register_model

from rankone.kernels.jit import intrinsic


class _Strides(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("strides", types.intp)


_FIELDS = [
    ("index", types.EphemeralPointer(types.intp)),
    ("stop", types.intp),
    ("step", types.intp),
]
register_model(_Strides)(lambda manager, kind: models.StructModel(manager, kind, _FIELDS))


@intrinsic
def strides(_: Any, stop: Any, step: Any) -> Any:
    """0, step, 2 * step, ... while below `stop`."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        state = context.make_helper(builder, signature.return_type)
        state.index = cgutils.alloca_once_value(builder, given[0].type(0))
        state.stop, state.step = given
        return state._getvalue()

    return _Strides()(types.intp, types.intp), emit


@lower_builtin("iternext", _Strides)  # type: ignore[untyped-decorator]
@imputils.iternext_impl(imputils.RefType.UNTRACKED)  # type: ignore[untyped-decorator]
def _next(context: Any, builder: Any, signature: Any, given: Any, result: Any) -> None:
    state = context.make_helper(builder, signature.args[0], given[0])
    index = builder.load(state.index)
    result.set_valid(builder.icmp_signed("<", index, state.stop))
    result.yield_(index)
    # An empty instruction, the same on every processor, whose result LLVM cannot foresee.
    kind = ir.FunctionType(index.type, [index.type])
    following = builder.add(index, state.step)
    hidden = builder.asm(kind, "", "=r,0", [following], side_effect=False)
    hidden.attributes.add("readnone")
    hidden.attributes.add("nounwind")
    test = ir.FunctionType(ir.IntType(1), [index.type])
    is_constant = cgutils.get_or_insert_function(builder.module, test, "llvm.is.constant.i64")
    known = builder.call(is_constant, [state.stop])
    builder.store(builder.select(known, following, hidden), state.index)
