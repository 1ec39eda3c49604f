"""The features of many observations at once, written as rows."""

from typing import Any

import numpy as np

from rankone.kernels.batch import take
from rankone.kernels.elementary import exp
from rankone.kernels.features import NEGLIGIBLE
from rankone.kernels.jit import Array, Matrix, Vector, kernel
from rankone.kernels.lanes import (
    LANES,
    TILE,
    element,
    larger,
    load,
    padded,
    rounded,
    splat,
    store,
    total,
)
from rankone.kernels.pointers import Routine, call
from rankone.kernels.registers import inverse_beyond, transpose, with_lane
from rankone.kernels.vectors import LARGEST, assign, dot, fill, is_sound

# One axis of a grid of Gaussians. Its centres are `count` entries of a vector, from `first`.
AXIS = np.dtype(
    [(name, np.int64) for name in ("first", "count", "normalise")]
    + [(name, np.float64) for name in ("low", "high", "periods", "reciprocals")]
)


def spare_rows(count: int, width: int) -> int:
    """How many rows of `width` past `count` points `encode_grid` may write to."""
    return -count % TILE + (TILE if width % TILE else 0)


def grid_scratch(size: int, most: int) -> int:
    """The length of `encode_grid`'s scratch, for `size` features and `most` centres on an axis."""
    return (padded(size) + most + 1) * LANES


@kernel
def _bumps(axis: Any, centres: Vector, position: Any, work: Vector, at: int) -> Any:
    """Write a register for each of the axis's Gaussians. Returns the factor that they lack."""
    peak, period, reciprocal, first = splat(-np.inf), axis.periods, axis.reciprocals, axis.first
    count, normalise = axis.count, axis.normalise
    for c in range(count):
        distance = position - element(centres, first + c)
        if period:
            distance = distance - period * rounded(distance * (1 / period))
        distance = distance * reciprocal
        exponent = -0.5 * distance * distance
        store(work, at + c * LANES, exponent)
        peak = larger(peak, exponent)
    sums = splat(0.0)
    for i in range(at, at + count * LANES, LANES):
        exponent = load(work, i)
        if normalise:
            exponent = exponent - peak
            exponent = exponent - 1e300 * larger(NEGLIGIBLE - exponent, 0.0)
        bump = exp(exponent)
        store(work, i, bump)
        sums += bump
    return inverse_beyond(sums, splat(0.0)) if normalise else splat(1.0)


def encode_grid(axes: Array, centres: Vector, points: Matrix, work: Vector, out: Matrix) -> bool:
    """`features.rbf_grid` for each point, with a point in each lane, so no lane of exp is idle.

    `out` has `spare_rows` rows beyond the points. Returns whether the points are well in range.
    """
    stride, position, squares = out.shape[1], splat(0.0), splat(0.0)
    width = padded(stride)
    bumps, work = width * LANES, work[-np.int64(work.ctypes.data) % (8 * LANES) // 8 :]
    for start in range(0, len(points), LANES):
        store(work, 0, splat(1.0))
        filled = 1
        for k in range(len(axes)):
            axis, count = axes[k], axes[k].count
            for lane in range(LANES):
                at = min(start + lane, len(points) - 1) * len(axes) + k
                position = with_lane(position, lane, element(points, at))
            squares += position * position
            position = -1.0 * larger(-1.0 * larger(position, axis.low), -axis.high)
            factor = _bumps(axis, centres, position, work, bumps)
            for i in range(filled - 1, -1, -1):  # Backward, so the product can grow in place.
                product = factor * load(work, i * LANES)
                for c in range(count):
                    bump = load(work, bumps + c * LANES)
                    store(work, (i * count + c) * LANES, product * bump)
            filled *= count
        for i in range(filled, width):
            store(work, i * LANES, splat(0.0))
        # Backward, because the last register may spill into the next row.
        for j in range(width - LANES, -1, -LANES):
            transpose(work, j * LANES, LANES, out, start * stride + j, stride)
    return bool(total(squares) <= LARGEST**2)


def encode_each(
    encode: Routine, points: Matrix, work: Matrix, features: Vector, out: Matrix
) -> bool:
    """out[i] <- the features of points[i], by any compiled map. `features` is padded zeros.

    Returns False, at once, on a point that is out of range.
    """
    routine = take(encode, 0)
    for i in range(len(points)):
        if not is_sound(points[i]):
            return False
        call(routine, (points[i], work, features))
        assign(features[: out.shape[1]], out[i])
    return True


def best_for_one(encode: Routine, point: Vector, weights: Matrix, work: Matrix) -> int:
    """The first row of `weights` with the largest product with the point's features.

    `work` is the map's scratch, and one more row. Returns -1 if a number is out of range.
    """
    if not is_sound(point):
        return -1
    for row in range(len(work)):
        fill(work[row], 0.0)
    features, best, top = work[-1, : weights.shape[1]], 0, -np.inf
    call(take(encode, 0), (point, work, features))
    for a in range(len(weights)):
        value = dot(weights[a], features)
        if not abs(value) < np.inf:
            return -1
        best, top = (a, value) if value > top else (best, top)
    return best
