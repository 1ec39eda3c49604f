"""The Sherman-Morrison update of a tiled inverse (Zhong et al. 2018, Eq. 30).

For P, the inverse of A, adding  weight * u v^T  to A gives

    denominator = 1 + weight * v^T P u,   gain = weight * P u / denominator,   P <- P - gain v^T P.

Vectors are padded (see `vectors`). `tracking` has the checked forms for ordinary arrays.
"""

from typing import NamedTuple

import numpy as np

from rankone.kernels import tiled
from rankone.kernels.jit import Vector, Wide, kernel
from rankone.kernels.tiled import Tiled
from rankone.kernels.vectors import dot, fill, magnitude, scale

ROUNDING = 8 * 2.0**-52
NO_FLOOR = -np.inf


class Inverse(NamedTuple):
    matrix: Tiled
    gain: Wide  # Of the last update; zero if that was refused.
    row: Wide  # Scratch.


class Update(NamedTuple):
    """What an update found. `quadratic` is v^T P u, with P as it was before."""

    applied: bool
    denominator: float
    quadratic: float


def holding(matrix: Tiled) -> Inverse:
    """An inverse that starts as `matrix`."""
    return Inverse(matrix, np.zeros_like(matrix.right), np.zeros_like(matrix.right))


@kernel
def is_usable(denominator: float, terms: float) -> bool:
    """Whether a denominator is finite, and more than the rounding error of its `terms`' sum."""
    return bool(ROUNDING * (1.0 + terms) < abs(denominator) < np.inf)


@kernel
def _refuse(inverse: Inverse) -> None:
    fill(inverse.gain, 0.0)
    tiled.add_nothing(inverse.matrix)


@kernel
def update(inverse: Inverse, u: Vector, v: Vector, floor: float, form: int = tiled.FULL) -> Update:
    """Add u v^T, unless the denominator is zero to rounding, or at most `floor`."""
    tiled.products(inverse.matrix, u, v, inverse.gain, inverse.row, form)
    quadratic = dot(v, inverse.gain)
    denominator = 1.0 + quadratic
    applied = denominator > floor and is_usable(denominator, magnitude(v, inverse.gain))
    if applied:
        scale(1.0 / denominator, inverse.gain, inverse.gain)
        tiled.add_outer(inverse.matrix, -1.0, inverse.gain, inverse.row)
    else:
        _refuse(inverse)
    return Update(applied, denominator, quadratic)


@kernel
def update_symmetric(inverse: Inverse, x: Vector, weight: float) -> Update:
    """Add weight * x x^T to a symmetric matrix, unless the denominator is zero to rounding."""
    tiled.symmetric_product(inverse.matrix, x, inverse.gain, inverse.row)
    quadratic = dot(x, inverse.gain)
    denominator = 1.0 + weight * quadratic
    applied = is_usable(denominator, abs(weight * quadratic))
    if applied:
        tiled.add_square(inverse.matrix, -weight / denominator, inverse.gain)
        scale(weight / denominator, inverse.gain, inverse.gain)
    else:
        _refuse(inverse)
    return Update(applied, denominator, quadratic)
