"""Dyna-LSTD-PA's step (Zhong, Liu, Zhang and Fu 2018, Algorithm 1), repaired.

docs/dyna-lstd-pa.md gives the equations, and the reason for each departure from the paper.
"""

import math
from typing import NamedTuple

import numpy as np

from rankone.kernels import (
    baseline,
    exploration,
    gaussian_policy,
    inverse,
    learner,
    linear_model,
    tiled,
)
from rankone.kernels.actions import project
from rankone.kernels.baseline import Baseline
from rankone.kernels.gaussian_policy import GaussianPolicy
from rankone.kernels.inverse import Inverse
from rankone.kernels.jit import Array, Vector, Wide, kernel
from rankone.kernels.lanes import padded
from rankone.kernels.learner import Step, implements
from rankone.kernels.linear_model import SMALLEST_DENOMINATOR, Model, Rollouts
from rankone.kernels.vectors import are_equal, axpy, combine, copy, dot, fill

# The model's values may outgrow the critic's by this factor before they count as a runaway.
_RUNAWAY = 10.0


class Settings(NamedTuple):
    gamma: float
    lam: float
    ridge: float
    relaxation: float
    actor_ridge: float
    actor_relaxation: float
    sigma: float
    sigma_floor: float
    sigma_steps: float
    overshoot: float
    stall_weight: float
    averaging: float
    stall_sigma: float
    planning: int
    horizon: int
    learned_weight: float
    planned_weight: float
    final_learned_weight: float
    final_planned_weight: float
    blend_rate: float


class Critic(NamedTuple):
    inverse: Inverse  # C.
    weights: Wide  # theta_lambda.
    unit_weights: Wide  # What they would be if every reward were 1.
    trace: Wide  # z.
    change: Wide  # features - gamma * next features.


class Actor(NamedTuple):
    policy: GaussianPolicy  # beta.
    inverse: Inverse  # E.
    target: Vector  # Scratch.
    squares: Vector  # (1,) The sum of squared TD errors,
    errors: Vector  # (1,) and their number.
    stalls: Vector  # (1,) Steps in a row that changed nothing.


class DynaLSTDPAState(NamedTuple):
    critic: Critic
    actor: Actor
    model: Model
    rollouts: Rollouts
    baseline: Baseline
    blended: Wide  # theta.
    blend_left: Vector  # (1,) The share of their way that the blend's weights have yet to go.


def initial(size: int, outputs: int, memory: int) -> DynaLSTDPAState:
    """One run's state, but for the inverses' priors, which `set_priors` gives."""
    vector, cell = np.zeros(padded(size)), np.zeros(1)
    critic = Critic(inverse.holding(tiled.identity(size, 0.0)), *[vector] * 4)
    gram = inverse.holding(tiled.identity(size, 0.0, symmetric=True))
    actor = Actor(gaussian_policy.initial(size, outputs), gram, np.zeros(outputs), cell, cell, cell)
    model = linear_model.initial_model(size)
    rollouts = linear_model.initial_rollouts(size if memory else 0, memory)
    return DynaLSTDPAState(critic, actor, model, rollouts, baseline.initial(), vector, np.ones(1))


def set_priors(batch: DynaLSTDPAState, settings: Settings) -> None:
    """Start each run's inverses at 1 / ridge."""
    batch.critic.inverse.matrix.shift[:, 0] = 1 / settings.ridge
    batch.model.inverse.matrix.shift[:, 0] = 1 / settings.ridge
    batch.actor.inverse.matrix.shift[:, 0] = 1 / settings.actor_ridge


@kernel
def _centre(state: DynaLSTDPAState, settings: Settings, reward: float, terminated: bool) -> float:
    """The reward less the baseline. What was learned follows the baseline when that moves."""
    critic, model, was_blank = state.critic, state.model, baseline.is_blank(state.baseline)
    rise = baseline.follow(state.baseline, reward, terminated, settings.gamma)
    if rise:
        axpy(-rise, critic.unit_weights, critic.weights)
        axpy(-rise, critic.unit_weights, model.planned)
        axpy(-rise, critic.unit_weights, state.blended)
        axpy(-rise, model.unit_reward, model.reward)
    if (
        rise and was_blank
    ):  # All that lags behind the critic is on the scale of the rewards' offset.
        copy(critic.weights, model.planned)
        copy(critic.weights, state.blended)
        state.actor.squares[0], state.actor.errors[0] = 0.0, 0.0
    return float(reward - state.baseline.level[0])


@kernel
def _evaluate(critic: Critic, settings: Settings, step: Step, reward: float) -> None:
    """Recursive LSTD(lambda): Eq. 28 and 32, with Eq. 33 in gain form."""
    combine(settings.gamma * settings.lam, critic.trace, 1.0, step.features, critic.trace)
    combine(1.0, step.features, -settings.gamma, step.next_features, critic.change)
    inverse.update(critic.inverse, critic.trace, critic.change, SMALLEST_DENOMINATOR)
    tiled.rescale(critic.inverse.matrix, 1.0 - settings.relaxation)
    axpy(reward - dot(critic.change, critic.weights), critic.inverse.gain, critic.weights)


@kernel
def _plan(state: DynaLSTDPAState, settings: Settings, step: Step, reward: float) -> None:
    model, learned = state.model, state.critic.weights
    linear_model.learn(model, step.features, reward, step.next_features)
    tiled.rescale(model.inverse.matrix, 1.0 - settings.relaxation)
    if len(state.rollouts.memory):
        linear_model.remember(state.rollouts, step.features, step.stream)
        linear_model.roll_out(model, state.rollouts, settings, step.stream)
    else:
        linear_model.sweep(model, settings.gamma, settings.planning)
    # A least-squares model can be unstable, and its values then grow without limit.
    if not dot(model.planned, model.planned) <= _RUNAWAY**2 * dot(learned, learned):
        copy(learned, model.planned)


@kernel
def _blend(state: DynaLSTDPAState, settings: Settings) -> None:
    """Eq. 47, with weights that move from their first pair toward their final one."""
    left = state.blend_left[0]
    learned = left * settings.learned_weight + (1.0 - left) * settings.final_learned_weight
    planned = left * settings.planned_weight + (1.0 - left) * settings.final_planned_weight
    combine(1.0 - learned - planned, state.blended, learned, state.critic.weights, state.blended)
    axpy(planned, state.model.planned, state.blended)
    state.blend_left[0] *= 1.0 - settings.blend_rate if left > 1e-17 else 0.0


@kernel
def _improve(actor: Actor, settings: Settings, actions: Array, step: Step, error: float) -> bool:
    """Eq. 39-40, weighted by the error's size. A bad action is mirrored about the mean."""
    actor.squares[0] += error * error
    actor.errors[0] += 1.0
    weight = abs(error) / math.sqrt(actor.squares[0] / actor.errors[0] + 1e-300)
    # With noise, a step that changes nothing is soon over. Without noise, it repeats for ever.
    stalled = are_equal(step.observation, step.next_observation)
    actor.stalls[0] = actor.stalls[0] + 1.0 if stalled else 0.0
    weight *= settings.stall_weight if stalled else 1.0
    inverse.update_symmetric(actor.inverse, step.features, weight)
    tiled.rescale(actor.inverse.matrix, 1.0 - settings.actor_relaxation)
    sign = 1.0 if error > 0.0 else -1.0
    for k in range(len(actor.target)):
        actor.target[k] = step.mean[k] + sign * (step.outputs[k] - step.mean[k])
    project(actions, settings.overshoot, actor.target)
    return gaussian_policy.move(actor.policy, settings, step, actor.target, 1.0, actor.inverse.gain)


@implements(learner.update, DynaLSTDPAState)
def update(
    state: DynaLSTDPAState,
    settings: Settings,
    actions: Array,
    step: Step,
    reward: float,
    terminated: bool,
) -> bool:
    critic, model = state.critic, state.model
    reward = _centre(state, settings, reward, terminated)
    _evaluate(critic, settings, step, reward)
    if settings.planning:
        _plan(state, settings, step, reward)
        _blend(state, settings)
    else:
        copy(critic.weights, state.blended)
    if not state.baseline.settled[0]:
        axpy(
            1.0 - dot(critic.change, critic.unit_weights), critic.inverse.gain, critic.unit_weights
        )
        axpy(1.0 - dot(model.unit_reward, step.features), model.inverse.gain, model.unit_reward)
    error = reward - dot(critic.change, state.blended)
    if not abs(error) < 1e140:
        return False
    exploration.tick(state.actor.policy.clock, step, baseline.is_blank(state.baseline))
    return _improve(state.actor, settings, actions, step, error)


@implements(learner.act, DynaLSTDPAState)
def act(
    state: DynaLSTDPAState, settings: Settings, actions: Array, step: Step, exploring: bool
) -> None:
    boost = settings.stall_sigma * min(state.actor.stalls[0], 3.0)
    gaussian_policy.act(state.actor.policy, settings, actions, step, exploring, boost)


@implements(learner.cut, DynaLSTDPAState)
def cut(state: DynaLSTDPAState) -> None:
    fill(state.critic.trace, 0.0)


@implements(learner.value, DynaLSTDPAState)
def value(state: DynaLSTDPAState, settings: Settings, actions: Array, step: Step) -> float:
    return dot(state.blended, step.features) + baseline.worth(state.baseline, settings.gamma)
