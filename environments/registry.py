"""Environments by name."""

import dataclasses
import importlib
import inspect
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from rankone.environments import checks
from rankone.environments.cart_pole import cart_pole
from rankone.environments.grid_maze import grid_maze
from rankone.environments.maze import maze
from rankone.environments.mountain_car import mountain_car, mountain_car_continuous
from rankone.environments.pendulum import pendulum
from rankone.environments.pole import pole
from rankone.environments.robot import robot
from rankone.environments.task import Task

TASKS: dict[str, Callable[..., Task]] = {
    "pole": pole,
    "maze": maze,
    "pendulum": pendulum,
    "robot": robot,
    "grid-maze": grid_maze,
    "cart-pole": cart_pole,
    "mountain-car": mountain_car,
    "mountain-car-continuous": mountain_car_continuous,
}


def defaults(name: str) -> dict[str, Any]:
    """The parameters of a built-in task, with their default values."""
    return {key: p.default for key, p in inspect.signature(TASKS[name]).parameters.items()}


def make(name: str, **params: Any) -> Any:
    """An environment by name, with its parameters as keywords.

    `name` is a built-in task, a Gymnasium id, or "module:name" for a `Task` in your own module,
    or for a function there that returns a task or a Gymnasium environment.
    """
    attribute = str(name).partition(":")[2]
    if attribute.isidentifier():
        return _users(name, params)
    if attribute or name in gymnasium.registry:
        return gymnasium.make(name, **params)
    checks.known("task", name, TASKS, also=gymnasium.registry)
    for key in params:
        checks.known(f"parameter of the {name} task", key, defaults(name))
    task = TASKS[name](**params)
    plain = {key: np.asarray(value).tolist() for key, value in (defaults(name) | params).items()}
    return dataclasses.replace(task, recipe=(name, plain))


def imported(name: str) -> Any:
    """The object that "module:name" names."""
    module, _, attribute = name.partition(":")
    if (found := getattr(importlib.import_module(module), attribute, None)) is None:
        raise ValueError(f"the module {module} has nothing called {attribute!r}")
    return found


def _users(name: str, params: dict[str, Any]) -> Any:
    found = imported(name)
    if isinstance(found, Task):
        return found.with_params(**params) if params else found
    if not callable(found):
        raise ValueError(f"{name} is neither a task nor a function that makes one")
    return found(**params)


def register_with_gymnasium() -> None:
    """Give each task an id, such as rankone/Pole-v0. Nothing is built until it is used."""
    for name in TASKS:
        gymnasium.register(
            f"rankone/{name.title().replace('-', '')}-v0",
            entry_point="rankone.environments.as_gymnasium:TaskEnv",
            vector_entry_point="rankone.environments.as_gymnasium:TaskVectorEnv",
            max_episode_steps=defaults(name)["limit"],
            kwargs={"task": name},
        )
