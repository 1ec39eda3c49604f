"""Compiled tasks as Gymnasium environments, single and vector."""

from typing import Any

import gymnasium
import numba
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rankone.environments import checks
from rankone.environments.canvas import Canvas
from rankone.environments.registry import make
from rankone.environments.task import Task
from rankone.kernels import task_batch
from rankone.kernels.jit import Array, bind
from rankone.kernels.job import NEVER
from rankone.kernels.random import streams
from rankone.kernels.task_batch import Copies
from rankone.kernels.vectors import LARGEST

_FRAMES_PER_SECOND = 25


def picture(task: Task, state: Array) -> Array:
    """The task in this state, as uint8 (height, width, 3)."""
    if task.draw is None:
        raise ValueError(f"the {task.name} task has no draw function, so it cannot be shown")
    canvas = Canvas()
    task.draw(canvas, state, task.record.view(np.recarray)[0])
    return canvas.pixels()


class _Copies:
    """`count` copies of a task. One whose episode has ended begins the next on the next step."""

    def __init__(self, task: Task, count: int, limit: int | None) -> None:
        self.task, self.count, self.limit, self.seeded = task, count, limit or NEVER, False
        states, words = np.zeros((2, count, task.size)), np.zeros((2, count, 4), np.uint64)
        ages, ended = np.zeros((2, count), np.int64)
        self.copies = Copies(
            states[0], words[0], ages, ended, np.zeros(1, np.int64), states[1], words[1]
        )
        self._params, self._shape = task.record[0], (count, task.actions.size)
        self._seen, self._kind = (count, task.observations.size), task.observation_space.dtype
        self._bounds = task.actions.components.copy()
        if isinstance(task.action_space, Box):  # The task clips these itself.
            self._bounds["low"], self._bounds["high"] = -LARGEST, LARGEST
        sizes = {
            "STATE": task.size,
            "ACTION": task.actions.size,
            "OBSERVATION": task.observations.size,
        }
        vector, matrix, flags = numba.float64[::1], numba.float64[:, ::1], numba.boolean[::1]
        kinds = numba.typeof(self._params), numba.typeof(self.copies), matrix, numba.int64
        signature = (*kinds, matrix, vector, flags, flags)
        self._advance = bind(
            task_batch.advance, signature, False, **task.parts, **sizes
        ).entry_point
        self._are_valid = bind(
            task_batch.are_valid, (numba.typeof(self._bounds), matrix), False, **sizes
        ).entry_point

    def reset(self, seed: Any, generator: np.random.Generator) -> Array:
        """Copy i takes the seed `seed + i`, as in Gymnasium's own vector environments."""
        if seed is None and not self.seeded:
            seed = generator.integers(2**62)
        if seed is not None:
            seeds = [int(seed) + i for i in range(self.count)] if np.ndim(seed) == 0 else seed
            self.copies.streams[:] = streams(0, [int(each) % 2**64 for each in seeds])
        self.copies.ended[:], self.copies.endings[0], self.seeded = (
            np.arange(self.count),
            self.count,
            True,
        )
        components = self.task.actions.components
        return self.step(np.tile(np.clip(0.0, components["low"], components["high"]), self.count))[
            0
        ]

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array]:
        if not self.seeded:
            raise gymnasium.error.ResetNeeded("call reset before step")
        given = np.asarray(actions, np.float64, order="C")
        if given.size != self.count * self._shape[1]:
            raise ValueError(
                f"the actions have size {given.size}, but size {self.count * self._shape[1]} is expected"
            )
        given = given.reshape(self._shape)
        if not self._are_valid(self._bounds, given):
            raise ValueError(
                f"an action is not finite, or not in {self.task.action_space}: {actions}"
            )
        observations, rewards = np.empty(self._seen), np.empty(self.count)
        terminated, truncated = np.empty(self.count, np.bool_), np.empty(self.count, np.bool_)
        self._advance(
            self._params,
            self.copies,
            given,
            self.limit,
            observations,
            rewards,
            terminated,
            truncated,
        )
        return observations.astype(self._kind, copy=False), rewards, terminated, truncated


def _resolve(task: Task | str, params: dict[str, Any], render_mode: str | None) -> Task:
    if render_mode is not None:
        checks.known("render mode", render_mode, ["rgb_array"])
    if isinstance(task, Task):
        return task.with_params(**params) if params else task
    if "limit" in params:
        raise ValueError("in Gymnasium, the step limit is called max_episode_steps")
    return make(task, **params, limit=None)  # type: ignore[no-any-return]


class TaskEnv(gymnasium.Env[Any, Any]):
    """A task as a Gymnasium environment. `state` is the task's own state, and may be set."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": _FRAMES_PER_SECOND}  # noqa: RUF012

    def __init__(self, task: Task | str, render_mode: str | None = None, **params: Any) -> None:
        self.task, self.render_mode = _resolve(task, params, render_mode), render_mode
        self.observation_space, self.action_space = (
            self.task.observation_space,
            self.task.action_space,
        )
        self._copies = _Copies(self.task, 1, self.task.limit)

    def __reduce__(self) -> Any:
        return type(self), (self.task, self.render_mode), {"spec": self.spec}

    @property
    def state(self) -> Array:
        return self._copies.copies.states[0]  # type: ignore[no-any-return]

    @state.setter
    def state(self, value: Any) -> None:
        self.state[:] = checks.finite("the state", value, (self.task.size,))

    def _shaped(self, observations: Array) -> Any:
        return observations.reshape(self.observation_space.shape or ())[()]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._shaped(self._copies.reset(seed, self.np_random)), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._copies.copies.endings[0] = 0  # A single environment never resets itself.
        observations, rewards, terminated, truncated = self._copies.step(action)
        return self._shaped(observations), rewards.item(), terminated.item(), truncated.item(), {}

    def render(self) -> Any:
        return picture(self.task, self.state) if self.render_mode else None


class TaskVectorEnv(VectorEnv[Any, Any, Any]):
    """`num_envs` copies of a task, stepped by one compiled loop."""

    metadata = TaskEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        task: Task | str,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **params: Any,
    ) -> None:
        self.task, self.render_mode = _resolve(task, params, render_mode), render_mode
        self.num_envs = checks.whole("num_envs", num_envs)
        self.single_observation_space = self.task.observation_space
        self.single_action_space = self.task.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._shape = self.num_envs, *(self.single_observation_space.shape or ())
        self._limit = max_episode_steps or self.task.limit
        self._copies = _Copies(self.task, self.num_envs, self._limit)

    def __reduce__(self) -> Any:
        return (
            type(self),
            (self.task, self.num_envs, self._limit, self.render_mode),
            {"spec": self.spec},
        )

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if options and "reset_mask" in options:
            raise ValueError("this environment resets each copy itself, and takes no reset_mask")
        if seed is not None and np.ndim(seed) == 0:
            super().reset(seed=seed)
        return self._copies.reset(seed, self.np_random).reshape(self._shape), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, terminated, truncated = self._copies.step(actions)
        return observations.reshape(self._shape), rewards, terminated, truncated, {}

    def render(self) -> Any:
        if self.render_mode:
            return tuple(picture(self.task, state) for state in self._copies.copies.states)
        return None
