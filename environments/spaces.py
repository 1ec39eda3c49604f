"""Gymnasium's spaces, as the flat vectors that learners work with."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from gymnasium import spaces as gym
from gymnasium.spaces import Space

from rankone.environments import checks
from rankone.kernels.actions import CHOICE, COMPONENT, HEADING, REAL, WHOLE
from rankone.kernels.jit import Array, Vector

MAX_OBSERVATION_SIZE = 1024
MAX_OUTPUTS = 1024
_LARGEST_TABLE = 256  # Values in an observation with several axes.
# Environments write "no bound" as the largest float32 or int64, as well as infinity.
_NO_BOUND = 1e18


def _bounds(space: Any) -> tuple[Vector, Vector]:
    low: Any
    high: Any
    if isinstance(space, gym.Discrete):
        low, high = space.start, int(space.start) + int(space.n) - 1
    elif isinstance(space, gym.MultiDiscrete):
        low, high = space.start, space.start + space.nvec - 1
    elif isinstance(space, gym.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        low, high = space.low, space.high
    lower, upper = (np.asarray(bound, np.float64).ravel() for bound in (low, high))
    return np.where(lower > -_NO_BOUND, lower, -np.inf), np.where(upper < _NO_BOUND, upper, np.inf)


@dataclasses.dataclass(frozen=True, eq=False)
class Observations:
    """Observations as `size` numbers with bounds. A `discrete` one is a single whole number."""

    low: Vector
    high: Vector
    discrete: bool = False
    space: Space[Any] | None = None

    @classmethod
    def of(cls, space: Space[Any]) -> Self:
        """Describe `space`, or say why it cannot be learned from."""
        if not isinstance(space, Space):
            raise TypeError(f"the observation space must be a Gymnasium space, not {space!r}")
        if isinstance(space, gym.Discrete):
            return cls(*_bounds(space), True, space)
        if not space.is_np_flattenable:
            raise ValueError(f"{space} has no fixed size, so it cannot be made a vector")
        if len(space.shape or ()) > 1 and gym.flatdim(space) > _LARGEST_TABLE:
            raise ValueError(
                f"observations of shape {space.shape} look like images, which linear features "
                "cannot make sense of. Reduce them to a few numbers with a wrapper first"
            )
        if not 0 < (size := gym.flatdim(space)) <= MAX_OBSERVATION_SIZE:
            raise ValueError(
                f"an observation has {size:,} values, and linear learners take from 1 to "
                f"{MAX_OBSERVATION_SIZE:,}. Reduce it with a wrapper first"
            )
        return cls(*_bounds(gym.flatten_space(space)), False, space)

    @property
    def size(self) -> int:
        return len(self.low)

    @functools.cached_property
    def is_array(self) -> bool:
        """Whether an observation is numbers already, and needs none of Gymnasium's flattening."""
        return self.space is None or isinstance(
            self.space, gym.Box | gym.Discrete | gym.MultiBinary
        )

    def flatten(self, observation: Any) -> Vector:
        """One observation, in the environment's form, as `size` finite numbers."""
        if not self.is_array:
            assert self.space is not None
            observation = gym.flatten(self.space, observation)
        vector = checks.floats("the observation", observation).ravel()
        if len(vector) != self.size:
            raise ValueError(
                f"the observation has size {len(vector)}, but size {self.size} is expected"
            )
        if self.discrete and not (self.low[0] <= vector[0] <= self.high[0] and vector[0] % 1 == 0):
            bounds = f"{self.low[0]:g} to {self.high[0]:g}"
            raise ValueError(f"the observation {vector[0]:g} is not a whole number from {bounds}")
        return checks.finite("the observation", vector)

    def writer(self, out: Vector) -> Callable[[Any], None]:
        """A function that puts an observation in `out`. It checks the size; the loop checks values."""
        shape = getattr(self.space, "shape", None) if self.is_array else None
        shape = out.shape if shape is None else shape
        shaped = out.reshape(shape)

        def write(observation: Any) -> None:
            if getattr(observation, "shape", () if type(observation) is int else None) == shape:
                shaped[...] = observation
            else:
                out[:] = self.flatten(observation)

        return (
            write
            if self.is_array
            else lambda observation: np.copyto(out, self.flatten(observation))
        )

    def describe(self) -> dict[str, Any]:
        return {"low": self.low.tolist(), "high": self.high.tolist(), "discrete": self.discrete}

    @classmethod
    def rebuild(cls, description: dict[str, Any]) -> Self:
        low, high = (np.array(description[name], np.float64) for name in ("low", "high"))
        return cls(low, high, bool(description["discrete"]))


@dataclasses.dataclass(frozen=True, eq=False)
class Actions:
    """Actions as `size` components, each of one of the kinds in `kernels.actions`."""

    low: Vector
    high: Vector
    kinds: tuple[int, ...]
    shape: tuple[int, ...]  # Of an action as the environment takes it,
    dtype: str  # and its type.

    @classmethod
    def of(
        cls, space: Space[Any], headings: Sequence[int] = (), choices: Sequence[int] = ()
    ) -> Self:
        """Describe `space`. In a Box, `headings` and `choices` index components of those kinds."""
        if not isinstance(space, gym.Box | gym.Discrete | gym.MultiDiscrete | gym.MultiBinary):
            raise ValueError(
                f"the action space must be a Box, Discrete, MultiDiscrete or MultiBinary, not {space}"
            )
        low, high = _bounds(space)
        assert space.dtype is not None and space.shape is not None
        usual = (
            CHOICE if not isinstance(space, gym.Box) else REAL if space.dtype.kind == "f" else WHOLE
        )
        special = dict.fromkeys(headings, HEADING) | dict.fromkeys(choices, CHOICE)
        for i, kind in special.items():
            if i not in range(len(low)):
                raise ValueError(f"there is no action component {i}: the space has {len(low)}")
            if kind == HEADING and not np.allclose([-low[i], high[i]], math.pi):
                raise ValueError(f"action component {i} is a heading, so its bounds must be ±pi")
        kinds = tuple(special.get(i, usual) for i in range(len(low)))
        actions = cls(low, high, kinds, space.shape, space.dtype.name)
        if not 0 < (outputs := sum(actions._counts())) <= MAX_OUTPUTS:
            raise ValueError(
                f"these actions need {outputs:,g} policy outputs; the limit is {MAX_OUTPUTS:,}"
            )
        return actions

    def _counts(self) -> list[float]:
        spans = zip(self.kinds, self.high - self.low, strict=True)
        return [span + 1 if kind == CHOICE else 2 if kind == HEADING else 1 for kind, span in spans]

    @property
    def size(self) -> int:
        return len(self.low)

    @property
    def outputs(self) -> int:
        """How many real numbers a policy needs, to stand for an action."""
        return int(sum(self._counts()))

    @property
    def is_whole(self) -> bool:
        return np.dtype(self.dtype).kind != "f"

    @functools.cached_property
    def components(self) -> Array:
        """The `COMPONENT` records. Without two bounds, a component's scale is 1."""
        parts = np.zeros(self.size, COMPONENT)
        parts["kind"], parts["count"] = self.kinds, self._counts()
        parts["first"] = np.cumsum(parts["count"]) - parts["count"]
        parts["low"], parts["high"] = self.low, self.high
        for part, low, high in zip(parts, self.low, self.high, strict=True):
            bounded = 0 < high - low < math.inf
            part["scale"] = (high - low) / 2 if bounded else 1.0
            part["centre"] = (
                (high + low) / 2 if bounded else max(low, min(high - 1, max(0.0, low + 1)))
            )
        return parts

    def converter(self, action: Vector) -> Callable[[], Any]:
        """A function that gives the current contents of `action` in the environment's form."""
        if self.shape == () and self.kinds == (CHOICE,):
            item = action.item
            return lambda: int(item())
        return functools.partial(action.reshape(self.shape).astype, np.dtype(self.dtype))

    def batched(self, rows: Array) -> Array:
        """Actions (runs, size) in the form that a vector environment takes."""
        return rows.astype(self.dtype).reshape(-1, *self.shape)

    def flatten(self, action: Any) -> Vector:
        """One action as `size` numbers. A choice must be one of its values."""
        vector = checks.floats("the action", action).ravel()
        if len(vector) != self.size:
            raise ValueError(f"the action has size {len(vector)}, but size {self.size} is expected")
        for value, kind, low, high in zip(vector, self.kinds, self.low, self.high, strict=True):
            if kind == CHOICE and not (low <= value <= high and value == int(value)):
                raise ValueError(
                    f"the action {value:g} is not a whole number from {low:g} to {high:g}"
                )
        return checks.finite("the action", vector)

    def describe(self) -> dict[str, Any]:
        names = {"kinds": list(self.kinds), "shape": list(self.shape), "dtype": self.dtype}
        return {"low": self.low.tolist(), "high": self.high.tolist(), **names}

    @classmethod
    def rebuild(cls, description: dict[str, Any]) -> Self:
        low, high = (np.array(description[name], np.float64) for name in ("low", "high"))
        kinds, shape = tuple(description["kinds"]), tuple(description["shape"])
        return cls(low, high, kinds, shape, np.dtype(description["dtype"]).name)
