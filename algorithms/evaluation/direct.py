"""Estimators that sum their equations by matrix products, and solve them when asked."""

import functools
from typing import Any, NamedTuple, Self

import numba
import numpy as np
from numpy.typing import ArrayLike

from rankone.algorithms import linear
from rankone.algorithms.evaluation.base import Estimator
from rankone.algorithms.evaluation.inputs import (
    GAMMA,
    RIDGE,
    checked_rows,
    no_rows,
    require_square,
    writable_type,
)
from rankone.algorithms.transitions import flags
from rankone.environments import checks
from rankone.kernels import evaluation, summing
from rankone.kernels.alignment import aligned_copy
from rankone.kernels.evaluation import Rows, Sample
from rankone.kernels.jit import Array, Matrix, Vector, bind, entry
from rankone.kernels.products import DEPTH
from rankone.kernels.summing import Sums

_scan = entry(evaluation.scan)


@functools.cache
def _without_traces() -> Any:
    small = LSTD(1)
    kinds = numba.typeof(small._settings), writable_type(small._state), writable_type(no_rows(()))
    return bind(summing.sum_without_traces, kinds).entry_point


class LSTD(Estimator):
    """LSTD(lambda) (Bradtke and Barto 1996; Boyan 2002): w solves A w = b, where

        A = ridge * I + sum of z (features - gamma * next features)^T,   b = sum of z * reward.

    The system is solved when the weights are next needed.
    """

    _step = summing.sum_step

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        if isinstance(old := self._state, evaluation.Sums):  # It had no pairs of steps.
            fields = old._asdict() | {"waiting": np.append(old.waiting, 0)}
            self._state = aligned_copy(self._start(old.sample)._replace(**fields))

    def system(self) -> tuple[Matrix, Vector]:
        """(A, b), as they stand."""
        state, size = self._state, self.n_features
        block, roots = np.s_[: state.waiting[0], :size], state.roots[: state.waiting[1], :size]
        matrix = state.matrix[:size, :size] + state.traces[block].T @ state.differences[block]
        matrix += linear.symmetric(state.squares[:size, :size]) + roots.T @ roots
        return matrix + self.ridge * np.eye(size), state.vector[:size].copy()

    def _learn(self, rows: Rows) -> None:
        if self._settings.lam:
            super()._learn(rows)
        else:
            _without_traces()(self._settings, self._state, rows)

    def _start(self, sample: Sample) -> Any:
        require_square(self.n_features, 7)
        width = len(sample.trace)
        square, block = np.zeros((width, width)), np.zeros((DEPTH, width))
        waiting = np.zeros(2, np.int64)
        return Sums(sample, square, square, np.zeros(width), block, block, block, waiting)

    def _solve(self) -> Vector:
        return linear.solve(*self.system())


class LSPE(LSTD):
    """LSPE(lambda) (Bertsekas and Ioffe 1996): w <- w + step_size * G^-1 (b - A w).

    A and b are those of `LSTD`, and G = ridge * I + the sum of features features^T. By default
    it iterates until w settles, at LSTD's solution. With `iterations`, each call takes that
    many from where the last one stopped.
    """

    _one_kernel = False

    def __init__(
        self,
        n_features: int,
        gamma: float = GAMMA,
        lam: float = 0.0,
        ridge: float = RIDGE,
        *,
        step_size: float = 1.0,
        iterations: int | None = None,
        action_values: bool = False,
    ) -> None:
        self.step_size = checks.number("step_size", step_size, 0.0, 2.0, above=True)
        self.iterations = None if iterations is None else checks.whole("iterations", iterations)
        super().__init__(n_features, gamma, lam, ridge, action_values=action_values)

    def reset(self) -> Self:
        """Forget every sample."""
        super().reset()
        self._gram, self._iterate = self.ridge * np.eye(self.n_features), np.zeros(self.n_features)
        return self

    def _learn(self, rows: Rows) -> None:
        super()._learn(rows)
        features = rows.features[:, : self.n_features]
        self._gram = self._gram + features.T @ features

    def _finish(self) -> None:
        if self.iterations:
            self._iterate = self._iterated()

    def _solve(self) -> Vector:
        return self._iterate if self.iterations else self._iterated()

    def _iterated(self) -> Vector:
        matrix, vector = self.system()
        return linear.lspe(
            self._gram, matrix, vector, self._iterate, self.step_size, self.iterations
        )


class _Residuals(NamedTuple):
    products: Matrix  # Of (difference, reward) with itself.
    trace: Vector
    weight: Vector  # (1,)


class _Doubled(NamedTuple):
    features: Matrix
    rewards: Vector
    next_features: Matrix
    terminated: Array
    truncated: Array
    ratios: Vector
    second_features: Matrix
    second_terminated: Array


class BRM(Estimator):
    """Bellman residual minimisation (Baird 1995): w minimises the sum of squared TD errors.

    Random transitions add their variance to that sum, and bias w. `fit_double` removes
    the bias with a second sample of each next state. With lam above 0, each error is replaced by
    the sum of those from there on, discounted by gamma * lam. Ratios need lam = 0.
    """

    _one_kernel = False

    def fit_double(
        self,
        features: ArrayLike,
        rewards: ArrayLike,
        next_features: ArrayLike,
        second_features: ArrayLike,
        terminated: ArrayLike | None = None,
        second_terminated: ArrayLike | None = None,
        *,
        ratios: ArrayLike | None = None,
        partial: bool = False,
    ) -> Self:
        """`fit`, or `partial_fit` if `partial`, with two samples of each next state.

        The second is drawn independently, under the target policy. It needs lam = 0.
        """
        if self.lam:
            raise ValueError(f"double sampling needs lam=0, not {self.lam}")
        given = features, rewards, next_features, terminated, None, ratios
        rows = checked_rows(self.n_features, (), given)
        if second_terminated is None and rows.terminated.any():
            raise ValueError("some steps terminate, so second_terminated is needed too")
        second = checks.finite("second_features", second_features, rows.features.shape)
        ended = flags("second_terminated", second_terminated, rows.rewards.shape)
        return self._consume(self._blocks(_Doubled(*rows, second, ended)), afresh=not partial)

    def _start(self, sample: Sample) -> Any:
        require_square(self.n_features, 6)
        size = self.n_features + 1
        return _Residuals(np.zeros((size, size)), np.zeros(size), np.zeros(1))

    def _errors(self, rows: Any, following: Matrix, terminated: Array) -> Matrix:
        """(difference, reward) for each row: its product with (-w, 1) is the TD error."""
        size, discounts = self.n_features, self.gamma * ~terminated[:, None]
        differences = rows.features[:, :size] - discounts * following[:, :size]
        return np.column_stack([differences, rows.rewards])

    def _learn(self, rows: Any) -> None:
        state, errors = self._state, self._errors(rows, rows.next_features, rows.terminated)
        if self.lam and (rows.ratios != 1).any():
            raise ValueError(f"BRM takes importance ratios only with lam=0, not {self.lam}")
        left = errors
        if isinstance(rows, _Doubled):
            left = self._errors(rows, rows.second_features, rows.second_terminated)
        if self.lam:
            # The errors at steps k <= l meet in counts[k] * decay^(l - k) of the squared sums.
            decay, ends = self.gamma * self.lam, rows.terminated | rows.truncated
            counts = np.ones((len(errors), 1))
            _scan(decay**2, ends, state.weight, counts)
            traces = counts * errors
            _scan(decay, ends, state.trace, traces)
            left = 2 * traces - counts * errors
        elif not self._settings.action_values:
            left = left * rows.ratios[:, None]
        products = left.T @ errors
        state.products[:] += (products + products.T) / 2 if self.lam else products

    def _solve(self) -> Vector:
        products = self._state.products[:-1]
        return linear.solve(
            products[:, :-1] + self.ridge * np.eye(self.n_features), products[:, -1]
        )
