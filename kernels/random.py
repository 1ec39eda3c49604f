"""Random streams, one per run: xoshiro256++ (Blackman and Vigna 2021).

A stream is four uint64, changed in place by each draw. Draws are for compiled code, and work
from Python too.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rankone.kernels.jit import Vector, kernel

Stream = NDArray[np.uint64]


def streams(seed: int, runs: ArrayLike, purpose: int = 0) -> Stream:
    """A stream for each index in `runs`, shape (len(runs), 4).

    It depends on the seed, the index and the purpose alone. The four words are SplitMix64
    hashes (Steele, Lea and Flood 2014) of the index, under keys drawn from the other two.
    """
    keys = np.random.SeedSequence(seed, spawn_key=(purpose,)).generate_state(4, np.uint64)
    words = keys + np.asarray(runs, np.uint64)[:, None] * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        words = (words ^ words >> np.uint64(shift)) * np.uint64(factor)
    return words


@kernel
def _rotate(word: np.uint64, count: int) -> np.uint64:
    return word << np.uint64(count) | word >> np.uint64(64 - count)


@kernel
def bits(stream: Stream) -> np.uint64:
    """The next 64 random bits."""
    a, b, c, d = stream[0], stream[1], stream[2], stream[3]
    stream[0], stream[1] = a ^ d ^ b, b ^ c ^ a
    stream[2], stream[3] = c ^ a ^ b << np.uint64(17), _rotate(d ^ b, 45)
    return np.add(_rotate(np.add(a, d), 23), a)  # type: ignore[no-any-return]


@kernel
def _fraction(word: np.uint64) -> float:
    return float(np.int64(word >> np.uint64(11))) * 2.0**-53


@kernel
def uniform(stream: Stream, low: float, high: float) -> float:
    """A draw from [low, high)."""
    return low + (high - low) * _fraction(bits(stream))


@kernel
def integer(stream: Stream, count: int) -> int:
    """A draw from 0, ..., count - 1."""
    return int(_fraction(bits(stream)) * count)


def _ziggurat_edges(tail: float, area: float) -> Vector:
    edges = [area / math.exp(-0.5 * tail**2), tail]
    while len(edges) < 256:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-0.5 * edges[-1] ** 2))))
    return np.array([*edges, 0.0])


_TAIL = 3.6541528853610088
_EDGES = _ziggurat_edges(_TAIL, 0.00492867323399)
_HEIGHTS = np.exp(-0.5 * _EDGES**2)


@kernel
def normal(stream: Stream) -> float:
    """A standard normal draw, by a ziggurat of 256 layers (Marsaglia and Tsang 2000)."""
    while True:
        word = bits(stream)
        layer = np.int64(word & np.uint64(255))
        x: float = (2.0 * _fraction(word) - 1.0) * _EDGES[layer]
        if abs(x) < _EDGES[layer + 1]:
            return x
        if layer == 0:
            while True:
                beyond = -math.log(1.0 - _fraction(bits(stream))) / _TAIL
                if -2.0 * math.log(1.0 - _fraction(bits(stream))) > beyond * beyond:
                    return math.copysign(_TAIL + beyond, x)
        if uniform(stream, _HEIGHTS[layer], _HEIGHTS[layer + 1]) < math.exp(-0.5 * x * x):
            return x
