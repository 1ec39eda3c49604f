"""Which plan is deployed: a new one must do as well as the old, so more data does no harm.

The two are tried in the latest model. But where every episode starts alike and the task repeats
exactly, one real episode is a better judge, and the new plan is given one: an audition.
"""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from rankone.algorithms.lsvi.experience import Experience, same_axes
from rankone.algorithms.lsvi.resting import LONGEST_TRIAL, shocks_for
from rankone.kernels.jit import Array, Vector
from rankone.kernels.lsvi.state import IDLE, OVER, PLAYING, WAITING, DynaLSVIState, Plan
from rankone.kernels.lsvi.trials import try_plan

_FEWEST_NOISY_TRIALS = 4
_REPLAY_EVERY = 8  # Auditions between two checks that the task still repeats.
Fields = TypeVar("Fields", bound=tuple[Any, ...])


class Trial(NamedTuple):
    """How plans are scored in the model."""

    gains: Vector  # What arriving at each node pays, beside the reward.
    limit: int | None  # The task's.
    gamma: float
    margin: float  # The old plan must win by more than this.


def adopt(source: Fields, target: Fields) -> None:
    """target <- source, array by array."""
    for new, old in zip(source, target, strict=True):
        if isinstance(new, tuple):
            adopt(new, old)
        else:
            old[:] = new


def holds_up(new: Plan, old: Plan, parts: Array, data: Experience, trial: Trial) -> bool:
    """Whether `new` earns as much as `old` in its own model, from the latest episodes' starts.

    A model that predicts averages cannot play out whole numbers, so there the new plan is trusted.
    """
    all_alike = not (data.ended.any() or np.ptp(data.rewards))
    if all_alike or data.whole.any() or not same_axes(old.axes, new.axes):
        return True
    shocks = shocks_for(new, min(trial.limit or LONGEST_TRIAL, LONGEST_TRIAL))
    starts = np.unique(data.starts, axis=0)
    if (shocks.std(axis=(0, 2)) > 0.03 * np.abs(data.changes).mean(axis=0)).any():
        starts = np.resize(starts, (max(len(starts), _FEWEST_NOISY_TRIALS), starts.shape[1]))
    ours, theirs = (
        try_plan(plan, new, parts, starts, shocks, trial.gains, trial.gamma).mean()
        for plan in (new, old)
    )
    return not theirs > ours + trial.margin


def has_record(state: DynaLSVIState) -> bool:
    """Whether the deployed plan has won an audition, so that only another can replace it."""
    return bool(state.audition.held[0] and not state.audition.closed[0])


def _seeks_an_ending(data: Experience) -> bool:
    """Whether episodes end at a goal. Elsewhere the next episode may never come."""
    if not data.ended.any():
        return False
    usual = np.median(data.rewards[data.ordinary])
    return bool(usual <= 0 and data.rewards[data.ended].max() >= usual)


def consider(
    state: DynaLSVIState, plan: Plan, parts: Array, data: Experience, trial: Trial
) -> None:
    """Deploy `plan` if it holds up, and give it the next audition if the task allows one."""
    audition = state.audition
    if np.ptp(data.starts, axis=0).any():
        audition.closed[0], audition.status[0] = True, IDLE
    if not has_record(state) and holds_up(plan, state.deployed, parts, data, trial):
        adopt(plan, state.deployed)
    is_free = not (audition.status[0] == PLAYING or audition.replaying[0] or audition.closed[0])
    if is_free and _seeks_an_ending(data):
        adopt(plan, state.candidate)
        audition.status[0] = WAITING
        audition.allowed[0] = 2 * max(audition.record[2], 1 / (1 - plan.grid.discount[0]))


def judge(state: DynaLSVIState) -> None:
    """Act on an audition that is over. The first to reach the goal counts once it has repeated."""
    audition = state.audition
    if audition.status[0] != OVER:
        return
    audition.status[0], result, record = IDLE, audition.result, audition.record
    if audition.replaying[0]:
        audition.replaying[0], audition.closed[0] = False, not np.array_equal(result, record)
        if not audition.closed[0]:
            adopt(state.candidate, state.deployed)
            audition.held[0] += 1
    elif has_record(state):
        if audition.terminated[0] and result[0] >= record[0]:
            adopt(state.candidate, state.deployed)
            record[:] = result
        audition.held[0] += 1
        audition.replaying[0] = audition.held[0] % _REPLAY_EVERY == 0
        adopt(state.deployed, state.candidate)
    elif audition.terminated[0]:
        record[:], audition.replaying[0] = result, True
    if audition.replaying[0]:
        audition.status[0], audition.allowed[0] = WAITING, record[2]


def forget_record(state: DynaLSVIState) -> None:
    """Let the next plan be deployed without waiting for an episode."""
    audition = state.audition
    audition.status[0], audition.held[0], audition.replaying[0] = IDLE, 0, False
