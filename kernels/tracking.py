"""The fast Sherman-Morrison update, for other people's code: an inverse that keeps its state.

It is the learners' own update, with checks, for ordinary vectors of any size. The state is one
float64 array, so it passes cheaply through Python, njit and prange, and NumPy can save it. A
batch has one such row for each run.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rankone.kernels import inverse as core
from rankone.kernels import tiled
from rankone.kernels.batch import replicate
from rankone.kernels.doors import door, expect
from rankone.kernels.inverse import NO_FLOOR, Inverse, Update
from rankone.kernels.jit import Array, Matrix, Vector, inlined, kernel
from rankone.kernels.lanes import TILE, padded
from rankone.kernels.tiled import Tiled
from rankone.kernels.vectors import assign

# The array holds a tile of these numbers, then six padded vectors, then the matrix's tiles.
_SIZE, _SYMMETRIC, _SCALE, _SHIFT, _LENGTH = range(5)
_VECTORS = 6


class _Parts(NamedTuple):
    inverse: Inverse
    u: Vector
    v: Vector


@inlined
def _parts(tracked: Vector) -> _Parts:
    width, rest = padded(int(tracked[_SIZE])), tracked[TILE:]
    left, right, gain = rest[:width], rest[width : 2 * width], rest[2 * width : 3 * width]
    row, u, v = (
        rest[3 * width : 4 * width],
        rest[4 * width : 5 * width],
        rest[5 * width : 6 * width],
    )
    scale, shift, size = tracked[_SCALE:], tracked[_SHIFT:], tracked[_SIZE:]
    matrix = Tiled(rest[_VECTORS * width :], left, right, scale, shift, size)
    return _Parts(Inverse(matrix, gain, row), u, v)


def track_inverse(start: ArrayLike, *, symmetric: bool = False, runs: int | None = None) -> Array:
    """Track an inverse that starts as the (n, n) array `start`, such as `np.eye(n) / ridge`.

    A `symmetric` one takes half the memory and time, and only `update_symmetric`. With `runs`,
    the result has a row for each run: give the batch forms all of it, or the others one row.
    """
    dense = np.asarray(start, np.float64)
    if dense.ndim != 2 or dense.shape[0] != dense.shape[1] or not dense.size:
        raise ValueError(f"start must be a square matrix, but its shape is {dense.shape}")
    if not np.isfinite(dense).all():
        raise ValueError("start holds a NaN or an infinity")
    if symmetric and not np.allclose(dense, dense.T, rtol=0, atol=1e-9 * np.abs(dense).max()):
        raise ValueError("start is not symmetric")
    if runs is not None and runs < 1:
        raise ValueError(f"runs must be at least 1, not {runs}")
    matrix = tiled.from_dense((dense + dense.T) / 2 if symmetric else dense, symmetric)
    one = np.concatenate([np.zeros(TILE + _VECTORS * len(matrix.right)), matrix.tiles])
    one[[_SIZE, _SYMMETRIC, _SCALE, _LENGTH]] = len(dense), symmetric, 1.0, len(one)
    return replicate(one, 1)[0] if runs is None else replicate(one, runs)


def to_array(tracked: Array) -> Matrix:
    """A copy of the inverse as an ordinary array: (n, n), or (runs, n, n) for a batch."""
    if tracked.ndim == 2:
        return np.array([to_array(one) for one in tracked])
    _check_origin(tracked)
    return tiled.to_dense(_parts(tracked).inverse.matrix, bool(tracked[_SYMMETRIC]))


@kernel
def _check_origin(tracked: Vector) -> None:
    if len(tracked) < TILE or tracked[_LENGTH] != len(tracked) or tracked.strides[0] != 8:
        raise ValueError("the tracked inverse must be an array that track_inverse made, or a copy")


@kernel
def _check(tracked: Vector, symmetric: bool, u: Vector, v: Vector, gain: Vector) -> None:
    _check_origin(tracked)
    if tracked[_SYMMETRIC] and not symmetric:
        raise ValueError("an inverse tracked with symmetric=True takes only the symmetric update")
    if symmetric and not tracked[_SYMMETRIC]:
        raise ValueError("the symmetric update needs an inverse tracked with symmetric=True")
    expect("the size of the sample", len(u), int(tracked[_SIZE]))
    expect("the size of v", len(v), len(u))
    expect("the size of gain", len(gain), len(u))


@door(reads={"u": 1, "v": 1}, writes={"tracked": 1, "gain": 1})
def update_inverse(tracked: Vector, u: Vector, v: Vector, gain: Vector) -> Update:
    """Turn the tracked inverse P of A into that of A + u v^T, and write gain <- P u / denominator.

    All three vectors are (n,). Returns (applied, denominator, v^T P u), with the old P. If the
    denominator, 1 + v^T P u, is zero to rounding or not finite, P stays and the gain is zero.
    """
    _check(tracked, False, u, v, gain)
    parts = _parts(tracked)
    assign(u, parts.u)
    assign(v, parts.v)
    result = core.update(parts.inverse, parts.u, parts.v, NO_FLOOR)
    assign(parts.inverse.gain[: len(gain)], gain)
    return result


@door(reads={"x": 1}, writes={"tracked": 1, "gain": 1})
def update_symmetric(tracked: Vector, x: Vector, weight: float, gain: Vector) -> Update:
    """Like `update_inverse`, for A + weight * x x^T. Returns (applied, denominator, x^T P x).

    The denominator is 1 + weight * x^T P x, and gain <- weight * P x / denominator.
    """
    _check(tracked, True, x, x, gain)
    parts = _parts(tracked)
    assign(x, parts.u)
    result = core.update_symmetric(parts.inverse, parts.u, weight)
    assign(parts.inverse.gain[: len(gain)], gain)
    return result


@inlined
def _results(batch: Matrix, first: Array, second: Array, gains: Matrix) -> Any:
    """Arrays for each run's result, once the numbers of rows agree."""
    expect("the number of rows of the samples", len(first), len(batch))
    expect("the number of rows of v or of weights", len(second), len(batch))
    expect("the number of rows of gains", len(gains), len(batch))
    return np.empty(len(batch), np.bool_), np.empty(len(batch)), np.empty(len(batch))


@door(reads={"u": 2, "v": 2}, writes={"batch": 2, "gains": 2}, allocates=True)
def update_inverse_batch(batch: Matrix, u: Matrix, v: Matrix, gains: Matrix) -> Update:
    """`update_inverse` for each run: the arrays are (runs, n), and the result's fields (runs,)."""
    applied, denominator, quadratic = _results(batch, u, v, gains)
    for i in range(len(batch)):
        applied[i], denominator[i], quadratic[i] = update_inverse(batch[i], u[i], v[i], gains[i])
    return Update(applied, denominator, quadratic)


@door(reads={"x": 2, "weights": 1}, writes={"batch": 2, "gains": 2}, allocates=True)
def update_symmetric_batch(batch: Matrix, x: Matrix, weights: Vector, gains: Matrix) -> Update:
    """`update_symmetric` for each run: `weights` is (runs,), and the other arrays (runs, n)."""
    applied, denominator, quadratic = _results(batch, x, weights, gains)
    for i in range(len(batch)):
        result = update_symmetric(batch[i], x[i], weights[i], gains[i])
        applied[i], denominator[i], quadratic[i] = result
    return Update(applied, denominator, quadratic)
