"""`features.rbf_grid` for many points, with a point in each lane, so no lane of exp is idle.

On an axis with even spacing h, in widths, neighbouring Gaussians have the ratio

    bump[c] / bump[c - 1] = exp(h u) exp(-h m[c]),

where u is the point and m[c] is midway between the two centres, both from the axis's middle.
Ratios are all that normalised features need, so there one exp serves the whole axis.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rankone.kernels.elementary import exp
from rankone.kernels.features import NEGLIGIBLE
from rankone.kernels.jit import Array, Matrix, Vector, kernel
from rankone.kernels.lanes import (
    LANES,
    element,
    greatest,
    larger,
    load,
    padded,
    rounded,
    splat,
    store,
    total,
)
from rankone.kernels.registers import absolute, inverse_beyond, transpose, where_within, with_lane
from rankone.kernels.strides import strides
from rankone.kernels.vectors import LARGEST

# An axis has `count` columns of the tables, from `first`. Points within `near` of its `middle`
# take the ratios, and `slope` turns that distance into h u.
_AXIS = np.dtype(
    [(name, np.int64) for name in ("first", "count", "normalise")]
    + [(name, np.float64) for name in ("low", "high", "periods", "reciprocals")]
    + [(name, np.float64) for name in ("middle", "near", "slope")]
)
_CENTRES, _RATIOS = range(2)  # The tables' rows.
_GROUP = 8  # Registers of points at a time, whose long chains of dependent steps then overlap.
_REACH = math.sqrt(-2 * NEGLIGIBLE)  # Widths. No Gaussian this near is made zero.


def describe(grid: Any, centres: Sequence[Sequence[float]]) -> tuple[Array, Matrix]:
    """The axes and the tables that `encode` takes, for the record of an `rbf_grid`."""
    axes, counts = np.zeros(len(centres), _AXIS), grid["counts"]
    axes["count"], axes["first"] = counts, np.cumsum(counts) - counts
    axes["near"] = -1.0
    for name in "normalise", "low", "high", "periods", "reciprocals":
        axes[name] = grid[name]
    tables = np.stack([np.concatenate(centres), np.ones(counts.sum())])
    for axis in axes:
        own, ratios = tables[:, axis["first"] : axis["first"] + axis["count"]]
        axis["middle"] = (own[0] + own[-1]) / 2
        places = (own - axis["middle"]) * axis["reciprocals"]
        half, spacing = np.abs(places).max(), (places[-1] - places[0]) / max(1, len(own) - 1)
        even = np.abs(np.diff(places) - spacing).max(initial=0) <= 2.0**-50 * half
        if even and axis["normalise"] and not axis["periods"] and 2 * half < _REACH:
            axis["near"] = (_REACH - half) / axis["reciprocals"]
            axis["slope"] = spacing * axis["reciprocals"]
            ratios[1:] = np.exp(-0.5 * spacing * (places[1:] + places[:-1]))
    return axes, tables


def scratch_length(axes: Array) -> int:
    """The length of `encode`'s scratch."""
    counts = axes["count"].tolist()
    return int(_GROUP * (sum(counts) + 1) + padded(math.prod(counts)) + max(counts) + 2) * LANES


@kernel
def _scale(factor: Any, work: Vector, at: int, count: int) -> None:
    for i in strides(count * LANES, LANES):
        store(work, at + i, factor * load(work, at + i))


@kernel
def _each_bump(axis: Any, centres: Vector, position: Any, out: Vector) -> None:
    """Write a register for each of the axis's Gaussians."""
    peak, period, reciprocal = splat(-np.inf), axis.periods, axis.reciprocals
    position = -1.0 * larger(-1.0 * larger(position, axis.low), -axis.high)
    count, first, normalise = axis.count, axis.first, axis.normalise
    for c in strides(count, 1):
        distance = position - element(centres, first + c)
        if period:
            distance = distance - period * rounded(distance * (1 / period))
        distance = distance * reciprocal
        exponent = -0.5 * distance * distance
        store(out, c * LANES, exponent)
        peak = larger(peak, exponent)
    sums = splat(0.0)
    for i in strides(count * LANES, LANES):
        exponent = load(out, i)
        if normalise:
            exponent = exponent - peak
            exponent = where_within(exponent, -NEGLIGIBLE, exponent, splat(-np.inf))
        bump = exp(exponent)
        store(out, i, bump)
        sums += bump
    if normalise:
        _scale(inverse_beyond(sums, splat(0.0)), out, 0, count)


@kernel
def _by_ratios(axis: Any, ratios: Vector, work: Vector, at: int) -> None:
    """Like `_each_bump`, from flat index `at`, where exp(h u) is found."""
    count, first, common = axis.count, axis.first, load(work, at)
    bump = sums = splat(1.0)
    store(work, at, bump)
    for c in strides(count - 1, 1):
        bump = bump * (common * element(ratios, first + c + 1))
        store(work, at + (c + 1) * LANES, bump)
        sums += bump
    _scale(inverse_beyond(sums, splat(0.0)), work, at, count)


@kernel
def _positions(points: Matrix, start: int, k: int) -> Any:
    """Coordinate k of the points from `start`. The last point stands for any beyond it."""
    position, (count, width) = splat(0.0), points.shape
    first, last = start * width + k, (count - 1) * width + k
    for lane in range(LANES):
        position = with_lane(position, lane, element(points, min(first + lane * width, last)))
    return position


@kernel
def _axis_bumps(
    axes: Array, k: int, tables: Matrix, points: Matrix, work: Vector, spare: Vector
) -> Any:
    """One axis's Gaussians, for each register of `points`. Returns the sum of their squares."""
    axis, squares, farthest = axes[k], splat(0.0), splat(0.0)
    near, middle, slope, step = axis.near, axis.middle, axis.slope, tables.shape[1] * LANES
    registers, first = (len(points) - 1) // LANES + 1, axis.first * LANES
    for g in strides(registers, 1):
        position = _positions(points, g * LANES, k)
        store(spare, g * LANES, position)
        squares += position * position
        farthest = larger(absolute(position - middle), farthest)
    if near > 0.0:
        for g in strides(registers, 1):
            offset = load(spare, g * LANES) - middle
            exponent = slope * where_within(offset, near, offset, splat(0.0))
            store(work, first + g * step, exp(exponent))
        for g in strides(registers, 1):
            _by_ratios(axis, tables[_RATIOS], work, first + g * step)
    if not greatest(farthest) <= near:
        far = spare[_GROUP * LANES :]
        for g in strides(registers, 1):
            position, at = load(spare, g * LANES), first + g * step
            _each_bump(axis, tables[_CENTRES], position, far)
            # A point's own distance picks its formula, so its neighbours cannot change its bits.
            for i in strides(axis.count * LANES, LANES):
                bump = where_within(position - middle, near, load(work, at + i), load(far, i))
                store(work, at + i, bump)
    return squares


@kernel
def _outer(axes: Array, bumps: Vector, at: int, out: Vector) -> None:
    """The product of the axes' bumps, which start at `at`: a register for each feature."""
    filled = axes[0].count
    for i in strides(filled * LANES, LANES):
        store(out, i, load(bumps, at + i))
    for k in range(1, len(axes)):
        first, length = at + axes[k].first * LANES, axes[k].count * LANES
        for back in strides(filled, 1):  # Backward, so the product can grow in place.
            i = filled - 1 - back
            factor = load(out, i * LANES)
            for c in strides(length, LANES):
                store(out, i * length + c, factor * load(bumps, first + c))
        filled *= axes[k].count


def encode(axes: Array, tables: Matrix, points: Matrix, work: Vector, out: Matrix) -> bool:
    """out[i] <- the features of points[i]. Returns whether the points are well in range.

    `out` has `encoding.spare_rows` rows beyond the points.
    """
    stride, step, squares = out.shape[1], tables.shape[1] * LANES, splat(0.0)
    width, work = padded(stride), work[-np.int64(work.ctypes.data) % (8 * LANES) // 8 :]
    products, bumps = work[: width * LANES], work[width * LANES :]
    for i in range(0, len(products), LANES):
        store(products, i, splat(0.0))
    for start in range(0, len(points), _GROUP * LANES):
        group = points[start : start + _GROUP * LANES]
        for k in range(len(axes)):
            squares += _axis_bumps(axes, k, tables, group, bumps, bumps[_GROUP * step :])
        for row in strides(len(group), LANES):
            _outer(axes, bumps, row // LANES * step, products)
            for back in strides(width, LANES):  # The last register may spill into the next row.
                j = width - LANES - back
                transpose(products, j * LANES, LANES, out, (start + row) * stride + j, stride)
    return bool(total(squares) <= LARGEST**2)
