"""A batch of runs: its settings, its features and its state."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium.vector import VectorEnv

from rankone.algorithms import memory
from rankone.algorithms.problem import Problem
from rankone.algorithms.rollout import Rollout, blank_world
from rankone.algorithms.settings import Setting, per_run, resolve
from rankone.environments import checks
from rankone.environments.features import FeatureMap
from rankone.kernels import scaling
from rankone.kernels.batch import footprint, leaves, replicate
from rankone.kernels.jit import Array
from rankone.kernels.job import NEVER, Setup, World
from rankone.kernels.pointers import Routine
from rankone.kernels.random import streams

# What random streams are for. Each takes two numbers: the task's stream, then the policy's.
LEARNING, PREDICTING, EVALUATING = 0, 2, 4


class Runs:
    """`runs` independent learners in `env`. Each is a function of `seed` and its index.

    `env` is a task, a Gymnasium environment or vector environment, a name that `rankone.make`
    knows, or a function that returns an environment. `runs` is a number (by default 1, or a
    vector environment's size), or a list of indices. `features` replaces the task's own. The
    other keywords are the class's `SETTINGS`; most also take a value for each run.
    """

    name: ClassVar[str]
    SETTINGS: ClassVar[Mapping[str, Setting]]
    KERNEL_SETTINGS: ClassVar[Any]  # The NamedTuple that the learner's kernels take.
    ON_GPU: ClassVar[bool] = False  # Whether its kernels keep to what a GPU can share out.
    PAUSES: ClassVar[bool] = False  # Whether its runs stop for work in Python, in `_attend`.

    def __init__(
        self,
        env: Any,
        *,
        runs: int | Sequence[int] | None = None,
        seed: int = 0,
        features: FeatureMap | None = None,
        **settings: Any,
    ) -> None:
        self.problem = problem = Problem.of(env)
        together = problem.env.num_envs if isinstance(problem.env, VectorEnv) else None
        runs = (together or 1) if runs is None else runs
        indices = (
            [checks.whole("a run's index", i, 0) for i in np.ravel(runs)] if np.ndim(runs) else None
        )
        self.runs = checks.whole("runs", runs if indices is None else len(indices))
        if together not in (None, self.runs):
            raise ValueError(
                f"runs is {self.runs}, but the vector environment has {together} environments"
            )
        self.seed = checks.whole("seed", seed, 0, np.inf)
        self._has_own_features = features is None
        self.features, free = self._choose_features(features)
        self.settings = resolve(self.SETTINGS, settings, self._hints(), self.runs)
        self._check_settings()

        one = self._initial(), scaling.initial(free), self._blank_world(problem)
        memory.require(
            (sum(map(footprint, one)) + 200) * self.runs,
            f"{self.runs:,} runs with {self.features.size:,} features",
        )
        self.indices = np.arange(self.runs) if indices is None else np.array(indices)
        self.kernel_settings = per_run(self.KERNEL_SETTINGS, self.settings, self.runs)
        self.state, self.scaling = replicate(one[0], self.runs), replicate(one[1], self.runs)
        self.world = self.new_world(problem, LEARNING)
        self._prepare()

    def __repr__(self) -> str:
        sizes = f"{self.runs} runs, {self.features.size} features"
        return f"<{type(self).__name__} on {self.problem.name}: {sizes}>"

    def _hints(self) -> Mapping[str, Any]:
        """Defaults that follow from the problem, and come before those in `SETTINGS`."""
        energy = functools.cache(lambda: self.problem.feature_energy(self.features))

        def scale(setting: Setting) -> float:
            return float(f"{setting.default * energy() ** setting.scales:.2g}")

        scaled = {
            name: functools.partial(scale, s) for name, s in self.SETTINGS.items() if s.scales
        }
        hints = dict(self.problem.hints(self.name))
        if self._has_own_features:
            return scaled | hints
        # A task's hints were found with its own features, and suit only that kind.
        alike = type(self.features) is type(getattr(self.problem.described_by, "features", None))
        return (hints if alike else {"gamma": hints["gamma"]}) | scaled

    def _check_settings(self) -> None:
        """Raise if the settings, each sound alone, do not fit together."""

    def _default_features(self) -> tuple[FeatureMap, Array]:
        hinted = self.problem.hints(self.name).get("features")
        features, free = self.problem.default_features()
        return (hinted, free & False) if hinted else (features, free)

    def _initial(self) -> Any:
        """One run's state, as the learner's kernels take it."""
        raise NotImplementedError

    def _value_count(self) -> int:
        """The length of `step.values`."""
        return 0

    def _prepare(self) -> None:
        """Finish the batch's initial state, where it depends on each run's settings."""

    def _attend(self, run: int) -> None:
        """Work in Python for a run that has reached `world.pause`, and move that on."""

    def _choose_features(self, features: FeatureMap | None) -> tuple[FeatureMap, Array]:
        size = self.problem.observations.size
        free = np.zeros(size, bool)
        if features is None:
            features, free = self._default_features()
        if not isinstance(features, FeatureMap):
            raise TypeError(
                f"features must be a feature map such as rankone.RBFGrid, not {type(features).__name__}. "
                "Wrap a function of your own in rankone.CustomFeatures"
            )
        if features.inputs not in (None, size):
            raise ValueError(
                f"the features take size {features.inputs}, but observations have size {size}"
            )
        return features, free

    def _blank_world(self, problem: Problem) -> World:
        seen, actions = self.problem.observations.size, self.problem.actions
        return blank_world(
            seen,
            self.features.size,
            actions.outputs,
            self._value_count(),
            actions.size,
            problem.state_size,
        )

    def new_world(self, problem: Problem, purpose: int) -> World:
        """Each run before its first episode in `problem`, with streams of its own for `purpose`."""
        world = replicate(self._blank_world(problem), self.runs)
        world.stream[:] = streams(self.seed, self.indices, purpose)
        world.step.stream[:] = streams(self.seed, self.indices, purpose + 1)
        return world

    def new_setup(self, problem: Problem | None = None, limit: int | None = None) -> Setup:
        """What the loop needs to act in `problem`, or only to choose actions."""
        nothing = Routine(np.zeros(self.runs, np.int64), np.zeros((self.runs, 0), np.uint8))
        start, advance = (
            problem.task.routines(self.runs) if problem and problem.task else (nothing, nothing)
        )
        components = self.problem.actions.components
        actions = np.broadcast_to(components, (self.runs, len(components)))
        limits = np.broadcast_to(np.int64(limit or NEVER), self.runs)
        return Setup(
            start, advance, self.features.routine(self.runs), actions, limits, self.kernel_settings
        )

    @functools.cached_property
    def setup(self) -> Setup:
        """The setup for learning. A Gymnasium environment keeps its own time limit."""
        return self.new_setup(self.problem, self.problem.limit if self.problem.task else None)

    def rollout(self, setup: Setup | None = None, **goal: Any) -> Rollout:
        """A rollout that explores and learns."""
        batch = setup or self.setup, self.state, self.scaling, self.world
        return Rollout(*batch, learning=True, exploring=True, attend=self._attend, **goal)

    def arrays(self) -> Iterator[tuple[str, Array]]:
        """Every array of the batch's state, by name."""
        for name in "state", "scaling", "world":
            yield from leaves(getattr(self, name), name)

    def select(self, runs: int | Sequence[int]) -> Self:
        """A copy of one run, or of several, as an agent of its own."""
        chosen = np.atleast_1d(runs)
        if (
            chosen.dtype.kind not in "iu"
            or chosen.ndim > 1
            or not all(-self.runs <= r < self.runs for r in chosen)
        ):
            raise IndexError(f"there is no run {runs!r}: the agent has runs 0 to {self.runs - 1}")
        settings = {
            name: [value[run] for run in chosen] if isinstance(value, list) else value
            for name, value in self.settings.items()
        }
        made = {"runs": self.indices[chosen].tolist(), "seed": self.seed, "features": self.features}
        arrays = [array[chosen] for _, array in self.arrays()]
        return self._copied(self.problem.apart(), made | settings, arrays)

    def __reduce__(self) -> Any:
        """Copy and pickle the state alone: what is compiled holds addresses."""
        made = {"runs": self.indices.tolist(), "seed": self.seed, "features": self.features}
        arrays = [array for _, array in self.arrays()]
        return self._copied, (self.problem.apart(), made | self.settings, arrays)

    @classmethod
    def _copied(cls, problem: Problem, keywords: dict[str, Any], arrays: list[Array]) -> Self:
        agent = cls(problem, **keywords)
        for source, (_, target) in zip(arrays, agent.arrays(), strict=True):
            target[:] = source
        if problem.task is None:  # Its episodes' other half is in an environment that it lacks.
            agent.world.running[:] &= agent.world.by_hand
        return agent
