"""The source of a GPU kernel, written out from a job's layout, and the arguments that it takes.

A launch brings each run's arrays from global memory to where they are worked on, calls the
CPU's own `rollout.go_on`, and puts them back.
"""

from typing import Any

import numpy as np
from numba import types

from rankone.kernels.batch import arena, leaves
from rankone.kernels.cuda.hardware import member, sync
from rankone.kernels.cuda.porting import SIMULATED
from rankone.kernels.jit import Array, Fixed, Wide
from rankone.kernels.job import SOUND, Job
from rankone.kernels.layout import annotated
from rankone.kernels.rollout import has_work

GOING, DONE, FULL, FAILED = range(4)  # A run's status. The third: its log or its tape is.
STATUS, SAMPLES, EPISODES = range(3)  # The columns of a report.
KEPT, GROWING = ("learner", "scaling", "world"), ("log", "tape")  # A job's blocks.
_BYTES, _NUMBERS = types.uint8[:, ::1], types.int64[:, ::1]
SIGNATURE = *[_BYTES] * 9, _NUMBERS, _NUMBERS, types.int64
_HEAD = "learner, scaling, world, log, tape, orders, task, features, starts, places, report, budget"


def orders_of(job: Job) -> Array:
    """Each run's settings, step limit and goal, as a record."""
    fields = job.setup.settings._asdict() | job.goal._asdict() | {"limit": job.setup.limit}
    del fields["starts"]
    orders = np.zeros(
        len(job.setup.limit), np.dtype([(n, a.dtype) for n, a in fields.items()], True)
    )
    for name, values in fields.items():
        orders[name] = values
    return orders


def places_of(job: Job) -> Array:
    """The offset and the length of each array whose length differs from call to call."""
    places = [
        (array.ctypes.data - arena(block).ctypes.data, array.shape[1])
        for block in (job.log, job.tape)
        for _, array in leaves(block)
    ]
    return np.array([*places, job.goal.starts.shape[1:]])


def kept_arrays(job: Job) -> list[tuple[str, Array, Any]]:
    """The arrays that a run keeps from call to call, with their names and annotations."""
    return [field for block in KEPT for field in annotated(getattr(job, block), block)]


def begin(report: Array) -> None:
    """Until it ends, a run counts as failed: a thread that raises an error just stops."""
    sync()
    if member() == 0:
        report[STATUS] = FAILED


def end(job: Job, report: Array) -> None:
    """Tell the host how far the run has come, and why it stopped."""
    world, goal = job.world, job.goal
    short = world.samples[0] < goal.samples and job.log.filled[0] < goal.episodes
    report[SAMPLES], report[EPISODES] = world.samples[0], job.log.filled[0]
    report[STATUS] = GOING if has_work(job) else FULL if short and world.fault[0] == SOUND else DONE


class Writer:
    """The kernel's source, and the constants that it names."""

    def __init__(self, job: Job, threads: int, room: int) -> None:
        self.constants: dict[str, Any] = {}
        self.shared, self.outside, self._threads = 0, 0, threads
        self._names: dict[str, str] = {}
        self._opening: list[str] = []
        self._closing: list[str] = []
        self._leader_closing: list[str] = []
        # Small arrays first: they are used the most, for the shared memory that they take.
        for name, array, note in sorted(kept_arrays(job), key=lambda field: field[1][0].nbytes):
            self._place(job, name, array, note, room)
        growing = [field for block in GROWING for field in annotated(getattr(job, block), block)]
        for row, (name, array, note) in enumerate(growing):
            if name.endswith(".filled"):
                self._place(job, name, array, note, room, f"places[{row}, 0]")
            else:
                shape = f"(places[{row}, 1], {', '.join(map(str, array.shape[2:]))})"
                block = name.partition(".")[0]
                self._names[name] = self._view(f"{block}[run]", f"places[{row}, 0]", shape, array)
        self._job, self._last = job, len(growing)

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants[name] = value
        return name

    def _view(self, base: str, offset: Any, shape: Any, like: Array) -> str:
        return f"view({base}, {offset}, {shape}, {self._constant(like.dtype)})"

    def _place(self, job: Job, name: str, array: Array, note: Any, room: int, at: str = "") -> None:
        block, one, copy = name.partition(".")[0], array[0], name.replace(".", "_")
        offset = at or array.ctypes.data - arena(getattr(job, block)).ctypes.data
        home, flat = f"{block}[run]", (one.size,)
        common = note is Wide and self._threads > 1
        if note is Fixed and one.size:
            self._names[name] = self._constant(one.copy())
        elif not one.size or (common and self.shared + one.nbytes > room):
            self._names[name] = self._view(home, offset if one.size else 0, one.shape, one)
            self.outside += one.nbytes
        else:
            stored, move = self._view(home, offset, flat, one), "copy" if common else "assign"
            kind = "bool_" if one.dtype == bool else one.dtype.name
            made = f"cuda.local.array({one.size}, np.{kind})"
            if common:
                made = self._view("shared", self.shared, flat, one)
                self.shared += one.nbytes
            self._opening += [f"{copy} = {made}", f"{move}({stored}, {copy})"]
            (self._closing if common else self._leader_closing).append(f"{move}({copy}, {stored})")
            self._names[name] = self._view(copy, 0, one.shape, one)

    def _built(self, state: Any, path: str) -> str:
        if not isinstance(state, tuple):
            return self._names[path]
        fields = zip(state._fields, state, strict=True)  # type: ignore[attr-defined]
        parts = ", ".join(self._built(field, f"{path}.{name}") for name, field in fields)
        return f"{self._constant(type(state))}({parts})"

    def source(self, task: np.dtype[Any], features: np.dtype[Any]) -> str:
        """The function `advance`, for a task and a feature map with records of these types."""
        job, constant = self._job, self._constant
        blocks = ", ".join(self._built(getattr(job, name), name) for name in KEPT + GROWING)
        actions = constant(
            job.setup.actions[0].copy().view(np.recarray if SIMULATED else np.ndarray)
        )
        starts = f"(places[{self._last}, 0], places[{self._last}, 1])"
        lines = [
            "run = run_index()",
            f"if run >= len(report) or report[run, {STATUS}] != {GOING}: return",
            "begin(report[run])",
            "shared = cuda.shared.array(0, float64)",
            *self._opening,
            f"order = record_at(orders[run], {constant(orders_of(job).dtype)})",
            f"params = record_at(task[min(run, len(task) - 1)], {constant(task)})",
            f"shape = record_at(features[0], {constant(features)})",
            "routines = Routine(start, params), Routine(step, params), Routine(encode, shape)",
            f"setup = Setup(*routines, {actions}, order.limit, order)",
            f"given = {self._view('starts', 0, starts, job.goal.starts)}",
            "goal = Goal(order.samples, order.episodes, order.learning, order.exploring, given)",
            f"job = Job(setup, {blocks}, goal)",
            "go_on(job, budget)",
            "sync()",
            *self._closing,
            "if member() == 0:",
            *(f"    {line}" for line in [*self._leader_closing, "end(job, report[run])"]),
        ]
        return "\n    ".join([f"def advance({_HEAD}):", *lines])
