"""Public kernels on ordinary arrays of any size. They keep no state of their own."""

import numpy as np

from rankone.kernels import plain
from rankone.kernels.bands import BAND
from rankone.kernels.doors import door, expect
from rankone.kernels.elementary import exp
from rankone.kernels.inverse import Update, is_usable
from rankone.kernels.jit import Array, Matrix, Vector
from rankone.kernels.lanes import LANES, load, store
from rankone.kernels.vectors import assign, dot, magnitude


@door(reads={"u": 1, "v": 1}, writes={"inverse": 2}, allocates=True)
def sherman_morrison(inverse: Matrix, u: Vector, v: Vector) -> bool:
    """Turn `inverse` (n, n), the inverse of A, into that of A + u v^T, in place.

        inverse <- inverse - (inverse u)(v^T inverse) / (1 + v^T inverse u)

    Returns False, and changes nothing, if the denominator is zero to rounding or not finite.
    """
    size = len(inverse)
    expect("the number of columns of inverse", inverse.shape[1], size)
    expect("the size of u", len(u), size)
    expect("the size of v", len(v), size)
    matrix, work = np.ascontiguousarray(inverse), plain.workspace(inverse, 4)
    padded_u, padded_v, column, row = work[0], work[1], work[2], work[3]
    assign(u, padded_u)
    assign(v, padded_v)
    for i in range(0, size, BAND):
        plain.band_products(matrix, i, padded_u, column)
        plain.band_mixture(matrix, i, padded_v, row)
    denominator = 1.0 + dot(padded_v, column)
    if not is_usable(denominator, magnitude(padded_v, column)):
        return False
    plain.add_outer(matrix, -1.0 / denominator, column, row)
    plain.write_back(matrix, inverse)
    return True


@door(reads={"x": 1}, writes={"root": 2, "gain": 1}, dtypes=("float32", "float64"), allocates=True)
def update_root(root: Array, x: Array, gain: Array) -> Update:
    """Add x x^T to A, where root^T root is the inverse P of A, in place (Potter's form).

        f = root x,   gain = root^T f / (1 + f.f),   root <- root - f gain^T / (1 + 1 / sqrt(1 + f.f))

    P stays positive definite whatever the rounding, so `root` (n, n) may be float32, and the
    work is then done in float32. `gain` (n,) is written. A sample that is not finite is refused.
    """
    size = len(root)
    expect("the number of columns of root", root.shape[1], size)
    expect("the size of x", len(x), size)
    expect("the size of gain", len(gain), size)
    matrix, work = np.ascontiguousarray(root), plain.workspace(root, 3)
    sample, image, product = work[0], work[1], work[2]
    assign(x, sample)
    for i in range(0, size, BAND):
        plain.band_products(matrix, i, sample, image)
        plain.band_mixture(matrix, i, image, product)
    quadratic = 0.0
    for i in range(size):
        quadratic += image[i] * image[i]
    denominator = 1.0 + quadratic
    applied = is_usable(denominator, quadratic)
    for i in range(size):
        gain[i] = product[i] / denominator if applied else 0.0
    if applied:
        plain.add_outer(matrix, -1.0 / (denominator + np.sqrt(denominator)), image, product)
        plain.write_back(matrix, root)
    return Update(applied, denominator, quadratic)


@door(reads={"features": 1}, writes={"trace": 1})
def update_trace(trace: Vector, features: Vector, decay: float) -> None:
    """Accumulate in place: trace <- decay * trace + features (Zhong et al. 2018, Eq. 28)."""
    expect("the size of features", len(features), len(trace))
    for i in range(len(trace)):
        trace[i] = decay * trace[i] + features[i]


@door(reads={"x": 1, "centres": 2, "widths": 1}, writes={"out": 1}, allocates=True)
def rbf(x: Vector, centres: Matrix, widths: Vector, out: Vector) -> None:
    """out[i] <- exp(-1/2 sum_j ((x[j] - centres[i, j]) / widths[j])^2).

    `x` and `widths` are (k,), `centres` is (d, k) and `out` is (d,).
    """
    count, axes = centres.shape
    expect("the size of x", len(x), axes)
    expect("the size of widths", len(widths), axes)
    expect("the size of out", len(out), count)
    work = np.zeros(count + LANES)
    for j in range(axes):
        position, reciprocal = np.float64(x[j]), 1.0 / np.float64(widths[j])
        for i in range(count):
            distance = (position - centres[i, j]) * reciprocal
            work[i] -= 0.5 * distance * distance
    for i in range(0, count, LANES):
        store(work, i, exp(load(work, i)))
    assign(work[:count], out)
