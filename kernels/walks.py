"""Sampling a finite Markov decision process."""

from rankone.kernels.jit import Array, Matrix, Vector, entry, kernel
from rankone.kernels.random import Stream, uniform


@kernel
def _draw(cumulative: Vector, stream: Stream) -> int:
    """An index with these cumulative probabilities; their length, for the rest up to 1."""
    point, low, high = uniform(stream, 0.0, 1.0), 0, len(cumulative)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if point < cumulative[middle] else (middle + 1, high)
    return low


@entry
def walk(start: Vector, policy: Matrix, moves: Array, stream: Stream, out: Array) -> None:
    """Fill `out` (3, steps) with states, actions and next states, by cumulative probabilities.

    A next state of len(start) ends the episode.
    """
    state = len(start)
    for t in range(out.shape[1]):
        if state == len(start):
            state = _draw(start, stream)
        action = _draw(policy[state], stream)
        following = _draw(moves[state, action], stream)
        out[0, t], out[1, t], out[2, t] = state, action, following
        state = following


@entry
def draw_each(cumulative: Matrix, rows: Array, stream: Stream, out: Array) -> None:
    """out[t] <- a draw from cumulative[rows[t]]."""
    for t in range(len(rows)):
        out[t] = _draw(cumulative[rows[t]], stream)
