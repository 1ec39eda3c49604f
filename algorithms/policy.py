"""Asking a batch of runs for actions and values, without changing it."""

import numpy as np
from numba import types
from numpy.typing import ArrayLike

from rankone.algorithms.rollout import Rollout
from rankone.algorithms.runs import PREDICTING, Runs
from rankone.environments import checks
from rankone.kernels.jit import Array
from rankone.kernels.rollout import query

_CUBE = types.float64[:, :, ::1]


class Policy:
    """A view of `runs` that follows its learning."""

    def __init__(self, runs: Runs) -> None:
        world = runs.new_world(runs.problem, PREDICTING)
        batch = runs.new_setup(), runs.state, runs.scaling, world
        self._pinned = Rollout(*batch, learning=False, exploring=False, episodes=0).pinned
        # It keeps the GIL, so that callers on several threads do not share its scratch arrays.
        self._query = self._pinned.compile(
            query, _CUBE, _CUBE, types.boolean, types.boolean, nogil=False
        )
        self._runs, self._inputs = runs.runs, runs.problem.observations.size
        self._outputs, self._whole = runs.problem.actions.size, runs.problem.actions.is_whole

    def actions(self, observations: ArrayLike, exploring: bool) -> Array:
        out = self._ask(observations, self._outputs, exploring, False)
        return out.astype(np.int64) if self._whole else out

    def values(self, observations: ArrayLike) -> Array:
        return self._ask(observations, 1, False, True)[..., 0]

    def _ask(self, observations: ArrayLike, width: int, exploring: bool, values: bool) -> Array:
        rows = checks.sized("the observations", observations, self._inputs)
        if rows.ndim > 3 or (rows.ndim == 3 and len(rows) not in (1, self._runs)):
            raise ValueError(
                f"the observations have the shape {rows.shape}, but it must be (n, {self._inputs}) "
                f"or ({self._runs}, n, {self._inputs}), with one block for each run"
            )
        cube = rows if rows.ndim == 3 else rows[None] if rows.ndim == 2 else rows[None, None]
        out = np.empty((self._runs, cube.shape[1], width))
        if not self._query(self._pinned.memory, cube, out, exploring, values):
            checks.finite("the observations", rows)
        return out
