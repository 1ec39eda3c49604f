"""What DynaLSVI does with each real step: remember it, and update a settled model."""

import math

import numpy as np

from rankone.kernels import inverse, learner
from rankone.kernels.elementary import wrap
from rankone.kernels.inverse import Inverse
from rankone.kernels.jit import Array, Matrix, Vector, entry, kernel, routine
from rankone.kernels.lanes import TILE
from rankone.kernels.learner import Step, implements
from rankone.kernels.lsvi.blocks import block, long_row, row, tall_block
from rankone.kernels.lsvi.model import embed, put, read, term
from rankone.kernels.lsvi.policy import choose, is_auditioning
from rankone.kernels.lsvi.state import (
    ENDINGS,
    OVER,
    PLAYING,
    STARTS,
    STEPS,
    WAITING,
    Audition,
    DynaLSVIState,
    Plan,
    Settings,
)
from rankone.kernels.lsvi.values import nearest
from rankone.kernels.tiled import Tiled
from rankone.kernels.vectors import are_equal, assign, fill


@kernel
def _slot(plan: Plan, state: Vector) -> int:
    """A row of the full memory, by a hash of the grid's cell.

    So a place that is often visited overwrites its own row, and not those of rare places.
    """
    key = np.uint64(0)
    for k in range(plan.axes.count[0]):
        cell = np.int64(math.floor(min(1e9, max(-1e9, state[k] / plan.grid.spacing[k]))))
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
def _recur(
    state: DynaLSVIState, parts: Array, here: Vector, action: Vector, reward: float, there: Vector
) -> None:
    """One step of recursive least squares, by Sherman-Morrison."""
    axes, terms, weights = (
        state.exploring.axes,
        state.exploring.model.terms,
        state.recursion.weights,
    )
    x, u, inputs, values, size = block(), block(), tall_block(), row(), axes.count[0]
    moved = not state.curiosity.stalled[0]
    for k in range(size):
        moved &= axes.floor[k] < there[k] < axes.ceiling[k]  # Or else a bound cut the step short.
        fill(x[k], here[k])
    for j in range(len(parts)):
        fill(u[j], action[j])
    embed(axes, terms, parts, x, u, 1, inputs)
    gram = _leading(state.recursion.inverse, terms.count)
    features = long_row()[: len(gram.gain)]
    fill(features, 0.0)
    for t in range(terms.count[0]):
        term(axes, terms, t, inputs, 1, values)
        features[t] = values[0]
    inverse.update_symmetric(gram, features, 1.0)
    stalled = state.curiosity.stalled[0]
    for o in range(0 if moved else size, size + 2):
        error = there[o] - here[o] if o < size else reward if o == size else 1.0 * stalled
        if o < size and axes.turn[o]:
            error = wrap(error)
        for t in range(terms.count[0]):
            error -= weights[t, o] * features[t]
        for t in range(terms.count[0]):
            weights[t, o] += error * gram.gain[t]


@kernel
def _news(state: DynaLSVIState, there: Vector, terminated: bool) -> float:
    """How much a step adds to the case for planning again. A step into the unknown adds 1."""
    plan, x = state.exploring, block()
    put(there, plan.axes.count[0], x, 0)
    node = nearest(plan.axes, plan.grid, x, 0)
    surprise = 1.0 - plan.grid.ending[node] if terminated else plan.grid.ending[node] ** 2 / 10
    surprise += state.curiosity.stalled[0] * state.curiosity.randomness[node]
    return float(state.curiosity.novelty[node] + 20 * surprise)


@routine
def _learn(
    state: DynaLSVIState,
    parts: Array,
    step: tuple[Vector, Vector, float, Vector],
    terminated: bool,
    first: bool,
) -> None:
    observation, action, reward, following = step
    memory, plan, here, there = state.memory, state.exploring, row(), row()
    if first:
        assign(observation, memory.starts[memory.episodes[0] % STARTS])
        memory.episodes[0] += 1
    state.curiosity.stalled[0] = not terminated and are_equal(observation, following)
    if plan.axes.count[0]:
        read(plan.axes, observation, here)
        read(plan.axes, following, there)
        state.curiosity.news[0] += _news(state, there, terminated)
    if terminated:
        slot = STEPS + memory.endings[0] % ENDINGS
        memory.endings[0] += 1
    else:
        slot = memory.steps[0] % STEPS
        if memory.steps[0] >= STEPS and plan.axes.count[0]:
            slot = _slot(plan, there)
            if state.recursion.settled[0]:
                _recur(state, parts, here, action, reward, there)
        memory.steps[0] += 1
    assign(observation, memory.observations[slot])
    assign(action, memory.actions[slot])
    assign(following, memory.next_observations[slot])
    memory.rewards[slot] = reward


@kernel
def _score(audition: Audition, parts: Array, step: Step, reward: float, terminated: bool) -> None:
    """Add a step to an audition. If the plan's action was overruled, it waits for another episode."""
    here, action, result = row(), row(), audition.result
    if step.age[0] == 0:
        result[0], result[1], result[2] = 0.0, 0.0, 0.0
    read(audition.plan.axes, step.observation, here)
    choose(audition.plan, parts, here, action)
    for j in range(len(parts)):
        if np.float32(action[j]) != np.float32(step.action[j]):
            audition.status[0] = WAITING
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
    taken = step.observation, step.action, reward, step.next_observation
    _learn(state, actions, taken, terminated, step.age[0] == 0)
    if is_auditioning(state, step):
        _score(state.audition, actions, step, reward, terminated)
    elif state.audition.status[0] == PLAYING:  # Its episode was cut short.
        state.audition.status[0] = OVER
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
    for i in rows:
        taken = observations[i], actions[i], rewards[i], following[i]
        _learn(state, parts, taken, terminated[i], first[i])
