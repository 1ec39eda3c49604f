"""Recursive LSTD for samples that are known in advance, a block of them at a time.

The updates and their denominators are those of `evaluation.recursive_step`. But the products of
the inverse P with a whole block's traces Z and differences V are taken first, as matrix products.
Eliminating the small matrix I + V P Z^T then allows for the updates within the block.
"""

import math
from typing import Any, NamedTuple

from rankone.kernels.alignment import aligned_zeros
from rankone.kernels.bands import BAND
from rankone.kernels.evaluation import INFLATION, Recursive, Rows, Settings, factors, tile_index
from rankone.kernels.inverse import is_usable
from rankone.kernels.jit import Matrix, Vector, kernel
from rankone.kernels.lanes import (
    LANES,
    TILE,
    element,
    greatest,
    larger,
    load,
    load_part,
    padded,
    splat,
    store,
    store_totals,
    total,
)
from rankone.kernels.products import add_outers, multiply
from rankone.kernels.registers import absolute, prefetch, transpose
from rankone.kernels.strides import strides
from rankone.kernels.tiled import Tiled, add_nothing
from rankone.kernels.unrolling import local_registers, repeat
from rankone.kernels.vectors import LARGEST, copy, fill


class Scratch(NamedTuple):
    traces: Matrix  # These four are (block, padded size).
    differences: Matrix
    columns: Matrix  # P z, and then the gains, negated.
    rows: Matrix  # v^T P
    traces_across: Matrix  # These two are (padded size, block).
    columns_across: Matrix
    pivots: Matrix  # (block, block): becomes the upper factor.
    lower: Vector  # The lower factor, flattened.
    factors: Matrix  # (block, 3): see `evaluation.factors`.
    errors: Vector  # These two are (block,).
    terms: Vector


def scratch(size: int) -> Scratch:
    """Working space. A larger matrix is further from the processor, so its blocks are longer."""
    width, block = padded(size), TILE if size < 200 else 2 * TILE
    matrices = [(block, width)] * 4 + [(width, block)] * 2 + [(block, block)]
    return Scratch(*aligned_zeros([*matrices, (block * block,), (block, 3), (block,), (block,)]))


@kernel
def _relay(matrix: Tiled, spare: Matrix, to_rows: bool) -> None:
    """Turn the tiles into ordinary rows, with the waiting correction applied, or back again."""
    tiles, width = matrix.tiles, len(matrix.right)
    for top in range(0, matrix.size[0], BAND):
        for at in range(0, BAND * width, LANES):
            store(spare, at, load(tiles, top * width + at))
        for i in range(BAND):
            for j in range(0, width, LANES):
                tiled, plain = tile_index(i, j, width), i * width + j
                value = load(spare, tiled if to_rows else plain)
                value += matrix.left[top + i] * load(matrix.right, j)
                store(tiles, top * width + (plain if to_rows else tiled), value)
    add_nothing(matrix)


@kernel
def _transpose(source: Matrix, out: Matrix) -> None:
    height, width = source.shape
    for i in range(0, height, LANES):
        for j in range(0, width, LANES):
            transpose(source, i * width + j, width, out, j * height + i, height)


@kernel
def _store_totals(sums: Vector, block: int, out: Vector) -> None:
    """out[k] <- the total of the k-th register of `sums`."""
    for k in range(0, block, BAND):
        a, b = load(sums, k * LANES), load(sums, (k + 1) * LANES)
        store_totals(out, k, a, b, load(sums, (k + 2) * LANES), load(sums, (k + 3) * LANES))


@kernel
def _observe(
    settings: Settings, state: Recursive, rows: Rows, start: int, work: Scratch, block: int
) -> float:
    """The traces, differences and TD errors of a block. The last row stands for any beyond it.

    Returns the size of the largest feature, or infinity unless every number is well in range.
    """
    width, stride, last = len(state.weights), rows.features.shape[1], len(rows.rewards) - 1
    sums, peak, ended = local_registers(), splat(0.0), False
    squares = splat(0.0)
    for k in range(block):
        t = min(start + k, last)
        carry, weight, discount = factors(
            settings, element(rows.terminated, t), element(rows.ratios, t)
        )
        work.factors[k, 0], work.factors[k, 1] = 0.0 if ended else carry, weight
        work.factors[k, 2] = discount
        ended = element(rows.terminated, t) | element(rows.truncated, t)
        store(sums, k * LANES, splat(0.0))
    for j in strides(width, LANES):
        trace, weights, count = (
            load(state.sample.trace, j),
            load(state.weights, j),
            settings.size - j,
        )
        for k in range(block):
            at = min(start + k, last) * stride + j
            now, then = (
                load_part(rows.features, at, count),
                load_part(rows.next_features, at, count),
            )
            trace = element(work.factors, 3 * k) * trace + element(work.factors, 3 * k + 1) * now
            peak, squares = larger(peak, absolute(now)), squares + (now * now + then * then)
            difference = now - element(work.factors, 3 * k + 2) * then
            store(work.traces, k * width + j, trace)
            store(work.differences, k * width + j, difference)
            store(sums, k * LANES, load(sums, k * LANES) + difference * weights)
    _store_totals(sums, block, work.errors)
    size = total(squares)
    for k in range(block):
        reward = element(rows.rewards, min(start + k, last))
        work.errors[k], size = reward - work.errors[k], size + reward * reward
    return float(greatest(peak)) if size <= LARGEST**2 else math.inf


@kernel
def _fetch(rows: Rows, start: int, block: int, quarter: int) -> None:
    """Ask for a quarter of the block of input after the one at `start`. All at once would stall."""
    stride, count = rows.features.shape[1], block // 4
    first = (start + block + quarter * count) * stride
    for at in strides(count * stride, TILE):
        prefetch(rows.features, first + at)
        prefetch(rows.next_features, first + at)


@kernel
def _measure(work: Scratch, block: int) -> None:
    """The size of the terms of each v^T P z, which sets its rounding error."""
    width, sums = work.rows.shape[1], local_registers()
    for k in range(block):
        store(sums, k * LANES, splat(0.0))
    for j in strides(width, LANES):
        for k in range(block):
            term = load(work.differences, k * width + j) * load(work.columns, k * width + j)
            store(sums, k * LANES, load(sums, k * LANES) + absolute(term))
    _store_totals(sums, block, work.terms)


@kernel
def _pivot(k: int, block: int, pivots: Vector, lower: Vector, errors: Vector) -> None:
    """Eliminate sample k from the later ones. The diagonal of `lower` gets 1 / its denominator."""
    reciprocal, error = 1.0 / (1.0 + element(pivots, k * block + k)), errors[k]
    lower[k * block + k] = reciprocal
    for i in range(k + 1, block):
        factor = element(pivots, i * block + k) * reciprocal
        lower[i * block + k] = factor
        errors[i] -= factor * error
        for j in range(k - k % LANES, block, LANES):
            at = i * block + j
            store(pivots, at, load(pivots, at) - factor * load(pivots, k * block + j))


@kernel
def _usable(work: Scratch, block: int, count: int) -> int:
    """The first sample whose denominator is not usable, or `count`. From there on, none counts."""
    for k in range(block):
        # The first sample gets the test of a single update. A doubtful later one starts a block.
        if not is_usable(
            1.0 + element(work.pivots, k * block + k), work.terms[k] * (1e4 if k else 1.0)
        ):
            count = min(count, k)
    for k in range(count, block):
        work.errors[k] = 0.0
        for i in range(block):
            work.lower[k * block + i] = work.pivots[i, k] = 0.0
    return count


@kernel
def _correct(k: int, block: int, j: int, work: Scratch, rows: Vector, columns: Vector) -> None:
    """Allow for the earlier updates, in one register of sample k's row and column."""
    at = k * work.rows.shape[1] + j
    row, column = load(work.rows, at), load(work.columns, at)
    for i in range(k):
        row = row - element(work.lower, k * block + i) * load(rows, i * LANES)
        column += element(work.pivots, i * block + k) * load(columns, i * LANES)
    column = -element(work.lower, k * block + k) * column
    store(rows, k * LANES, row)
    store(columns, k * LANES, column)
    store(work.rows, at, row)
    store(work.columns, at, column)


@kernel
def _substitute(work: Scratch, block: int, weights: Vector) -> None:
    """Turn the rows and columns into those that single updates find, and change the weights."""
    rows, columns = local_registers(), local_registers()
    for j in strides(len(weights), LANES):
        repeat(block, _correct, (block, j, work, rows, columns))
        change = splat(0.0)
        for k in range(block):
            change += element(work.errors, k) * load(columns, k * LANES)
        store(weights, j, load(weights, j) - change)


@kernel
def _update(
    weights: Vector, inverse: Matrix, size: int, work: Scratch, block: int, rows: Rows, start: int
) -> int:
    """Learn from the block that was observed at `start`, or a first part. Returns its length."""
    across = work.columns_across
    _transpose(work.traces, work.traces_across)
    _fetch(rows, start, block, 0)
    multiply(inverse, work.traces_across, (size, size, block), across)
    _transpose(across, work.columns)
    _measure(work, block)
    _fetch(rows, start, block, 1)
    multiply(work.differences, across, (block, size, block), work.pivots)
    repeat(block, _pivot, (block, work.pivots, work.lower, work.errors))
    _fetch(rows, start, block, 2)
    multiply(work.differences, inverse, (block, size, size), work.rows)
    count = _usable(work, block, min(block, len(rows.rewards) - start))
    _substitute(work, block, weights)
    _fetch(rows, start, block, 3)
    add_outers(work.columns, work.rows, size, False, inverse)
    return count


BLOCK: Any = None  # `bind` supplies it, so that the loops over a block are unrolled.


def learn_blocks(
    settings: Settings, state: Recursive, rows: Rows, inverse: Matrix, work: Scratch
) -> int:
    """Learn from `rows`, without forgetting. `inverse` is the state's tiles, seen as a matrix.

    Returns how many rows it took. It stops at numbers that may be out of range, and at features
    so large, for the ridge, that the inverse may need restraining, which only single steps do.
    """
    trace, start = state.sample.trace, 0
    _relay(state.inverse.matrix, work.rows, True)
    while start < len(rows.rewards):
        if _observe(settings, state, rows, start, work, BLOCK) ** 2 > INFLATION * settings.ridge:
            break
        done = _update(state.weights, inverse, settings.size, work, BLOCK, rows, start)
        if done == 0:
            state.skipped[0] += 1
            done = 1
        start += done
        copy(work.traces[done - 1], trace)
        if rows.terminated[start - 1] or rows.truncated[start - 1]:
            fill(trace, 0.0)
    _relay(state.inverse.matrix, work.rows, False)
    return start
