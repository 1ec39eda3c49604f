"""The best returns that search finds in the deterministic tasks, from their true dynamics.

Each is the return of a real trajectory, so the optimum is at least as high.
"""

import functools
import math
from typing import Any

import numba
import numpy as np

from rankone.environments.task import Task
from rankone.kernels.actions import CHOICE
from rankone.kernels.jit import Array
from rankone.kernels.random import streams

_HEADINGS, _BEAM, _VOLTAGES = 72, 1500, 13


@functools.cache
def _compiled(step: Any) -> Any:
    def each(states: Array, actions: Array, params: Array, stream: Array, out: Array) -> None:
        for i in range(len(states)):
            out[i, 0], out[i, 1] = step(states[i], actions[i % len(actions)], params[0], stream)

    return numba.njit(each)


def _successors(task: Task, states: Array, actions: Array) -> tuple[Array, Array, Array]:
    """(next states, rewards, terminated), for each state and then each action."""
    after, out = np.repeat(states, len(actions), axis=0), np.empty((len(states) * len(actions), 2))
    _compiled(task.step)(after, actions, task.record, streams(0, [0])[0], out)
    return after, out[:, 0], out[:, 1] > 0


def _start(task: Task) -> Array:
    states = np.zeros((1, task.size))
    task.reset(states[0], task.record.view(np.recarray)[0], streams(0, [0])[0])
    return states


def _moves(task: Task) -> Array:
    """Each heading, and each choice. Only the first choice takes a heading."""
    parts, headings = task.actions.components, np.linspace(-np.pi, np.pi, _HEADINGS, endpoint=False)
    if parts[0]["kind"] != CHOICE:
        return headings[:, None]
    choices = np.arange(parts[0]["count"], dtype=float)
    if len(parts) == 1:
        return choices[:, None]
    return np.array([(0.0, heading) for heading in headings] + [(c, 0.0) for c in choices[1:]])


def search(task: Task, cell: float) -> float:
    """Breadth first, with one state for each `cell`, and at each depth those with most reward."""
    states, totals, actions = _start(task), np.zeros(1), _moves(task)
    seen = np.empty(0, np.int64)
    mixer = np.random.default_rng(0).integers(2**40, size=task.size)
    while len(states):
        states, rewards, ended = _successors(task, states, actions)
        totals = np.repeat(totals, len(actions)) + rewards
        if ended.any():
            return float(totals[ended].max())
        # Within a cell, keep the state that has come furthest from the origin.
        order = np.lexsort((-states[:, :2].sum(axis=1), -totals))
        cells, first = np.unique(
            ((states / cell).astype(np.int64) @ mixer)[order], return_index=True
        )
        kept = order[np.sort(first[~np.isin(cells, seen)])[:_BEAM]]
        states, totals = states[kept], totals[kept]
        seen = np.append(seen, (states / cell).astype(np.int64) @ mixer)
    return -math.inf


def _interpolation(task: Task, states: Array, size: int) -> Any:
    """The sparse matrix from values on a grid of angles and rates to values at `states`."""
    from scipy.sparse import csr_array

    x = (states[:, 0] / (2 * np.pi) + 0.5) * size
    y = np.minimum((states[:, 1] / (2 * task.params["max_rate"]) + 0.5) * size, size - 1e-9)
    (p, i), (q, j) = np.modf(x), np.modf(y)
    corners = [(i + a) % size * (size + 1) + j + b for a in (0, 1) for b in (0, 1)]
    weights = [u * v for u in (1 - p, p) for v in (1 - q, q)]
    data, columns = np.column_stack(weights).ravel(), np.column_stack(corners).ravel()
    starts = np.arange(0, len(data) + 1, 4, dtype=np.int32)
    return csr_array((data, columns.astype(np.int32), starts), (len(states), size * (size + 1)))


def pendulum(task: Task, gamma: float, size: int) -> float:
    """Value iteration on a grid with `size` cells each way, then the greedy policy's return."""
    volts, rate = task.params["max_volts"], task.params["max_rate"]
    axes = np.linspace(-np.pi, np.pi, size, endpoint=False), np.linspace(-rate, rate, size + 1)
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=2).reshape(-1, 2)
    tried = [
        _successors(task, nodes, np.array([[u]])) for u in np.linspace(-volts, volts, _VOLTAGES)
    ]
    after, rewards, _ = map(np.concatenate, zip(*tried, strict=True))
    onward, values = gamma * _interpolation(task, after, size), np.zeros(len(nodes))
    for _ in range(300 if gamma > 0.9 else 100):
        values = (rewards + onward @ values).reshape(_VOLTAGES, -1).max(axis=0)
    state, total, actions = _start(task), 0.0, np.linspace(-volts, volts, 121)[:, None]
    for t in range(task.limit or 0):
        after, rewards, _ = _successors(task, state, actions)
        best = np.argmax(rewards + gamma * (_interpolation(task, after, size) @ values))
        state, total = after[[best]], total + gamma**t * rewards[best]
    return float(total)


def pendulum_bound(task: Task, gamma: float) -> float:
    """No policy's discounted return passes this: the angle's cost alone, at the most acceleration."""
    params, t = task.params, np.arange(task.limit or 0)
    most = params["weight"] + params["drive"] * params["max_volts"]
    angles = np.maximum(0, np.pi - most / 2 * (params["dt"] * t) ** 2)
    return float(-(gamma**t * 5 * angles**2).sum())
