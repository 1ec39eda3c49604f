"""A linear policy with Gaussian exploration (Zhong et al. 2018, Eq. 17 and 21).

Its settings are `overshoot`, `sigma`, `sigma_floor` and `sigma_steps`.
"""

import math
from typing import Any

from rankone.kernels.actions import decode, project
from rankone.kernels.jit import Array, Matrix, Vector, kernel
from rankone.kernels.learner import Step
from rankone.kernels.random import normal
from rankone.kernels.vectors import dot

_EARLY_STEPS, _LATE_RATE, _BLANK_RATE = 100, 0.04, 0.005


@kernel
def tick(clock: Vector, step: Step, blank: bool) -> None:
    """Advance the clock that exploration decays by.

    It runs slowly late in an episode, so that one long episode does not spend it all, and more
    slowly still while every step has been like the others, with nothing yet to exploit.
    """
    clock[0] += _BLANK_RATE if blank else 1.0 if step.age[0] < _EARLY_STEPS else _LATE_RATE


@kernel
def decayed(start: float, floor: float, steps: float, clock: float) -> float:
    """floor + start * exp(-clock / steps)"""
    return floor + start * math.exp(-clock / steps) if clock < 40.0 * steps else floor


@kernel
def sample(weights: Matrix, settings: Any, actions: Array, step: Step, sigma: float) -> None:
    """step.mean <- the projection of weights . features;  step.outputs <- that plus noise."""
    for k in range(len(weights)):
        step.mean[k] = dot(weights[k], step.features)
    project(actions, settings.overshoot, step.mean)
    for k in range(len(weights)):
        step.outputs[k] = step.mean[k] + (sigma * normal(step.stream) if sigma else 0.0)
    decode(actions, step.outputs, step.action)
