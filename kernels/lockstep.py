"""Recursive LSTD for a group of runs in lockstep, one in each lane.

A small matrix leaves most of a register empty, and each update waits for the one before it.
Here every vector is (size, LANES), so registers are full and nothing is summed across lanes.
As in `tiled`, each correction waits for the next pass over the matrix.
"""

from typing import Any, NamedTuple

import numpy as np

from rankone.kernels.bands import BAND, add_mixture, add_products
from rankone.kernels.batch import take
from rankone.kernels.evaluation import Rows, Settings
from rankone.kernels.inverse import ROUNDING
from rankone.kernels.jit import Array, Matrix, Vector, kernel, routine
from rankone.kernels.lanes import (
    LANES,
    TILE,
    element,
    larger,
    load,
    load_part,
    padded,
    rounded,
    splat,
    store,
    total,
)
from rankone.kernels.registers import absolute, inverse_beyond, prefetch, transpose
from rankone.kernels.strides import strides
from rankone.kernels.unrolling import local_registers
from rankone.kernels.vectors import LARGEST, copy, fill

_STEPS = 48  # Of rewards and flags, transposed at a time. Of features, about as many numbers.


class Group(NamedTuple):
    """The inverse is `matrix` + left right^T. Each array is flat, with lanes innermost."""

    matrix: Vector
    left: Vector
    right: Vector
    trace: Vector
    weights: Vector
    skipped: Vector


class Scratch(NamedTuple):
    """Lanes are innermost here too."""

    staging: Vector
    features: Vector
    next_features: Vector
    rewards: Vector
    ratios: Vector
    alive: Vector  # 0 after a terminal step,
    continues: Vector  # and this after a truncated one too.
    difference: Vector
    column: Vector
    row: Vector


def start(size: int, ridge: float) -> Group:
    """A group whose systems are ridge * I."""
    vectors = (np.zeros(size * LANES) for _ in range(4))
    matrix = np.repeat(np.eye(size) / ridge, LANES)
    return Group(matrix, *vectors, np.zeros(LANES))  # type: ignore[call-arg]


def scratch(size: int) -> Scratch:
    """Working space for any number of groups."""
    lengths = [LANES] + [max(_STEPS, padded(size))] * 6 + [size] * 3
    return Scratch(*(np.zeros(length * LANES) for length in lengths))


@kernel
def _interleave(
    source: Array, first: int, start: int, length: int, work: Scratch, out: Vector
) -> None:
    """out[i, lane] <- source[first + lane].flat[start + i]. Spare lanes repeat the last run."""
    stride = source.shape[1] * (source.shape[-1] if source.ndim == 3 else 1)
    for i in range(0, length, LANES):
        at = first * stride + start + i
        if at + (LANES - 1) * stride + LANES <= source.size and first + LANES <= len(source):
            transpose(source, at, stride, out, i * LANES, LANES)
        else:
            _interleave_edge(source, first, start + i, length - i, work.staging)
            transpose(work.staging, 0, LANES, out, i * LANES, LANES)


@routine
def _interleave_edge(source: Array, first: int, start: int, count: int, staging: Vector) -> None:
    for lane in range(LANES):
        at = min(first + lane, len(source) - 1) * (source.size // len(source)) + start
        store(staging, lane * LANES, load_part(source, at, min(count, LANES)))


@kernel
def _prefetch(source: Array, first: int, start: int, stride: int) -> None:
    """Ask for what follows flat index `start` in each run: the processor loses this many streams."""
    ahead = start + 2 * _STEPS
    at = (first + (LANES - 1 if ahead >= stride else 0)) * stride + ahead  # Or in the next group's.
    for lane in range(LANES):
        prefetch(source, at + lane * stride)


@kernel
def _gather(rows: Rows, first: int, begin: int, count: int, work: Scratch) -> None:
    """Rewards, ratios and flags, for `count` steps."""
    _interleave(rows.rewards, first, begin, count, work, work.rewards)
    steps = rows.rewards.shape[1]
    for i in strides(count, TILE):
        _prefetch(rows.rewards, first, begin + i, steps)
    if rows.ratios.size:
        _interleave(rows.ratios, first, begin, count, work, work.ratios)
    fill(work.alive, 1.0)
    fill(work.continues, 1.0)
    for lane in range(LANES):
        at = min(first + lane, len(rows.rewards) - 1) * rows.rewards.shape[1] + begin
        ends = False
        for step in range(count):
            ends |= element(rows.terminated, at + step) | element(rows.truncated, at + step)
        for step in range(count if ends else 0):
            alive = not element(rows.terminated, at + step)
            work.alive[step * LANES + lane] = alive
            work.continues[step * LANES + lane] = alive and not element(rows.truncated, at + step)


@kernel
def _corrected(matrix: Matrix, at: int, left: Any, right: Any) -> Any:
    value = load(matrix, at) + left * right
    store(matrix, at, value)
    return value


@kernel
def _band(x: Vector, at: int) -> Any:
    return load(x, at), load(x, at + LANES), load(x, at + 2 * LANES), load(x, at + 3 * LANES)


@kernel
def _pass(group: Group, size: int, work: Scratch, rows: Rows, place: Any) -> None:
    """Apply the waiting correction, and set column <- P z and row <- v^T P.

    Later input is asked for on the way, because a burst of requests would stall. `place` is
    the first lane's run, and the flat index of the present features within a run.
    """
    stride = rows.features.shape[1] * size
    matrix, length, zero = group.matrix, size * LANES, splat(0.0)
    banded = size // BAND * BAND * LANES
    for i in range(0, banded, BAND * LANES):
        _prefetch(rows.features, place[0], place[1] + i // LANES, stride)
        _prefetch(rows.next_features, place[0], place[1] + i // LANES, stride)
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
def _step(
    settings: Settings, size: int, group: Group, work: Scratch, places: Any, rows: Rows
) -> Any:
    """`evaluation.recursive_step` in every lane. Returns the sum of the squares of its input.

    `places` is where the step is among the rewards that are gathered, among the features that are,
    and in `rows` (see `_pass`).
    """
    step, held, place = places
    at, length = step * LANES, size * LANES
    error, discount = load(work.rewards, at), settings.gamma * load(work.alive, at)
    ratio, squares = load(work.ratios, at), error * error
    carry = settings.gamma * settings.lam * ratio
    importance = splat(1.0) if settings.action_values else ratio
    for i in range(0, length, LANES):
        now, then = (
            load(work.features, held * length + i),
            load(work.next_features, held * length + i),
        )
        difference = now - discount * then
        store(work.difference, i, difference)
        store(group.trace, i, carry * load(group.trace, i) + importance * now)
        error = error - difference * load(group.weights, i)
        squares += now * now + then * then
    _pass(group, size, work, rows, place)
    denominator = terms = splat(1.0)
    for i in range(0, length, LANES):
        term = load(work.difference, i) * load(work.column, i)
        denominator, terms = denominator + term, terms + absolute(term)
    factor, continues = inverse_beyond(denominator, ROUNDING * terms), load(work.continues, at)
    store(
        group.skipped, 0, load(group.skipped, 0) + rounded(1.0 - larger(factor * denominator, 0.0))
    )
    for i in range(0, length, LANES):
        gain = factor * load(work.column, i)
        store(group.weights, i, load(group.weights, i) + error * gain)
        store(group.left, i, -1.0 * gain)
        store(group.right, i, load(work.row, i))
        store(group.trace, i, continues * load(group.trace, i))
        store(work.row, i, splat(0.0))
    return squares


SIZE = 0  # `bind` may supply the number of features, so that every loop over them is unrolled.


def learn_groups(settings: Settings, old: Group, new: Group, rows: Rows, work: Scratch) -> bool:
    """new <- old, after `rows`, whose arrays lead with the run axis. Empty ratios are all 1.

    Group g holds the runs from g * LANES; a single old group stands for all. Returns whether the
    input was well within range.
    """
    (runs, steps), size = rows.rewards.shape, SIZE or settings.size
    span, squares = max(1, _STEPS // size), splat(0.0)
    if SIZE:  # The difference, the column and the row can then stay in registers.
        work = Scratch(*work[:-3], local_registers(), local_registers(), local_registers())
    fill(work.row, 0.0)
    fill(work.ratios, 1.0)
    for first in range(0, runs, LANES):
        source, group = (
            take(old, min(first // LANES, len(old.trace) - 1)),
            take(new, first // LANES),
        )
        _copy_group(source, group)
        for begin in range(0, steps, _STEPS):
            count = min(_STEPS, steps - begin)
            _gather(rows, first, begin, count, work)
            for part in range(0, count, span):
                held, start = min(span, count - part), (begin + part) * size
                _interleave(rows.features, first, start, held * size, work, work.features)
                _interleave(rows.next_features, first, start, held * size, work, work.next_features)
                for step in range(held):
                    places = part + step, step, (first, start + step * size)
                    squares += _step(settings, size, group, work, places, rows)
    return bool(total(squares) <= LARGEST**2)


@kernel
def _copy_group(source: Group, out: Group) -> None:
    for field in range(len(source)):
        copy(source[field], out[field])
