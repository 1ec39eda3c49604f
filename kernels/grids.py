"""The outer product of a small grid's axes, by shuffling registers.

`vectors.outer` writes rows that straddle registers, and the next load must wait for them all.
When the axes' lengths are known to the compiler, each register can be put together whole.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from rankone.kernels.jit import Array, intrinsic
from rankone.kernels.lanes import LANES, TILE, Lanes, address_of, broadcast, padded, shuffle

_LARGEST = 512  # Features. The code grows with their number.


def outline(counts: Sequence[int]) -> Array:
    """An array whose shape, and so whose type in a record, is `counts`; or (1,) if they are large."""
    size = math.prod(counts)
    fits = len(counts) * padded(max(counts)) <= 2 * (padded(size) + TILE)  # In two rows of scratch.
    return np.zeros(counts if fits and size <= _LARGEST and len(counts) <= TILE else 1, np.uint8)


@intrinsic
def multiply_out(_: Any, outline: Any, axes: Any, factor: Any, out: Any) -> Any:
    """out <- factor * the outer product of the rows of `axes`, flattened, then zeros to a whole tile.

    `axes` is flat. Each row is padded to the longest one's whole tiles, and `outline` has their lengths.
    """
    counts, register, index = outline.shape, Lanes(types.float64).llvm, ir.IntType(64)
    size, pitch = math.prod(counts), padded(max(counts))

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        def at(argument: int, offset: int) -> Any:
            kind = signature.args[argument]
            start = address_of(context, builder, kind, given[argument], index(offset))
            return builder.bitcast(start, register.as_pointer())

        starts = range(0, len(counts) * pitch, LANES)
        sources = [builder.load(at(1, start), align=8) for start in starts]
        common = broadcast(builder, given[2], LANES)

        def pick(places: list[int]) -> Any:
            picked = register(None)
            for source in sorted({place // LANES for place in places}):
                order = list(range(LANES))
                for lane, place in enumerate(places):
                    order[lane] = LANES + place % LANES if place // LANES == source else lane
                picked = shuffle(builder, picked, sources[source], order)
            return picked

        for first in range(0, padded(size), LANES):
            cells = np.unravel_index(np.arange(first, min(first + LANES, size)), counts)
            factors = [pick((axis * pitch + cell).tolist()) for axis, cell in enumerate(cells)]
            builder.store(reduce(builder.fmul, [*factors, common]), at(3, first), align=8)

    return types.void(outline, axes, types.float64, out), emit
