"""The planning grid, and what the steps say about each of its nodes."""

import functools
import math

import numpy as np

from rankone.algorithms.lsvi.experience import Experience
from rankone.kernels.jit import Array, Matrix, Vector
from rankone.kernels.lsvi.iteration import Blur
from rankone.kernels.lsvi.state import AXIS_NODES


@functools.lru_cache(maxsize=256)
def _falloff(count: int, wraps: bool, width: float | None) -> Matrix:
    """Between each two nodes of an axis: a Gaussian `width` cells wide, or a steep exponential."""
    apart = np.abs(np.subtract.outer(*[np.arange(count)] * 2))
    apart = np.minimum(apart, count - apart) if wraps else apart
    return np.asarray(np.exp(-3.0 * apart if width is None else -0.5 * (apart / width) ** 2))


class Lattice:
    """Evenly spaced nodes over the box of `data`. A field has a number for each node, and `shape`."""

    def __init__(self, data: Experience, room: int) -> None:
        self.low, self.angles, self.whole = data.low, data.angles, data.whole
        width, counts = data.high - data.low, np.zeros(len(data.low), np.int64)
        wanted = np.where(data.whole, width + 1, AXIS_NODES)
        for done, k in enumerate(np.argsort(wanted, kind="stable")):
            counts[k] = min(wanted[k], int(room ** (1 / (len(counts) - done)) + 1e-9))
            if data.angles[k] and counts[k] > 8:  # An even count has nodes at both 0 and pi.
                counts[k] -= counts[k] % 2
            room //= counts[k]
        self.counts, self.shape, self.size = counts, tuple(counts.tolist()), int(counts.prod())
        self.spacing = width / (counts - 1 + data.angles)

    def nodes(self) -> Matrix:
        """Each node's state."""
        steps = np.indices(self.shape).reshape(len(self.shape), -1).T
        return np.ascontiguousarray(self.low + self.spacing * steps)

    def cells(self, states: Matrix) -> Array:
        """The nearest node to each of `states` in the box, as (axes, n) indices."""
        return np.asarray(
            np.rint((states - self.low) / self.spacing).astype(np.int64) % self.counts
        ).T

    def total(self, cells: Array, weights: Vector | None = None) -> Array:
        """The field that sums `weights`, or counts, at `cells`."""
        flat = np.ravel_multi_index(tuple(cells), self.shape)
        return np.bincount(flat, weights, self.size).reshape(self.shape).astype(np.float64)

    def _mixed(self, field: Array, kernels: list[Matrix]) -> Vector:
        for kernel in kernels:  # Each turn works on the first axis, and moves it to the end.
            field = field.reshape(len(kernel), -1).T @ kernel
        return field.ravel()

    def nearby(self, field: Array, radius: float) -> Vector:
        """The sum of `field` round each node, by a Gaussian `radius` of the box wide."""
        widths = np.maximum(radius * self.counts, np.where(self.whole, 0.3, 0.6))
        return self._mixed(field, list(map(_falloff, self.shape, self.angles, widths)))

    def filled(self, sums: Array, counts: Array, axes: tuple[int, ...]) -> Vector:
        """The mean in each node's cell, or else in the nearest that have one. Only `axes` count."""
        others = tuple(k for k in range(len(self.shape)) if k not in axes)
        sums, counts = sums.sum(others, keepdims=True), counts.sum(others, keepdims=True)
        known, means = (counts > 0) * 1.0, sums / np.maximum(counts, 1e-9)
        kernels = [_falloff(self.shape[k], self.angles[k], None) for k in axes]
        guesses = self._mixed(means, kernels) / self._mixed(known, kernels)
        return np.broadcast_to(
            np.where(known, means, guesses.reshape(sums.shape)), self.shape
        ).flatten()

    def blur(self, deviations: Vector) -> Blur:
        """Passes that spread a node by these standard deviations."""
        index, neighbours, shares = np.arange(self.size).reshape(self.shape), [], []
        for k, cells in enumerate(np.minimum(deviations / self.spacing, self.counts)):
            if cells > 0.1 and self.shape[k] > 2:
                reach, at = math.ceil(math.sqrt(2) * cells), np.arange(self.shape[k])
                shares.append(0.5 * (cells / reach) ** 2)
                # The model of a count already allows for its bounds, so noise must not move its mean.
                moves = np.minimum(reach, np.minimum(at, at[::-1])) if self.whole[k] else reach
                ends = np.array([at - moves, at + moves])
                ends = ends % len(at) if self.angles[k] else ends.clip(0, len(at) - 1)
                neighbours.append([index.take(end, k) for end in ends])
        return Blur(np.array(neighbours, np.uint16).reshape(-1, 2, self.size), np.array(shares))
