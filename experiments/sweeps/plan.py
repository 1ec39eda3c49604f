"""From a spec to its settings, each checked, and grouped by what can share a batch."""

import dataclasses
import functools
import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium

from rankone.algorithms import devices, memory
from rankone.algorithms.agent import Agent
from rankone.algorithms.problem import Problem
from rankone.algorithms.registry import LEARNERS
from rankone.environments import checks
from rankone.environments.features import FeatureMap
from rankone.environments.registry import TASKS, defaults, imported, make
from rankone.environments.task import Task
from rankone.experiments import options
from rankone.experiments.options import TASK_PREFIX
from rankone.experiments.sweeps.batches import Shape
from rankone.experiments.sweeps.fingerprint import digest, outline, versions
from rankone.experiments.sweeps.spec import Spec
from rankone.kernels.jit import Array

_BATCH_BYTES = 24 << 20  # Small enough for the allocator to reuse, which saves page faults.
_GPU_BATCH_BYTES = 1 << 30  # A GPU is as slow with a few runs as with a thousand.
_MOST_ENVS = 16  # Gymnasium environments in a batch.


@dataclasses.dataclass(frozen=True, eq=False)
class Point:
    """One setting of a sweep. Its `key` names everything that decides its runs."""

    key: str
    algorithm: str
    chosen: dict[str, Any]  # Its values for the keys that the spec varies, where they apply.
    settings: dict[str, Any]  # All of the learner's, defaults included.
    params: dict[str, Any]  # The task's.
    features: str
    shape: int  # An index into `Plan.shapes`.
    record: Array | None  # A compiled task's parameters.


@dataclasses.dataclass(frozen=True, eq=False)
class _Template:
    """What the points with one learner, task and shape have in common."""

    agent: Agent  # Only to check settings with.
    defaults: dict[str, Any]
    shape: int
    identity: str


class Plan:
    """Every setting of `spec`. Building it checks them all, and learns nothing."""

    def __init__(self, spec: Spec, device: str = "cpu") -> None:
        self.spec, self.source, self.device = spec, _source(spec.task), device
        self.on_gpu = devices.is_gpu(device)
        self.task = _label(spec.task)
        self.protocol = {
            "task": self.task,
            **{k: getattr(spec, k) for k in ("seed", "episodes", "steps", "evaluate_episodes")},
            "device": device,  # Devices round differently.
            **versions(),
        }
        self.shapes: list[Shape] = []
        self._shape_numbers: dict[Any, int] = {}
        self._templates: dict[str, _Template] = {}
        self._parameters = _parameters(self.source)
        self._routes = self._route()
        points: dict[str, Point] = {}
        for choice in spec.choices(self._is_whole):
            point = self._point(choice)
            points.setdefault(point.key, point)  # A key that a learner lacks makes repeats.
        self.points = list(points.values())
        runs = len(self.points) * spec.runs
        memory.require(
            runs * (100 + 24 * (spec.episodes or 0)), f"the results of these {runs:,} runs"
        )

    def _route(self) -> dict[str, dict[str, str]]:
        """For each learner, the setting or "task.parameter" that each of its keys stands for."""
        spec, params = self.spec, list(self._parameters or ())
        names = [checks.known("algorithm", name, LEARNERS) for name in spec.listed("algorithm")]
        tables = {name: [*LEARNERS[name].SETTINGS, "features"] for name in names}
        shared = list(dict.fromkeys(key for table in tables.values() for key in table))
        routes: dict[str, dict[str, str]] = {name: {} for name in names}
        for key in [*spec.settings, *spec.varied]:
            prefix, _, rest = key.rpartition(".")
            if prefix:
                checks.known(f"prefix in {key}:", prefix, ["task", *names])
            if prefix in tables:
                targets = {prefix: checks.known(f"setting of {prefix}", rest, tables[prefix])}
            elif prefix or key in set(params) - set(shared):
                if self._parameters is not None:
                    checks.known("task parameter", rest, params)
                targets = dict.fromkeys(names, TASK_PREFIX + rest)
            elif key == "algorithm":
                continue
            else:
                checks.known("setting", key, [*shared, *(TASK_PREFIX + name for name in params)])
                targets = {name: key for name in names if key in tables[name]}
            for name, target in targets.items():
                if target in routes[name].values():
                    raise ValueError(f"{target} is given twice for {name}")
                routes[name][key] = target
                # A random search may not draw a bad value until it is given more trials.
                if key in spec.random and (setting := LEARNERS[name].SETTINGS.get(target)):
                    for value in spec.listed(key):
                        setting.check(key, value)
        return routes

    def _is_whole(self, key: str) -> bool:
        """Whether a range of `key` is over whole numbers: by a setting's default, or else by its ends."""
        for name, route in self._routes.items():
            if setting := LEARNERS[name].SETTINGS.get(route.get(key, "")):
                return isinstance(setting.default, int)
        if isinstance((self._parameters or {}).get(key.removeprefix(TASK_PREFIX)), float):
            return False
        return all(isinstance(end, int) for end in self.spec.listed(key))

    def _point(self, choice: Mapping[str, Any]) -> Point:
        name = choice["algorithm"]
        table, route = LEARNERS[name].SETTINGS, self._routes[name]
        given = {target: choice[key] for key, target in route.items()}
        params = {
            k.removeprefix(TASK_PREFIX): v for k, v in given.items() if k.startswith(TASK_PREFIX)
        }
        settings = {k: table[k].check(k, v) for k, v in given.items() if k in table}
        shaping = {k: v for k, v in settings.items() if table[k].shaping}
        features = given.get("features")
        if (common := repr((name, params, shaping, id(features)))) not in self._templates:
            self._templates[common] = self._template(name, params, shaping, features)
        template = self._templates[common]
        agent, task = template.agent, template.agent.problem.task
        agent.settings = template.defaults | settings
        agent._check_settings()
        chosen = {k: choice[k] for k in self.spec.varied if k in route}
        return Point(
            digest([template.identity, agent.settings]),
            name,
            {k: repr(v) if isinstance(v, FeatureMap) else v for k, v in chosen.items()},
            agent.settings,
            task.recipe[1] if task and task.recipe and self.task in TASKS else params,
            repr(agent.features),
            template.shape,
            task.record if task else None,
        )

    def _template(
        self, name: str, params: dict[str, Any], shaping: dict[str, Any], features: Any
    ) -> _Template:
        factory = functools.partial(_make, self.source, params)
        problem = Problem.of(factory)
        if isinstance(problem.env, gymnasium.vector.VectorEnv):
            raise ValueError("a sweep makes an environment for each run, so not a vector one")
        if not (features is None or isinstance(features, FeatureMap)):
            features = options.features_named(features, problem)
        agent, task = LEARNERS[name](problem, features=features, **shaping), problem.task
        size = sum(array.nbytes for _, array in agent.arrays()) + 24 * (self.spec.episodes or 64)
        if self.on_gpu:
            devices.check_served(type(agent), task is not None, problem.name)
        room = _GPU_BATCH_BYTES if self.on_gpu else _BATCH_BYTES
        most = max(1, room // size) if task else _MOST_ENVS
        look = digest(
            outline(
                [
                    agent.features,
                    features is None,
                    problem.observations,
                    problem.actions,
                    problem.view,
                ]
            )
        )
        kind: tuple[Any, ...]
        if task:
            functions = task.reset, task.step, task.observe
            content = [functions, task.record, task.limit, task.size]
            kind = *functions, task.record.dtype, task.limit, task.size
        else:
            content = [self.source, type(problem.env.unwrapped), params, problem.limit]
            kind = (len(self._templates),)
            problem.env.close()
        fixed = [agent.settings[key] for key, each in agent.SETTINGS.items() if each.shaping]
        shape = self._shape_numbers.setdefault((name, look, *fixed, *kind), len(self.shapes))
        if shape == len(self.shapes):
            self.shapes.append(Shape(type(agent), task or factory, features, most))
        agent.state = agent.world = None  # type: ignore[assignment]  # To free their memory.
        return _Template(
            agent, agent.settings, shape, digest([self.protocol, name, look, outline(content)])
        )


def _source(task: Any) -> Any:
    """A name that `make` knows everywhere, or else the user's own task or function."""
    if isinstance(task, str):
        return imported(task) if task.partition(":")[2].isidentifier() else task
    if not (isinstance(task, Task) or callable(task)):
        raise TypeError(
            "task must be one name, a rankone.Task, or a function that returns a task or a "
            f"Gymnasium environment, not {type(task).__name__}"
        )
    if isinstance(task, Task) and task.recipe:
        # A built-in task derives its features and some parameters from the others.
        rebuild = functools.partial(make, task.recipe[0], **task.recipe[1])
        return rebuild if outline(rebuild()) == outline(task) else task
    return task


def _parameters(source: Any) -> dict[str, Any] | None:
    """The task's parameters and their defaults, if they can be known."""
    if isinstance(source, Task):
        return {**source.params, "limit": source.limit}
    if isinstance(source, functools.partial) and source.func is make:
        source = source.args[0]
    if isinstance(source, str):
        return defaults(source) if source in TASKS else None
    found = inspect.signature(source).parameters
    if any(each.kind is each.VAR_KEYWORD for each in found.values()):
        return None
    return {name: each.default for name, each in found.items()}


def _label(task: Any) -> str:
    if isinstance(task, Task):
        return repr(task)
    return task if isinstance(task, str) else f"<{getattr(task, '__name__', type(task).__name__)}>"


def _make(source: Any, params: Mapping[str, Any]) -> Any:
    if isinstance(source, Task):
        return source.with_params(**params) if params else source
    return make(source, **params) if isinstance(source, str) else source(**params)
