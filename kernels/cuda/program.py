"""The GPU kernel for one kind of job: where each array lives, and the code that puts it there.

A launch brings each run's arrays from global memory to where they are worked on, calls the
CPU's own `rollout.go_on`, and puts them back. That code is written out from the job's layout.
"""

import dataclasses
import functools
import hashlib
import math
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numba import cuda, types

from rankone.kernels import tasks, vectors
from rankone.kernels.batch import arena, leaves
from rankone.kernels.cuda import hardware, team
from rankone.kernels.cuda.hardware import WARP, member, sync
from rankone.kernels.cuda.porting import SIMULATED, port
from rankone.kernels.jit import SOURCE, Array, Fixed, Wide, is_ours, qualified
from rankone.kernels.job import SOUND, Goal, Job, Setup
from rankone.kernels.lanes import TILE
from rankone.kernels.layout import annotated
from rankone.kernels.pointers import Routine
from rankone.kernels.rollout import go_on, has_work

GOING, DONE, FULL, FAILED = range(4)  # A run's status. The third: its log or its tape is.
STATUS, SAMPLES, EPISODES = range(3)  # The columns of a report.
KEPT, GROWING = ("learner", "scaling", "world"), ("log", "tape")  # A job's blocks.
# Bytes of `Wide` arrays, up to which a run gets one thread, one warp, or four; past them, eight.
_TEAMS = (4096, 1), (49_152, WARP), (131_072, 4 * WARP), (math.inf, 8 * WARP)
_BYTES, _NUMBERS = types.uint8[:, ::1], types.int64[:, ::1]
SIGNATURE = *[_BYTES] * 9, _NUMBERS, _NUMBERS, types.int64
_HEAD = "learner, scaling, world, log, tape, orders, task, features, starts, places, report, budget"


class Code(NamedTuple):
    """A function that takes a record first, and the parts that `jit.bind` would give it."""

    function: Any
    parts: Mapping[str, Any]
    record: np.dtype[Any]


@dataclasses.dataclass(frozen=True)
class Program:
    """A kernel that takes `SIGNATURE`, and how to launch it."""

    function: Any
    threads: int  # For each run.
    shared: int  # Bytes for each block.
    outside: int  # Bytes of each run that stay in global memory.
    cacheable: bool

    @property
    def block(self) -> int:
        return max(self.threads, WARP)

    @functools.cached_property
    def kernel(self) -> Any:
        options = {} if SIMULATED else {"launch_bounds": self.block, "lto": False}
        if self.cacheable:
            try:
                return cuda.jit([SIGNATURE], cache=True, **options)(self.function)
            except RuntimeError:  # numba found no folder that it may write to.
                pass
        return cuda.jit([SIGNATURE], **options)(self.function)

    def launch(self, runs: int, *arguments: Any) -> None:
        blocks = -(-runs * self.threads // self.block)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Grid size")  # Few runs are the caller's choice.
            self.kernel[blocks, self.block, 0, self.shared](*arguments)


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


def team_for(job: Job) -> int:
    """Threads for each run. It depends on the sizes alone, so a run is the same in any batch."""
    if SIMULATED:  # Its barriers take milliseconds.
        return 1
    size = sum(array[0].nbytes for _, array, note in _kept(job) if note is Wide)
    return next(threads for most, threads in _TEAMS if size <= most)


def _kept(job: Job) -> list[tuple[str, Array, Any]]:
    return [field for block in KEPT for field in annotated(getattr(job, block), block)]


def _begin(report: Array) -> None:
    """Until it ends, a run counts as failed: a thread that raises an error just stops."""
    sync()
    if member() == 0:
        report[STATUS] = FAILED


def _end(job: Job, report: Array) -> None:
    world, goal = job.world, job.goal
    short = world.samples[0] < goal.samples and job.log.filled[0] < goal.episodes
    report[SAMPLES], report[EPISODES] = world.samples[0], job.log.filled[0]
    report[STATUS] = GOING if has_work(job) else FULL if short and world.fault[0] == SOUND else DONE


class _Writer:
    """The kernel's source, and the constants that it names."""

    def __init__(self, job: Job, threads: int, room: int) -> None:
        self.constants: dict[str, Any] = {}
        self.shared, self.outside, self._threads = 0, 0, threads
        self._names: dict[str, str] = {}
        self._opening: list[str] = []
        self._closing: list[str] = []
        self._leader_closing: list[str] = []
        # Small arrays first: they are used the most, for the shared memory that they take.
        for name, array, note in sorted(_kept(job), key=lambda field: field[1][0].nbytes):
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
            made = f"cuda.local.array({one.size}, np.{one.dtype.type.__name__.replace('bool', 'bool_')})"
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

    def source(self, task: Code, features: Code) -> str:
        job, constant = self._job, self._constant
        blocks = ", ".join(self._built(getattr(job, name), name) for name in KEPT + GROWING)
        actions = constant(
            job.setup.actions[0].copy().view(np.recarray if SIMULATED else np.ndarray)
        )
        starts = f"(places[{self._last}, 0], places[{self._last}, 1])"
        lines = [
            "run = run_index()",
            f"if run >= len(report) or report[run, {STATUS}] != {GOING}: return",
            "_begin(report[run])",
            "shared = cuda.shared.array(0, float64)",
            *self._opening,
            f"order = record_at(orders[run], {constant(orders_of(job).dtype)})",
            f"params = record_at(task[min(run, len(task) - 1)], {constant(task.record)})",
            f"shape = record_at(features[0], {constant(features.record)})",
            "routines = Routine(start, params), Routine(step, params), Routine(encode, shape)",
            f"setup = Setup(*routines, {actions}, order.limit, order)",
            f"given = {self._view('starts', 0, starts, job.goal.starts)}",
            "goal = Goal(order.samples, order.episodes, order.learning, order.exploring, given)",
            f"job = Job(setup, {blocks}, goal)",
            "go_on(job, budget)",
            "sync()",
            *self._closing,
            "if member() == 0:",
            *(f"    {line}" for line in [*self._leader_closing, "_end(job, report[run])"]),
        ]
        return "\n    ".join([f"def advance({_HEAD}):", *lines])


_PROGRAMS: dict[Any, Program] = {}


def program_for(job: Job, task: Code, features: Code, threads: int, room: int) -> Program:
    """The kernel for jobs like this, in teams of `threads`, with `room` bytes of shared memory."""
    writer = _Writer(job, threads, room)
    source = writer.source(task, features)
    values = [
        (value.dtype.descr, value.tobytes()) if isinstance(value, np.ndarray) else qualified(value)
        for value in writer.constants.values()
    ]
    functions = features.function, *features.parts.values(), *task.parts.values()
    text = repr((source, values, threads, [qualified(function) for function in functions]))
    name = f"advance_{hashlib.sha256(SOURCE + text.encode()).hexdigest()[:16]}"
    if (name, functions) not in _PROGRAMS:
        space = _functions(job, task, features, threads) | writer.constants
        exec(compile(source, __file__, "exec"), space)
        function = space["advance"]
        function.__qualname__ = name
        _PROGRAMS[name, functions] = Program(
            function, threads, writer.shared, writer.outside, is_ours(*functions)
        )
    return _PROGRAMS[name, functions]


def _functions(job: Job, task: Code, features: Code, threads: int) -> dict[str, Any]:
    """The globals of the kernel's source."""
    widths = [array.shape[1] for name, array in leaves(job.learner) if name.endswith("right")]
    together = port(threads, max(widths, default=TILE) // TILE, type(job.learner))
    alone = port(1, 1, None)  # A task, like a user's feature map, works on one thread's arrays.
    parts = {role: alone.device(function) for role, function in task.parts.items()}
    maps = {
        role: together.device(team.by_one_member, user_map=alone.device(function))
        for role, function in features.parts.items()
    }
    used = globals() | vars(hardware) | vars(vectors)
    names = {"run_index", "member", "sync", "view", "record_at", "copy", "assign", "go_on"}
    return together.swapped(used, names | {"_begin", "_end", "np", "cuda"}) | {
        "__name__": __name__,
        "float64": types.float64,
        "Setup": Setup,
        "Routine": Routine,
        "Goal": Goal,
        "Job": Job,
        "go_on": together.device(go_on),
        "start": alone.device(tasks.start, **parts),
        "step": alone.device(tasks.advance, **parts),
        "encode": together.device(features.function, **maps),
    }
