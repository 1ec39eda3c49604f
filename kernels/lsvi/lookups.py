"""Registers from the narrow tables of value iteration. Indices are flat, and are not checked."""

from typing import Any

from llvmlite import ir
from numba import types

from rankone.kernels.jit import intrinsic
from rankone.kernels.lanes import LANES, Lanes, address_of

_REGISTER = Lanes(types.float64)


@intrinsic
def widened(_: Any, array: Any, index: Any) -> Any:
    """The float32 values from `index` on, as a register of float64."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        narrow = ir.VectorType(ir.FloatType(), LANES).as_pointer()
        address = builder.bitcast(address_of(context, builder, array, *given), narrow)
        return builder.fpext(builder.load(address, align=4), _REGISTER.llvm)

    return _REGISTER(array, types.intp), emit


@intrinsic
def looked_up(_: Any, values: Any, places: Any, index: Any) -> Any:
    """values[places[index + lane]] in each lane, for uint16 `places`.

    These are single loads. A gather instruction is several times slower on many processors.
    """

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        result, word = _REGISTER.llvm(None), given[2].type
        first = address_of(context, builder, places, *given[1:])
        for lane in range(LANES):
            place = builder.zext(builder.load(builder.gep(first, [word(lane)])), word)
            value = builder.load(address_of(context, builder, values, given[0], place))
            result = builder.insert_element(result, value, word(lane))
        return result

    return _REGISTER(values, places, types.intp), emit
