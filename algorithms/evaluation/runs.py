"""Recursive LSTD for many independent runs at once."""

import functools
from typing import Any, Self

import numba
import numpy as np
from numpy.typing import ArrayLike

from rankone.algorithms import memory
from rankone.algorithms.evaluation.inputs import (
    GAMMA,
    RIDGE,
    checked_rows,
    checked_settings,
    no_rows,
    writable_type,
)
from rankone.algorithms.evaluation.stepwise import RecursiveLSTD, invertible
from rankone.environments import checks
from rankone.kernels import lockstep
from rankone.kernels.batch import batch_type, replicate, take
from rankone.kernels.jit import Array, Matrix, bind
from rankone.kernels.lanes import LANES

LOCKSTEP_LIMIT = 35  # Features. Beyond it, one run's matrix fills the registers by itself.
_UNROLLED = 8  # Up to this many, loops cost as much as their work, so each size is compiled apart.


class RecursiveLSTDBatch:
    """`runs` independent `RecursiveLSTD`s, without forgetting. Every array leads with that axis.

    A run's weights do not depend on the other runs, or on how many there are.
    """

    def __init__(
        self,
        runs: int,
        n_features: int,
        gamma: float = GAMMA,
        lam: float = 0.0,
        ridge: float = RIDGE,
        *,
        action_values: bool = False,
    ) -> None:
        self.runs = checks.whole("runs", runs)
        self._settings = checked_settings(n_features, gamma, lam, invertible(ridge), action_values)
        self.n_features = self._settings.size
        memory.require(16.0 * self.runs * (self.n_features + 8) ** 2, f"{self.runs:,} runs")
        self.reset()

    def reset(self) -> Self:
        """Forget every sample."""
        size, gamma, lam, ridge, action_values = self._settings[:5]
        self._singles: list[RecursiveLSTD] = []
        if size > LOCKSTEP_LIMIT:
            make = functools.partial(RecursiveLSTD, action_values=action_values)
            self._singles = [make(size, gamma, lam, ridge) for _ in range(self.runs)]
        else:
            start, count = lockstep.start(size, ridge), -(-self.runs // LANES)
            self._first = replicate(start, 1)
            self._groups, self._spare = replicate(start, count), replicate(start, count)
            self._work = take(replicate(lockstep.scratch(size), 1), 0)
        return self

    @property
    def weights(self) -> Matrix:
        """A copy of the weights, (runs, n_features)."""
        if self._singles:
            return np.array([single.weights for single in self._singles])
        lanes = self._groups.weights.reshape(-1, self.n_features, LANES)
        return np.array(lanes.swapaxes(1, 2).reshape(-1, self.n_features)[: self.runs])

    @property
    def skipped(self) -> Array:
        """How many samples each run left out, because they would have made its system singular."""
        if self._singles:
            return np.array([single.skipped for single in self._singles])
        return self._groups.skipped.astype(np.int64).ravel()[: self.runs]

    def fit(
        self,
        features: ArrayLike,
        rewards: ArrayLike,
        next_features: ArrayLike,
        terminated: ArrayLike | None = None,
        truncated: ArrayLike | None = None,
        *,
        ratios: ArrayLike | None = None,
    ) -> Self:
        """Start afresh, and then `partial_fit`."""
        return self._learn((features, rewards, next_features, terminated, truncated, ratios), True)

    def partial_fit(
        self,
        features: ArrayLike,
        rewards: ArrayLike,
        next_features: ArrayLike,
        terminated: ArrayLike | None = None,
        truncated: ArrayLike | None = None,
        *,
        ratios: ArrayLike | None = None,
    ) -> Self:
        """Learn from n steps of each run: features are (runs, n, n_features), the rest (runs, n)."""
        return self._learn((features, rewards, next_features, terminated, truncated, ratios), False)

    def _learn(self, given: tuple[Any, ...], afresh: bool) -> Self:
        shape = self.n_features, (self.runs,)
        rows = checked_rows(*shape, given, values=bool(self._singles))
        if self._singles:
            learn = RecursiveLSTD.fit if afresh else RecursiveLSTD.partial_fit
            for run, single in enumerate(self._singles):
                learn(single, *take(rows, run)[:-1], ratios=rows.ratios[run])
            return self
        # The kernel checks the numbers as it reads them, so the old state is kept until it is done.
        source = self._first if afresh else self._groups
        learn_groups = _compiled(self.n_features if self.n_features <= _UNROLLED else 0)
        if not learn_groups(self._settings, source, self._spare, rows, self._work):
            checked_rows(*shape, given)
        self._groups, self._spare = self._spare, self._groups
        return self


@functools.cache
def _compiled(size: int) -> Any:
    small = RecursiveLSTDBatch(1, 1)
    groups = batch_type(small._groups)
    kinds = groups, groups, writable_type(no_rows((1,))), writable_type(small._work)
    return bind(
        lockstep.learn_groups, (numba.typeof(small._settings), *kinds), SIZE=size
    ).entry_point
