"""Arrays that start on cache lines, where a register is read or written in one access."""

import math
from collections.abc import Sequence

import numpy as np

from rankone.kernels.batch import State, leaves, mapped
from rankone.kernels.jit import Array
from rankone.kernels.lanes import TILE, padded


def aligned_zeros(shapes: Sequence[tuple[int, ...]]) -> list[Array]:
    """An array of zeros for each shape, side by side in one block."""
    sizes = [math.prod(shape) for shape in shapes]
    block, arrays = np.zeros(sum(map(padded, sizes)) + TILE), []
    at = -block.ctypes.data // 8 % TILE
    for shape, size in zip(shapes, sizes, strict=True):
        arrays.append(block[at : at + size].reshape(shape))
        at += padded(size)
    return arrays


def aligned_copy(state: State) -> State:
    """A copy of a nested NamedTuple of float64 and int64 arrays, laid out by `aligned_zeros`."""
    spaces = iter(aligned_zeros([array.shape for _, array in leaves(state)]))

    def place(array: Array) -> Array:
        copy = next(spaces).view(array.dtype)
        if array.size < 1 << 16 or array.any():  # Untouched zero pages cost no memory.
            copy[...] = array
        return copy

    return mapped(place, state)
