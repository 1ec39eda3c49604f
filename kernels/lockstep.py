"""Recursive LSTD for a group of runs in lockstep, one in each lane.

A small matrix leaves most of a register empty, and each update waits for the one before it.
Here every vector is (size, LANES), so registers are full and nothing is summed across lanes.
As in `tiled`, each correction waits for the next pass over the matrix.
"""

from typing import Any, NamedTuple

import numpy as np

from rankone.kernels.bands import BAND, add_mixture, add_products
from rankone.kernels.batch import take
from rankone.kernels.evaluation import Rows, Settings, trace_factors
from rankone.kernels.inverse import is_usable
from rankone.kernels.jit import Array, Matrix, Vector, kernel
from rankone.kernels.lanes import LANES, larger, load, load_part, splat, store
from rankone.kernels.registers import transpose
from rankone.kernels.vectors import fill

STEPS = 16  # Transposed at a time.


class Group(NamedTuple):
    """The inverse is `matrix` + left right^T. Each array is flat, with lanes innermost."""

    matrix: Vector
    left: Vector
    right: Vector
    trace: Vector
    weights: Vector
    skipped: Array


class Scratch(NamedTuple):
    staging: Vector
    features: Vector  # These two are (STEPS, size, LANES),
    next_features: Vector
    rewards: Vector  # and these five (STEPS, LANES).
    discounts: Vector
    carries: Vector
    importances: Vector
    continues: Vector
    difference: Vector
    column: Vector
    row: Vector
    denominators: Vector
    terms: Vector


def start(size: int, ridge: float) -> Group:
    """A group whose systems are ridge * I."""
    vectors = (np.zeros(size * LANES) for _ in range(4))
    matrix = np.repeat(np.eye(size) / ridge, LANES)
    return Group(matrix, *vectors, np.zeros(LANES, np.int64))  # type: ignore[call-arg, arg-type]


def scratch(size: int) -> Scratch:
    """Working space for any number of groups."""
    lengths = [STEPS * size] * 3 + [STEPS] * 5 + [size] * 3 + [1] * 2
    return Scratch(*(np.zeros(length * LANES) for length in lengths))


@kernel
def _interleave(source: Array, runs: Any, steps: Any, staging: Vector, out: Vector) -> None:
    """out[t, i, lane] <- source[run, t, i], for these ranges. Spare lanes repeat the last run."""
    _, count, size = source.shape
    length, stride = (steps[1] - steps[0]) * size, STEPS * size
    for lane in range(LANES):
        at = (min(runs[0] + lane, runs[1] - 1) * count + steps[0]) * size
        for i in range(0, length, LANES):
            store(staging, lane * stride + i, load_part(source, at + i, length - i))
    for i in range(0, length, LANES):
        transpose(staging, i, stride, out, i * LANES, LANES)


@kernel
def _gather(settings: Settings, rows: Rows, runs: Any, steps: Any, work: Scratch) -> None:
    _interleave(rows.features, runs, steps, work.staging, work.features)
    _interleave(rows.next_features, runs, steps, work.staging, work.next_features)
    for lane in range(LANES):
        run = np.uint64(min(runs[0] + lane, runs[1] - 1))
        for step in range(steps[1] - steps[0]):
            t, at = np.uint64(steps[0] + step), np.uint64(step * LANES + lane)
            terminated = rows.terminated[run, t]
            work.rewards[at] = rows.rewards[run, t]
            work.discounts[at] = 0.0 if terminated else settings.gamma
            work.carries[at], work.importances[at] = trace_factors(settings, rows.ratios[run, t])
            work.continues[at] = 0.0 if terminated | rows.truncated[run, t] else 1.0


@kernel
def _corrected(matrix: Matrix, at: int, left: Any, right: Any) -> Any:
    value = load(matrix, at) + left * right
    store(matrix, at, value)
    return value


@kernel
def _band(x: Vector, at: int) -> Any:
    return load(x, at), load(x, at + LANES), load(x, at + 2 * LANES), load(x, at + 3 * LANES)


@kernel
def _pass(group: Group, size: int, work: Scratch) -> None:
    """Apply the waiting correction, and set column <- P z and row <- v^T P."""
    matrix, length, zero = group.matrix, size * LANES, splat(0.0)
    banded = size // BAND * BAND * LANES
    for i in range(0, banded, BAND * LANES):
        left, weights = _band(group.left, i), _band(work.difference, i)
        sums = zero, zero, zero, zero
        for j in range(0, length, LANES):
            at, right = i * size + j, load(group.right, j)
            band = (
                _corrected(matrix, at, left[0], right),
                _corrected(matrix, at + length, left[1], right),
                _corrected(matrix, at + 2 * length, left[2], right),
                _corrected(matrix, at + 3 * length, left[3], right),
            )
            sums = add_products(sums, band, load(group.trace, j))
            store(work.row, j, add_mixture(load(work.row, j), band, weights))
        store(work.column, i, sums[0])
        store(work.column, i + LANES, sums[1])
        store(work.column, i + 2 * LANES, sums[2])
        store(work.column, i + 3 * LANES, sums[3])
    for i in range(banded, length, LANES):
        factor, weight, product = load(group.left, i), load(work.difference, i), zero
        for j in range(0, length, LANES):
            value = _corrected(matrix, i * size + j, factor, load(group.right, j))
            product += value * load(group.trace, j)
            store(work.row, j, load(work.row, j) + weight * value)
        store(work.column, i, product)


@kernel
def _step(group: Group, size: int, work: Scratch, step: int) -> None:
    """`evaluation.recursive_step`, without forgetting, in every lane."""
    at, length = step * LANES, size * LANES
    error, discount = load(work.rewards, at), load(work.discounts, at)
    carry, importance = load(work.carries, at), load(work.importances, at)
    for i in range(0, length, LANES):
        now = load(work.features, step * length + i)
        difference = now - discount * load(work.next_features, step * length + i)
        store(work.difference, i, difference)
        store(group.trace, i, carry * load(group.trace, i) + importance * now)
        error = error - difference * load(group.weights, i)
    _pass(group, size, work)
    denominator, terms = splat(1.0), splat(0.0)
    for i in range(0, length, LANES):
        term = load(work.difference, i) * load(work.column, i)
        denominator, terms = denominator + term, terms + larger(term, -1.0 * term)
    store(work.denominators, 0, denominator)
    store(work.terms, 0, terms)
    for lane in range(LANES):
        usable = is_usable(work.denominators[lane], work.terms[lane])
        work.denominators[lane] = 1.0 / work.denominators[lane] if usable else 0.0
        group.skipped[lane] += not usable
    factor, continues = load(work.denominators, 0), load(work.continues, at)
    for i in range(0, length, LANES):
        gain = factor * load(work.column, i)
        store(group.weights, i, load(group.weights, i) + error * gain)
        store(group.left, i, -1.0 * gain)
        store(group.right, i, load(work.row, i))
        store(group.trace, i, continues * load(group.trace, i))
        store(work.row, i, splat(0.0))


def learn_groups(settings: Settings, groups: Group, rows: Rows, work: Scratch) -> None:
    """Learn from `rows`, whose arrays lead with the run axis. Group g holds runs from g * LANES."""
    count, steps = rows.rewards.shape
    fill(work.row, 0.0)
    for first in range(0, count, LANES):
        group = take(groups, first // LANES)
        for begin in range(0, steps, STEPS):
            end = min(begin + STEPS, steps)
            _gather(settings, rows, (first, count), (begin, end), work)
            for step in range(end - begin):
                _step(group, settings.size, work, step)
