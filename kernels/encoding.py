"""The features of many observations at once, written as rows."""

import numpy as np

from rankone.kernels.batch import take
from rankone.kernels.jit import Matrix, Vector
from rankone.kernels.lanes import TILE
from rankone.kernels.pointers import Routine, call
from rankone.kernels.vectors import assign, dot, fill, is_sound


def spare_rows(count: int, width: int) -> int:
    """How many rows of `width` past `count` points an encoder may write to."""
    return -count % TILE + (TILE if width % TILE else 0)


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
