"""Offline LSPI: a policy from logged transitions."""

import contextlib
import copy
import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from rankone.algorithms import coverage, memory
from rankone.algorithms.encoder import Encoder, Features, aligned
from rankone.algorithms.linear import DivergenceError
from rankone.algorithms.lspi import actions as action_sets
from rankone.algorithms.lspi.defaults import features_for
from rankone.algorithms.lspi.iteration import EVALUATORS, Convergence, Problem, baseline, iterate
from rankone.algorithms.lspi.sums import Sums, choose, padded_rows
from rankone.algorithms.storage import LoadError, PathLike, write_archive
from rankone.algorithms.transitions import Transitions
from rankone.environments import checks
from rankone.environments.features import MAPS, FeatureMap, OneHot, rebuild
from rankone.kernels.jit import Array, Matrix, Vector
from rankone.kernels.lanes import padded

MAX_WEIGHTS = 10_000  # Features times actions.
_WARM_START = 1000  # Steps for each weight.
_PLAIN, _CAUTIOUS = (1e-6, 0.0), (0.01, 0.3)  # (ridge, pooling)


class _Fitted(NamedTuple):
    encode: Encoder
    weights: Matrix  # (actions, encode.width)
    choices: Array
    baseline: float
    convergence: Convergence
    names: tuple[str, ...]


class LSPI:
    """Least-squares policy iteration (Lagoudakis and Parr 2003) on a fixed log.

    features        A feature map, or any function from (n, k) to (n, d). Each action gets its
                    own weights. By default the features follow from the log.
    evaluator       "lstd", "lspe" or "brm". The first two take `lam`.
    ridge           What the system's diagonal starts at. It pulls values toward `baseline`.
    pooling         A ridge that pulls the actions' weights toward one another. Without a
                    `ridge` they are 0.01 and 0.3, or for one-hot or your own features 1e-6 and 0.
    actions         The actions to choose from, or the most levels for each component.
    tolerance       It has converged once at most this share of the greedy actions changes.
    check_actions   Whether to refuse a log whose actions barely vary given the state.
    """

    def __init__(
        self,
        gamma: float = 0.95,
        features: Features | None = None,
        *,
        evaluator: str = "lstd",
        lam: float = 0.0,
        ridge: float | None = None,
        pooling: float | None = None,
        actions: int | ArrayLike | None = None,
        max_iterations: int = 50,
        tolerance: float = 1e-4,
        check_actions: bool = True,
    ) -> None:
        self.gamma = checks.number("gamma", gamma, 0.0, 1.0)
        self.evaluator = checks.known("evaluator", evaluator, EVALUATORS)
        self.lam = checks.number("lam", lam, 0.0, 1.0)
        self.ridge = None if ridge is None else checks.number("ridge", ridge, 0.0)
        self.pooling = None if pooling is None else checks.number("pooling", pooling, 0.0)
        self.max_iterations = checks.whole("max_iterations", max_iterations)
        self.tolerance = checks.number("tolerance", tolerance, 0.0, 1.0)
        self.check_actions = bool(check_actions)
        if self.lam and evaluator == "brm":
            raise ValueError('lam is for the evaluators "lstd" and "lspe", not "brm"')
        self._features, self._actions = features, actions
        self._fitted: _Fitted | None = None

    def __repr__(self) -> str:
        return f"<LSPI: {self._fitted.convergence if self._fitted else 'not fitted'}>"

    def fit(self, transitions: Transitions) -> Self:
        """Learn a policy from `transitions`, in place of any earlier one."""
        if not isinstance(transitions, Transitions):
            raise TypeError(f"fit takes Transitions, not {type(transitions).__name__}")
        if not len(transitions):
            raise ValueError("there are no transitions to learn from")
        if self.gamma == 1 and not transitions.terminated.any():
            raise ValueError("with gamma=1 and no terminated step, the values are not defined")
        choices, codes = action_sets.discretise(transitions.actions, self._actions)
        features = self._features
        if features is None:
            features = features_for(transitions, len(choices))
        encode = Encoder(features, transitions.observations[:1])
        _require_room(encode.size, len(choices))
        if self.check_actions:
            coverage.require_varied_actions(transitions)
        weights, level, report = self._iterate(transitions, encode, codes)
        self._fitted = _Fitted(
            encode, padded_rows(weights), choices, level, report, transitions.names
        )
        return self

    def _iterate(
        self, data: Transitions, encode: Encoder, codes: Array
    ) -> tuple[Matrix, float, Convergence]:
        """(weights, baseline, report). A long log starts from the policy of a tenth of itself."""
        first = None
        if len(data) > _WARM_START * encode.size * (int(codes.max()) + 1) and not self.lam:
            part = np.random.default_rng(0).integers(10, size=len(data), dtype=np.uint8) == 0
            if codes[part].max() == codes.max():
                with contextlib.suppress(DivergenceError):
                    first = self._iterate(data[part], encode, codes[part])[0]
        sums = Sums(data, encode, codes, self.evaluator == "brm", first)
        penalties = self._penalties(encode.features)
        problem = Problem(self.gamma, self.lam, *penalties, baseline(sums, self.gamma))
        weights, report = iterate(
            sums, problem, self.evaluator, self.max_iterations, self.tolerance
        )
        return weights, problem.baseline, report

    def alike(self) -> Self:
        """An unfitted LSPI with the features, actions and penalties that this one arrived at.

        It is for parts of the same log, so it does not check the actions again.
        """
        twin = copy.copy(self)
        twin.ridge, twin.pooling = self._penalties(self.features)
        twin._features, twin._actions, twin._fitted = self.features, self.actions, None
        twin.check_actions = False
        return twin

    def _penalties(self, features: Features) -> tuple[float, float]:
        """(ridge, pooling). Only the built-in maps have a known scale, and can overfit so easily."""
        smooth = type(features) in MAPS.values() and not isinstance(features, OneHot)
        usual = (self.ridge, 0.0) if self.ridge is not None else _CAUTIOUS if smooth else _PLAIN
        return usual[0], usual[1] if self.pooling is None else self.pooling

    @property
    def _model(self) -> _Fitted:
        if self._fitted is None:
            raise ValueError("this LSPI has no policy yet: call fit first")
        return self._fitted

    @property
    def actions(self) -> Array:
        """The actions that it chooses from: (count,), or (count, m) for vectors."""
        return self._model.choices.copy()

    @property
    def features(self) -> Features:
        """The state features in use."""
        return self._model.encode.features

    @property
    def weights(self) -> Matrix:
        """(actions, features). The value of action a is `baseline` + weights[a] . features."""
        return self._model.weights[:, : self._model.encode.size].copy()

    @property
    def baseline(self) -> float:
        """The value that is assumed where the log says nothing."""
        return self._model.baseline

    @property
    def convergence(self) -> Convergence:
        """How policy iteration went."""
        return self._model.convergence

    @property
    def names(self) -> tuple[str, ...]:
        """The observation's columns, in the order that `predict` takes them."""
        return self._model.names

    def predict(self, observations: ArrayLike) -> Array:
        """The greedy actions, (n,) or (n, m), for observations (n, k). The first of equals wins."""
        model = self._fitted or self._model
        # A controller asks for one action at a time, and checks would cost more than the answer.
        if type(observations) is np.ndarray and model.choices.ndim == 1:
            best, shape = model.encode.best(observations, model.weights), observations.shape
            if best >= 0 and len(shape) == 1 and shape[0] > 1:
                return model.choices[best]  # type: ignore[no-any-return]
            if best >= 0 and len(shape) == 2 and shape[0] == 1:
                return model.choices[best : best + 1].copy()
        return model.choices.take(self._greedy(observations, False), axis=0)

    def action_values(self, observations: ArrayLike) -> Matrix:
        """The value of each of `actions`, (n, count), for observations (n, k)."""
        return self._greedy(observations, True) + self.baseline

    def value(self, observations: ArrayLike) -> Vector:
        """The value of the greedy action, (n,), for observations (n, k)."""
        return np.asarray(self.action_values(observations).max(axis=-1))

    def td_errors(self, transitions: Transitions) -> Vector:
        """reward + gamma * value(next observation) - the value of the logged action, (n,)."""
        values = self.action_values(transitions.observations)
        codes = self._codes(transitions)
        errors = transitions.rewards - values[np.arange(len(codes)), codes]
        live = ~transitions.terminated
        errors[live] += self.gamma * self.value(transitions.next_observations[live])
        return np.asarray(errors)

    def unsupported(self, transitions: Transitions) -> float:
        """How often the policy leaves the log: it picks an action that no nearby step took."""
        states = transitions.observations
        chosen = self._greedy(states, False)
        return coverage.unsupported(states, self._codes(transitions), chosen)

    def _codes(self, transitions: Transitions) -> Array:
        choices = self._model.choices
        checks.finite("actions", transitions.actions, (None, *choices.shape[1:]))
        return action_sets.assign(transitions.actions, choices)

    def _greedy(self, observations: ArrayLike, values: bool) -> Array:
        """The greedy actions' indices, or with `values` the action values less the baseline."""
        encode, weights = self._model[:2]
        points = checks.rows("observations", observations, encode.inputs)
        flat = points.reshape(-1, encode.inputs)
        buffer = aligned(min(padded(len(flat)), encode.block), encode.width)
        codes = np.zeros(len(flat), np.uint8)
        table = np.empty((len(flat) if values else 0, len(weights)))
        for start in range(0, len(flat), encode.block):
            rows = slice(start, start + encode.block)
            found = choose(encode(flat[rows], buffer), weights, 0.0, codes[rows])
            if values:
                table[rows] = found[:, : len(weights)]
        result: Array = table if values else codes
        return result.reshape(points.shape[:-1] + result.shape[1:])

    def save(self, path: PathLike) -> None:
        """Write the policy to `path`. A feature function of your own is not saved with it."""
        model, features = self._model, self.features
        ours = isinstance(features, FeatureMap) and type(features) in MAPS.values()
        settings = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        header = {
            "settings": settings | {"actions": np.asarray(self._actions).tolist()},
            "features": features.describe() if isinstance(features, FeatureMap) and ours else None,
            "default_features": self._features is None,
            "baseline": model.baseline,
            "convergence": dataclasses.asdict(model.convergence),
            "names": model.names,
        }
        arrays = {
            "weights": self.weights,
            "actions": model.choices,
            "example": model.encode.example,
        }
        write_archive(path, "LSPI", header, arrays)

    @classmethod
    def restore(
        cls,
        header: Mapping[str, Any],
        arrays: Mapping[str, Array],
        features: Features | None = None,
    ) -> Self:
        """The LSPI that `save` wrote. `features` is the function of your own that it used."""
        try:
            described = header["features"]
            saved = None if described is None else rebuild(described)
            agent = cls(**header["settings"])
            names, report = tuple(map(str, header["names"])), dict(header["convergence"])
            example = checks.finite("example", arrays["example"], (1, len(names)))
            choices = arrays["actions"]
            checks.finite("actions", choices, (None,) * min(2, max(1, choices.ndim)))
            weights = checks.finite("weights", arrays["weights"], (len(choices), None))
            checks.number("the number of actions", len(choices), 1, action_sets.MAX_ACTIONS)
            report["changes"] = tuple(report["changes"])
            convergence = Convergence(**report)
            level, default = (
                checks.number("baseline", header["baseline"]),
                header["default_features"],
            )
        except (KeyError, TypeError, ValueError) as error:
            raise LoadError(f"the saved LSPI is damaged ({error!r})") from None
        if features is None:
            features = saved
        if features is None:
            raise LoadError("this LSPI used a feature function of your own: pass it as `features`")
        encode = Encoder(features, example)
        if encode.size != weights.shape[1]:
            raise LoadError(f"there are {encode.size} features, but {weights.shape[1]} were saved")
        agent._features = None if default else features
        agent._fitted = _Fitted(encode, padded_rows(weights), choices, level, convergence, names)
        return agent


def _require_room(size: int, actions: int) -> None:
    if size * actions > MAX_WEIGHTS:
        raise ValueError(
            f"{size:,} features for each of {actions} actions make {size * actions:,} weights, and "
            f"the limit is {MAX_WEIGHTS:,}. Give fewer `features` or `actions`"
        )
    memory.require(8.0 * 6 * (size * actions) ** 2, f"the system for {size * actions:,} weights")
