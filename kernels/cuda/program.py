"""The GPU kernel for one kind of job: its team of threads, its compilation and its launch."""

import dataclasses
import functools
import math
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numba import cuda, types

from rankone.kernels import tasks, vectors
from rankone.kernels.batch import leaves
from rankone.kernels.cuda import hardware, team
from rankone.kernels.cuda.hardware import WARP
from rankone.kernels.cuda.porting import SIMULATED, port
from rankone.kernels.cuda.source import SIGNATURE, Writer, begin, end, kept_arrays
from rankone.kernels.jit import Wide, cache_key, is_ours, qualified
from rankone.kernels.job import Goal, Job, Setup
from rankone.kernels.lanes import TILE
from rankone.kernels.pointers import Routine
from rankone.kernels.rollout import go_on

# Bytes of `Wide` arrays, up to which a run gets one thread, one warp, or four; past them, eight.
_TEAMS = (4096, 1), (49_152, WARP), (131_072, 4 * WARP), (math.inf, 8 * WARP)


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


def team_for(job: Job) -> int:
    """Threads for each run. It depends on the sizes alone, so a run is the same in any batch."""
    if SIMULATED:  # Its barriers take milliseconds.
        return 1
    size = sum(array[0].nbytes for _, array, note in kept_arrays(job) if note is Wide)
    return next(threads for most, threads in _TEAMS if size <= most)


_PROGRAMS: dict[Any, Program] = {}


def program_for(job: Job, task: Code, features: Code, threads: int, room: int) -> Program:
    """The kernel for jobs like this, in teams of `threads`, with `room` bytes of shared memory."""
    writer = Writer(job, threads, room)
    source = writer.source(task.record, features.record)
    values = [
        (value.dtype.descr, value.tobytes()) if isinstance(value, np.ndarray) else qualified(value)
        for value in writer.constants.values()
    ]
    functions = features.function, *features.parts.values(), *task.parts.values()
    text = repr((source, values, threads, [qualified(function) for function in functions]))
    name = f"advance_{cache_key(text)}"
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
    together = port(threads, max(widths, default=TILE) // TILE, job.learner.__class__)
    alone = port(1, 1, None)  # A task, like a user's feature map, works on one thread's arrays.
    parts = {role: alone.device(function) for role, function in task.parts.items()}
    maps = {
        role: together.device(team.by_one_member, user_map=alone.device(function))
        for role, function in features.parts.items()
    }
    shared = hardware.run_index, hardware.member, hardware.sync, vectors.copy, vectors.assign
    named: dict[str, Any] = {
        each.__name__: each for each in (*shared, begin, end, go_on, Setup, Routine, Goal, Job)
    }
    named |= {"view": hardware.view, "record_at": hardware.record_at}
    return together.swapped(named, set(named)) | {
        "__name__": __name__,
        "np": np,
        "cuda": cuda,
        "float64": types.float64,
        "start": alone.device(tasks.start, **parts),
        "step": alone.device(tasks.advance, **parts),
        "encode": together.device(features.function, **maps),
    }
