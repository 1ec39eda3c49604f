"""Epsilon-greedy choice among a finite set of candidate actions.

Its settings are `epsilon`, `epsilon_floor`, `epsilon_steps` and `hold`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rankone.kernels.actions import HEADING
from rankone.kernels.elementary import wrap
from rankone.kernels.exploration import decayed
from rankone.kernels.jit import Array, Fixed, Matrix, Vector, kernel
from rankone.kernels.learner import Step
from rankone.kernels.random import Stream, integer, uniform
from rankone.kernels.vectors import assign


class Chooser(NamedTuple):
    candidates: Fixed  # (count, action size)
    clock: Vector  # (1,) Exploration's.


def initial(candidates: Matrix) -> Chooser:
    return Chooser(candidates, np.zeros(1))


@kernel
def best(values: Vector, stream: Stream, at_random: bool, slack: float = 0.0) -> int:
    """The index of the largest value. A tie goes to the first, or to one `at_random`.

    Values that differ by at most `slack` of their size are tied.
    """
    top, ties = 0, 1
    for i in range(1, len(values)):
        margin = slack * abs(values[top]) if slack else 0.0
        if values[i] > values[top] + margin:
            top, ties = i, 1
        elif at_random and values[i] >= values[top] - margin:
            ties += 1
            top = i if integer(stream, ties) == 0 else top
    return top


@kernel
def explores(chooser: Chooser, settings: Any, step: Step) -> bool:
    """Whether this step's action is random. If so, it is in `step.action`.

    `step.held` counts down the steps left in a random stretch, or up those in a greedy one.
    """
    if step.held[0] == 0:
        start, floor = settings.epsilon, settings.epsilon_floor
        chance = decayed(start, floor, settings.epsilon_steps, chooser.clock[0])
        random = uniform(step.stream, 0.0, 1.0) < chance
        step.held[0] = settings.hold if random else -settings.hold
        if random:
            assign(chooser.candidates[integer(step.stream, len(chooser.candidates))], step.action)
    random = step.held[0] > 0
    step.held[0] += -1 if random else 1
    return bool(random)


@kernel
def exploit(chooser: Chooser, step: Step, exploring: bool, slack: float = 0.0) -> None:
    """step.action <- the candidate with the largest of `step.values`."""
    assign(chooser.candidates[best(step.values, step.stream, exploring, slack)], step.action)


@kernel
def nearest(chooser: Chooser, actions: Array, action: Vector) -> int:
    """The candidate nearest to an action that was applied."""
    closest, least = 0, math.inf
    for i in range(len(chooser.candidates)):
        distance = 0.0
        for j in range(len(action)):
            gap = action[j] - chooser.candidates[i, j]
            distance += abs(wrap(gap) if actions[j].kind == HEADING else gap) / actions[j].scale
        if distance < least:
            closest, least = i, distance
    return closest
