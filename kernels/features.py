"""Feature kernels. Each is `encode(params, x, work, out)`.

`params` is a record that the map's class builds. `out` is padded to whole tiles and its padding
stays zero. `work` is scratch of shape `work_shape(size)`.
"""

import math
from typing import Any

from rankone.kernels.elementary import clip, exp, sincos
from rankone.kernels.grids import multiply_out
from rankone.kernels.jit import Matrix, Vector, kernel
from rankone.kernels.lanes import (
    LANES,
    TILE,
    greatest,
    larger,
    load,
    padded,
    rounded,
    splat,
    store,
    total,
)
from rankone.kernels.vectors import copy, fill, outer, scale
from rankone.kernels.views import stretch

# A normalised feature below exp(-230), or 1e-100, is made zero: products of smaller ones
# underflow, which is very slow on some processors.
NEGLIGIBLE = -230.0
_REMOTE = -20.0


def work_shape(size: int) -> tuple[int, int]:
    """The shape of the scratch array for a map with `size` features."""
    return 3, padded(size) + TILE


@kernel
def _add_exponents(rbf: Any, x: Vector, axis: int, start: Vector, out: Vector) -> None:
    """out <- start - (distance to each centre on `axis`, in widths)^2 / 2."""
    position = clip(x[axis], rbf.low[axis], rbf.high[axis])
    for i in range(0, len(start), LANES):
        distance = position - load(rbf.centres[axis], i)
        if rbf.periods[axis]:
            distance = distance - rbf.periods[axis] * rounded(distance * (1 / rbf.periods[axis]))
        distance = distance * rbf.reciprocals[axis]
        store(out, i, load(start, i) - 0.5 * distance * distance)


@kernel
def _exponentiate(values: Vector, normalise: bool) -> float:
    """values <- exp(values), and return 1. Or, to normalise, a multiple of that and its sum.

    The multiple keeps the sum away from zero, however far away x is.
    """
    if not normalise:
        for i in range(0, len(values), LANES):
            store(values, i, exp(load(values, i)))
        return 1.0
    peaks, sums = load(values, 0), splat(0.0)
    for i in range(LANES, len(values), LANES):
        peaks = larger(peaks, load(values, i))
    peak = greatest(peaks)
    if not peak > _REMOTE:  # As a branch, this keeps the exponentials from waiting for the peak.
        for i in range(0, len(values), LANES):
            store(values, i, load(values, i) - peak)
    for i in range(0, len(values), LANES):
        exponent = load(values, i)
        bump = exp(exponent - 1e300 * larger(NEGLIGIBLE - exponent, 0.0))
        store(values, i, bump)
        sums += bump
    return float(total(sums))


@kernel
def rbf_centres(rbf: Any, x: Vector, work: Matrix, out: Vector) -> None:
    """Gaussians on any centres. `centres` is (axes, padded size); `padding` is 0 or -inf."""
    _add_exponents(rbf, x, 0, rbf.padding, out)
    for axis in range(1, len(rbf.centres)):
        _add_exponents(rbf, x, axis, out, out)
    scale(1.0 / _exponentiate(out, rbf.normalise), out, out)


@kernel
def _axis_bumps(rbf: Any, x: Vector, axis: int, out: Vector) -> float:
    _add_exponents(rbf, x, axis, rbf.padding[axis], out)
    return _exponentiate(out, rbf.normalise)


@kernel
def rbf_grid(rbf: Any, x: Vector, work: Matrix, out: Vector) -> None:
    """Gaussians on a grid, as the outer product of each axis's own. The last axis runs fastest."""
    axes, pitch = rbf.centres.shape
    if rbf.outline.size > 1:  # A small grid (see `grids`), whose axes lie after the first row.
        rows, divisor = stretch(work, work.shape[1], axes * pitch), 1.0
        for axis in range(axes):
            divisor *= _axis_bumps(rbf, x, axis, stretch(rows, axis * pitch, pitch))
        multiply_out(rbf.outline, rows, 1.0 / divisor, out)
        return
    bumps, product, spare, filled = work[0, :pitch], work[1], work[2], 1
    for axis in range(axes - 1, -1, -1):
        scale(1.0 / _axis_bumps(rbf, x, axis, bumps), bumps, bumps)
        if axis == axes - 1:
            copy(bumps, product[:pitch])
        else:
            outer(bumps[: rbf.counts[axis]], product[:filled], spare)
            product, spare = spare, product
        filled *= rbf.counts[axis]
    copy(product, out)


@kernel
def bearings(rbf: Any, x: Vector, work: Matrix, out: Vector) -> None:
    """A grid on (kind, squashed offset); or, within reach, one of two features after it."""
    fill(out, 0.0)
    if x[3]:
        out[rbf.near + (x[2] != 0)] = 1.0
        return
    shrink, point = 1.0 / (math.sqrt(x[0] * x[0] + x[1] * x[1]) + rbf.reach), work[0, -TILE:]
    point[0], point[1], point[2] = x[2], shrink * x[0], shrink * x[1]
    rbf_grid(rbf, point, work, out[: padded(rbf.near)])


@kernel
def cosines(waves: Any, x: Vector, work: Matrix, out: Vector) -> None:
    """out[i] <- amplitudes[i] * cos(phases[i] + x . frequencies[:, i])."""
    for i in range(0, len(out), LANES):
        angle = load(waves.phases, i)
        for axis in range(len(waves.frequencies)):
            angle += x[axis] * load(waves.frequencies[axis], i)
        store(work, i, angle)
    for i in range(len(waves.phases)):
        out[i] = waves.amplitudes[i] * sincos(clip(work[0, i], -1e9, 1e9))[1]


@kernel
def monomials(terms: Any, x: Vector, work: Matrix, out: Vector) -> None:
    """Each monomial is an earlier one, `parents[i]`, times the scaled x on `axes[i]`."""
    out[0] = 1.0
    for i in range(1, len(terms.parents)):
        axis = terms.axes[i]
        out[i] = out[terms.parents[i]] * ((x[axis] - terms.centre[axis]) * terms.reciprocals[axis])


@kernel
def tile_code(code: Any, x: Vector, work: Matrix, out: Vector) -> None:
    """A 1 for the tile that holds x in each tiling. `offsets` is (tilings, axes), in tiles."""
    fill(out, 0.0)
    for tiling in range(len(code.offsets)):
        index = tiling
        for axis in range(len(code.tiles)):
            cell = (x[axis] - code.low[axis]) * code.reciprocals[axis] + code.offsets[tiling, axis]
            index = index * code.tiles[axis] + (
                int(min(cell, code.tiles[axis] - 1)) if cell > 0 else 0
            )
        out[index] = 1.0


@kernel
def one_hot(code: Any, x: Vector, work: Matrix, out: Vector) -> None:
    """A single 1, for the combination of whole numbers in x."""
    index = 0
    for axis in range(len(code.counts)):
        value = x[axis] - code.start[axis]
        if not (0 <= value < code.counts[axis] and value == int(value)):
            raise ValueError("one-hot features got a value that is not a whole number in range")
        index = index * code.counts[axis] + int(value)
    fill(out, 0.0)
    out[index] = 1.0


user_map: Any = None  # `bind` supplies it.


def custom(params: Any, x: Vector, work: Matrix, out: Vector) -> None:
    """A user's `user_map(x, out)`, which gets zeros of the size that they declared."""
    fill(out, 0.0)
    user_map(x, out[: params.size])
