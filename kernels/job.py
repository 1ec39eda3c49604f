"""Everything that a rollout works on, as one batch that is passed by address.

Unpacking a hundred arrays at each call would cost more than a learner's step, so `pin` writes
their descriptors to memory once, and compiled code reads them from there.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core.datamodel import default_manager
from numba.core.registry import cpu_target

from rankone.kernels.batch import batch_type
from rankone.kernels.jit import Array, Matrix, Vector, Wide, bind
from rankone.kernels.learner import Step
from rankone.kernels.pointers import Routine
from rankone.kernels.random import Stream
from rankone.kernels.scaling import Scaling

NEVER = np.iinfo(np.int64).max
SOUND, DIVERGED, BAD_INPUT = range(3)  # A run's fault.


class Setup(NamedTuple):
    """What does not change."""

    start: Routine
    advance: Routine
    encode: Routine
    actions: Array  # Records of `actions.COMPONENT`.
    limit: Any  # Steps in an episode.
    settings: Any


class World(NamedTuple):
    """A run's side of the interaction. Fields without a shape here are (1,)."""

    step: Step
    state: Vector  # (state size,) The task's.
    stream: Stream  # (4,) The task's.
    scaled: Vector  # (observation size,) Scratch,
    work: Wide  # as is this.
    running: Array  # Whether an episode is under way.
    decided: Array  # Whether `step.action` is chosen and not yet taken.
    by_hand: Array  # Whether the episode is the caller's own, through `act` and `observe`.
    total: Vector
    discounted: Vector
    discount: Vector
    samples: Array  # Steps in all.
    pause: Array  # The loop hands the run back to Python at this many samples.
    fault: Array


class Log(NamedTuple):
    """The episodes that ended in this call. Each array's length is the room there is."""

    returns: Vector
    discounted: Vector
    lengths: Array
    filled: Array  # (1,)


class Tape(NamedTuple):
    """The steps of this call, if they are recorded."""

    observations: Matrix
    actions: Matrix
    rewards: Vector
    next_observations: Matrix
    terminated: Array
    truncated: Array
    filled: Array  # (1,)


class Goal(NamedTuple):
    """What this call is to do."""

    samples: Any  # Stop at this `world.samples`,
    episodes: Any  # or at this `log.filled`.
    learning: Any
    exploring: Any
    starts: Matrix  # A state for each episode, or none.


class Job(NamedTuple):
    setup: Setup
    learner: Any
    scaling: Scaling
    world: World
    log: Log
    tape: Tape
    goal: Goal


def _write(job: Job, memory: Array) -> None:
    memory[0] = job


_KINDS: dict[type, Any] = {}


class Pinned:
    """A job in memory. `compile` gives loops whose first argument is `memory`."""

    def __init__(self, job: Job) -> None:
        self.job, key = job, type(job.learner)
        if key not in _KINDS:  # A learner's jobs all have one type.
            kind = batch_type(job)
            size = cpu_target.target_context.get_abi_sizeof(default_manager[kind].get_data_type())
            memory = types.Array(kind, 1, "C")
            _KINDS[key] = memory, size, bind(_write, (kind, memory)).entry_point, {}
        self.kind, size, write, self._loops = _KINDS[key]
        self.memory = np.zeros(1, f"V{size}")
        write(job, self.memory)

    def compile(self, template: Any, *arguments: Any, nogil: bool = True) -> Any:
        """`template(memory, *arguments)`, compiled for these types of argument."""
        if template not in self._loops:
            self._loops[template] = bind(template, (self.kind, *arguments), nogil).entry_point
        return self._loops[template]
