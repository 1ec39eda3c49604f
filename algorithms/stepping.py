"""Learning one step at a time, for a device or a simulator that owns the loop."""

from typing import Any

from gymnasium.vector.utils import batch_space, iterate
from numba import types

from rankone.algorithms.drivers import compiled_drive
from rankone.algorithms.runs import Runs
from rankone.environments import checks
from rankone.kernels.jit import Array
from rankone.kernels.job import DIVERGED
from rankone.kernels.pointers import VECTOR
from rankone.kernels.rollout import CONCLUDE, DECIDE, NOISE_FREE, SEE, adopt


class Stepper:
    """`act` and `observe`. All of a call's input is checked before any run changes."""

    def __init__(self, runs: Runs) -> None:
        self._rollout, self._problem = runs.rollout(runs.new_setup(), episodes=0), runs.problem
        pinned, self._world, self._runs = self._rollout.pinned, runs.world, runs.runs
        self._drive = compiled_drive(pinned)
        self._adopt = pinned.compile(adopt, types.intp, VECTOR, nogil=False)

    def act(self, observation: Any, deterministic: bool) -> Any:
        actions = self._problem.actions
        for run, seen in enumerate(self._observations(observation)):
            self._world.decided[run] = False
            self._go(run, seen, SEE | DECIDE | NOISE_FREE * deterministic)
        if self._runs == 1:
            return actions.converter(self._world.step.action[0])()
        return actions.batched(self._world.step.action)

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: Any,
        following: Any,
        terminated: Any,
        truncated: Any,
    ) -> Array | None:
        """Returns each run's fault, if one has just diverged."""
        before, after = self._observations(observation), self._observations(following)
        applied = [self._problem.actions.flatten(each) for each in self._each("actions", action)]
        rewards = self._numbers("the reward", reward)
        ends, cuts = self._numbers("terminated", terminated), self._numbers("truncated", truncated)
        diverged = False
        for run in range(self._runs):
            sound = not self._go(run, before[run], SEE) & DIVERGED
            self._adopt(self._rollout.pinned.memory, run, applied[run])
            status = self._go(run, after[run], CONCLUDE, rewards[run], ends[run], cuts[run])
            diverged |= sound and status & DIVERGED > 0
            self._rollout.attend(run)
        return self._world.fault[:, 0] if diverged else None

    def _go(self, run: int, seen: Array, flags: int, reward: float = 0.0, *ends: float) -> int:
        self._world.step.next_observation[run], self._world.by_hand[run] = seen, True
        memory = self._rollout.pinned.memory
        return int(self._drive(memory, run, flags, reward, *(ends or (False, False))))

    def _each(self, what: str, batch: Any) -> Any:
        if self._runs == 1:
            return [batch]
        if (count := len(batch) if hasattr(batch, "__len__") else 1) != self._runs:
            raise ValueError(
                f"the agent has {self._runs} runs, so it needs as many {what}, not {count}"
            )
        return batch

    def _observations(self, batch: Any) -> list[Array]:
        observations = self._problem.observations
        if (
            self._runs > 1
            and observations.space
            and not (observations.is_array or isinstance(batch, list))
        ):
            batch = list(iterate(batch_space(observations.space, self._runs), batch))
        return [observations.flatten(each) for each in self._each("observations", batch)]

    def _numbers(self, name: str, value: Any) -> list[float]:
        numbers = checks.finite(name, value).ravel().tolist()
        if len(numbers) not in (1, self._runs):
            raise ValueError(f"{name} has size {len(numbers)}, but the agent has {self._runs} runs")
        return list(numbers * (self._runs // len(numbers)))
