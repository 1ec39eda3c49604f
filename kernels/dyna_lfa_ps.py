"""Linear Dyna with prioritised sweeping (Sutton, Szepesvari, Geramifard and Bowling 2008, Algorithm 4).

Each candidate action has a model, learned by gradient descent: next features ~ F features, and
reward ~ b . features. Planning backs up single features, those that lead to a changed one first.
RBFs are nowhere exactly zero, so a feature or an entry of F below `threshold` counts as zero.
"""

import math
from typing import NamedTuple

import numpy as np

from rankone.kernels import baseline, epsilon_greedy, exploration, learner
from rankone.kernels.baseline import Baseline
from rankone.kernels.epsilon_greedy import Chooser
from rankone.kernels.jit import Array, Matrix, Wide, kernel
from rankone.kernels.lanes import padded
from rankone.kernels.learner import Step, implements
from rankone.kernels.vectors import add_at, axpy, copy, dot, fill, peak


class Settings(NamedTuple):
    gamma: float
    value_rate: float
    model_rate: float
    planning_rate: float
    planning: int
    threshold: float
    epsilon: float
    epsilon_floor: float
    epsilon_steps: float
    hold: int


class DynaLFAPSState(NamedTuple):
    chooser: Chooser
    baseline: Baseline
    weights: Wide
    successors: Wide  # (features, candidates, features): [j, a] is column j of action a's F.
    rewards: Wide  # (candidates, features): each action's b,
    unit_rewards: Wide  # and what it would be if every reward were 1.
    priorities: Wide
    miss: Wide  # Scratch.


def initial(size: int, candidates: Matrix) -> DynaLFAPSState:
    vector, rows = np.zeros(padded(size)), np.zeros((len(candidates), padded(size)))
    parts = epsilon_greedy.initial(candidates), baseline.initial()
    return DynaLFAPSState(*parts, vector, np.zeros((size, *rows.shape)), rows, rows, vector, vector)


@kernel
def _backup(state: DynaLFAPSState, gamma: float, feature: int, action: int) -> float:
    """The action's value in the state that has this one feature."""
    following = dot(state.successors[feature, action], state.weights)
    return float(state.rewards[action, feature] + gamma * following)


@kernel
def _learn_model(
    state: DynaLFAPSState, settings: Settings, step: Step, action: int, reward: float
) -> None:
    features, rate = step.features, settings.model_rate
    copy(step.next_features, state.miss)
    for j in range(len(state.successors)):
        if abs(features[j]) > settings.threshold:
            axpy(-features[j], state.successors[j, action], state.miss)
    for j in range(len(state.successors)):
        if abs(features[j]) > settings.threshold:
            axpy(rate * features[j], state.miss, state.successors[j, action])
    rewards, unit = state.rewards[action], state.unit_rewards[action]
    axpy(rate * (reward - dot(rewards, features)), features, rewards)
    axpy(rate * (1.0 - dot(unit, features)), features, unit)


@kernel
def _sweep(state: DynaLFAPSState, settings: Settings) -> None:
    """Take the feature of highest priority, and back up each feature that leads to it."""
    changed = peak(state.priorities)
    if not state.priorities[changed]:
        return
    state.priorities[changed] = 0.0
    # Each change reaches the weights one backup late, so that the next product need not wait.
    last, owed = 0, 0.0
    for j in range(len(state.successors)):
        strongest, best = 0.0, -math.inf
        for action in range(len(state.rewards)):
            strongest = max(strongest, abs(state.successors[j, action, changed]))
        if strongest > settings.threshold:
            for action in range(len(state.rewards)):
                late = settings.gamma * state.successors[j, action, last] * owed
                best = max(best, _backup(state, settings.gamma, j, action) + late)
            error = best - state.weights[j]
            add_at(state.weights, last, owed)
            last, owed = j, settings.planning_rate * error
            state.priorities[j] = max(state.priorities[j], abs(error))
    add_at(state.weights, last, owed)


@implements(learner.update, DynaLFAPSState)
def update(
    state: DynaLFAPSState,
    settings: Settings,
    actions: Array,
    step: Step,
    reward: float,
    terminated: bool,
) -> bool:
    was_blank = baseline.is_blank(state.baseline)
    rise = baseline.follow(state.baseline, reward, terminated, settings.gamma)
    if rise:
        for action in range(len(state.rewards)):
            axpy(-rise, state.unit_rewards[action], state.rewards[action])
        if was_blank:
            fill(state.weights, 0.0)
            fill(state.priorities, 0.0)
    reward -= state.baseline.level[0]
    ahead, here = dot(state.weights, step.next_features), dot(state.weights, step.features)
    error = reward + settings.gamma * ahead - here
    if not abs(error) < 1e140:
        return False
    axpy(settings.value_rate * error, step.features, state.weights)
    _learn_model(
        state, settings, step, epsilon_greedy.nearest(state.chooser, actions, step.action), reward
    )
    for j in range(len(state.priorities)):
        state.priorities[j] = max(state.priorities[j], abs(error * step.features[j]))
    for _ in range(settings.planning):
        _sweep(state, settings)
    exploration.tick(state.chooser.clock, step, baseline.is_blank(state.baseline))
    return True


@implements(learner.act, DynaLFAPSState)
def act(
    state: DynaLFAPSState, settings: Settings, actions: Array, step: Step, exploring: bool
) -> None:
    if exploring and epsilon_greedy.explores(state.chooser, settings, step):
        return
    step.values[:] = 0.0
    for j in range(len(state.successors)):
        if abs(step.features[j]) > settings.threshold:
            for action in range(len(step.values)):
                step.values[action] += step.features[j] * _backup(state, settings.gamma, j, action)
    epsilon_greedy.exploit(state.chooser, step, exploring)


learner.has_no_traces(DynaLFAPSState)


@implements(learner.value, DynaLFAPSState)
def value(state: DynaLFAPSState, settings: Settings, actions: Array, step: Step) -> float:
    return dot(state.weights, step.features) + baseline.worth(state.baseline, settings.gamma)
