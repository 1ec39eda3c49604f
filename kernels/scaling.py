"""Scaling for observation axes that have no bounds, whose units only data can tell.

A run first acts for a few steps without learning, to measure each such axis. From then on the
axis is squashed into (-1, 1), by z / sqrt(1 + z^2) with z = (x - mean) / (2 * deviation).
"""

import math
from typing import NamedTuple

import numpy as np

from rankone.kernels.jit import Array, Fixed, Vector, kernel

WARM_UP = 200
_DEVIATIONS = 2.0


class Scaling(NamedTuple):
    free: Fixed  # (axes,) Whether each axis is scaled.
    mean: Vector
    squares: Vector  # Of deviations from the mean.
    width: Vector
    remaining: Array  # (1,) Steps of warm-up.


def initial(free: Array) -> Scaling:
    """The state before any data. With no `free` axis there is no warm-up."""
    zeros = np.zeros(len(free))
    return Scaling(free, zeros, zeros, zeros + 1.0, np.full(1, WARM_UP * free.any()))


@kernel
def measure(scaling: Scaling, observation: Vector) -> None:
    """Add an observation to the warm-up's statistics (Welford 1962)."""
    scaling.remaining[0] -= 1
    count = WARM_UP - scaling.remaining[0]
    for i in range(len(observation)):
        change = observation[i] - scaling.mean[i]
        scaling.mean[i] += change / count
        scaling.squares[i] += change * (observation[i] - scaling.mean[i])
        deviation = math.sqrt(scaling.squares[i] / count)
        scaling.width[i] = _DEVIATIONS * deviation or abs(scaling.mean[i]) or 1.0


@kernel
def apply(scaling: Scaling, observation: Vector, out: Vector) -> None:
    """out <- the observation, with its free axes squashed."""
    for i in range(len(observation)):
        out[i] = observation[i]
        if scaling.free[i]:
            offset, width = observation[i] - scaling.mean[i], scaling.width[i]
            out[i] = offset / math.sqrt(width * width + offset * offset)
