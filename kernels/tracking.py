"""The fast Sherman-Morrison update, for other people's code: an inverse that keeps its state.

It is the learners' own update, with checks, for ordinary vectors of any size.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rankone.kernels import inverse as core
from rankone.kernels import tiled
from rankone.kernels.batch import replicate, take
from rankone.kernels.doors import door, expect
from rankone.kernels.inverse import NO_FLOOR, Inverse, Update
from rankone.kernels.jit import Array, Matrix, Vector, kernel
from rankone.kernels.vectors import assign


class TrackedInverse(NamedTuple):
    """An inverse in the fast layout. Its fields are private; `to_array` reads it."""

    inverse: Inverse
    u: Vector
    v: Vector
    symmetric: Array


def track_inverse(
    start: ArrayLike, *, symmetric: bool = False, runs: int | None = None
) -> TrackedInverse:
    """Track an inverse that starts as the (n, n) array `start`, such as `np.eye(n) / ridge`.

    A `symmetric` one takes half the memory and time, and only `update_symmetric`. With `runs`,
    the result is a batch of that many copies, for the batch forms and for `take`.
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
    if symmetric:
        dense = (dense + dense.T) / 2
    inverse = core.holding(tiled.from_dense(dense, symmetric))
    one = TrackedInverse(inverse, inverse.gain, inverse.gain, np.full(1, symmetric))
    return take(replicate(one, 1), 0) if runs is None else replicate(one, runs)


def to_array(tracked: TrackedInverse) -> Matrix:
    """A copy of the inverse as an ordinary array: (n, n), or (runs, n, n) for a batch."""
    if tracked.u.ndim == 2:
        return np.array([to_array(take(tracked, run)) for run in range(len(tracked.u))])
    return tiled.to_dense(tracked.inverse.matrix, bool(tracked.symmetric[0]))


@kernel
def _check(tracked: TrackedInverse, symmetric: bool, u: Array, v: Array, gain: Array) -> None:
    if tracked.symmetric[0] and not symmetric:
        raise ValueError("an inverse tracked with symmetric=True takes only the symmetric update")
    if symmetric and not tracked.symmetric[0]:
        raise ValueError("the symmetric update needs an inverse tracked with symmetric=True")
    size = tracked.inverse.matrix.size[0]
    expect("the size of the sample", u.shape[-1], size)
    expect("the size of v", v.shape[-1], size)
    expect("the size of gain", gain.shape[-1], size)


@kernel
def _general(tracked: TrackedInverse, u: Array, v: Array, gain: Vector) -> Update:
    assign(u, tracked.u)
    assign(v, tracked.v)
    result = core.update(tracked.inverse, tracked.u, tracked.v, NO_FLOOR)
    assign(tracked.inverse.gain[: len(gain)], gain)
    return result


@kernel
def _symmetric(tracked: TrackedInverse, x: Array, weight: float, gain: Vector) -> Update:
    assign(x, tracked.u)
    result = core.update_symmetric(tracked.inverse, tracked.u, weight)
    assign(tracked.inverse.gain[: len(gain)], gain)
    return result


@door(reads={"u": 1, "v": 1}, writes={"gain": 1})
def update_inverse(tracked: TrackedInverse, u: Vector, v: Vector, gain: Vector) -> Update:
    """Turn the tracked inverse P of A into that of A + u v^T, and write gain <- P u / denominator.

    All three vectors are (n,). Returns (applied, denominator, v^T P u), with the old P. If the
    denominator, 1 + v^T P u, is zero to rounding or not finite, P stays and the gain is zero.
    """
    _check(tracked, False, u, v, gain)
    return _general(tracked, u, v, gain)


@door(reads={"x": 1}, writes={"gain": 1})
def update_symmetric(tracked: TrackedInverse, x: Vector, weight: float, gain: Vector) -> Update:
    """Like `update_inverse`, for A + weight * x x^T. Returns (applied, denominator, x^T P x).

    The denominator is 1 + weight * x^T P x, and gain <- weight * P x / denominator.
    """
    _check(tracked, True, x, x, gain)
    return _symmetric(tracked, x, weight, gain)


@kernel
def _check_rows(batch: TrackedInverse, first: Array, second: Array, gains: Array) -> None:
    expect("the number of rows of the samples", len(first), len(batch.u))
    expect("the number of rows of v or of weights", len(second), len(batch.u))
    expect("the number of rows of gains", len(gains), len(batch.u))


@door(reads={"u": 2, "v": 2}, writes={"gains": 2}, allocates=True)
def update_inverse_batch(batch: TrackedInverse, u: Matrix, v: Matrix, gains: Matrix) -> Any:
    """`update_inverse` for each run: the arrays are (runs, n), and the result's fields (runs,)."""
    _check_rows(batch, u, v, gains)
    _check(take(batch, 0), False, u, v, gains)
    applied, denominator, quadratic = np.empty(len(u), np.bool_), np.empty(len(u)), np.empty(len(u))
    for run in range(len(u)):
        result = _general(take(batch, run), u[run], v[run], gains[run])
        applied[run], denominator[run], quadratic[run] = result
    return Update(applied, denominator, quadratic)  # type: ignore[arg-type]


@door(reads={"x": 2, "weights": 1}, writes={"gains": 2}, allocates=True)
def update_symmetric_batch(batch: TrackedInverse, x: Matrix, weights: Vector, gains: Matrix) -> Any:
    """`update_symmetric` for each run: `weights` is (runs,), and the other arrays (runs, n)."""
    _check_rows(batch, x, weights, gains)
    _check(take(batch, 0), True, x, x, gains)
    applied, denominator, quadratic = np.empty(len(x), np.bool_), np.empty(len(x)), np.empty(len(x))
    for run in range(len(x)):
        result = _symmetric(take(batch, run), x[run], weights[run], gains[run])
        applied[run], denominator[run], quadratic[run] = result
    return Update(applied, denominator, quadratic)  # type: ignore[arg-type]
