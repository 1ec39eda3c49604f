"""The rollout loop for small learners: a group of runs takes each stage of a step together.

One such run's step is a chain of operations that wait for each other. In a group, the task runs
in vector lanes, and the other stages' chains overlap. Each run does just what it does in `roll`.

`bind` supplies the constants, and the parts of a task that is INLINED: a built-in one, with the
same `params` in every run. A user's compile options might let theirs round differently in lanes.
"""

from typing import Any

import numpy as np

from rankone.kernels.batch import take
from rankone.kernels.jit import Array
from rankone.kernels.layout import fitted
from rankone.kernels.pointers import call_step
from rankone.kernels.rollout import accept, conclude, perceive, prepare
from rankone.kernels.strides import strides
from rankone.kernels.vectors import assign
from rankone.kernels.views import row, scratch

step: Any = None
observe: Any = None
LAYOUT, INLINED = "{}", False
GROUP = STATE = ACTION = OBSERVATION = 0


def roll_groups(params: Any, memory: Array, first: int, end: int, budget: int) -> int:
    """`rollout.roll`, for runs that never pause and features that never raise an error.

    The task works on copies, so if it raises one, every run is left between two steps.
    """
    jobs, streams = memory[0], scratch(GROUP, 4, np.uint64)
    states, actions = scratch(GROUP, STATE, np.float64), scratch(GROUP, ACTION, np.float64)
    seen, outcomes = scratch(GROUP, OBSERVATION, np.float64), scratch(2, GROUP, np.float64)
    rewards, ends = outcomes[0], outcomes[1]
    for lead in range(first, end, GROUP):
        size = min(GROUP, end - lead)
        while budget > 0:
            moving = learning = last = 0  # The first two have a bit for each run.
            for k in strides(size, 1):
                if prepare(fitted(take(jobs, lead + k), LAYOUT)):
                    moving, last = moving | 1 << k, k
            if not moving:
                break
            for k in range(GROUP):  # A lane without work repeats another's.
                world = fitted(take(jobs, lead + (k if moving >> k & 1 else last)), LAYOUT).world
                assign(world.state, row(states, k, STATE))
                assign(world.step.action, row(actions, k, ACTION))
                assign(world.stream, row(streams, k, 4))
                assign(world.step.next_observation, row(seen, k, OBSERVATION))
            if INLINED:
                for k in range(GROUP):
                    state, action = row(states, k, STATE), row(actions, k, ACTION)
                    rewards[k], ends[k] = step(state, action, params, row(streams, k, 4))
                for k in range(GROUP):
                    observe(row(states, k, STATE), params, row(seen, k, OBSERVATION))
            else:
                for k in strides(size, 1):
                    if moving >> k & 1:
                        advance = take(jobs, lead + k).setup.advance
                        state, action = row(states, k, STATE), row(actions, k, ACTION)
                        given = state, action, row(streams, k, 4), row(seen, k, OBSERVATION)
                        rewards[k], ends[k] = call_step(advance, given)
            for k in strides(size, 1):
                if moving >> k & 1:
                    job = fitted(take(jobs, lead + k), LAYOUT)
                    assign(row(states, k, STATE), job.world.state)
                    assign(row(streams, k, 4), job.world.stream)
                    assign(row(seen, k, OBSERVATION), job.world.step.next_observation)
                    if accept(job, rewards[k]):
                        learning |= perceive(job, ends[k] != 0, True) << k
                    else:
                        moving ^= 1 << k
            for k in strides(size, 1):
                if moving >> k & 1:
                    job, learns = fitted(take(jobs, lead + k), LAYOUT), learning >> k & 1 != 0
                    conclude(job, rewards[k], ends[k] != 0, False, True, learns)
            budget -= size
        else:
            return lead
    return end
