"""Reading a plan: values between the nodes, the resting point, and a backup's rollout."""

import math

import numpy as np

from rankone.kernels.actions import REAL
from rankone.kernels.elementary import clip, wrap
from rankone.kernels.jit import Array, Matrix, Vector, kernel, routine
from rankone.kernels.lsvi.blocks import BLOCK, block, long_row, row
from rankone.kernels.lsvi.model import moved, predict
from rankone.kernels.lsvi.state import Axes, Grid, Plan, Rest


@kernel
def locate(axes: Axes, grid: Grid, k: int, x: float) -> tuple[int, int, float]:
    """The two nodes round `x` on axis `k`, and the weight of the second."""
    count, position = grid.counts[k], (x - grid.low[k]) / grid.spacing[k]
    last = count if axes.turn[k] else count - 1
    position = min(position, float(last)) if position > 0.0 else 0.0
    first = min(int(position), last - 1)
    return first, (first + 1 if first + 1 < count else 0), position - first


@kernel
def within(axes: Axes, grid: Grid, k: int, x: float) -> float:
    """`x`, kept within the grid's span on axis `k`."""
    cells = grid.counts[k] if axes.turn[k] else grid.counts[k] - 1
    return clip(x, grid.low[k], grid.low[k] + grid.spacing[k] * cells)


@kernel
def nearest(axes: Axes, grid: Grid, x: Matrix, i: int) -> int:
    """The node nearest to point `i` of a block."""
    node = 0
    for k in range(axes.count[0]):
        first, second, weight = locate(axes, grid, k, x[k, i])
        node = node * grid.counts[k] + (second if weight > 0.5 else first)
    return node


@routine
def interpolate(axes: Axes, grid: Grid, values: Vector, x: Matrix, i: int) -> float:
    """The multilinear interpolant of `values` at point `i` of a block."""
    nodes, weights = long_row(), long_row()
    nodes[0], weights[0] = 0.0, 1.0
    for k in range(axes.count[0]):
        first, second, weight = locate(axes, grid, k, x[k, i])
        for c in range(1 << k):
            base, share = nodes[c] * grid.counts[k], weights[c]
            nodes[c], weights[c] = base + first, share * (1.0 - weight)
            nodes[c + (1 << k)], weights[c + (1 << k)] = base + second, share * weight
    total = 0.0
    for c in range(1 << axes.count[0]):
        total += weights[c] * values[np.uint32(nodes[c])]
    return total


@kernel
def _offset(axes: Axes, rest: Rest, x: Matrix, i: int, out: Vector) -> None:
    for k in range(axes.count[0]):
        out[k] = wrap(x[k, i] - rest.centre[k]) if axes.turn[k] else x[k, i] - rest.centre[k]


@kernel
def rest_value(axes: Axes, rest: Rest, x: Matrix, i: int) -> float:
    """What the linear feedback is worth from point `i`: minus infinity outside its region."""
    if not rest.level[0]:
        return -math.inf
    offset, depth = row(), 0.0
    _offset(axes, rest, x, i, offset)
    for k in range(axes.count[0]):
        pull = 0.0
        for j in range(axes.count[0]):
            pull += rest.curvature[k, j] * offset[j]
        depth += offset[k] * pull
    return rest.peak[0] - depth if depth < rest.level[0] else -math.inf


@kernel
def feedback(axes: Axes, rest: Rest, parts: Array, x: Matrix, i: int, u: Matrix) -> None:
    """u[:, i] <- the linear feedback's action at point `i`."""
    offset = row()
    _offset(axes, rest, x, i, offset)
    for j in range(len(parts)):
        action = rest.action[j]
        for k in range(axes.count[0]):
            action += rest.gain[j, k] * offset[k]
        action = clip(action, parts[j].low, parts[j].high)
        u[j, i] = action if parts[j].kind == REAL else np.rint(action)


@routine
def imagine(plan: Plan, parts: Array, x: Matrix, u: Matrix, count: int, rewards: Vector) -> None:
    """Hold each action for a backup's steps, or until the episode is likely to end.

    `x` moves to where the points land, within the grid. `rewards` gets their discounted sums.
    """
    axes, grid, outputs, going = plan.axes, plan.grid, block(), row()
    size, weight = axes.count[0], 1.0
    for i in range(BLOCK):
        rewards[i], going[i] = 0.0, 1.0
    for left in range(grid.hold[0] - 1, -1, -1):
        predict(axes, plan.model, parts, x, u, count, outputs)
        for i in range(count):
            rewards[i] += weight * going[i] * outputs[size, i]
        for k in range(size):
            low, high = within(axes, grid, k, -math.inf), within(axes, grid, k, math.inf)
            if axes.turn[k]:
                for i in range(count):
                    x[k, i] = wrap(x[k, i] + going[i] * outputs[k, i])
            else:
                for i in range(count):
                    x[k, i] = clip(x[k, i] + going[i] * outputs[k, i], low, high)
        weight *= grid.discount[0]
        if left and grid.ends[0]:
            for i in range(count):
                going[i] = grid.ending[nearest(axes, grid, x, i)] < 0.5


@kernel
def advance(
    plan: Plan, parts: Array, x: Matrix, u: Matrix, count: int, shocks: Matrix, out: Matrix
) -> None:
    """Move a block by one step of the model, plus `shocks`. `out` gets the prediction."""
    predict(plan.axes, plan.model, parts, x, u, count, out)
    for k in range(plan.axes.count[0]):
        for i in range(count):
            x[k, i] = moved(plan.axes, k, x[k, i] + out[k, i] + shocks[k, i])
