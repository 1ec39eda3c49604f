"""Which compiled loop advances a task's runs: the general one, or one fitted to their sizes.

All give the same bits. A fitted loop is faster, but costs a compilation for each set of sizes.
So it takes over once there is enough work to repay that, or at once if it is on disk already.
"""

import collections
import functools
import time
from collections.abc import Callable
from typing import Any

import numba
from numba import types

from rankone.algorithms.rollout import Rollout
from rankone.environments.features import FeatureMap
from rankone.environments.task import Task
from rankone.kernels import groups, layout
from rankone.kernels.batch import arena
from rankone.kernels.jit import bind, is_cached, is_ours
from rankone.kernels.job import Job, Pinned
from rankone.kernels.rollout import roll

WORTH_COMPILING, WORTH_LOADING = 3.0, 0.05  # Seconds of work, on one core.
GROUP = 8
# Past these, a group overflows the cache, or copying the task's state costs more than lanes gain.
_GROUP_BYTES, _GROUP_STATE = 16_000, 8
_SLICE = types.intp, types.intp, types.intp

_work: dict[str, float] = collections.defaultdict(float)  # Seconds so far, for each layout.
Roll = Callable[[Any, int, int, int], int]


class Loops:
    """The loops for one batch's rollouts in `task`. Unless it `fits`, only the general one."""

    def __init__(self, task: Task, features: FeatureMap, fits: bool) -> None:
        self._task, self._features, self._fits = task, features, fits
        self._fitted: dict[bool, Roll] = {}  # By whether it is for groups.
        self._sought: set[bool] = set()  # On disk.
        self._layout, self._seconds = "", 0.0

    def begin(self, rollout: Rollout, threads: int) -> None:
        """Choose `roll` for this rollout, and the `grain` of runs that it works best on."""
        self._threads, pinned = min(threads, rollout.runs), rollout.pinned
        self._grouped = 2 * rollout.runs >= GROUP * self._threads and self._suits(pinned.job)
        self.grain = GROUP if self._grouped else 1
        self.roll: Roll = self._fitted.get(self._grouped) or pinned.compile(roll, *_SLICE)
        self._since: tuple[float, float] | None = None
        self._clock = time.perf_counter()

    def review(self, rollout: Rollout) -> None:
        """Between chunks: change to the fitted loop, if the work done and to come is worth it."""
        if self._grouped in self._fitted or not self._fits:
            return
        now = time.perf_counter()
        spent, self._clock = (now - self._clock) * self._threads, now
        self._seconds += spent
        if self._seconds < WORTH_LOADING:
            return
        if self._grouped not in self._sought:
            self._sought.add(self._grouped)
            template, signature, parts = self._recipe(rollout.pinned)
            if is_cached(template, signature, **parts):
                self.fit(rollout)
                return
        _work[self._layout] += spent
        done = rollout.progress()
        seconds, share = self._since = self._since or (self._seconds, done)
        # The pace of a short stretch says little, because episodes differ so much in length.
        known = done > share and self._seconds - seconds > WORTH_COMPILING / 4
        to_come = (self._seconds - seconds) * (1 - done) / (done - share) if known else 0.0
        if _work[self._layout] + to_come >= WORTH_COMPILING:
            self.fit(rollout)

    def fit(self, rollout: Rollout) -> None:
        """Change to the fitted loop."""
        template, signature, parts = self._recipe(rollout.pinned)
        loop = bind(template, signature, **parts).entry_point
        if self._grouped:
            params = rollout.pinned.job.setup.advance.params[0].view(self._task.record.dtype)[0]
            loop = functools.partial(loop, params)
        self.roll = self._fitted[self._grouped] = loop

    def _suits(self, job: Job) -> bool:
        size = arena(job.learner).shape[1] + arena(job.world).shape[1]
        small = size <= _GROUP_BYTES and self._task.size <= _GROUP_STATE
        return self._fits and small and not self._features.may_raise

    def _recipe(self, pinned: Pinned) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
        task, params = self._task, pinned.job.setup.advance.params
        self._layout = self._layout or layout.describe(pinned.job)
        parts: dict[str, Any] = {"LAYOUT": self._layout}
        if not self._grouped:
            return roll, (pinned.kind, *_SLICE), parts
        parts |= {"GROUP": GROUP, "STATE": task.size, "ACTION": task.actions.size}
        parts["OBSERVATION"] = task.observations.size
        if is_ours(*task.parts.values()) and (params == params[0]).all():
            parts |= {"INLINED": True, "step": task.parts["step"], "observe": task.parts["observe"]}
        signature = numba.from_dtype(task.record.dtype), pinned.kind, *_SLICE
        return groups.roll_groups, signature, parts
