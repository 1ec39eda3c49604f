"""How exploration fades."""

import math

from rankone.kernels.jit import Vector, kernel
from rankone.kernels.learner import Step

_CYCLE, _EARLY_STEPS, _LATE_RATE, _BLANK_RATE = 1000, 100, 0.04, 0.005


@kernel
def tick(clock: Vector, step: Step, blank: bool) -> None:
    """Advance the clock that exploration decays by.

    It runs at full speed for 100 of every 1,000 steps of an episode, so that one long episode
    does not spend it all. It all but stands while every step has been like the others, with
    nothing yet to exploit.
    """
    clock[0] += _BLANK_RATE if blank else 1.0 if step.age[0] % _CYCLE < _EARLY_STEPS else _LATE_RATE


@kernel
def decayed(start: float, floor: float, steps: float, clock: float) -> float:
    """floor + start * exp(-clock / steps)"""
    return floor + start * math.exp(-clock / steps) if clock < 40.0 * steps else floor
