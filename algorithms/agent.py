"""The interface that every online learner has."""

import dataclasses
import functools
import itertools
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium.spaces import Space
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from rankone.algorithms import devices, saving
from rankone.algorithms.drivers import Driver, EnvDriver, TaskDriver, Tick, VectorDriver
from rankone.algorithms.history import Evaluations, History
from rankone.algorithms.loops import Loops
from rankone.algorithms.policy import Policy
from rankone.algorithms.problem import Problem
from rankone.algorithms.progress import Progress, reporting
from rankone.algorithms.rollout import Rollout
from rankone.algorithms.runs import EVALUATING, Runs
from rankone.algorithms.stepping import Stepper
from rankone.algorithms.storage import PathLike
from rankone.algorithms.threads import default_threads
from rankone.environments import checks
from rankone.environments.spaces import Actions, Observations
from rankone.kernels.jit import Array
from rankone.kernels.job import BAD_INPUT, DIVERGED, NEVER, SOUND

EVALUATION_LIMIT = 10_000  # Steps in an evaluation episode, where the environment sets no limit.
_CAUSES = {
    DIVERGED: "their values overflowed",
    BAD_INPUT: "the task or the features gave a number that is not finite",
}


class Agent(Runs):
    """A batch of independent learners. See `Runs` for the arguments."""

    USUAL_STEPS: ClassVar[int | None] = None
    """How long the command line trains this learner for, if not by the task."""

    history: History | None = None
    """That of the last `learn` call, even if it was interrupted."""

    @classmethod
    def from_spaces(
        cls, observation_space: Space[Any], action_space: Space[Any], **keywords: Any
    ) -> Self:
        """A learner without an environment, to drive with `act` and `observe`."""
        return cls(
            Problem(Observations.of(observation_space), Actions.of(action_space)), **keywords
        )

    @property
    def diverged(self) -> Array:
        """Whether each run has stopped for good. It keeps its last sound policy."""
        return np.asarray(self.world.fault[:, 0] != SOUND)

    @property
    def samples(self) -> Array:
        """Each run's real steps in all."""
        return self.world.samples[:, 0].copy()

    def learn(
        self,
        episodes: int | None = None,
        *,
        steps: int | None = None,
        threads: int | None = None,
        device: str = "cpu",
        evaluate_every: int | None = None,
        evaluate_episodes: int = 10,
        record: bool = False,
        progress: Progress = None,
    ) -> History:
        """Learn for so many more `episodes`, or real `steps`, in each run.

        Every `evaluate_every` steps, the noise-free policy is scored on `evaluate_episodes`
        episodes. With `record`, the history holds each run's transitions. After Ctrl-C the agent
        keeps what it has learned, and `agent.history` has the episodes so far. `device` is "cpu"
        or "cuda"; either way, the state is back in this process's memory when the call ends.
        """
        if (episodes is None) == (steps is None):
            raise ValueError("give either episodes or steps")
        episodes = None if episodes is None else checks.whole("episodes", episodes, 0)
        steps = None if steps is None else checks.whole("steps", steps, 0)
        gpu = devices.gpu_driver(self, self.problem) if devices.is_gpu(device) else None
        threads = default_threads() if threads is None else checks.whole("threads", threads)
        if evaluate_every is not None:
            evaluate_every = checks.whole("evaluate_every", evaluate_every)
            evaluate_episodes = checks.whole("evaluate_episodes", evaluate_episodes)
            _ = self._judge  # If there can be no second environment, say so before learning.
        if self.world.by_hand.any() and (self.problem.task or self.problem.env):
            # The environment knows nothing of an episode that went through act and observe.
            self.world.running[:] = self.world.by_hand[:] = False
            vars(self).pop("_driver", None)
        driver, sound = gpu or self._driver, ~self.diverged
        rollout = self.rollout(episodes=episodes, steps=steps, record=record)
        scores: list[tuple[int, Array, Array]] = []
        try:
            with reporting(progress, f"Learning {self.problem.name}", rollout.progress) as tick:
                stride = evaluate_every or NEVER
                for checkpoint in itertools.count(stride, stride):
                    rollout.stop_at(checkpoint)
                    _complete(rollout, driver, threads, tick)
                    if not (reached := rollout.steps == checkpoint).any():
                        break
                    score = self._score(reached, evaluate_episodes, threads, gpu)
                    scores.append((checkpoint, *score))
        finally:
            self.history = dataclasses.replace(
                rollout.history(),
                evaluations=Evaluations.of(scores, self.runs) if evaluate_every else None,
                transitions=rollout.transitions(self.problem.actions.is_whole) if record else None,
            )
        self._warn(self.world.fault[:, 0] * sound)
        return self.history

    def compile(self, threads: int | None = None) -> Self:
        """Compile now the fastest loop for `learn` on `threads`, which long runs otherwise do."""
        threads = default_threads() if threads is None else checks.whole("threads", threads)
        if isinstance(self._driver, TaskDriver):
            rollout = self.rollout(steps=0)
            self._driver.loops.begin(rollout, threads)
            if not self.PAUSES:
                self._driver.loops.fit(rollout)
        return self

    def evaluate(
        self,
        episodes: int | None = None,
        *,
        deterministic: bool = True,
        max_steps: int | None = None,
        starts: ArrayLike | None = None,
        env: Any = None,
        seed: int = 0,
        threads: int | None = None,
        device: str = "cpu",
        record: bool = False,
        progress: Progress = None,
    ) -> History:
        """Run the frozen policy for `episodes` (by default 10) episodes. Nothing in the agent changes.

        `max_steps` replaces a compiled task's step limit, and caps a Gymnasium episode. `starts`,
        (n, state size), gives one episode from each of these states of a compiled task. `env` is
        another environment to act in. The same `seed` gives the same episodes.
        """
        problem = self._judge if env is None else Problem.of(env)
        self.problem.check_matches(problem)
        gpu = devices.gpu_driver(self, problem) if devices.is_gpu(device) else None
        if starts is not None:
            if problem.task is None:
                raise ValueError(
                    "start states need a compiled task: Gymnasium has no way to set one"
                )
            starts = checks.rows("the start states", starts, problem.task.size).reshape(
                -1, problem.task.size
            )
            episodes = len(starts) if episodes is None else episodes
            starts = np.resize(starts, (checks.whole("episodes", episodes), problem.task.size))
        episodes = checks.whole("episodes", 10 if episodes is None else episodes)
        limit = None if max_steps is None else checks.whole("max_steps", max_steps)
        threads = default_threads() if threads is None else checks.whole("threads", threads)
        rollout = self._trial(problem, episodes, limit, seed, not deterministic, record, starts)
        with reporting(progress, f"Evaluating on {problem.name}", rollout.progress) as tick:
            _complete(rollout, gpu or self._driver_for(problem, shared=True), threads, tick)
        self._warn(rollout.world.fault[:, 0])
        history = rollout.history()
        return dataclasses.replace(
            history,
            diverged=history.diverged | self.diverged,
            transitions=rollout.transitions(self.problem.actions.is_whole) if record else None,
        )

    def predict(self, observations: ArrayLike, *, deterministic: bool = True) -> Array:
        """Actions (runs, n, action size), for observations (n, k) or (runs, n, k)."""
        return self._policy.actions(observations, not deterministic)

    def value(self, observations: ArrayLike) -> Array:
        """Estimated values (runs, n), for observations (n, k) or (runs, n, k)."""
        return self._policy.values(observations)

    def act(self, observation: Any, *, deterministic: bool = False) -> Any:
        """The action to take now, in the environment's form. A batch takes and gives one per run."""
        return self._stepper.act(observation, deterministic)

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: Any,
        next_observation: Any,
        terminated: Any = False,
        truncated: Any = False,
    ) -> None:
        """Learn from one step. `action` is the one that was really applied, whatever `act` gave."""
        faults = self._stepper.observe(
            observation, action, reward, next_observation, terminated, truncated
        )
        if faults is not None:
            self._warn(faults)

    def save(self, path: PathLike) -> None:
        """Write everything that is needed to go on exactly, replacing any file at `path`."""
        saving.save(self, path)

    @functools.cached_property
    def _policy(self) -> Policy:
        return Policy(self)

    @functools.cached_property
    def _stepper(self) -> Stepper:
        return Stepper(self)

    @functools.cached_property
    def _driver(self) -> Driver:
        return self._driver_for(self.problem, shared=False)

    @functools.cached_property
    def _judge(self) -> Problem:
        """Where evaluations run, apart from the episodes in progress."""
        if self.problem.env is None:
            return self.problem
        return dataclasses.replace(self.problem, env=self.problem.another_env())

    def _driver_for(self, problem: Problem, shared: bool) -> Driver:
        if problem.task:
            return TaskDriver(Loops(problem.task, self.features, not self.PAUSES))
        if problem.env is None:
            raise ValueError(
                "this agent has no environment. Drive it with act and observe, or pass env= to "
                "load or to evaluate"
            )
        if isinstance(problem.env, VectorEnv):
            if problem.env.num_envs != self.runs:
                raise ValueError(
                    f"the vector environment has {problem.env.num_envs} environments, "
                    f"but the agent has {self.runs} runs"
                )
            return VectorDriver(problem, problem.env)
        envs = [
            problem.env if shared or not run else problem.another_env() for run in range(self.runs)
        ]
        return EnvDriver(problem, envs)

    def _trial(
        self,
        problem: Problem,
        episodes: int,
        limit: int | None = None,
        seed: int = 0,
        exploring: bool = False,
        record: bool = False,
        starts: Array | None = None,
    ) -> Rollout:
        """A rollout of the frozen policy in a world of its own."""
        world = self.new_world(problem, EVALUATING + 2 * checks.whole("seed", seed, 0))
        setup = self.new_setup(problem, limit or problem.limit or EVALUATION_LIMIT)
        batch = setup, self.state, self.scaling, world
        return Rollout(
            *batch,
            learning=False,
            exploring=exploring,
            episodes=episodes,
            record=record,
            starts=starts,
        )

    def _score(
        self, which: Array, episodes: int, threads: int, gpu: Driver | None
    ) -> tuple[Array, Array]:
        """The mean return and length of the noise-free policy, in some of the runs."""
        rollout = self._trial(self._judge, episodes)
        rollout.goal.episodes[~which] = 0
        driver = gpu or self._driver_for(self._judge, shared=True)
        _complete(rollout, driver, threads, lambda: None)
        history = rollout.history()
        done = np.where(history.episodes == episodes, episodes, np.nan)
        return history.returns.sum(axis=1) / done, history.lengths.sum(axis=1) / done

    def _warn(self, faults: Array) -> None:
        for fault, cause in _CAUSES.items():
            if len(runs := np.flatnonzero(faults == fault)):
                names = ", ".join(map(str, runs[:10])) + (", ..." if len(runs) > 10 else "")
                message = (
                    f"{len(runs)} of {self.runs} runs diverged and were stopped ({names}): {cause}"
                )
                warnings.warn(message, RuntimeWarning, stacklevel=3)


def _complete(rollout: Rollout, driver: Driver, threads: int, tick: Tick) -> None:
    driver.run(rollout, threads, tick)
    while rollout.unfinished().any():
        rollout.make_room()
        driver.run(rollout, threads, tick)
