"""A sweep's unit of work: some runs, of any settings that share a shape, in one `learn` call."""

import dataclasses
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rankone.algorithms.agent import Agent
from rankone.algorithms.progress import Progress
from rankone.environments.features import FeatureMap
from rankone.environments.task import Task
from rankone.kernels.jit import Array
from rankone.kernels.pointers import Routine

DIVERGENCE = r"\d+ of \d+ runs diverged"  # A sweep counts these runs, in place of the warning.
_COMPILING = threading.Lock()


class Shape(NamedTuple):
    """What the runs of a batch have in common."""

    learner: type[Agent]
    env: Task | Callable[[], Any]
    features: FeatureMap | None
    most: int  # Runs in a batch.


class Batch(NamedTuple):
    shape: int
    runs: list[int]
    settings: dict[str, Any]  # A value, or one for each run.
    records: Array | None  # (runs,) A compiled task's parameters.
    seed: int
    episodes: int | None
    steps: int | None
    evaluate_episodes: int
    device: str


class Outcome(NamedTuple):
    """What runs gave. The last three arrays hold each run's episodes, one run after another."""

    episodes: Array
    steps: Array
    diverged: Array
    unfinished: Array  # The return so far of an episode that `steps` cut short, or NaN.
    evaluation: Array  # The noise-free policy's mean return, or NaN if it was not asked for.
    returns: Array
    discounted_returns: Array
    lengths: Array


PER_EPISODE = Outcome._fields[-3:]


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class _MixedTask(Task):
    """A task that has been checked already, with other parameters in each run."""

    records: Array

    def __post_init__(self) -> None:
        pass

    def routines(self, runs: int) -> tuple[Routine, Routine]:
        params = self.records.view(np.uint8).reshape(len(self.records), -1)
        start, advance = super().routines(runs)
        return start._replace(params=params), advance._replace(params=params)


def work(
    shapes: Sequence[Shape], batch: Batch, progress: Progress = False
) -> tuple[Outcome, float]:
    """Learn on one thread. Returns the outcome, and the seconds it took apart from compiling."""
    learner, env, features, _ = shapes[batch.shape]
    if isinstance(env, Task) and batch.records is not None:
        env = _MixedTask(**env.__getstate__(), records=batch.records)
    how: dict[str, Any] = {"threads": 1, "device": batch.device}
    with _COMPILING:
        agent = learner(env, runs=batch.runs, seed=batch.seed, features=features, **batch.settings)
        agent.learn(steps=0, progress=False, **how)
    began = time.perf_counter()
    history = agent.learn(batch.episodes, steps=batch.steps, progress=progress, **how)
    diverged, evaluation = history.diverged, np.full(agent.runs, np.nan)
    if batch.evaluate_episodes:
        # Its progress is not the batch's, but the callback is how a batch is stopped.
        watch = (lambda _: progress(1.0)) if callable(progress) else False
        trial = agent.evaluate(batch.evaluate_episodes, progress=watch, **how)
        diverged, evaluation = trial.diverged, trial.returns.sum(axis=1) / batch.evaluate_episodes
    ended = history.lengths > 0
    outcome = Outcome(
        history.episodes,
        history.steps,
        diverged,
        np.where(history.lengths.sum(axis=1) < history.steps, agent.world.total[:, 0], np.nan),
        evaluation,
        *(getattr(history, name)[ended] for name in PER_EPISODE),
    )
    return outcome, time.perf_counter() - began
