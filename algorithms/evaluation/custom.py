"""A user's own update rule, as an estimator."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import types

from rankone.algorithms.evaluation.base import Estimator
from rankone.algorithms.evaluation.inputs import GAMMA, require_square, writable_type
from rankone.environments import checks
from rankone.environments.user_code import compile_user
from rankone.kernels import evaluation
from rankone.kernels.evaluation import Rows, Sample
from rankone.kernels.jit import Matrix, Vector, bind
from rankone.kernels.pointers import MATRIX, VECTOR
from rankone.kernels.vectors import LARGEST

FORM = "update(weights, memory, features, reward, next_features, discount, ratio)"


class _State(NamedTuple):
    weights: Vector
    memory: Matrix


class CustomEstimator(Estimator):
    """`update(weights, memory, features, reward, next_features, discount, ratio)`, plain or njit.

    It changes `weights` in place. `memory` is `memory_rows` vectors that start as zeros and are
    its own to keep. `discount` is gamma, or 0 after a terminal step.
    """

    _one_kernel = False

    def __init__(
        self,
        update: Callable[..., None],
        n_features: int,
        gamma: float = GAMMA,
        memory_rows: int = 4,
    ) -> None:
        real = types.float64
        signature = VECTOR, MATRIX, VECTOR, real, VECTOR, real, real
        self._update = compile_user(update, "the update", FORM, signature)
        self._rows = checks.whole("memory_rows", memory_rows)
        super().__init__(n_features, gamma)

    def _start(self, sample: Sample) -> _State:
        require_square(int(np.sqrt(self._rows * self.n_features)), 2)
        return _State(np.zeros(self.n_features), np.zeros((self._rows, self.n_features)))

    def _learn(self, rows: Rows) -> None:
        # Copies, because the update may write to them.
        now, then = (np.array(x[:, : self.n_features]) for x in (rows.features, rows.next_features))
        rows = rows._replace(features=now, next_features=then)
        signature = types.float64, VECTOR, MATRIX, writable_type(rows)
        loop = bind(evaluation.learn_custom, signature, learn=self._update)
        loop.entry_point(self.gamma, *self._state, rows)
        if not np.abs(self._state.weights).max() < LARGEST:
            raise self._diverged()
