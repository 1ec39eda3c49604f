"""The innermost loop of a matrix product: a panel of the result, summed in registers.

There is one loop for each shape of panel, so no row and no register is computed in vain.
"""

import itertools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from rankone.kernels.jit import intrinsic
from rankone.kernels.lanes import LANES, Lanes, address_of, broadcast

# The largest panel takes three quarters of the registers: 24 of 32 with AVX-512, else 12 of 16.
HEIGHT, REGISTERS = LANES, 3
_REGISTER = Lanes(types.float64).llvm


def _keep_rolled(builder: Any) -> None:
    """Mark the loop that just ended. Unrolled, it is no faster and may run out of registers."""
    module, body = builder.module, builder.function.blocks[-2]
    loop = ir.values.MDValue(module, (), name=str(len(module.metadata)))
    loop.operands = (
        loop,
        module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")]),
    )
    body.terminator.set_metadata("llvm.loop", loop)


def _emit_panel(builder: Any, shape: tuple[int, int], starts: Any, sizes: Any, keep: Any) -> None:
    (left, right, out), (across, down, width, depth) = starts, sizes
    rows, columns = map(range, shape)

    def register(start: Any, row: Any, column: int) -> Any:
        index = builder.add(builder.mul(row, width), width.type(column * LANES))
        return builder.bitcast(builder.gep(start, [index]), _REGISTER.as_pointer())

    sums = {
        place: cgutils.alloca_once_value(builder, _REGISTER([0.0] * LANES))
        for place in itertools.product(rows, columns)
    }
    with cgutils.for_range(builder, depth) as loop:
        terms = [builder.load(register(right, loop.index, j), align=8) for j in columns]
        for i in rows:
            at = builder.add(builder.mul(across, across.type(i)), builder.mul(loop.index, down))
            factor = broadcast(builder, builder.load(builder.gep(left, [at])), LANES)
            for j in columns:
                total = builder.fadd(builder.fmul(factor, terms[j]), builder.load(sums[i, j]))
                builder.store(total, sums[i, j])
    _keep_rolled(builder)
    with builder.if_else(keep) as branches:
        for branch, adds in zip(branches, (True, False), strict=True):
            with branch:
                for (i, j), slot in sums.items():
                    target, value = register(out, width.type(i), j), builder.load(slot)
                    if adds:
                        value = builder.fadd(builder.load(target, align=8), value)
                    builder.store(value, target, align=8)


@intrinsic
def panel(_: Any, arrays: Any, starts: Any, sizes: Any, shape: Any, keep: Any) -> Any:
    """out[i, j] <- the sum over t of left[i * across + t * down] * right[t, j], plus itself if `keep`.

    `arrays` is (left, right, out), and `starts` their first flat indices. `sizes` is (across, down,
    the width of right and out, the number of terms). `shape` is (rows, registers of columns), from
    (1, 1) to (HEIGHT, REGISTERS).
    """

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        values, firsts, numbers, (height, registers) = (
            cgutils.unpack_tuple(builder, each) for each in given[:4]
        )
        builder.function.attributes.discard("alwaysinline")  # One copy of these loops is enough.
        builder.function.attributes.add("noinline")
        places = zip(arrays, values, firsts, strict=True)
        pointers = [address_of(context, builder, *place) for place in places]
        end = builder.append_basic_block()
        switch = builder.switch(
            builder.add(builder.mul(registers, height.type(HEIGHT)), height), end
        )
        for i, j in itertools.product(range(1, HEIGHT + 1), range(1, REGISTERS + 1)):
            block = builder.append_basic_block()
            switch.add_case(ir.Constant(height.type, j * HEIGHT + i), block)
            builder.position_at_end(block)
            _emit_panel(builder, (i, j), pointers, numbers, given[4])
            builder.branch(end)
        builder.position_at_end(end)

    three, four, two = (types.UniTuple(types.intp, count) for count in (3, 4, 2))
    return types.void(arrays, three, four, two, types.boolean), emit
