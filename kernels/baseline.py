"""A reward baseline, so that a constant added to every reward changes nothing.

Weights start at zero, so a learner expects of unseen states whatever it counts as zero reward.
Until an episode terminates, the rewards' own zero has no meaning, and the baseline stands in
for it: the best reward so far. The first termination gives zero its meaning, and the baseline
returns there for good.
"""

from typing import NamedTuple

import numpy as np

from rankone.kernels.jit import Array, Vector, kernel

# A constant positive reward is taken as pay for survival for this many steps. If no episode
# terminates by then, the baseline rises above it, so that the learner goes looking for more.
_PATIENCE = 200


class Baseline(NamedTuple):
    """Every field is (1,)."""

    level: Vector
    best: Vector
    worst: Vector
    steps: Array
    settled: Array


def initial() -> Baseline:
    best, worst = np.full(1, -np.inf), np.full(1, np.inf)
    return Baseline(np.zeros(1), best, worst, np.zeros(1, np.int64), np.zeros(1, np.bool_))


@kernel
def follow(baseline: Baseline, reward: float, terminated: bool, gamma: float) -> float:
    """Take a reward into account, and return how far the level has risen."""
    if baseline.settled[0]:
        return 0.0
    settles = terminated or gamma == 1.0  # Undiscounted, a baseline would be worth infinity.
    best, worst = max(baseline.best[0], reward), min(baseline.worst[0], reward)
    baseline.best[0], baseline.worst[0], baseline.settled[0] = best, worst, settles
    baseline.steps[0] += 1
    level = 0.0
    if best > worst and not settles:
        level = best
    elif baseline.steps[0] > _PATIENCE and not settles:
        level = best + abs(best)
    rise: float = level - baseline.level[0]
    baseline.level[0] = level
    return rise


@kernel
def worth(baseline: Baseline, gamma: float) -> float:
    """What the baseline adds to a value: itself, at every step for ever."""
    return baseline.level[0] / (1.0 - gamma) if baseline.level[0] else 0.0


@kernel
def is_blank(baseline: Baseline) -> bool:
    """Whether every step so far was like the others: the same reward, and no termination."""
    return bool(baseline.best[0] == baseline.worst[0] and not baseline.settled[0])
