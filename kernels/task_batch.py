"""Many copies of one task, stepped together. `bind` supplies the task's parts and sizes.

The task is inlined here and its sizes are constants, so that LLVM can run copies in vector lanes.
"""

from typing import Any, NamedTuple

from rankone.kernels.jit import Array, Matrix, Vector
from rankone.kernels.vectors import assign
from rankone.kernels.views import row

reset: Any = None
step: Any = None
observe: Any = None
STATE = ACTION = OBSERVATION = 0
_CHUNK = 128  # Copies whose states stay in the cache from their step to their observation.


class Copies(NamedTuple):
    states: Matrix
    streams: Array
    ages: Array
    ended: Array  # The indices of the copies whose episode has ended,
    endings: Array  # (1,) and how many there are.
    first_states: Matrix  # Scratch,
    first_streams: Array  # as is this.


def advance(
    params: Any,
    copies: Copies,
    actions: Matrix,
    limit: int,
    observations: Matrix,
    rewards: Vector,
    terminated: Array,
    truncated: Array,
) -> None:
    """Step each copy, but begin a new episode in those that had ended."""
    ended = copies.ended[: copies.endings[0]]
    # A loop that skipped the ended copies would not vectorise. So they step from their new
    # start like the others, and are then put back there.
    for k, i in enumerate(ended):
        state, stream = row(copies.states, i, STATE), row(copies.streams, i, 4)
        for j in range(STATE):
            state[j] = 0.0
        reset(state, params, stream)
        assign(state, row(copies.first_states, k, STATE))
        assign(stream, row(copies.first_streams, k, 4))
    for first in range(0, len(rewards), _CHUNK):
        paid, over = rewards[first : first + _CHUNK], terminated[first : first + _CHUNK]
        for k in range(len(paid)):
            state, stream = row(copies.states, first + k, STATE), row(copies.streams, first + k, 4)
            paid[k], over[k] = step(state, row(actions, first + k, ACTION), params, stream)
        for i in range(first, first + len(paid)):
            observe(row(copies.states, i, STATE), params, row(observations, i, OBSERVATION))
    for k, i in enumerate(ended):
        assign(row(copies.first_states, k, STATE), row(copies.states, i, STATE))
        assign(row(copies.first_streams, k, 4), row(copies.streams, i, 4))
        observe(row(copies.states, i, STATE), params, row(observations, i, OBSERVATION))
        rewards[i], terminated[i], copies.ages[i] = 0.0, False, -1
    for i in range(len(rewards)):
        copies.ages[i] += 1
        truncated[i] = copies.ages[i] >= limit
    count = 0
    for i in range(len(rewards)):
        copies.ended[count] = i
        count += terminated[i] | truncated[i]
    copies.endings[0] = count


def are_valid(components: Array, actions: Matrix) -> bool:
    """Whether every action is finite, and each of a Discrete space's is in range."""
    valid = True
    for i in range(len(actions)):
        for j in range(ACTION):
            value = row(actions, i, ACTION)[j]
            valid &= (value >= components[j].low) & (value <= components[j].high)
    return valid
