"""One call's work: the job that the compiled loop runs, with room for what it reports."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rankone.algorithms import memory
from rankone.algorithms.history import History
from rankone.algorithms.transitions import Transitions
from rankone.kernels import features
from rankone.kernels.batch import footprint, leaves, replicate
from rankone.kernels.jit import Array
from rankone.kernels.job import NEVER, SOUND, Goal, Job, Log, Pinned, Setup, Tape, World
from rankone.kernels.lanes import padded
from rankone.kernels.learner import Step
from rankone.kernels.scaling import Scaling

_FIRST_ROOM = 64  # Episodes or steps, where their number is not known. It doubles as needed.


def blank_world(
    observation: int, size: int, outputs: int, values: int, action: int, state: int
) -> World:
    """One run's world before its first episode, for these lengths of each vector."""
    seen, vector, policy = np.zeros(observation), np.zeros(padded(size)), np.zeros(outputs)
    count, flag, cell = np.zeros(1, np.int64), np.zeros(1, np.bool_), np.zeros(1)
    stream, work = np.zeros(4, np.uint64), np.zeros(features.work_shape(size))
    step = Step(
        seen,
        vector,
        policy,
        policy,
        np.zeros(values),
        np.zeros(action),
        count,
        seen,
        vector,
        count,
        stream,
    )
    progress = flag, flag, flag, cell, cell, cell, count, count + NEVER, count
    return World(step, np.zeros(state), stream, seen, work, *progress)


def _enlarged(old: Any, one: Any, runs: int) -> Any:
    """A batch shaped like `one`, that starts with the contents of the smaller batch `old`."""
    memory.require(footprint(one) * runs, f"the history of {runs:,} runs")
    new = replicate(one, runs)
    if old is not None:
        for (_, source), (_, target) in zip(leaves(old), leaves(new), strict=True):
            target[:, : source.shape[1]] = source
    return new


class Rollout:
    """Runs `world` until each run has taken `steps` more steps, or finished `episodes` episodes."""

    def __init__(
        self,
        setup: Setup,
        learner: Any,
        scaling: Scaling,
        world: World,
        *,
        learning: bool,
        exploring: bool,
        episodes: int | None = None,
        steps: int | None = None,
        record: bool = False,
        starts: Array | None = None,
        attend: Callable[[int], None] | None = None,
    ) -> None:
        self.world, self.runs, self._attend = world, len(world.samples), attend
        self._episodes, self._steps, self._before = episodes, steps, world.samples[:, 0].copy()
        self.away = 0, 0  # Steps and episodes on a GPU, which the arrays here have yet to show.
        starts = np.zeros((0, 0)) if starts is None else starts
        self.goal = Goal(
            np.full(self.runs, NEVER) if steps is None else self._before + steps,
            np.full(self.runs, NEVER if episodes is None else episodes),
            np.full(self.runs, learning),
            np.full(self.runs, exploring),
            np.broadcast_to(starts, (self.runs, *starts.shape)),
        )
        log = self._log(None, _FIRST_ROOM if episodes is None else episodes)
        tape = self._tape(None, (steps or _FIRST_ROOM) * record)
        self.pinned = Pinned(Job(setup, learner, scaling, world, log, tape, self.goal))

    def _log(self, old: Log | None, room: int) -> Any:
        returns, lengths = np.broadcast_to(0.0, room), np.broadcast_to(np.int64(0), room)
        return _enlarged(old, Log(returns, returns, lengths, np.zeros(1, np.int64)), self.runs)

    def _tape(self, old: Tape | None, room: int) -> Any:
        step, flags = self.world.step, np.broadcast_to(False, room)
        seen, taken = (
            np.broadcast_to(0.0, (room, x.shape[1])) for x in (step.observation, step.action)
        )
        rewards, count = np.broadcast_to(0.0, room), np.zeros(1, np.int64)
        return _enlarged(old, Tape(seen, taken, rewards, seen, flags, flags, count), self.runs)

    @property
    def steps(self) -> Array:
        """Each run's steps so far."""
        return np.asarray(self.world.samples[:, 0] - self._before)

    def stop_at(self, steps: int) -> None:
        """Hold each run at this many steps, for now."""
        most = NEVER - self._before if self._steps is None else self._steps
        self.goal.samples[:] = self._before + np.minimum(steps, most)

    def unfinished(self) -> Array:
        """Whether each run is short of its present goal."""
        going = (self.world.fault[:, 0] == SOUND) & (self.world.samples[:, 0] < self.goal.samples)
        return np.asarray(going & (self.pinned.job.log.filled[:, 0] < self.goal.episodes))

    def make_room(self) -> None:
        """Double the log or the tape, if a run that is not finished has filled it."""
        job, going = self.pinned.job, self.unfinished()
        if (job.log.filled[going] == (room := job.log.returns.shape[1])).any():
            job = job._replace(log=self._log(job.log, 2 * room))
        if (room := job.tape.rewards.shape[1]) and (job.tape.filled[going] == room).any():
            job = job._replace(tape=self._tape(job.tape, 2 * room))
        if job is not self.pinned.job:
            self.pinned = Pinned(job)

    def attend(self, run: int) -> None:
        """If the run is due to pause, let its learner do the work that it paused for."""
        if self._attend and self.world.samples[run, 0] >= self.world.pause[run, 0]:
            self._attend(run)

    def progress(self) -> float:
        """The share of the work that is done."""
        if self._episodes is None:
            return float(self.steps.sum() + self.away[0]) / (self.runs * (self._steps or 1))
        episodes = self.pinned.job.log.filled.sum() + self.away[1]
        return float(episodes) / (self.runs * (self._episodes or 1))

    def history(self) -> History:
        log = self.pinned.job.log
        counts = log.filled[:, 0].copy()
        missing = np.arange(counts.max()) >= counts[:, None]
        returns, discounted, lengths = (array[:, : counts.max()].copy() for array in log[:3])
        returns[missing] = discounted[missing] = np.nan
        lengths[missing] = 0
        diverged = self.world.fault[:, 0] != SOUND
        return History(returns, discounted, lengths, counts, self.steps, diverged)

    def transitions(self, whole_actions: bool) -> list[Transitions]:
        """What each run recorded."""
        tape = self.pinned.job.tape
        tape = tape._replace(actions=tape.actions.astype(np.int64)) if whole_actions else tape
        counts = enumerate(tape.filled[:, 0])
        return [Transitions(*(array[run, :count] for array in tape[:-1])) for run, count in counts]
