"""What the planner adds to the rewards: hope for the unknown, or caution about it.

Everything is in units of the rewards' own spread, so their scale and offset change nothing.
"""

import dataclasses

import numpy as np

from rankone.algorithms.lsvi.experience import Experience
from rankone.algorithms.lsvi.survey import Survey
from rankone.kernels.jit import Array, Vector
from rankone.kernels.lsvi.model import predict_rows
from rankone.kernels.lsvi.state import Plan

_CAUTION = 0.2  # Stakes for each step in the unknown,
_OBSTACLE = 4.0  # and at an obstacle.
_ROUGH = 0.02  # A reward model that misses this share of the variance cannot extrapolate.
_FADING_STEPS = 3000


def stake_of(plan: Plan, parts: Array, data: Experience) -> float:
    """A reward per step that is worth going out of one's way for.

    It is what the choice of action costs, plus what a typical step falls short of the best, unless
    that is a rare windfall. The rewards' own zero counts only once an episode has terminated.
    """
    rewards, states = data.rewards[data.ordinary], data.states[:: -(-len(data.states) // 16)]
    pairs = states.repeat(len(plan.candidates), 0), np.tile(plan.candidates, (len(states), 1))
    paid = predict_rows(plan.axes, plan.model, parts, *pairs)[:, -2].reshape(len(states), -1)
    worst, poor, typical, best = np.sort(rewards)[
        (np.array([0, 0.1, 0.5, 1]) * (len(rewards) - 1)).astype(int)
    ]
    shortfall = min(best - typical, 2 * (typical - poor) + 0.1 * (best - worst))
    stake = max(np.median(np.ptp(paid, axis=1)) + shortfall, abs(typical) * data.ended.any())
    if stake > 1e-6 * (best - worst):
        return float(stake)
    return float(0.1 * (best - worst) or 0.01 * np.abs(data.rewards).max() or 1.0)


def fading(steps: int) -> float:
    """How much of the first eagerness to explore is left."""
    return 1 / (1 + (steps / _FADING_STEPS) ** 2)


@dataclasses.dataclass(frozen=True)
class Incentives:
    """What a step at each node earns beside its reward."""

    exploring: Vector
    last: Vector  # Once, while exploring: an ending that was never tried may be as good as any.
    deployed: Vector
    trial: Vector  # As `deployed`, but cautious only of what is wholly unknown.


def incentives(
    data: Experience,
    found: Survey,
    stake: float,
    residuals: Vector,
    predicted: Vector,
    staying: float,
) -> Incentives:
    """`residuals` are the rewards', at each step, and `predicted` is each node's best reward.

    `staying` is the value of never ending the episode.
    """
    rewards, left = data.rewards[data.ordinary], fading(data.total)
    distrust = min(1.0, residuals[data.ordinary].var() / (_ROUGH * rewards.var() or np.inf))
    if data.whole.any():  # Flags and states that were never seen together may not exist.
        distrust = 1.0
    # Far from the steps a rough model's reward is a guess. Each plan trusts it only one way.
    guess = distrust * (predicted - np.median(rewards))
    lift = np.maximum(-guess, 0.0) * np.minimum(1.0, 2 * left * found.novelty)
    care = -np.maximum(guess, 0.0) * found.novelty - _OBSTACLE * stake * found.blocked
    eagerness = left * (0.3 + 0.7 / (1 + data.ended.sum() / 3))
    hope = eagerness * (0.7 * found.novelty + 0.3 * found.doubt)
    # Where going on is costly, some ending may be the way out.
    dream = np.clip(-2 * staying, 0.0, np.abs(found.prize).max())
    return Incentives(
        last=left
        * found.ending
        * found.untried**2
        * (np.maximum(dream, found.prize.max()) - found.prize),
        exploring=lift + stake * (hope - _OBSTACLE * found.struck),
        deployed=care - _CAUTION * stake * found.doubt,
        trial=care - _CAUTION * stake * found.novelty**4,
    )
