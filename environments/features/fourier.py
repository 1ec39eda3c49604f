"""Cosine features: the Fourier basis, and random Fourier features."""

import math

import numpy as np
from numpy.typing import ArrayLike

from rankone.environments import checks
from rankone.environments.features.base import FeatureMap, box, checked_size, pad, per_axis
from rankone.environments.records import record
from rankone.kernels import features
from rankone.kernels.jit import Array, Matrix, Vector
from rankone.kernels.random import normal, streams, uniform


def _waves(frequencies: Matrix, phases: Vector, amplitude: float) -> Array:
    amplitudes = pad(np.full(len(phases), amplitude))
    return record(frequencies=pad(frequencies.T), phases=pad(phases), amplitudes=amplitudes)


class Fourier(FeatureMap):
    """cos(pi c . s) for each c in {0, ..., order}^inputs, where s is x scaled to [0, 1].

    The basis is that of Konidaris, Osentoski and Thomas (2011). The last axis runs fastest.
    """

    kind, kernel = "fourier", features.cosines

    def __init__(self, low: ArrayLike, high: ArrayLike, order: int = 3) -> None:
        lower, upper = box(low, high)
        order = checks.whole("order", order, 0)
        size = checked_size((order + 1) ** len(lower))
        multiples = np.indices((order + 1,) * len(lower)).reshape(-1, size).T
        frequencies = math.pi * multiples / (upper - lower)
        params = _waves(frequencies, -frequencies @ lower, 1.0)
        super().__init__(len(lower), size, params, low=lower, high=upper, order=order)


class RandomFourier(FeatureMap):
    """sqrt(2 / size) cos(w . x + b), with w and b drawn from `seed` (Rahimi and Recht 2007).

    Dot products of these features approach a Gaussian kernel with the given `widths`. The first
    feature is a constant.
    """

    kind, kernel = "random-fourier", features.cosines

    def __init__(self, inputs: int, size: int, widths: ArrayLike = 1.0, *, seed: int = 0) -> None:
        inputs, size = checks.whole("inputs", inputs), checked_size(checks.whole("size", size))
        width, seed = per_axis("widths", widths, inputs), checks.whole("seed", seed, 0)
        if (width <= 0).any():
            raise ValueError(f"widths must be above 0, not {width}")
        # Our own streams, because a saved map is drawn again and NumPy's may change.
        stream = streams(seed, [0])[0]
        draws = np.array([normal(stream) for _ in range(size * inputs)]).reshape(size, inputs)
        phases = np.array([uniform(stream, -math.pi, math.pi) for _ in range(size)])
        draws[0], phases[0] = 0.0, 0.0
        params = _waves(draws / width, phases, math.sqrt(2 / size))
        super().__init__(inputs, size, params, widths=width, seed=seed)
        self._arguments |= {"inputs": inputs, "size": size}
