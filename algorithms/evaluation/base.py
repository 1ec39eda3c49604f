"""What all estimators share: checked input, and calls that succeed whole or change nothing."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self

import numba
import numpy as np
from numpy.typing import ArrayLike

from rankone.algorithms.encoder import Encoder, Features
from rankone.algorithms.evaluation.inputs import (
    GAMMA,
    RIDGE,
    checked_ratios,
    checked_rows,
    checked_settings,
    encoded,
    no_rows,
    writable_type,
)
from rankone.algorithms.linear import DivergenceError
from rankone.algorithms.transitions import Transitions
from rankone.environments import checks
from rankone.kernels import evaluation, objects
from rankone.kernels.alignment import aligned_copy
from rankone.kernels.batch import leaves
from rankone.kernels.evaluation import Rows, Sample
from rankone.kernels.jit import Vector, bind
from rankone.kernels.lanes import padded
from rankone.kernels.pointers import VECTOR

_WORK = 10**8  # Multiplications between chances to interrupt.
_FLOAT64 = np.dtype(np.float64)
_REAL, _FLAG = (float, int, np.floating, np.integer), (bool, np.bool_)


@functools.cache
def _compiled(kind: Any, single: bool) -> Any:
    """The entry point that feeds one sample, or rows of them, to an estimator of this kind."""
    small = kind(1)
    head = numba.typeof(small._settings), writable_type(small._state)
    if single:
        real, flag = numba.float64, numba.boolean
        signature = (*head, VECTOR, real, VECTOR, flag, flag, real)
        return bind(evaluation.learn_one, signature, learn=kind._step).entry_point
    rows = writable_type(no_rows(()))
    return bind(evaluation.learn_rows, (*head, rows), learn=kind._step).entry_point


def _checked_dot(weights: Vector, features: Any) -> Any:
    """`objects.checked_dot`. Its compiled form takes over this name, which saves a lookup."""
    compiled = bind(objects.checked_dot, (objects.OBJECT,) * 2, nogil=False).entry_point
    globals()["_checked_dot"] = compiled
    return compiled(weights, features)


class Estimator:
    """Weights w for which features . w approximates the value of a fixed policy.

    `gamma` is the discount, `lam` the decay of the trace, and `ridge` what the system's diagonal
    starts at. With `action_values`, rows are features of (state, action), and next rows are
    those of the next state under the target policy.
    """

    _step: ClassVar[Any]
    _one_kernel: ClassVar[bool] = True  # Whether `_step` is all that a sample needs.
    _checks_values: ClassVar[bool] = False  # Whether `_learn` does, which saves a pass over them.

    def __init__(
        self,
        n_features: int,
        gamma: float = GAMMA,
        lam: float = 0.0,
        ridge: float = RIDGE,
        *,
        action_values: bool = False,
    ) -> None:
        self._settings = checked_settings(n_features, gamma, lam, ridge, action_values)
        self._shape = (self._settings.size,)
        self.reset()

    n_features = property(lambda self: self._settings.size)
    gamma = property(lambda self: self._settings.gamma)
    lam = property(lambda self: self._settings.lam)
    ridge = property(lambda self: self._settings.ridge)
    action_values = property(lambda self: self._settings.action_values)

    def __repr__(self) -> str:
        settings = f"gamma={self.gamma}, lam={self.lam}, ridge={self.ridge}"
        return f"{type(self).__name__}({self.n_features}, {settings})"

    def reset(self) -> Self:
        """Forget every sample."""
        sample = Sample(*np.zeros((3, padded(self.n_features))))
        self._state: Any = aligned_copy(self._start(sample))
        self._weights: Vector | None = None
        self.samples = 0
        return self

    @property
    def weights(self) -> Vector:
        """A copy of the weights, (n_features,)."""
        return self._current().copy()

    def predict(self, features: ArrayLike) -> Any:
        """The values of features (..., n_features)."""
        weights = self._current() if self._weights is None else self._weights
        value = _checked_dot(weights, features)
        if value is None and type(features) is np.ndarray and features.shape == self._shape:
            value = _checked_dot(weights, checks.floats("features", features).copy())
        if value is None:
            return checks.rows("features", features, self.n_features) @ weights
        return value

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
        given = features, rewards, next_features, terminated, truncated, ratios
        return self._fit(given, afresh=True)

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
        """Learn from n consecutive steps that follow those of the last call.

        Features are (n, n_features) and the rest (n,). Nothing is bootstrapped after a
        `terminated` step, and no trace outlasts that or a `truncated` one. `ratios` is each
        action's probability under the target policy, over that under the policy that took it.
        """
        given = features, rewards, next_features, terminated, truncated, ratios
        return self._fit(given, afresh=False)

    def fit_transitions(
        self, transitions: Transitions, features: Features, *, ratios: ArrayLike | None = None
    ) -> Self:
        """`fit` state values from observations. The features are made a block at a time."""
        if not len(transitions):
            return self.reset()
        encode = Encoder(features, transitions.observations[:1])
        if encode.size != self.n_features:
            raise ValueError(
                f"the map has {encode.size} features, but {self.n_features} are expected"
            )
        blocks = encoded(transitions, encode, checked_ratios(ratios, (len(transitions),)))
        return self._consume(blocks, afresh=True)

    def update(
        self,
        features: ArrayLike,
        reward: float,
        next_features: ArrayLike,
        terminated: bool = False,
        truncated: bool = False,
        ratio: float = 1.0,
    ) -> None:
        """`partial_fit` for one step, with little overhead. Features are (n_features,)."""
        now, then = np.ascontiguousarray(features), np.ascontiguousarray(next_features)
        if (
            self._one_kernel
            and now.dtype is then.dtype is _FLOAT64
            and now.shape == then.shape == self._shape
            and isinstance(reward, _REAL)
            and isinstance(ratio, _REAL)
            and isinstance(terminated, _FLAG)
            and isinstance(truncated, _FLAG)
        ):
            status = _compiled(type(self), True)(  # type: ignore[arg-type]
                self._settings, self._state, now, reward, then, terminated, truncated, ratio
            )
            if status == evaluation.DONE:
                self.samples += 1
                self._weights = None
                return
            if status == evaluation.DIVERGED:
                raise self._diverged()
        now = checks.finite("features", now, self._shape)
        then = checks.finite("next_features", then, self._shape)
        self.partial_fit([now], [reward], [then], [terminated], [truncated], ratios=[ratio])

    def _start(self, sample: Sample) -> Any:
        """The state before any sample."""
        raise NotImplementedError

    def _solve(self) -> Vector:
        """The weights. A view of the state will do."""
        return self._state.weights[: self.n_features]  # type: ignore[no-any-return]

    def _current(self) -> Vector:
        if self._weights is None:
            self._weights = np.ascontiguousarray(self._solve(), np.float64)
        return self._weights

    def _learn(self, rows: Rows) -> None:
        if _compiled(type(self), False)(self._settings, self._state, rows):  # type: ignore[arg-type]
            raise self._diverged()

    def _finish(self) -> None:
        """What remains to do once a call's rows are in."""

    def _diverged(self) -> DivergenceError:
        return DivergenceError(
            f"{type(self).__name__} diverged: its step size is too large, or the samples are too "
            "far off-policy. LSTD needs no step size"
        )

    def _blocks(self, rows: Any) -> Iterator[Any]:
        length = max(256, _WORK // padded(self.n_features) ** 2)
        for start in range(0, len(rows[0]), length):
            yield type(rows)(*(array[start : start + length] for array in rows))

    def _fit(self, given: tuple[Any, ...], afresh: bool) -> Self:
        rows = checked_rows(self.n_features, (), given, values=not self._checks_values)
        try:
            return self._consume(self._blocks(rows), afresh)
        except ValueError as error:
            failure = error
        checked_rows(self.n_features, (), given)  # This names the row in the whole of the input.
        raise failure

    def _consume(self, blocks: Iterable[Any], afresh: bool) -> Self:
        attributes = dict(self.__dict__)
        saved = [] if afresh else [(array, array.copy()) for _, array in leaves(self._state)]
        try:
            if afresh:
                self.reset()
            for rows in blocks:
                self._learn(rows)
                self.samples += len(rows.rewards)
            self._weights = None
            self._finish()
        except BaseException:
            self.__dict__.update(attributes)
            for array, copy in saved:
                array[:] = copy
            raise
        return self
