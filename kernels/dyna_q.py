"""Tabular Dyna-Q (Sutton 1990). A state is its largest feature, so any feature map makes a table.

The model remembers the last outcome of each state and action. After each real step, `planning`
remembered pairs are drawn and backed up like real ones.
"""

from typing import NamedTuple

import numpy as np

from rankone.kernels import baseline, epsilon_greedy, exploration, learner
from rankone.kernels.baseline import Baseline
from rankone.kernels.epsilon_greedy import Chooser, best
from rankone.kernels.jit import Array, Matrix, Vector, kernel
from rankone.kernels.learner import Step, implements
from rankone.kernels.random import integer
from rankone.kernels.vectors import assign

_UNSEEN, _TERMINAL = -2, -1


class Settings(NamedTuple):
    gamma: float
    value_rate: float
    planning: int
    epsilon: float
    epsilon_floor: float
    epsilon_steps: float
    hold: int


class DynaQState(NamedTuple):
    chooser: Chooser
    baseline: Baseline
    values: Matrix  # (states, candidates), as are the next two.
    rewards: Matrix
    successors: Array
    pairs: Array  # (states * candidates, 2) Those seen, in order,
    seen: Array  # (1,) and how many.


def initial(size: int, candidates: Matrix) -> DynaQState:
    table = np.zeros((size, len(candidates)))
    successors, pairs = np.full(table.shape, _UNSEEN), np.zeros((table.size, 2), np.int64)
    parts = epsilon_greedy.initial(candidates), baseline.initial()
    return DynaQState(*parts, table, table, successors, pairs, np.zeros(1, np.int64))


@kernel
def _cell(state: DynaQState, features: Vector, step: Step) -> int:
    return best(features[: len(state.values)], step.stream, False)


@kernel
def _worth(state: DynaQState, cell: int, step: Step) -> float:
    return float(state.values[cell, best(state.values[cell], step.stream, False)])


@kernel
def _back_up(state: DynaQState, settings: Settings, step: Step, cell: int, action: int) -> None:
    successor = state.successors[cell, action]
    ahead = 0.0 if successor == _TERMINAL else _worth(state, successor, step)
    target = state.rewards[cell, action] - state.baseline.level[0] + settings.gamma * ahead
    state.values[cell, action] += settings.value_rate * (target - state.values[cell, action])


@implements(learner.update, DynaQState)
def update(
    state: DynaQState,
    settings: Settings,
    actions: Array,
    step: Step,
    reward: float,
    terminated: bool,
) -> bool:
    was_blank = baseline.is_blank(state.baseline)
    if baseline.follow(state.baseline, reward, terminated, settings.gamma) and was_blank:
        state.values[:] = 0.0
    cell = _cell(state, step.features, step)
    action = epsilon_greedy.nearest(state.chooser, actions, step.action)
    if state.successors[cell, action] == _UNSEEN:
        state.pairs[state.seen[0], 0], state.pairs[state.seen[0], 1] = cell, action
        state.seen[0] += 1
    state.rewards[cell, action] = reward
    state.successors[cell, action] = (
        _TERMINAL if terminated else _cell(state, step.next_features, step)
    )
    _back_up(state, settings, step, cell, action)
    for _ in range(settings.planning):
        pair = state.pairs[integer(step.stream, state.seen[0])]
        _back_up(state, settings, step, pair[0], pair[1])
    exploration.tick(state.chooser.clock, step, baseline.is_blank(state.baseline))
    return True


@implements(learner.act, DynaQState)
def act(state: DynaQState, settings: Settings, actions: Array, step: Step, exploring: bool) -> None:
    if not (exploring and epsilon_greedy.explores(state.chooser, settings, step)):
        assign(state.values[_cell(state, step.features, step)], step.values)
        epsilon_greedy.exploit(state.chooser, step, exploring)


learner.has_no_traces(DynaQState)


@implements(learner.value, DynaQState)
def value(state: DynaQState, settings: Settings, actions: Array, step: Step) -> float:
    worth = _worth(state, _cell(state, step.features, step), step)
    return worth + baseline.worth(state.baseline, settings.gamma)
