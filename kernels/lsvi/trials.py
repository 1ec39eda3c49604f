"""Trying policies in the model."""

import numpy as np

from rankone.kernels.jit import Array, Matrix, Vector, entry
from rankone.kernels.lsvi.blocks import BLOCK, block, row
from rankone.kernels.lsvi.model import gather, moved
from rankone.kernels.lsvi.policy import choose
from rankone.kernels.lsvi.state import Plan
from rankone.kernels.lsvi.values import advance, feedback, nearest

_OVER = 0.01  # A trial stops once what is left of it counts for less than this.


@entry
def nodes_of(plan: Plan, states: Matrix) -> Array:
    """The node nearest to each of `states`, (n, axes). Angles may be any number of turns out."""
    axes, x, nodes = plan.axes, block(), np.empty(len(states), np.int64)
    for i in range(len(states)):
        for k in range(axes.count[0]):
            x[k, 0] = moved(axes, k, states[i, k])
        nodes[i] = nearest(axes, plan.grid, x, 0)
    return nodes


@entry
def try_feedback(plan: Plan, parts: Array, states: Matrix, shocks: Array) -> tuple[Vector, Vector]:
    """Follow the linear feedback from `states`, (n, axes), which move to where it leaves them.

    `shocks`, (steps, axes, BLOCK), is added to the changes. Returns each one's discounted rewards,
    and whether it is still going.
    """
    axes, grid, x, u, outputs = plan.axes, plan.grid, block(), block(), block()
    returns, going = np.zeros(len(states)), np.ones(len(states))
    for first in range(0, len(states), BLOCK):
        count, weight = gather(states, first, x), 1.0
        for shock in shocks:
            for i in range(BLOCK):
                feedback(axes, plan.rest, parts, x, i, u)
            advance(plan, parts, x, u, count, shock, outputs)
            for i in range(count):
                returns[first + i] += weight * going[first + i] * outputs[axes.count[0], i]
                if grid.ends[0] and grid.ending[nearest(axes, grid, x, i)] >= 0.5:
                    going[first + i] = 0.0
            weight *= grid.discount[0]
        for i in range(count):
            for k in range(axes.count[0]):
                states[first + i, k] = x[k, i]
    return returns, going


@entry
def try_plan(
    plan: Plan,
    world: Plan,
    parts: Array,
    starts: Matrix,
    shocks: Array,
    gains: Vector,
    gamma: float,
) -> Vector:
    """The return of `plan` from each of up to BLOCK `starts`, in the model of `world`.

    `shocks` is as for `try_feedback`. Arriving at a node of `world` pays its entry in `gains`.
    """
    axes, grid, x, u, outputs = world.axes, world.grid, block(), block(), block()
    here, action, size = row(), row(), world.axes.count[0]
    count, returns, going = gather(starts, 0, x), np.zeros(len(starts)), np.ones(len(starts))
    gather(plan.candidates, 0, u)
    for shock in shocks:
        for i in range(count):
            if going[i] > _OVER:
                for k in range(size):
                    here[k] = x[k, i]
                choose(plan, parts, here, action)
                for j in range(len(parts)):
                    u[j, i] = action[j]
        advance(world, parts, x, u, count, shock, outputs)
        for i in range(count):
            if going[i] > _OVER:
                node = nearest(axes, grid, x, i)
                returns[i] += going[i] * (outputs[size, i] + gains[node])
                going[i] *= gamma * (1.0 - grid.ending[node])
        if going.max() <= _OVER:
            break
    return returns
