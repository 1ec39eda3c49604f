"""A linear policy with Gaussian exploration (Zhong et al. 2018, Eq. 17 and 21).

Its settings are `overshoot`, `sigma`, `sigma_floor`, `sigma_steps` and `averaging`.
"""

from typing import Any, NamedTuple

import numpy as np

from rankone.kernels.actions import decode, project
from rankone.kernels.exploration import decayed
from rankone.kernels.jit import Array, Vector, Wide, kernel
from rankone.kernels.lanes import padded
from rankone.kernels.learner import Step
from rankone.kernels.random import normal
from rankone.kernels.vectors import LARGEST, axpy, combine, dot


class GaussianPolicy(NamedTuple):
    weights: Wide  # A row for each output.
    averaged: Wide  # Their recent mean, free of each step's jitter: the noise-free policy.
    moves: Vector  # (1,)
    clock: Vector  # (1,) Exploration's.


def initial(size: int, outputs: int) -> GaussianPolicy:
    weights = np.zeros((outputs, padded(size)))
    return GaussianPolicy(weights, weights, np.zeros(1), np.zeros(1))


@kernel
def act(
    policy: GaussianPolicy, settings: Any, actions: Array, step: Step, exploring: bool, boost: float
) -> None:
    """step.mean <- the projection of weights . features;  step.outputs <- that plus noise."""
    weights = policy.weights if exploring else policy.averaged
    for k in range(len(weights)):
        step.mean[k] = dot(weights[k], step.features)
    project(actions, settings.overshoot, step.mean)
    sigma = boost + decayed(
        settings.sigma, settings.sigma_floor, settings.sigma_steps, policy.clock[0]
    )
    for k in range(len(weights)):
        step.outputs[k] = step.mean[k] + (sigma * normal(step.stream) if exploring else 0.0)
    decode(actions, step.outputs, step.action)


@kernel
def move(
    policy: GaussianPolicy, settings: Any, step: Step, target: Vector, rate: float, gain: Vector
) -> bool:
    """weights += rate * (target - weights . features) gain^T, and their mean follows.

    Returns False, and stops, if the outputs have grown out of all bounds.
    """
    policy.moves[0] += 1.0
    share = 1.0 / (1.0 + settings.averaging * policy.moves[0])
    for k in range(len(target)):
        if rate:
            miss = target[k] - dot(policy.weights[k], step.features)
            if not abs(miss) < LARGEST:
                return False
            axpy(rate * miss, gain, policy.weights[k])
        combine(1.0 - share, policy.averaged[k], share, policy.weights[k], policy.averaged[k])
    return True
