"""A task: compiled dynamics, and the data that describes them."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numba
import numpy as np
from gymnasium.spaces import Space
from numba import types

from rankone.environments import checks
from rankone.environments.features import FeatureMap
from rankone.environments.records import record
from rankone.environments.spaces import Actions, Observations
from rankone.environments.user_code import CompileError, compile_user
from rankone.kernels import tasks
from rankone.kernels.jit import Array, is_ours
from rankone.kernels.pointers import STREAM, VECTOR, Routine, routine_for
from rankone.kernels.random import streams

_ROUTINE = VECTOR, VECTOR, STREAM, VECTOR
_TRIAL_STEPS = 20


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """An environment that runs inside the compiled loop. Its functions are plain or njit.

    reset(state, params, rng)                                   fills `state`, which is zeros
    step(state, action, params, rng) -> (reward, terminated)    changes `state` in place
    observe(state, params, out)                                 optional; else the state's start

    `state` and `action` are float64 vectors, `params` has the entries of the `params` mapping as
    attributes, and `rng` is a stream for `rankone.kernels.uniform`, `normal` and `integer`.
    """

    name: str = "task"
    reset: Callable[..., None]
    step: Callable[..., tuple[float, bool]]
    observation_space: Space[Any]
    action_space: Space[Any]
    observe: Callable[..., None] | None = None
    state_size: int | None = None  # By default, the observation's size.
    params: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    limit: int | None = None  # Steps in an episode.
    gamma: float | None = None
    features: FeatureMap | None = None
    headings: Sequence[int] = ()  # Action components that are angles in [-pi, pi].
    choices: Sequence[int] = ()  # Components of a Box action that are unordered whole numbers.
    # For each learner, by name: defaults for its settings on this task.
    hints: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)
    labels: Sequence[str] = ()  # For plots: the observation's axes, then the action's.
    view: tuple[Sequence[float], Sequence[float]] | None = None  # For plots: (low, high).
    draw: Callable[..., None] | None = None  # draw(canvas, state, params), in Python.
    recipe: tuple[str, dict[str, Any]] | None = None  # What `make` built it from.

    def __post_init__(self) -> None:
        if self.limit is not None:
            checks.whole("limit", self.limit)
        if self.gamma is not None:
            checks.number("gamma", self.gamma, 0.0, 1.0)
        if not self.observations.is_array:
            raise ValueError("a task's observation space must be a Box, Discrete or MultiBinary")
        if self.observe is None and self.size < self.observations.size:
            raise ValueError(
                f"state_size is {self.size}, less than the observation's {self.observations.size}"
            )
        _ = self.actions, self.record
        if not is_ours(self.reset, self.step, self.observe or tasks.observe_state):
            self._try_out()

    def __repr__(self) -> str:
        return f"<Task {self.name!r}>"

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @functools.cached_property
    def observations(self) -> Observations:
        return Observations.of(self.observation_space)

    @functools.cached_property
    def actions(self) -> Actions:
        return Actions.of(self.action_space, self.headings, self.choices)

    @property
    def size(self) -> int:
        """The length of the state."""
        given = self.state_size
        return self.observations.size if given is None else checks.whole("state_size", given)

    @functools.cached_property
    def record(self) -> Array:
        """`params` as compiled code sees them. Whole numbers stay whole."""
        for name, value in self.params.items():
            checks.finite(f"the parameter {name}", value)
        return record(**self.params)

    def with_params(self, **changes: Any) -> Self:
        """The same task with other values for some of its `params`, or for `limit`."""
        limit = changes.pop("limit", self.limit)
        for name, value in changes.items():
            checks.known("task parameter", name, [*self.params, "limit"])
            if np.asarray(self.params[name]).dtype.kind == "f":
                changes[name] = checks.finite(name, value)
        return dataclasses.replace(
            self, params={**self.params, **changes}, limit=limit, recipe=None
        )

    @functools.cached_property
    def parts(self) -> dict[str, Any]:
        """`reset`, `step` and `observe`, ready for compiled code to call."""
        params = numba.from_dtype(self.record.dtype)
        forms = {
            "reset": (self.reset, "state, params, rng", (VECTOR, params, STREAM)),
            "step": (self.step, "state, action, params, rng", (VECTOR, VECTOR, params, STREAM)),
            "observe": (
                self.observe or tasks.observe_state,
                "state, params, out",
                (VECTOR, params, VECTOR),
            ),
        }
        parts = {}
        for role, (function, names, signature) in forms.items():
            if not is_ours(function):
                function = compile_user(function, role, f"{role}({names})", signature)
                _check_result(role, function.nopython_signatures[0].return_type)
            parts[role] = function
        return parts

    def routines(self, runs: int) -> tuple[Routine, Routine]:
        """`kernels.tasks.start` and `advance` for this task."""
        return (
            routine_for(tasks.start, _ROUTINE, self.record, runs, **self.parts),
            routine_for(tasks.advance, _ROUTINE, self.record, runs, **self.parts),
        )

    def _try_out(self) -> None:
        """Run a user's functions briefly, twice, so that their mistakes show up here."""
        if not np.array_equal(self._trial(), self._trial(), equal_nan=True):
            raise CompileError(
                "the task gave two results from one seed. Draw random numbers from `rng`, "
                "with rankone.kernels.uniform, normal and integer, not from np.random"
            )

    def _trial(self) -> list[float]:
        state, out, stream = (
            np.zeros(self.size),
            np.zeros(self.observations.size),
            streams(0, [0])[0],
        )
        components, params = self.actions.components, self.record.view(np.recarray)[0]
        action, seen, ended = np.clip(0.0, components["low"], components["high"]), [], True
        parts, role = self.parts, "reset"
        try:
            for _ in range(_TRIAL_STEPS):
                if ended:
                    state[:], role = 0.0, "reset"
                    parts[role](state, params, stream)
                role = "step"
                reward, ended = parts[role](state, action, params, stream)
                role = "observe"
                parts[role](state, params, out)
                seen += [reward, *out]
        except IndexError:
            raise CompileError(
                f"{role} indexes past the end of an array. The state has size {self.size} "
                f"(see state_size), the action {self.actions.size} and the observation {len(out)}"
            ) from None
        return seen


def _check_result(role: str, result: Any) -> None:
    if role != "step":
        if result != types.none:
            raise CompileError(f"{role} must change its array in place, and return nothing")
    elif not (
        isinstance(result, types.BaseTuple)
        and len(result) == 2
        and isinstance(result[0], types.Integer | types.Float)
        and isinstance(result[1], types.Boolean)
    ):
        raise CompileError(
            f"step must return (reward, terminated), a number and a bool, not {result}"
        )
