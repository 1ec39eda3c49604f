"""Value iteration on the grid.

A backup lands between nodes. It is shared among the corners of one simplex of the cell (Kuhn's
triangulation, mirrored in every other cell), so it reads axes + 1 nodes and not 2^axes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rankone.kernels.jit import Array, Matrix, Vector, entry, kernel
from rankone.kernels.lanes import LANES, load, store
from rankone.kernels.lsvi.blocks import BLOCK, block, row
from rankone.kernels.lsvi.lookups import looked_up, widened
from rankone.kernels.lsvi.model import gather
from rankone.kernels.lsvi.state import Plan
from rankone.kernels.lsvi.values import imagine, locate, rest_value
from rankone.kernels.registers import prefetch
from rankone.kernels.strides import strides
from rankone.kernels.vectors import fill

_GREEDY_EVERY = 8  # The sweeps between keep each node's action.
_AHEAD = 256  # Nodes. The tables of a large grid do not fit in the cache.


class Backups(NamedTuple):
    """What each candidate does at each node."""

    rewards: Matrix  # (candidates, nodes)
    corners: Array  # (candidates, axes + 1, nodes) uint16
    weights: Array  # (candidates, axes + 1, nodes) float32
    floor: Vector  # (nodes,) The most that the linear feedback gives, now or after one backup.


class Blur(NamedTuple):
    """The model's noise: each pass mixes a node with two others along one axis."""

    neighbours: Array  # (passes, 2, nodes) uint16
    shares: Vector  # (passes,) Of each of the two.


@kernel
def _share(plan: Plan, x: Matrix, count: int, corners: Array, weights: Array, at: int) -> None:
    """Write the simplex round each of `count` points, from column `at` on."""
    axes, grid, size = plan.axes, plan.grid, plan.axes.count[0]
    shares, moves, nodes, stride = block(), block(), row(), 1.0
    fill(nodes, 0.0)
    for k in range(size - 1, -1, -1):
        for i in range(BLOCK):
            first, second, weight = locate(axes, grid, k, x[k, i])
            odd = first & 1
            nodes[i] += stride * (second if odd else first)
            moves[k, i] = stride * (first - second if odd else second - first)
            shares[k, i] = 1.0 - weight if odd else weight
        stride *= grid.counts[k]
    for end in range(size - 1, 0, -1):  # Sort each point's axes by their share, largest first.
        for k in range(end):
            for i in range(BLOCK):
                a, b, c, d = shares[k, i], shares[k + 1, i], moves[k, i], moves[k + 1, i]
                shares[k, i], shares[k + 1, i] = (b if a < b else a), (a if a < b else b)
                moves[k, i], moves[k + 1, i] = (d if a < b else c), (c if a < b else d)
    fill(shares[size], 0.0)
    fill(moves[size], 0.0)
    for k in range(size + 1):
        corner, part = corners[k, at:], weights[k, at:]
        for i in range(count):
            corner[i] = np.int32(nodes[i])
            part[i] = (shares[k - 1, i] if k else 1.0) - shares[k, i]
            nodes[i] += moves[k, i]


@entry
def tabulate(plan: Plan, parts: Array, nodes: Matrix, out: Backups) -> None:
    """Fill `out` by rolling the model from `nodes`, (n, axes)."""
    axes, start, x, u, rewards = plan.axes, block(), block(), block(), row()
    discount = plan.grid.discount[0] ** plan.grid.hold[0]
    for first in range(0, len(nodes), BLOCK):
        count, floor = gather(nodes, first, start), out.floor[first:]
        for i in range(count):
            floor[i] = rest_value(axes, plan.rest, start, i)
        for a in range(len(plan.candidates)):
            for k in range(axes.count[0]):
                for i in range(BLOCK):
                    x[k, i] = start[k, i]
            for j in range(len(parts)):
                fill(u[j], plan.candidates[a, j])
            imagine(plan, parts, x, u, count, rewards)
            _share(plan, x, count, out.corners[a], out.weights[a], first)
            for i in range(count):
                out.rewards[a, first + i] = rewards[i]
                resting = rest_value(axes, plan.rest, x, i)
                if resting > -math.inf:
                    floor[i] = max(floor[i], rewards[i] + discount * resting)


@kernel
def _back_up(rewards: Vector, corners: Array, weights: Array, later: Vector, out: Vector) -> None:
    size = len(out)
    whole = size - size % LANES
    for j in strides(whole, LANES):
        sums = load(rewards, j)
        for at in strides(corners.size, size):
            prefetch(weights, at + j + _AHEAD)
            prefetch(corners, at + j + _AHEAD)
            sums += widened(weights, at + j) * looked_up(later, corners, at + j)
        store(out, j, sums)
    for j in range(whole, size):
        out[j] = rewards[j]
        for c in range(len(corners)):
            out[j] += weights[c, j] * later[corners[c, j]]


@kernel
def _blur(blur: Blur, values: Vector, spare: Vector) -> None:
    whole = len(values) - len(values) % LANES
    for p in range(len(blur.shares)):
        below, above, share = blur.neighbours[p, 0], blur.neighbours[p, 1], blur.shares[p]
        for j in strides(whole, LANES):
            store(spare, j, looked_up(values, below, j) + looked_up(values, above, j))
        for j in range(whole, len(values)):
            spare[j] = values[below[j]] + values[above[j]]
        for j in range(len(values)):
            values[j] += share * (spare[j] - 2.0 * values[j])


@entry
def iterate(
    backups: Backups, blur: Blur, arrival: Any, discount: float, limits: Any, values: Vector
) -> None:
    """Improve `values` in place by modified policy iteration.

    `arrival` is (going, gain): a node is worth gain + going * its best backup. The values that
    are left are those of aiming at each node, so they allow for the noise. `limits` is (sweeps,
    tolerance): it stops early once a greedy sweep changes all nodes alike, to that tolerance.
    """
    (going, gain), (sweeps, tolerance), size = arrival, limits, len(values)
    later, worth, best = np.empty(size), np.empty(size), np.empty(size)
    chosen, held, rewards = np.zeros(size, np.int64), np.full(size, -1), np.empty(size)
    corners, weights = np.empty_like(backups.corners[0]), np.empty_like(backups.weights[0])
    for sweep in range(sweeps):
        for j in range(size):
            later[j] = discount * values[j]
        if sweep % _GREEDY_EVERY:
            _back_up(rewards, corners, weights, later, best)
        else:
            for a in range(len(backups.rewards)):
                _back_up(backups.rewards[a], backups.corners[a], backups.weights[a], later, worth)
                for j in range(size):
                    better = a == 0 or worth[j] > best[j]
                    best[j] = worth[j] if better else best[j]
                    chosen[j] = a if better else chosen[j]
            for j in range(size):
                if chosen[j] != held[j]:
                    held[j], rewards[j] = chosen[j], backups.rewards[chosen[j], j]
                    for c in range(len(corners)):
                        corners[c, j] = backups.corners[chosen[j], c, j]
                        weights[c, j] = backups.weights[chosen[j], c, j]
        for j in range(size):
            values[j] = gain[j] + going[j] * max(best[j], backups.floor[j])
        _blur(blur, values, worth)
        if sweep % _GREEDY_EVERY == 0:
            least, most = math.inf, -math.inf
            for j in range(size):
                change = discount * values[j] - later[j]
                least, most = min(least, change), max(most, change)
            if most - least <= tolerance:
                break
