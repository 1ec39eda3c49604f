"""From names and text, as the command line and sweep files give them, to agents."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rankone.algorithms.agent import Agent
from rankone.algorithms.problem import Problem
from rankone.algorithms.registry import LEARNERS
from rankone.environments import checks
from rankone.environments.features import (
    FeatureMap,
    Fourier,
    Polynomial,
    RandomFourier,
    RBFGrid,
    TileCoding,
)
from rankone.environments.registry import TASKS, defaults, imported

TASK_PREFIX = "task."
FEATURES: dict[str, Callable[[Any, Any, int], FeatureMap]] = {
    "rbf-grid": RBFGrid.over,
    "fourier": Fourier,
    "random-fourier": lambda low, high, size: RandomFourier(len(low), size, (high - low) / 4),
    "polynomial": Polynomial,
    "tiles": TileCoding,
}


def literal(text: str) -> Any:
    """The number, list, truth value or None that `text` spells, or else the text."""
    words = {"true": True, "false": False, "none": None}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def learner_named(name: str) -> type[Agent]:
    return LEARNERS[checks.known("algorithm", name, LEARNERS)]


def split(
    task: str, learner: type[Agent] | None, given: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """(the learner's settings, the task's parameters). A built-in task's need no "task." prefix."""
    ours = [*learner.SETTINGS, "features"] if learner else []
    theirs = list(defaults(task)) if task in TASKS else []
    settings, params = {}, {}
    for key, value in given.items():
        name = key.removeprefix(TASK_PREFIX)
        if name != key or name not in ours:
            if name == key:
                checks.known("setting", key, [*ours, *theirs])
            params[name] = value
        else:
            settings[name] = value
    return settings, params


def features_named(name: Any, problem: Problem) -> FeatureMap:
    """A map over the problem's bounds, such as "fourier:3"; or "module:name" for one of your own."""
    kind, _, size = str(name).partition(":")
    if size.isidentifier():
        return imported(name)  # type: ignore[no-any-return]
    build, (low, high) = FEATURES[checks.known("kind of features", kind, FEATURES)], problem.view
    if not size.isdigit():
        raise ValueError(f"features need a size, as in {kind}:5, not {name!r}")
    if not (np.isfinite(high - low) & (low < high)).all():
        raise ValueError(
            f"{name} features need a finite range on every axis, and {problem.name} has none"
        )
    return build(low, high, int(size))


def build(
    problem: Problem, learner: type[Agent], settings: Mapping[str, Any], **keywords: Any
) -> Agent:
    """An agent whose `features`, if given, are named as text."""
    settings = dict(settings)
    if (name := settings.pop("features", None)) is not None:
        keywords["features"] = features_named(name, problem)
    return learner(problem, **settings, **keywords)
