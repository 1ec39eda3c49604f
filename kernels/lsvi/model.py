"""The learned model, for a block of points at a time."""

import math
from typing import Any

import numpy as np

from rankone.kernels.actions import CHOICE, HEADING
from rankone.kernels.elementary import clip, sincos, wrap
from rankone.kernels.jit import Array, Matrix, Vector, entry, kernel, routine
from rankone.kernels.lanes import LANES, larger, load, rounded, splat, store
from rankone.kernels.lsvi.blocks import BLOCK, block, row, tall_block
from rankone.kernels.lsvi.state import FACTORS, Axes, Model, Terms


@kernel
def read(axes: Axes, observation: Vector, state: Vector) -> None:
    """state <- where `observation` lies on each axis."""
    for k in range(axes.count[0]):
        x, sine = observation[axes.columns[k, 0]], axes.columns[k, 1]
        if sine >= 0:
            x = math.atan2(observation[sine], x)
        state[k] = wrap(x * axes.turn[k]) if axes.turn[k] else x


@routine
def embed(
    axes: Axes, terms: Terms, parts: Array, x: Matrix, u: Matrix, count: int, inputs: Matrix
) -> None:
    """The rows that terms multiply: 1; each axis, scaled; each angle's cosine and sine; the action.

    A heading is its cosine and sine. Any other component is scaled to [-1, 1], and a choice among
    three or more adds a flag for each value. Columns are filled to a whole register.
    """
    size, width = axes.count[0], -(-count // LANES) * LANES
    for i in range(0, width, LANES):
        store(inputs[0], i, splat(1.0))
    at = 1 + size
    for k in range(size):
        for i in range(0, width, LANES):
            store(inputs[1 + k], i, (load(x[k], i) - terms.middle[k]) * terms.gain[k])
        if axes.turn[k]:
            _circle(x[k], width, inputs[at], inputs[at + 1])
            at += 2
    for j in range(len(parts)):
        part = parts[j]
        if part.kind == HEADING:
            _circle(u[j], width, inputs[at], inputs[at + 1])
            at += 2
            continue
        for i in range(0, width, LANES):
            store(inputs[at], i, (load(u[j], i) - part.centre) * (1.0 / part.scale))
        at += 1
        for value in range(part.count if part.kind == CHOICE and part.count > 2 else 0):
            for i in range(0, width, LANES):
                miss = load(u[j], i) - (part.low + value)
                store(inputs[at], i, larger(1.0 - miss * miss, 0.0))
            at += 1


@kernel
def _circle(angles: Vector, count: int, cosines: Vector, sines: Vector) -> None:
    for i in range(count):
        sines[i], cosines[i] = sincos(angles[i])


@kernel
def term(axes: Axes, terms: Terms, t: int, inputs: Matrix, count: int, out: Vector) -> None:
    """out <- term `t`. Its bump is (1 - d^2)^3, out to a scaled distance d of 1."""
    for i in range(0, count, LANES):
        product = load(inputs, terms.factors[t, 0] * BLOCK + i)
        for f in range(1, FACTORS):
            product = product * load(inputs, terms.factors[t, f] * BLOCK + i)
        if terms.local[t]:
            height = splat(1.0)
            for k in range(axes.count[0]):
                offset = load(inputs, (1 + k) * BLOCK + i) - terms.centres[t, k]
                if axes.turn[k]:
                    offset = offset - 2.0 * rounded(0.5 * offset)
                offset = offset * terms.sharpness[t, k]
                height = height - offset * offset
            height = larger(height, 0.0)
            product = product * height * height * height
        store(out, i, product)


@kernel
def _within(lanes: Any, low: float, high: Any) -> Any:
    return -1.0 * larger(-1.0 * larger(lanes, low), -1.0 * high)


@routine
def predict(
    axes: Axes, model: Model, parts: Array, x: Matrix, u: Matrix, count: int, out: Matrix
) -> None:
    """out <- the model's outputs for `count` states and actions.

    The changes are fitted to steps that moved, so they shrink here with the chance of a stall.
    """
    inputs, ahead, values, outputs = tall_block(), block(), row(), axes.count[0] + 2
    embed(axes, model.terms, parts, x, u, count, inputs)
    for o in range(outputs):
        for i in range(0, count, LANES):
            store(out[o], i, splat(0.0))
    for t in range(model.terms.count[0]):
        if t == model.early[0]:
            for k in range(axes.count[0]):
                for i in range(0, count, LANES):
                    store(ahead[k], i, load(x[k], i) + load(out[k], i))
            embed(axes, model.terms, parts, ahead, u, count, inputs)
        term(axes, model.terms, t, inputs, count, values)
        for o in range(outputs):
            weight = model.weights[t, o]
            if weight:
                for i in range(0, count, LANES):
                    store(out[o], i, load(out[o], i) + weight * load(values, i))
    size, limits = outputs - 2, model.reward_range
    least, most, idle = limits[0], limits[1], limits[2]
    for i in range(0, count, LANES):
        moving = _within((0.8 - load(out[size + 1], i)) * (1 / 0.6), 0.0, 1.0)
        store(out[size], i, _within(load(out[size], i), least, idle + moving * (most - idle)))
        store(out[size + 1], i, 1.0 - moving)
        for k in range(size):
            store(out[k], i, moving * load(out[k], i))


@kernel
def moved(axes: Axes, k: int, x: float) -> float:
    """`x`, wrapped or kept within the bounds of axis `k`."""
    return wrap(x) if axes.turn[k] else clip(x, axes.floor[k], axes.ceiling[k])


@kernel
def put(point: Vector, size: int, out: Matrix, i: int) -> None:
    """Make the first `size` numbers of `point` column `i` of a block."""
    for k in range(size):
        out[k, i] = point[k]


@kernel
def gather(rows: Matrix, first: int, out: Matrix) -> int:
    """Put `rows`, from `first` on, in the columns of a block. Returns how many there were."""
    count = min(BLOCK, len(rows) - first)
    for k in range(rows.shape[1]):
        for i in range(BLOCK):
            out[k, i] = rows[first + min(i, count - 1), k]
    return count


@entry
def states_of(axes: Axes, observations: Matrix) -> Matrix:
    """The state, (n, axes), of each observation."""
    states = np.empty((len(observations), axes.count[0]))
    for i in range(len(states)):
        read(axes, observations[i], states[i])
    return states


@entry
def evaluate_terms(
    axes: Axes, terms: Terms, parts: Array, states: Matrix, actions: Matrix, out: Matrix
) -> None:
    """out[t, i] <- term t at row i. Rows of `out` must have room for whole blocks."""
    x, u, inputs = block(), block(), tall_block()
    for first in range(0, len(states), BLOCK):
        gather(states, first, x)
        count = gather(actions, first, u)
        embed(axes, terms, parts, x, u, BLOCK, inputs)
        for t in range(terms.count[0]):
            term(axes, terms, t, inputs, BLOCK, out[t, first:])
            for i in range(count, BLOCK):
                out[t, first + i] = 0.0


@entry
def predict_rows(axes: Axes, model: Model, parts: Array, states: Matrix, actions: Matrix) -> Matrix:
    """`predict` for each row: (n, axes + 2)."""
    x, u, outputs = block(), block(), block()
    out = np.empty((len(states), axes.count[0] + 2))
    for first in range(0, len(states), BLOCK):
        gather(states, first, x)
        count = gather(actions, first, u)
        predict(axes, model, parts, x, u, count, outputs)
        for i in range(count):
            for o in range(out.shape[1]):
                out[first + i, o] = outputs[o, i]
    return out
