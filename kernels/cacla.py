"""CACLA, the continuous actor-critic learning automaton (van Hasselt and Wiering 2007).

The critic is TD(lambda). After a positive TD error, the actor moves toward the action taken.
The variance-scaled form repeats that move ceil(error / its running deviation) times.
"""

from typing import NamedTuple

import numpy as np

from rankone.kernels import baseline, exploration, gaussian_policy, learner
from rankone.kernels.actions import project
from rankone.kernels.baseline import Baseline
from rankone.kernels.gaussian_policy import GaussianPolicy
from rankone.kernels.jit import Array, Vector, Wide, kernel
from rankone.kernels.lanes import padded
from rankone.kernels.learner import Step, implements
from rankone.kernels.vectors import assign, axpy, combine, dot, fill


class Settings(NamedTuple):
    gamma: float
    lam: float
    critic_rate: float
    actor_rate: float
    variance_rate: float
    sigma: float
    sigma_floor: float
    sigma_steps: float
    overshoot: float
    averaging: float


class CACLAState(NamedTuple):
    policy: GaussianPolicy
    baseline: Baseline
    weights: Wide  # The critic's,
    unit_weights: Wide  # and what they would be if every reward were 1.
    trace: Wide
    change: Wide  # features - gamma * next features.
    target: Vector  # Scratch.
    variance: Vector  # (1,) Of the TD error.


def initial(size: int, outputs: int) -> CACLAState:
    vectors = (np.zeros(padded(size)),) * 4
    policy = gaussian_policy.initial(size, outputs)
    return CACLAState(policy, baseline.initial(), *vectors, np.zeros(outputs), np.zeros(1))


@kernel
def _actor_rate(state: CACLAState, settings: Settings, features: Vector, error: float) -> float:
    """One rate that does the work of all the repeated moves."""
    if not settings.variance_rate:
        return settings.actor_rate if error > 0.0 else 0.0
    share = settings.variance_rate if state.variance[0] else 1.0
    state.variance[0] += share * (error * error - state.variance[0])
    if not (error > 0.0 and state.variance[0]):
        return 0.0
    rate, kept = settings.actor_rate, 1.0 - settings.actor_rate * dot(features, features)
    repeats = 1.0
    while repeats * repeats * state.variance[0] < error * error:  # No wait for a square root.
        rate, repeats = settings.actor_rate + kept * rate, repeats + 1.0
    return rate


@implements(learner.update, CACLAState)
def update(
    state: CACLAState,
    settings: Settings,
    actions: Array,
    step: Step,
    reward: float,
    terminated: bool,
) -> bool:
    was_blank = baseline.is_blank(state.baseline)
    rise = baseline.follow(state.baseline, reward, terminated, settings.gamma)
    if rise:
        axpy(-rise, state.unit_weights, state.weights)
        state.variance[0] *= not was_blank
    combine(settings.gamma * settings.lam, state.trace, 1.0, step.features, state.trace)
    combine(1.0, step.features, -settings.gamma, step.next_features, state.change)
    error = reward - state.baseline.level[0] - dot(state.change, state.weights)
    if not abs(error) < 1e140:
        return False
    axpy(settings.critic_rate * error, state.trace, state.weights)
    if not state.baseline.settled[0]:
        unit_error = 1.0 - dot(state.change, state.unit_weights)
        axpy(settings.critic_rate * unit_error, state.trace, state.unit_weights)
    assign(step.outputs, state.target)
    project(actions, settings.overshoot, state.target)
    rate = _actor_rate(state, settings, step.features, error)
    exploration.tick(state.policy.clock, step, baseline.is_blank(state.baseline))
    return gaussian_policy.move(state.policy, settings, step, state.target, rate, step.features)


@implements(learner.act, CACLAState)
def act(state: CACLAState, settings: Settings, actions: Array, step: Step, exploring: bool) -> None:
    gaussian_policy.act(state.policy, settings, actions, step, exploring, 0.0)


@implements(learner.cut, CACLAState)
def cut(state: CACLAState) -> None:
    fill(state.trace, 0.0)


@implements(learner.value, CACLAState)
def value(state: CACLAState, settings: Settings, actions: Array, step: Step) -> float:
    return dot(state.weights, step.features) + baseline.worth(state.baseline, settings.gamma)
