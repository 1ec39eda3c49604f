"""Learning from a log of transitions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Space

from rankone.algorithms import coverage
from rankone.algorithms.lsvi.actions import require_valid
from rankone.algorithms.lsvi.deployment import forget_record
from rankone.algorithms.lsvi.experience import find_axes
from rankone.algorithms.problem import Problem
from rankone.algorithms.transitions import Transitions
from rankone.environments import checks
from rankone.kernels.batch import mapped
from rankone.kernels.jit import Array
from rankone.kernels.lsvi.learning import replay
from rankone.kernels.lsvi.state import STEPS, Axes, DynaLSVIState

_MOST_CHOICES = 20
_CHUNK = 20_000  # Steps between chances to interrupt.


def require_steps(log: Transitions) -> None:
    """Raise unless `log` is `Transitions` with some steps."""
    if not isinstance(log, Transitions):
        raise TypeError(f"fit takes Transitions, not {type(log).__name__}")
    if not len(log):
        raise ValueError("there are no transitions to learn from")


def observation_space(log: Transitions) -> Space[Any]:
    """No bounds, but for columns that may be a cosine or a sine."""
    largest = np.maximum(np.abs(log.observations), np.abs(log.next_observations)).max(axis=0)
    bound = np.where(largest <= 1, 1.0, np.inf)
    return Box(-bound, bound, dtype=np.float64)


def action_space(log: Transitions) -> Space[Any]:
    """The range of the logged actions. A few whole numbers are choices."""
    actions = log.actions.reshape(len(log), -1)
    low, high = actions.min(axis=0), actions.max(axis=0)
    counts = (high - low + 1).astype(np.int64)
    seen = [len(np.unique(column)) for column in actions.T]
    if (
        (actions == np.rint(actions)).all()
        and (counts == seen).all()
        and max(seen) <= _MOST_CHOICES
    ):
        first = low.astype(np.int64)
        return (
            Discrete(counts[0], start=first[0])
            if len(low) == 1
            else MultiDiscrete(counts, start=first)
        )
    return Box(low, high, dtype=actions.dtype.type)


def checked(
    log: Transitions, problem: Problem, axes: Axes, check_actions: bool
) -> tuple[Array, ...]:
    """The log's arrays as `replay` takes them. Raises if `problem` cannot be learned from them."""
    require_steps(log)
    checks.sized("the log's observations", log.observations, problem.observations.size)
    actions = checks.sized(
        "the log's actions", log.actions.reshape(len(log), -1), problem.actions.size
    )
    require_valid(problem.actions, actions)
    live = ~log.terminated | log.terminated.all()
    before, after = log.observations[live], log.next_observations[live]
    find_axes(problem.observations, before, after, mapped(np.copy, axes))
    if check_actions:
        coverage.require_varied_actions(log)
        if not np.ptp(actions, axis=0).any():
            raise ValueError(coverage.ONE_ACTION)
    arrays = log.observations, actions, log.rewards, log.next_observations, log.terminated
    return tuple(
        np.require(array, requirements=["C", "W"]) for array in (*arrays, np.roll(log.ends(), 1))
    )


def absorb(state: DynaLSVIState, parts: Array, log: Any, replan: Callable[[], None]) -> None:
    """Learn from a checked `log`, and plan. A long one is shuffled, so the memory samples all of it."""
    order = np.arange(len(log[0]))
    live = order[~log[4]]
    if len(live) > STEPS:
        order = np.random.default_rng(0).permutation(order)
        extremes = live[np.concatenate([log[3][live].argmin(axis=0), log[3][live].argmax(axis=0)])]
        # These go first, so that the first plan has the whole box and some episode's start.
        order = order[np.argsort(~np.isin(order, [0, *extremes]), kind="stable")]
    full = int(np.searchsorted(np.cumsum(~log[4][order]), STEPS)) + 1
    for rows in order[:full], order[full:]:
        for first in range(0, len(rows), _CHUNK):
            replay(state, parts, log, rows[first : first + _CHUNK])
        if len(rows):
            forget_record(state)
            replan()
