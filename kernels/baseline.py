"""A reward baseline, so that a constant added to every reward changes nothing.

Weights start at zero, so a learner expects of unseen states whatever it counts as zero reward.
Until an episode terminates, the rewards' own zero has no meaning, and the baseline stands in
for it: the best reward so far, plus a margin of optimism. The first termination gives zero its
meaning, and the baseline returns there for good.
"""

from typing import NamedTuple

import numpy as np

from rankone.kernels.jit import Array, Vector, kernel


class Baseline(NamedTuple):
    """Every field is (1,)."""

    level: Vector
    best: Vector
    worst: Vector
    settled: Array


def initial() -> Baseline:
    return Baseline(np.zeros(1), np.full(1, -np.inf), np.full(1, np.inf), np.zeros(1, np.bool_))


@kernel
def follow(baseline: Baseline, reward: float, optimism: float, settles: bool) -> float:
    """Take a reward into account, and return how far the level has risen.

    The margin is `optimism` times the rewards' range; while they are all equal, it is their size.
    """
    if baseline.settled[0]:
        return 0.0
    best, worst = max(baseline.best[0], reward), min(baseline.worst[0], reward)
    baseline.best[0], baseline.worst[0], baseline.settled[0] = best, worst, settles
    level = 0.0 if settles else best + (optimism * (best - worst) if best > worst else abs(best))
    rise: float = level - baseline.level[0]
    baseline.level[0] = level
    return rise


@kernel
def worth(baseline: Baseline, gamma: float) -> float:
    """What the baseline adds to a value: itself, at every step for ever."""
    return baseline.level[0] / (1.0 - gamma) if baseline.level[0] else 0.0
