"""Online learners in saved files."""

import dataclasses
from typing import Any, TypeVar

import gymnasium
import numpy as np

from rankone.algorithms.problem import Problem
from rankone.algorithms.runs import Runs
from rankone.algorithms.storage import LoadError, PathLike, write_archive
from rankone.environments import features as maps
from rankone.environments.features import CustomFeatures, FeatureMap
from rankone.environments.registry import TASKS, make
from rankone.environments.spaces import Actions, Observations
from rankone.kernels.jit import Array

Learner = TypeVar("Learner", bound=Runs)


def save(agent: Runs, path: PathLike) -> None:
    problem = agent.problem
    header = {
        "seed": agent.seed,
        "settings": agent.settings,
        "features": agent.features.describe(),
        "observations": problem.observations.describe(),
        "actions": problem.actions.describe(),
        "name": problem.name,
        "limit": problem.limit,
        "recipe": problem.recipe,
        "gymnasium": problem.env is not None,
    }
    write_archive(path, agent.name, header, {"indices": agent.indices, **dict(agent.arrays())})


def _known_environment(recipe: Any) -> Problem | None:
    """The environment that a file names, if its code is rankone's or Gymnasium's own."""
    if not recipe:
        return None
    name, params = recipe
    if name in TASKS:
        return Problem.of(make(name, **params))
    origin = getattr(gymnasium.registry.get(name), "entry_point", None)
    trusted = isinstance(origin, str) and origin.startswith(("gymnasium.envs.", "rankone."))
    return Problem.of(name) if trusted and not params else None


def _problem(header: dict[str, Any], env: Any) -> Problem:
    spaces = Observations.rebuild(header["observations"]), Actions.rebuild(header["actions"])
    saved = Problem(*spaces, header["name"], header["limit"], recipe=header["recipe"])
    given = _known_environment(header["recipe"]) if env is None else Problem.of(env)
    if given is None:
        return saved
    saved.check_matches(given)
    # The weights mean what they meant for the saved bounds; the form is the new environment's.
    actions = dataclasses.replace(
        saved.actions, shape=given.actions.shape, dtype=given.actions.dtype
    )
    return dataclasses.replace(given, actions=actions)


def saved_features(description: dict[str, Any], given: FeatureMap | None) -> FeatureMap:
    """The map that a file describes. A user's own must be `given` again."""
    if description["kind"] != CustomFeatures.kind:
        if given is not None and given.describe() != description:
            raise LoadError("these are not the features that the agent was saved with")
        return maps.rebuild(description)
    if given is None:
        raise LoadError("this agent has features of your own: pass them to load as features=")
    if getattr(given, "size", None) != description["size"]:
        raise LoadError(f"the agent was saved with {description['size']} features, not {given!r}")
    return given


def restore(
    kind: type[Learner], header: dict[str, Any], arrays: dict[str, Array], env: Any, features: Any
) -> Learner:
    """The learner that `save` wrote."""
    problem = _problem(header, env)
    if (
        features is None
        and header["features"]["kind"] == CustomFeatures.kind
        and problem.described_by
    ):
        own = problem.described_by.features
        features = own if isinstance(own, CustomFeatures) else None
    state_size = arrays["world.state"].shape[1]
    if problem.task is None and problem.env is None:  # Keep the episode for a later load.
        problem = dataclasses.replace(problem, state_size=state_size)
    keywords = {"runs": arrays["indices"].tolist(), "seed": header["seed"], **header["settings"]}
    agent = kind(problem, features=saved_features(header["features"], features), **keywords)
    same_task = (problem.name, problem.state_size) == (header["name"], state_size)
    for name, target in agent.arrays():
        source = arrays[name]
        if name == "world.state" and not same_task:
            continue
        fits = source.shape == target.shape and source.dtype == target.dtype
        if not fits or (name.endswith(".size") and not np.array_equal(source, target)):
            raise LoadError(f"the file is damaged: {name} does not fit its settings")
        target[:] = source
    if header["gymnasium"] or problem.env is not None or not same_task:
        agent.world.running[:] = False  # The environment's own state was not saved.
    return agent
