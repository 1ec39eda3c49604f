"""A linear model of the next features and the reward, and two ways to plan with it.

    next features ~ F features,    reward ~ a . features        (Zhong et al. 2018, Eq. 22)

Both planners move `planned` toward the model's own values, the solution of w = a + gamma F^T w.
"""

from typing import Any, NamedTuple

import numpy as np

from rankone.kernels import inverse, tiled
from rankone.kernels.inverse import Inverse
from rankone.kernels.jit import Array, Vector, Wide, kernel
from rankone.kernels.lanes import padded
from rankone.kernels.random import Stream, integer
from rankone.kernels.tiled import Tiled
from rankone.kernels.vectors import axpy, combine, copy, dot, fill

SMALLEST_DENOMINATOR = 0.1  # A sample that would make an LSTD system nearly singular is skipped.


class Model(NamedTuple):
    inverse: Inverse  # S, of the features' Gram matrix.
    transition: Tiled  # F^T.
    reward: Wide  # a.
    unit_reward: Wide  # What a would be if every reward were 1.
    planned: Wide
    expected: Wide  # F^T planned.
    miss: Wide  # Scratch.


class Rollouts(NamedTuple):
    """The rollout planner's state. With the other planner, its arrays are all but empty."""

    memory: Wide  # Features of remembered states.
    seen: Array  # (1,)
    inverse: Inverse
    features: Wide
    next_features: Wide
    trace: Wide
    change: Wide


def initial_model(size: int) -> Model:
    vector = np.zeros(padded(size))
    gram = inverse.holding(tiled.identity(size, 0.0, symmetric=True))
    return Model(gram, tiled.identity(size, 0.0), vector, vector, vector, vector, vector)


def initial_rollouts(size: int, memory: int) -> Rollouts:
    vector = np.zeros(padded(size))
    system = inverse.holding(tiled.identity(size, 0.0))
    return Rollouts(np.zeros((memory, len(vector))), np.zeros(1, np.int64), system, *[vector] * 4)


@kernel
def learn(model: Model, features: Vector, reward: float, next_features: Vector) -> None:
    """One step of recursive least squares for F and a (Eq. 45-46, without traces)."""
    inverse.update_symmetric(model.inverse, features, 1.0)
    gain = model.inverse.gain
    tiled.products(model.transition, model.planned, features, model.expected, model.miss)
    combine(1.0, next_features, -1.0, model.miss, model.miss)
    tiled.add_outer(model.transition, 1.0, gain, model.miss)
    axpy(dot(model.miss, model.planned), gain, model.expected)
    axpy(reward - dot(model.reward, features), gain, model.reward)


@kernel
def sweep(model: Model, gamma: float, count: int) -> None:
    """`count` times, planned <- a + gamma F^T planned. It follows `learn`, which did one product."""
    combine(1.0, model.reward, gamma, model.expected, model.planned)
    for _ in range(count - 1):
        tiled.products(model.transition, model.planned, model.planned, model.expected, model.miss)
        tiled.add_nothing(model.transition)
        combine(1.0, model.reward, gamma, model.expected, model.planned)


@kernel
def remember(rollouts: Rollouts, features: Vector, stream: Stream) -> None:
    """Keep a uniform sample of the states so far (Vitter's reservoir)."""
    seen = rollouts.seen[0]
    slot = seen if seen < len(rollouts.memory) else integer(stream, seen + 1)
    if slot < len(rollouts.memory):
        copy(features, rollouts.memory[slot])
    rollouts.seen[0] += 1


@kernel
def roll_out(model: Model, rollouts: Rollouts, settings: Any, stream: Stream) -> None:
    """Algorithm 2: recursive LSTD(lambda) on rollouts of the model from remembered states.

    The inverse starts at its prior, and the weights where the last plan left them.
    """
    features, next_features, change = rollouts.features, rollouts.next_features, rollouts.change
    tiled.clear(rollouts.inverse.matrix, 1.0 / settings.ridge)
    for _ in range(settings.planning):
        copy(
            rollouts.memory[integer(stream, min(rollouts.seen[0], len(rollouts.memory)))], features
        )
        fill(rollouts.trace, 0.0)
        for _ in range(settings.horizon):
            tiled.products(model.transition, features, features, model.miss, next_features)
            tiled.add_nothing(model.transition)
            combine(settings.gamma * settings.lam, rollouts.trace, 1.0, features, rollouts.trace)
            combine(1.0, features, -settings.gamma, next_features, change)
            inverse.update(rollouts.inverse, rollouts.trace, change, SMALLEST_DENOMINATOR)
            error = dot(model.reward, features) - dot(change, model.planned)
            axpy(error, rollouts.inverse.gain, model.planned)
            copy(next_features, features)
