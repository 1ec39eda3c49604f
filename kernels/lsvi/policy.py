"""DynaLSVI's policy: look one backup ahead through the model, or use the linear feedback."""

import math

from rankone.kernels import learner
from rankone.kernels.actions import HEADING, REAL, WHOLE
from rankone.kernels.batch import take
from rankone.kernels.elementary import clip, wrap
from rankone.kernels.jit import Array, Matrix, Vector, kernel, routine
from rankone.kernels.learner import Step, implements
from rankone.kernels.lsvi.blocks import BLOCK, block, row
from rankone.kernels.lsvi.model import gather, put, read
from rankone.kernels.lsvi.state import (
    CANDIDATE,
    DEPLOYED,
    EXPLORING,
    PLAYING,
    WAITING,
    Audition,
    Curiosity,
    DynaLSVIState,
    Plan,
    Settings,
)
from rankone.kernels.lsvi.values import feedback, imagine, interpolate, nearest, rest_value, within
from rankone.kernels.random import integer, uniform
from rankone.kernels.vectors import assign

_FINER = 8  # Actions tried between the best candidate's neighbours.
# The grid is the rougher of the two values, so it must beat the linear feedback by this share of
# the way down from the peak.
_MARGIN = 0.25
_AFTER_STALL = 7.0  # How much likelier a random action is, where the last one changed nothing.


@kernel
def _spread(state: Vector, size: int, x: Matrix) -> None:
    for k in range(size):
        for i in range(BLOCK):
            x[k, i] = state[k]


@routine
def _improve(plan: Plan, parts: Array, state: Vector, u: Matrix, count: int, best: Vector) -> None:
    """Replace `best`, an action followed by its value, with any better one among `u`."""
    axes, grid, x, rewards = plan.axes, plan.grid, block(), row()
    _spread(state, axes.count[0], x)
    imagine(plan, parts, x, u, count, rewards)
    discount = grid.discount[0] ** grid.hold[0]
    for i in range(count):
        later = interpolate(axes, grid, grid.values, x, i)
        worth = rewards[i] + discount * max(later, rest_value(axes, plan.rest, x, i))
        still = True
        for k in range(axes.count[0]):
            still &= x[k, i] == state[k]
        if still:  # The same action would follow for ever, whatever the nodes nearby are worth.
            worth = min(worth, rewards[i] / (1.0 - discount))
        if worth > best[len(parts)]:
            best[len(parts)] = worth
            for j in range(len(parts)):
                best[j] = u[j, i]


@routine
def choose(plan: Plan, parts: Array, state: Vector, action: Vector) -> float:
    """action <- the best at `state`. Returns its value."""
    axes, x, u, best, size = plan.axes, block(), block(), row(), len(parts)
    inside = row()
    put(state, axes.count[0], x, 0)
    resting = rest_value(axes, plan.rest, x, 0)
    if resting > -math.inf:
        margin = _MARGIN * (plan.rest.peak[0] - resting)
        if resting + margin >= interpolate(axes, plan.grid, plan.grid.values, x, 0):
            feedback(axes, plan.rest, parts, x, 0, u)
            for j in range(size):
                action[j] = u[j, 0]
            return resting
    for k in range(axes.count[0]):  # The model is not to be trusted outside the grid.
        inside[k] = within(axes, plan.grid, k, state[k])
    assign(plan.candidates[0], best)
    best[size] = -math.inf
    for first in range(0, len(plan.candidates), BLOCK):
        _improve(plan, parts, inside, u, gather(plan.candidates, first, u), best)
    for j in range(size):
        if plan.gaps[j]:
            _spread(best, size, u)
            for i in range(_FINER):
                value = best[j] + plan.gaps[j] * (2 * i + 1 - _FINER) / (_FINER + 2)
                value = round(value) if parts[j].kind == WHOLE else value
                turns = parts[j].kind == HEADING
                u[j, i] = wrap(value) if turns else clip(value, parts[j].low, parts[j].high)
            _improve(plan, parts, inside, u, _FINER, best)
    assign(best[:size], action)
    return float(best[size])


@kernel
def is_auditioning(audition: Audition, age: int) -> bool:
    """Whether a step belongs to an audition, which begins with an episode."""
    return bool(audition.status[0] == (PLAYING if age else WAITING))


@kernel
def _act(plan: Plan, curiosity: Curiosity, parts: Array, step: Step, exploring: bool) -> None:
    here, x, chance = row(), block(), 1.0
    read(plan.axes, step.observation, here)
    if plan.axes.count[0] and exploring:
        put(here, plan.axes.count[0], x, 0)
        chance = curiosity.randomness[nearest(plan.axes, plan.grid, x, 0)]
        chance *= _AFTER_STALL if curiosity.stalled[0] else 1.0
    if exploring and uniform(step.stream, 0.0, 1.0) < chance:
        for j in range(len(parts)):
            low, high = parts[j].low, parts[j].high
            if parts[j].kind == REAL or parts[j].kind == HEADING:
                step.action[j] = uniform(step.stream, low, high)
            else:
                step.action[j] = low + integer(step.stream, int(high - low) + 1)
    elif plan.axes.count[0]:
        choose(plan, parts, here, step.action)
    else:
        assign(plan.candidates[0], step.action)


@implements(learner.act, DynaLSVIState)
def act(
    state: DynaLSVIState, settings: Settings, actions: Array, step: Step, exploring: bool
) -> None:
    which = EXPLORING if exploring else DEPLOYED
    if exploring and is_auditioning(state.audition, step.age[0]):
        which = CANDIDATE
    _act(take(state.plans, which), state.curiosity, actions, step, which == EXPLORING)


@implements(learner.value, DynaLSVIState)
def value(state: DynaLSVIState, settings: Settings, actions: Array, step: Step) -> float:
    plan, here, action = take(state.plans, DEPLOYED), row(), row()
    if not plan.axes.count[0]:
        return 0.0
    read(plan.axes, step.observation, here)
    return choose(plan, actions, here, action)
