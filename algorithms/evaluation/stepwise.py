"""Estimators whose weights are up to date after every sample."""

import functools
from typing import Any

import numba
import numpy as np

from rankone.algorithms import memory
from rankone.algorithms.evaluation.base import Estimator
from rankone.algorithms.evaluation.inputs import (
    GAMMA,
    RIDGE,
    in_range,
    no_rows,
    require_square,
    writable_type,
)
from rankone.environments import checks
from rankone.kernels import blocked, evaluation, inverse, tiled
from rankone.kernels.evaluation import Gradient, Incremental, Recursive, Rows, Sample
from rankone.kernels.jit import bind
from rankone.kernels.lanes import LANES
from rankone.kernels.vectors import LARGEST

_BLOCKED_FROM = 24 if LANES == 8 else 80  # Features. With fewer, one sample at a time is as fast.


@functools.cache
def _blocked(block: int) -> Any:
    small = RecursiveLSTD(1)
    kinds = map(writable_type, (small._state, no_rows(()), np.eye(1), blocked.scratch(1)))
    return bind(
        blocked.learn_blocks, (numba.typeof(small._settings), *kinds), BLOCK=block
    ).entry_point


def invertible(ridge: float) -> float:
    """`ridge`, which must be large enough for the first inverse to exist."""
    return checks.number("ridge", ridge, 1 / LARGEST)


class RecursiveLSTD(Estimator):
    """`LSTD`'s weights, kept by a Sherman-Morrison update of A^-1 at each step.

    With `forgetting` below 1, A is multiplied by it at each step. Directions that the samples
    no longer excite then get ridge added back, in a way that does not move the weights.
    """

    _step = evaluation.recursive_step
    _checks_values = True

    def __init__(
        self,
        n_features: int,
        gamma: float = GAMMA,
        lam: float = 0.0,
        ridge: float = RIDGE,
        *,
        forgetting: float = 1.0,
        action_values: bool = False,
    ) -> None:
        forgetting = checks.number("forgetting", forgetting, 0.01, 1.0)
        super().__init__(n_features, gamma, lam, invertible(ridge), action_values=action_values)
        self._settings = self._settings._replace(forgetting=forgetting)

    @property
    def skipped(self) -> int:
        """How many samples were left out, because they would have made A singular."""
        return int(self._state.skipped[0])

    def _learn(self, rows: Rows) -> None:
        settings, done = self._settings, 0
        if settings.forgetting == 1 and settings.size >= _BLOCKED_FROM and len(rows.rewards) >= 64:
            work, matrix = blocked.scratch(settings.size), self._state.inverse.matrix
            tiles = matrix.tiles.reshape(-1, len(matrix.right))
            done = _blocked(len(work.rows))(settings, self._state, rows, tiles, work)
        if done < len(rows.rewards):
            super()._learn(in_range(Rows(*(array[done:] for array in rows))))

    def _start(self, sample: Sample) -> Any:
        require_square(self.n_features, 3)
        start = inverse.holding(tiled.identity(self.n_features, 0.0))
        width, diagonal = len(sample.trace), np.arange(self.n_features)
        start.matrix.tiles[evaluation.tile_index(diagonal, diagonal, width)] = 1 / self.ridge
        counters = (
            np.zeros(1, np.int64),
            np.full(1, 2 * self.n_features, np.int64),
            np.ones(1),
            np.zeros(1),
        )
        return Recursive(sample, np.zeros_like(sample.trace), start, *counters)


class ILSTD(Estimator):
    """iLSTD(lambda) (Geramifard, Bowling and Sutton 2006): `LSTD`'s system, never fully solved.

    After each sample it makes `descents` changes to single weights. A sample costs time in
    proportion to its non-zero features, times `n_features`.
    """

    _step = evaluation.incremental_step

    def __init__(
        self,
        n_features: int,
        gamma: float = GAMMA,
        lam: float = 0.0,
        ridge: float = RIDGE,
        *,
        descents: int = 2,
        step_size: float = 1.0,
        action_values: bool = False,
    ) -> None:
        super().__init__(n_features, gamma, lam, ridge, action_values=action_values)
        self._settings = self._settings._replace(
            descents=checks.whole("descents", descents),
            step_size=checks.positive("step_size", step_size),
        )

    def _start(self, sample: Sample) -> Any:
        require_square(self.n_features, 3)
        zeros = np.zeros_like(sample.trace)
        return Incremental(sample, zeros, self.ridge * np.eye(self.n_features, len(zeros)), zeros)


class TD(Estimator):
    """TD(lambda) (Sutton 1988), the baseline. It solves no system, so `ridge` has no effect.

    A given `step_size` is constant. By default it is 1 / (p sqrt(1 + t / (20 n_features))) at
    step t, where p is the largest |trace| |features| so far, so the features' scale cancels.
    """

    _step = evaluation.gradient_step

    def __init__(
        self,
        n_features: int,
        gamma: float = GAMMA,
        lam: float = 0.0,
        ridge: float = RIDGE,
        *,
        step_size: float | None = None,
        action_values: bool = False,
    ) -> None:
        memory.require(128.0 * checks.whole("n_features", n_features), "the weights")
        super().__init__(n_features, gamma, lam, ridge, action_values=action_values)
        if step_size is not None:
            step_size = checks.positive("step_size", step_size)
            self._settings = self._settings._replace(step_size=step_size)

    def _start(self, sample: Sample) -> Any:
        return Gradient(sample, np.zeros_like(sample.trace), np.zeros(1), np.zeros(1))
