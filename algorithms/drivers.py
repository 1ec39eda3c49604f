"""Drivers: they take a rollout's runs to their goal, in one kind of environment."""

from collections.abc import Callable
from typing import Any, NoReturn, Protocol

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate
from numba import types

from rankone.algorithms.loops import Loops
from rankone.algorithms.problem import Problem
from rankone.algorithms.rollout import Rollout
from rankone.algorithms.threads import share_out
from rankone.kernels import rollout as loop
from rankone.kernels.job import BAD_INPUT, Pinned, World
from rankone.kernels.rollout import CONCLUDE, DECIDE, ENDED, IDLE, RESTING, SEE
from rankone.kernels.vectors import LARGEST

Tick = Callable[[], None]


class Driver(Protocol):
    def run(self, rollout: Rollout, threads: int, tick: Tick) -> None:
        """Work until every run has reached its goal or filled its log, calling `tick` often."""


def compiled_drive(pinned: Pinned) -> Any:
    """`kernels.rollout.drive`. It keeps the GIL, which costs less than handing it over."""
    kinds = types.intp, types.intp, types.float64, types.boolean, types.boolean
    return pinned.compile(loop.drive, *kinds, nogil=False)


def refuse(world: World, run: int, reward: Any) -> NoReturn:
    """Raise the error for input that `drive` turned down."""
    raise ValueError(
        f"at step {world.samples[run, 0] + 1} of run {run}, the reward is {reward} and the "
        f"observation {world.step.next_observation[run]}. They must be finite and within "
        f"±{LARGEST:g}; nothing was learned from them"
    )


def _seed(world: World, run: int) -> int:
    """A seed for the run's next episode, so that it does not depend on what came before."""
    return (int(world.stream[run, 0]) + 0x9E3779B1 * int(world.samples[run, 0])) % 2**31


class TaskDriver:
    """A compiled task, on threads."""

    def __init__(self, loops: Loops) -> None:
        self.loops = loops

    def run(self, rollout: Rollout, threads: int, tick: Tick) -> None:
        loops, memory = self.loops, rollout.pinned.memory
        loops.begin(rollout, threads)

        def advance(first: int, end: int, budget: int) -> int:
            run = loops.roll(memory, first, end, budget)
            if run < end:
                rollout.attend(run)
            return run

        def between() -> None:
            tick()
            loops.review(rollout)

        share_out(advance, rollout.runs, threads, between, loops.grain)


class EnvDriver:
    """Gymnasium environments, one run after another. `envs` has one for each run."""

    def __init__(self, problem: Problem, envs: list[Any]) -> None:
        self._problem, self._envs = problem, envs

    def run(self, rollout: Rollout, threads: int, tick: Tick) -> None:
        waiting = rollout.unfinished()
        compiled_drive(rollout.pinned)

        def advance(run: int, end: int, budget: int) -> int:
            try:
                return run + (not waiting[run] or self._advance(rollout, run, budget))
            except BaseException:
                # The environment may be a step ahead of the learner, so its episode cannot go on.
                rollout.world.running[run] = False
                raise

        share_out(advance, rollout.runs, 1, tick)

    def _advance(self, rollout: Rollout, run: int, budget: int) -> bool:
        """Take up to `budget` steps, and say whether the run has stopped."""
        rollout.make_room()
        world, env, memory = rollout.world, self._envs[run], rollout.pinned.memory
        write = self._problem.observations.writer(world.step.next_observation[run])
        action = self._problem.actions.converter(world.step.action[run])
        drive, step, both = compiled_drive(rollout.pinned), env.step, CONCLUDE | DECIDE
        rollout.attend(run)
        status = drive(memory, run, DECIDE, 0.0, False, False) if world.running[run, 0] else ENDED
        reward = 0.0
        for _ in range(budget):
            if status == ENDED:
                write(env.reset(seed=_seed(world, run))[0])
                if drive(memory, run, SEE | DECIDE, 0.0, False, False) & BAD_INPUT:
                    refuse(world, run, 0.0)
            observation, reward, terminated, truncated, _ = step(action())
            write(observation)
            status = drive(memory, run, both, reward, terminated, truncated)
            if status and status != ENDED:
                break
        if status & BAD_INPUT:
            refuse(world, run, reward)
        if not status & RESTING:
            return False
        rollout.attend(run)
        return not rollout.unfinished()[run]


class VectorDriver:
    """A Gymnasium vector environment, with a run in each of its environments.

    They all step together, so a run that has reached its goal goes on acting, but those steps
    are not learned from or counted.
    """

    def __init__(self, problem: Problem, env: VectorEnv[Any, Any, Any]) -> None:
        self._problem, self._env, self._started = problem, env, False
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._resetting = np.zeros(env.num_envs, bool)

    def run(self, rollout: Rollout, threads: int, tick: Tick) -> None:
        if rollout.goal.learning[0]:
            self._go_on(rollout, tick)
            return
        # A step cap cannot end one environment's episode, so each round begins them all afresh.
        wanted = rollout.goal.episodes.copy()
        for count in range(1, wanted.max() + 1):
            rollout.goal.episodes[:], self._started = np.minimum(wanted, count), False
            self._go_on(rollout, tick)

    def _go_on(self, rollout: Rollout, tick: Tick) -> None:
        world = rollout.world
        self._writers = [self._problem.observations.writer(x) for x in world.step.next_observation]
        started, self._started = self._started, False  # An error leaves the environments astray.
        if not started:
            world.running[:], self._resetting[:] = False, False
            self._begin(
                rollout,
                self._env.reset(seed=_seed(world, int(world.samples.argmax())))[0],
                ~self._resetting,
            )
        going = rollout.unfinished().tolist()
        while any(going):
            if self._step(rollout, going):
                for run in range(rollout.runs):
                    rollout.attend(run)
                rollout.make_room()
                going = rollout.unfinished().tolist()
            tick()
        self._started = True

    def _each(self, observations: Any) -> Any:
        if self._problem.observations.is_array:
            return observations
        return list(iterate(self._env.observation_space, observations))

    def _begin(self, rollout: Rollout, observations: Any, which: Any) -> None:
        drive, each = compiled_drive(rollout.pinned), self._each(observations)
        for run in np.flatnonzero(which).tolist():
            self._writers[run](each[run])
            rollout.world.running[run] = False
            if drive(rollout.pinned.memory, run, SEE, 0.0, False, False) & BAD_INPUT:
                refuse(rollout.world, run, 0.0)

    def _step(self, rollout: Rollout, going: list[bool]) -> bool:
        """Step every environment, and say whether a run that was going has come to rest."""
        world, actions, memory = rollout.world, self._problem.actions, rollout.pinned.memory
        drive, resetting, rested = compiled_drive(rollout.pinned), self._resetting, False
        for run in range(rollout.runs):
            drive(memory, run, DECIDE, 0.0, False, False)
        chosen = actions.batched(world.step.action)
        observations, rewards, terminated, truncated, info = self._env.step(chosen)
        ended, each = np.logical_or(terminated, truncated), self._each(observations)
        for run in np.flatnonzero(~resetting).tolist():
            replaced = self._mode is AutoresetMode.SAME_STEP and ended[run]
            self._writers[run](info["final_obs"][run] if replaced else each[run])
            flags = CONCLUDE if going[run] else CONCLUDE | IDLE
            status = drive(memory, run, flags, rewards[run], terminated[run], truncated[run])
            if status & BAD_INPUT:
                refuse(world, run, rewards[run])
            rested |= going[run] and status & RESTING > 0
        if self._mode is AutoresetMode.NEXT_STEP:
            ended, self._resetting = resetting, ended
        elif self._mode is AutoresetMode.DISABLED and ended.any():
            observations = self._env.reset(options={"reset_mask": ended})[0]
        if ended.any():
            self._begin(rollout, observations, ended)
        return rested
