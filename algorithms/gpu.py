"""The driver that takes a rollout's runs to their goal on an NVIDIA GPU.

The runs' state lives on the host. It goes to the card for a call, in parts if it is too large,
and each part comes back whole or not at all.
"""

import time
from typing import Any

import numpy as np
from numba import cuda

from rankone.algorithms.devices import DeviceError
from rankone.algorithms.drivers import Tick
from rankone.algorithms.rollout import Rollout
from rankone.algorithms.threads import next_budget
from rankone.environments.features import FeatureMap
from rankone.environments.task import Task
from rankone.environments.user_code import CompileError, summary
from rankone.kernels.batch import arena
from rankone.kernels.cuda import card, program, source
from rankone.kernels.cuda.source import DONE, EPISODES, FAILED, FULL, GOING, SAMPLES, STATUS
from rankone.kernels.jit import Array, is_ours
from rankone.kernels.job import Job

LAUNCH_SECONDS = 0.1  # Long beside bringing the state to shared memory, and short for Ctrl-C.
_MOST_RUNS = 1 << 18  # At a time. That fills any card, and a step of them all is still brief.
_SHARE = 0.6  # Of the card's free memory. The rest is for logs that grow, and threads' stacks.


def program_for(job: Job, task: Task, features: FeatureMap, room: int) -> program.Program:
    """The kernel for `job`, on a card with `room` bytes of shared memory for a block."""
    codes = program.Code(None, task.parts, task.record.dtype), program.Code(*features.source())
    return program.program_for(job, *codes, program.team_for(job), room)


def _up(array: Array) -> Any:
    """Rows of any type, as rows of bytes on the card."""
    rows = np.ascontiguousarray(array).reshape(len(array), -1).view(np.uint8)
    return cuda.to_device(rows if rows.size else np.zeros((1, 8), np.uint8))


class GPUDriver:
    """A compiled task, with a thread, a warp or a block for each run."""

    def __init__(self, task: Task, features: FeatureMap) -> None:
        self._task, self._features = task, features

    def run(self, rollout: Rollout, threads: int, tick: Tick) -> None:
        self._compile(rollout.pinned.job)
        first = 0
        while first < rollout.runs:
            job = rollout.pinned.job
            size = sum(arena(getattr(job, name)).shape[1] for name in source.KEPT + source.GROWING)
            count = int(min(_SHARE * card.free_bytes() / (size + 512), _MOST_RUNS))
            if not count:
                raise MemoryError(
                    f"one run takes {size / 1e9:,.2f} GB, and the GPU has "
                    f"{card.free_bytes() / 1e9:,.2f} GB free"
                )
            # Equal parts, so that the last one does not leave the card idle.
            count = -(-(rollout.runs - first) // -(-(rollout.runs - first) // count))
            part = slice(first, first + count)
            if rollout.unfinished()[part].any():
                self._visit(rollout, part, tick)
            first += count

    def _compile(self, job: Job) -> None:
        self._program = program_for(job, self._task, self._features, card.shared_bytes())
        try:
            kernel = self._program.kernel
        except Exception as error:  # numba's front end raises many unrelated classes.
            if is_ours(*self._task.parts.values(), *self._features.source()[1].values()):
                raise
            raise CompileError(
                f"the task or the features do not compile for a GPU: {summary(error)}"
            ) from error
        card.grant_shared(kernel, self._program.shared)

    def _visit(self, rollout: Rollout, part: slice, tick: Tick) -> None:
        """Take some of the runs to the card, and bring them back, also on Ctrl-C."""
        job = rollout.pinned.job
        homes = {name: arena(getattr(job, name))[part] for name in source.KEPT}
        away = {name: cuda.to_device(rows) for name, rows in homes.items()}
        before = job.log.filled[part].copy(), job.tape.filled[part].copy()
        launches = _Launches(self._program, rollout, part, list(away.values()))
        try:
            launches.complete(tick)
        finally:
            rollout.away, job = (0, 0), rollout.pinned.job
            if launches.sound:
                changed = source.KEPT if job.goal.learning[0] else ("world",)
                _bring_back([(away[name], homes[name]) for name in changed] + launches.logs)
            else:
                job.log.filled[part], job.tape.filled[part] = before


def _bring_back(pairs: list[tuple[Any, Array]]) -> None:
    """Copy each array from the card. Ctrl-C waits until they all agree."""
    try:
        for theirs, ours in pairs:
            theirs.copy_to_host(ours)
    except KeyboardInterrupt:
        _bring_back(pairs)
        raise


class _Launches:
    """The launches for runs whose state, `kept`, is on the card."""

    def __init__(
        self, code: program.Program, rollout: Rollout, part: slice, kept: list[Any]
    ) -> None:
        self._program, self._rollout, self._part, self._kept = code, rollout, part, kept
        self.sound = True  # Whether every run on the card is between two steps.
        self.logs: list[tuple[Any, Array]] = []  # On the card, and at home.
        job = rollout.pinned.job
        params = job.setup.advance.params[part]
        self._given = [
            _up(source.orders_of(job)[part]),
            _up(params if params.strides[0] else params[:1]),
            _up(job.setup.encode.params[:1]),
            _up(job.goal.starts[:1]),
        ]
        status = np.where(rollout.unfinished()[part], GOING, DONE)
        self._report = np.column_stack([status, job.world.samples[part], job.log.filled[part]])
        self._budget = 1

    def complete(self, tick: Tick) -> None:
        """Launch until the runs are done, or their logs have outgrown the card."""
        while self._until_full(tick):
            _bring_back(self.logs)
            self.logs = []
            self._rollout.make_room()
            job, status = self._rollout.pinned.job, self._report[:, STATUS]
            size = sum(arena(block)[self._part].nbytes for block in (job.log, job.tape))
            if size > card.free_bytes():
                return
            status[status == FULL] = GOING

    def _until_full(self, tick: Tick) -> bool:
        """Launch until a run needs more room, which it returns, or none has work left."""
        job, part, report = self._rollout.pinned.job, self._part, self._report
        homes = [arena(block)[part] for block in (job.log, job.tape)]
        self.logs = [(cuda.to_device(rows), rows) for rows in homes]
        places, theirs = cuda.to_device(source.places_of(job)), cuda.to_device(report)
        arguments = *self._kept, *(rows for rows, _ in self.logs), *self._given, places, theirs
        while True:
            began = time.perf_counter()
            try:
                self.sound = False
                self._program.launch(len(report), *arguments, self._budget)
                theirs.copy_to_host(report)
            except KeyboardInterrupt:
                self.sound = self._has_ended(theirs)
                raise
            self._check()
            self._budget = next_budget(self._budget, time.perf_counter() - began, LAUNCH_SECONDS)
            self._rollout.away = (
                int(report[:, SAMPLES].sum() - job.world.samples[part].sum()),
                int(report[:, EPISODES].sum() - job.log.filled[part].sum()),
            )
            tick()
            if (full := bool((report[:, STATUS] == FULL).any())) or GOING not in report[:, STATUS]:
                return full

    def _has_ended(self, theirs: Any) -> bool:
        """Whether a launch that Ctrl-C came in the middle of left every run between two steps."""
        _bring_back([(theirs, self._report)])
        return FAILED not in self._report[:, STATUS]

    def _check(self) -> None:
        if len(failed := np.flatnonzero(self._report[:, STATUS] == FAILED)):
            raise DeviceError(
                f"the task or the features raised an error in run {self._part.start + failed[0]}, "
                "and a GPU cannot say which. The runs that were on it are back where they were; "
                'learn with device="cpu" to see the error'
            )
        self.sound = True
