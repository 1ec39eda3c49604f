"""Matrix primitives for ordinary, unpadded (n, n) arrays, in float64 or float32.

The vectors come from `workspace`: they have the matrix's type, and room past their end.
"""

from typing import Any

import numpy as np

from rankone.kernels.bands import BAND, add_mixture, add_products, spread
from rankone.kernels.jit import Array, guard, kernel, overload
from rankone.kernels.lanes import lane_count, load, load_part, splat, store, store_totals


@guard
def workspace(matrix: Array, count: int) -> Array:
    """`count` zero vectors, as rows."""
    lanes = lane_count(matrix)
    return np.zeros((count, -(-len(matrix) // lanes) * lanes), matrix.dtype)


@kernel
def _starts(size: int, row: int) -> Any:
    """Where a band's rows begin. Past the last row, it is read again."""
    last = size - 1
    return (
        row * size,
        min(row + 1, last) * size,
        min(row + 2, last) * size,
        min(row + 3, last) * size,
    )


@kernel
def _rows(matrix: Array, at: Any, j: int) -> Any:
    count = len(matrix) - j
    if count >= lane_count(matrix):
        a, b = load(matrix, at[0] + j), load(matrix, at[1] + j)
        return a, b, load(matrix, at[2] + j), load(matrix, at[3] + j)
    a, b = load_part(matrix, at[0] + j, count), load_part(matrix, at[1] + j, count)
    return a, b, load_part(matrix, at[2] + j, count), load_part(matrix, at[3] + j, count)


@kernel
def band_products(matrix: Array, row: int, x: Array, out: Array) -> None:
    """The band's part of out <- M x."""
    at, zero = _starts(len(matrix), row), splat(x[0]) * 0.0
    sums = zero, zero, zero, zero
    for j in range(0, len(matrix), lane_count(matrix)):
        sums = add_products(sums, _rows(matrix, at, j), load(x, j))
    store_totals(out, row, sums[0], sums[1], sums[2], sums[3])
    for i in range(len(matrix), row + BAND):
        out[i] = 0.0


@kernel
def band_mixture(matrix: Array, row: int, v: Array, out: Array) -> None:
    """The band's part of out <- out + v^T M."""
    at, weights = _starts(len(matrix), row), spread(v, row)
    for j in range(0, len(matrix), lane_count(matrix)):
        store(out, j, add_mixture(load(out, j), _rows(matrix, at, j), weights))


@kernel
def add_outer(matrix: Array, factor: float, left: Array, right: Array) -> None:
    """M <- M + factor * left right^T."""
    size, lanes = len(matrix), lane_count(matrix)
    whole = size - size % lanes
    for i in range(size):
        weight = factor * left[i]
        for j in range(0, whole, lanes):
            store(matrix, i * size + j, load(matrix, i * size + j) + weight * load(right, j))
    # Masked stores would stall the loads of the next row, which they overlap.
    for j in range(whole, size):
        weight = factor * right[j]
        for i in range(size):
            matrix[i, j] += weight * left[i]


def write_back(work: Array, out: Array) -> None:
    """Copy `work`, which is `np.ascontiguousarray(out)`, to `out` if they are not the same."""


@overload(write_back)
def _compiled_write_back(work: Any, out: Any) -> Any:
    def copy(work: Array, out: Array) -> None:
        for i in range(out.shape[0]):
            for j in range(out.shape[1]):
                out[i, j] = work[i, j]

    return (lambda work, out: None) if out.layout == "C" else copy
