"""What DynaLSVI does with each real step: remember it, and update a settled model."""

import math
from typing import Any

import numpy as np

from rankone.kernels import inverse, learner
from rankone.kernels.batch import take
from rankone.kernels.elementary import wrap
from rankone.kernels.inverse import Inverse
from rankone.kernels.jit import Array, Matrix, Vector, entry, kernel, routine
from rankone.kernels.lanes import TILE
from rankone.kernels.learner import Step, implements
from rankone.kernels.lsvi.blocks import block, long_row, row, tall_block
from rankone.kernels.lsvi.model import embed, put, read, term
from rankone.kernels.lsvi.policy import choose, is_auditioning
from rankone.kernels.lsvi.state import (
    CANDIDATE,
    ENDINGS,
    EXPLORING,
    IDLE,
    OVER,
    PLAYING,
    STARTS,
    STEPS,
    Audition,
    Axes,
    Curiosity,
    DynaLSVIState,
    Grid,
    Memory,
    Plan,
    Recursion,
    Settings,
    Terms,
)
from rankone.kernels.lsvi.values import nearest
from rankone.kernels.tiled import Tiled
from rankone.kernels.vectors import are_equal, assign, fill


@kernel
def _slot(size: int, spacing: Vector, state: Vector, stalled: bool) -> int:
    """A row of the full memory, by a hash of the grid's cell and of whether the step stalled.

    So a place that is often visited overwrites its own row, and not those of rare places.
    """
    key = np.uint64(1 << 40 if stalled else 0)
    for k in range(size):
        cell = np.int64(math.floor(min(1e9, max(-1e9, state[k] / spacing[k]))))
        key = (key ^ np.uint64(cell)) * np.uint64(0x9E3779B97F4A7C15)
        key ^= key >> np.uint64(29)
    return np.int64(key % np.uint64(STEPS))  # type: ignore[return-value]


@kernel
def _leading(whole: Inverse, count: Array) -> Inverse:
    """The first `count` rows and columns of a symmetric inverse, whose tiles come first."""
    matrix, width = whole.matrix, -(-count[0] // TILE) * TILE
    left, right = matrix.left[:width], matrix.right[:width]
    tiles = Tiled(matrix.tiles, left, right, matrix.scale, matrix.shift, count)
    return Inverse(tiles, whole.gain[:width], whole.row[:width])


@kernel
def _recur(recursion: Recursion, axes: Axes, terms: Terms, parts: Array, step: Any) -> None:
    """One step of recursive least squares, by Sherman-Morrison."""
    here, action, reward, there, stalled = step
    x, u, inputs, values, size = block(), block(), tall_block(), row(), axes.count[0]
    weights, free = recursion.weights, True
    for k in range(size):
        free &= axes.floor[k] < there[k] < axes.ceiling[k]  # Or else a bound cut the step short.
        fill(x[k], here[k])
    for j in range(len(parts)):
        fill(u[j], action[j])
    embed(axes, terms, parts, x, u, 1, inputs)
    gram = _leading(recursion.inverse, terms.count)
    features = long_row()[: len(gram.gain)]
    fill(features, 0.0)
    for t in range(terms.count[0]):
        term(axes, terms, t, inputs, 1, values)
        features[t] = values[0]
    inverse.update_symmetric(gram, features, 1.0)
    for o in range(0 if free and not stalled else size, size + 2):
        error = (
            there[o] - here[o] if o < size else reward if o == size else 1.0 * (stalled and free)
        )
        if o < size and axes.turn[o]:
            error = wrap(error)
        for t in range(terms.count[0]):
            error -= weights[t, o] * features[t]
        for t in range(terms.count[0]):
            weights[t, o] += error * gram.gain[t]


@kernel
def _news(curiosity: Curiosity, axes: Axes, grid: Grid, there: Vector, terminated: bool) -> float:
    """How much a step adds to the case for planning again. A step into the unknown adds 1."""
    x = block()
    put(there, axes.count[0], x, 0)
    node = nearest(axes, grid, x, 0)
    surprise = 1.0 - grid.ending[node] if terminated else grid.ending[node] ** 2 / 10
    surprise += curiosity.stalled[0] * curiosity.randomness[node]
    return float(curiosity.novelty[node] + 20 * surprise)


@routine
def _learn(
    memory: Memory, recursion: Recursion, curiosity: Curiosity, plan: Plan, parts: Array, step: Any
) -> None:
    observation, action, reward, following, terminated, first = step
    here, there = row(), row()
    if first:
        assign(observation, memory.starts[memory.episodes[0] % STARTS])
        memory.episodes[0] += 1
    curiosity.stalled[0] = not terminated and are_equal(observation, following)
    if plan.axes.count[0]:
        read(plan.axes, observation, here)
        read(plan.axes, following, there)
        curiosity.news[0] += _news(curiosity, plan.axes, plan.grid, there, terminated)
    if terminated:
        slot = STEPS + memory.endings[0] % ENDINGS
        memory.endings[0] += 1
    else:
        slot = memory.steps[0] % STEPS
        if memory.steps[0] >= STEPS and plan.axes.count[0]:
            slot = _slot(plan.axes.count[0], plan.grid.spacing, there, curiosity.stalled[0])
            if recursion.settled[0]:
                taken = here, action, reward, there, curiosity.stalled[0]
                _recur(recursion, plan.axes, plan.model.terms, parts, taken)
        memory.steps[0] += 1
    assign(observation, memory.observations[slot])
    assign(action, memory.actions[slot])
    assign(following, memory.next_observations[slot])
    memory.rewards[slot] = reward


@kernel
def _score(
    audition: Audition, plan: Plan, parts: Array, step: Step, reward: float, terminated: bool
) -> None:
    """Add a step to any audition. If the caller overrules `plan`, records are void."""
    here, action, result = row(), row(), audition.result
    if not is_auditioning(audition, step.age[0]):
        if audition.status[0] == PLAYING:  # Its episode was cut short.
            audition.status[0] = OVER
        return
    if step.age[0] == 0:
        result[0], result[1], result[2] = 0.0, 0.0, 0.0
    read(plan.axes, step.observation, here)
    choose(plan, parts, here, action)
    for j in range(len(parts)):
        if np.float32(action[j]) != np.float32(step.action[j]):
            audition.status[0], audition.held[0], audition.replaying[0] = IDLE, 0, False
            return
    result[0], result[2] = result[0] + reward, result[2] + 1
    for value in step.next_observation:
        result[1] += value
    audition.terminated[0] = terminated
    audition.status[0] = OVER if terminated or result[2] >= audition.allowed[0] else PLAYING
    if not terminated and are_equal(step.observation, step.next_observation):
        audition.status[0], result[0] = OVER, -math.inf  # It would go on doing the same.


@implements(learner.update, DynaLSVIState)
def update(
    state: DynaLSVIState,
    settings: Settings,
    actions: Array,
    step: Step,
    reward: float,
    terminated: bool,
) -> bool:
    taken = (
        step.observation,
        step.action,
        reward,
        step.next_observation,
        terminated,
        not step.age[0],
    )
    plan, candidate = take(state.plans, EXPLORING), take(state.plans, CANDIDATE)
    _learn(state.memory, state.recursion, state.curiosity, plan, actions, taken)
    _score(state.audition, candidate, actions, step, reward, terminated)
    return True


@implements(learner.cut, DynaLSVIState)
def cut(state: DynaLSVIState) -> None:
    """There is no trace to drop."""


@entry
def replay(
    state: DynaLSVIState,
    parts: Array,
    log: tuple[Matrix, Matrix, Vector, Matrix, Array, Array],
    rows: Array,
) -> None:
    """Learn from `rows` of a log. Its last two arrays mark terminations and first steps."""
    observations, actions, rewards, following, terminated, first = log
    plan = take(state.plans, EXPLORING)
    for i in rows:
        taken = observations[i], actions[i], rewards[i], following[i], terminated[i], first[i]
        _learn(state.memory, state.recursion, state.curiosity, plan, parts, taken)
