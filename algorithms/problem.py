"""What a learner is told of its environment, whatever kind that is."""

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from rankone.environments.features import FeatureMap, OneHot, RandomFourier, default_features
from rankone.environments.features.default import MOST
from rankone.environments.registry import make
from rankone.environments.spaces import Actions, Observations
from rankone.environments.task import Task
from rankone.kernels.actions import CHOICE
from rankone.kernels.jit import Array

_LARGEST_TABLE = 512  # States that get a feature each.


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """Spaces and defaults, with a compiled `task`, or a Gymnasium `env`, or neither."""

    observations: Observations
    actions: Actions
    name: str = "spaces"
    limit: int | None = None
    task: Task | None = None
    env: Any = None
    factory: Callable[[], Any] | None = None
    recipe: tuple[str, dict[str, Any]] | None = None  # Arguments for `make`, if known.
    described_by: Task | None = None  # The task itself, or the one inside a Gymnasium wrapper.
    state_size: int = 0  # A compiled task's.

    @classmethod
    def of(cls, source: Any) -> Self:
        """From a task, a Gymnasium environment (single or vector), a name, or a factory."""
        if isinstance(source, cls):
            return source
        if isinstance(source, str):
            return cls.named(source, {})
        made = source() if callable(source) else source
        if isinstance(made, Task):
            spaces = made.observations, made.actions
            return cls(
                *spaces, made.name, made.limit, made, None, None, made.recipe, made, made.size
            )
        if isinstance(made, gymnasium.Env | VectorEnv):
            return cls._of_gymnasium(made, source if callable(source) else None)
        raise TypeError(
            "env must be a rankone task, a Gymnasium environment, a name, or a function that "
            f"returns an environment, not {type(made).__name__}"
        )

    @classmethod
    def named(cls, name: str, params: Mapping[str, Any]) -> Self:
        """What `rankone.make(name, **params)` gives."""
        problem = cls.of(functools.partial(make, name, **params))
        return dataclasses.replace(problem, recipe=problem.recipe or (name, dict(params)))

    @classmethod
    def _of_gymnasium(cls, env: Any, factory: Callable[[], Any] | None) -> Self:
        prefix = "single_" if isinstance(env, VectorEnv) else ""
        seen, taken = (getattr(env, f"{prefix}{role}_space") for role in ("observation", "action"))
        single = getattr(env.unwrapped, "envs", [env])[0]
        task = getattr(single.unwrapped, "task", None)
        if not (
            isinstance(task, Task) and (seen, taken) == (task.observation_space, task.action_space)
        ):
            task = None
        spec = single.spec or env.spec
        name = spec.id if spec else task.name if task else type(env.unwrapped).__name__
        limit = (spec and spec.max_episode_steps) or (task.limit if task else None)
        if isinstance(single, gymnasium.Env) and single.has_wrapper_attr("_max_episode_steps"):
            limit = single.get_wrapper_attr(
                "_max_episode_steps"
            )  # TimeLimit's, even without a spec.
        actions = task.actions if task else Actions.of(taken)
        return cls(Observations.of(seen), actions, name, limit, None, env, factory, None, task)

    def hints(self, learner: str) -> Mapping[str, Any]:
        """Defaults for settings. Unless the task says, the discount looks a fifth of an episode ahead."""
        task = self.described_by
        gamma = float(np.clip(1 - 5 / self.limit, 0.9, 0.99)) if self.limit else 0.99
        if task is None:
            return {"gamma": gamma}
        return {"gamma": gamma if task.gamma is None else task.gamma, **task.hints.get(learner, {})}

    @property
    def view(self) -> tuple[Array, Array]:
        """The part of the observation space that matters, which may have infinite bounds."""
        task, space = self.described_by, self.observations
        low, high = task.view if task and task.view else (space.low, space.high)
        return np.array(low, np.float64), np.array(high, np.float64)

    def default_features(self) -> tuple[FeatureMap, Array]:
        """The task's features, or some for its space; and which axes need `kernels.scaling`."""
        low, high = self.observations.low, self.observations.high
        free = ~np.isfinite(high - low)
        if self.described_by and self.described_by.features:
            return self.described_by.features, np.zeros_like(free)
        if self.observations.discrete:
            count = int(high[0] - low[0]) + 1
            # Waves much shorter than 1 give each state a code of its own.
            hashed = count > _LARGEST_TABLE
            return (RandomFourier(1, MOST, 0.1) if hashed else OneHot(count, low)), free
        fixed = low == high
        low, high = np.where(free, -1.0, low - fixed), np.where(free, 1.0, high + fixed)
        return default_features(low, high), free

    def feature_energy(self, features: FeatureMap) -> float:
        """The features' mean squared length over the space, which sets the scale of priors."""
        if isinstance(features, OneHot):
            return 1.0
        low, high = self.view
        # Multiples of irrational numbers fill the box evenly, and are the same everywhere.
        shares = np.outer(np.arange(1, 65), np.sqrt(np.arange(len(low)) + np.pi)) % 1
        free = ~np.isfinite(high - low)
        low, high = (
            np.where(free, np.clip(-1.0, low, high - 2), low),
            np.where(free, np.clip(1.0, low + 2, high), high),
        )
        points = low + shares * (high - low)
        energy = (
            float(np.mean(features(points.round() if self.observations.discrete else points) ** 2))
            * features.size
        )
        return energy if 1e-9 < energy < np.inf else 1.0

    def another_env(self) -> Any:
        """A Gymnasium environment like `env`, and independent of it."""
        if self.factory:
            if (env := self.factory()) is self.env:
                raise ValueError("the factory must return a new environment each time it is called")
            return env
        if type(self.env) is AsyncVectorEnv:
            mode = self.env.metadata["autoreset_mode"]
            return SyncVectorEnv(self.env.env_fns, autoreset_mode=mode)
        try:
            if isinstance(self.env.unwrapped, AsyncVectorEnv):  # A copy would close its pipes.
                raise TypeError("it runs in other processes")
            return copy.deepcopy(self.env)
        except Exception as error:
            raise ValueError(
                f"this needs another {self.name} environment, and it cannot be copied ({error}). "
                "Give the learner a function that returns a new one, or pass env= to evaluate"
            ) from error

    def apart(self) -> Self:
        """The same problem for another agent: with an environment of its own, if there can be one."""
        if self.env is None:
            return self
        env = None
        if not isinstance(self.env, VectorEnv):
            with contextlib.suppress(ValueError):
                env = self.another_env()
        return dataclasses.replace(self, env=env)

    def check_matches(self, other: "Problem") -> None:
        """Raise unless a policy for this problem can act in `other`."""
        for role in "observations", "actions":
            ours, theirs = getattr(self, role).size, getattr(other, role).size
            if ours != theirs:
                raise ValueError(
                    f"{other.name} has {role} of size {theirs}, but the agent's have size {ours}"
                )
        ours, theirs = self.actions, other.actions
        chosen = (np.array(ours.kinds) == CHOICE) | (np.array(theirs.kinds) == CHOICE)
        differ = (ours.low != theirs.low) | (ours.high != theirs.high)
        if ours.is_whole != theirs.is_whole or (chosen & differ).any():
            raise ValueError(
                f"{other.name} does not take the same kind of actions as the agent gives"
            )
