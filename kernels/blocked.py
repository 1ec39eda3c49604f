"""Recursive LSTD for samples that are known in advance, a block of them at a time.

The updates and their denominators are those of `evaluation.recursive_step`. But the products of
the inverse P with a whole block's traces Z and differences V are taken first, as matrix products.
Eliminating the small matrix I + V P Z^T then allows for the updates within the block.
"""

from typing import Any, NamedTuple

import numpy as np

from rankone.kernels.bands import BAND
from rankone.kernels.evaluation import Recursive, Rows, Settings, observe, tile_index
from rankone.kernels.inverse import is_usable
from rankone.kernels.jit import Matrix, Vector, kernel
from rankone.kernels.lanes import LANES, TILE, element, larger, load, padded, splat, store, total
from rankone.kernels.products import add_product
from rankone.kernels.registers import transpose
from rankone.kernels.tiled import Tiled, add_nothing
from rankone.kernels.vectors import copy, dot, fill


class Scratch(NamedTuple):
    traces: Matrix  # These four are (block, padded size).
    differences: Matrix
    columns: Matrix  # P z, and then the gains, negated.
    rows: Matrix  # v^T P
    traces_across: Matrix  # These two are (padded size, block).
    columns_across: Matrix
    pivots: Matrix  # These two are (block, block): the upper factor, and the lower one.
    lower: Matrix
    errors: Vector


def scratch(size: int) -> Scratch:
    """Working space. A larger matrix is further from the processor, so its blocks are longer."""
    width, block = padded(size), TILE if size < 200 else 2 * TILE
    shapes = [(block, width)] * 4 + [(width, block)] * 2 + [(block, block)] * 2 + [(block,)]
    return Scratch(*map(np.zeros, shapes))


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
def _clear(matrix: Matrix) -> None:
    for at in range(0, matrix.size, LANES):
        store(matrix, at, splat(0.0))


@kernel
def _eliminate(work: Scratch, block: int, count: int) -> int:
    """Factor I + V P Z^T in order. Returns the first sample with no usable pivot, or `count`.

    The diagonal of `lower` gets the denominators' reciprocals, and zeros from that sample on.
    """
    pivots, width = work.pivots, work.rows.shape[1]
    for k in range(block):
        denominator, terms = 1.0 + pivots[k, k], splat(0.0)
        for at in range(k * width, (k + 1) * width, LANES):
            term = load(work.differences, at) * load(work.columns, at)
            terms += larger(term, -1.0 * term)
        # The first sample gets the test of a single update. A doubtful later one starts a block.
        if not is_usable(denominator, total(terms) * (1e4 if k else 1.0)):
            count = min(count, k)
        reciprocal = 1.0 / denominator if k < count else 0.0
        work.lower[k, k] = reciprocal
        for i in range(k + 1, block):
            factor = element(pivots, i * block + k) * reciprocal
            work.lower[i, k] = factor
            for j in range(0, block, LANES):
                at = i * block + j
                store(pivots, at, load(pivots, at) - factor * load(pivots, k * block + j))
    return count


@kernel
def _substitute(work: Scratch, block: int, weights: Vector) -> None:
    """Allow for the earlier updates in each error, row and column, and change the weights."""
    width, lower, upper = work.rows.shape[1], work.lower, work.pivots
    for k in range(block):
        for i in range(k):
            work.errors[k] -= element(lower, k * block + i) * element(work.errors, i)
    for j in range(0, width, LANES):
        change = splat(0.0)
        for k in range(block):
            row, column = load(work.rows, k * width + j), load(work.columns, k * width + j)
            for i in range(k):
                row = row - element(lower, k * block + i) * load(work.rows, i * width + j)
                column += element(upper, i * block + k) * load(work.columns, i * width + j)
            column = -element(lower, k * block + k) * column
            store(work.rows, k * width + j, row)
            store(work.columns, k * width + j, column)
            change += element(work.errors, k) * column
        store(weights, j, load(weights, j) - change)


@kernel
def _update(
    weights: Vector, inverse: Matrix, size: int, work: Scratch, block: int, count: int
) -> int:
    """Learn from the block's first `count` samples, or fewer. Returns how many."""
    width = len(weights)
    _transpose(work.traces, work.traces_across)
    _clear(work.rows)
    _clear(work.columns_across)
    _clear(work.pivots)
    add_product(work.differences, (width, 1), inverse, (block, size, size), False, work.rows)
    across = work.columns_across
    add_product(inverse, (width, 1), work.traces_across, (size, size, block), False, across)
    add_product(work.differences, (width, 1), across, (block, size, block), False, work.pivots)
    _transpose(across, work.columns)
    count = _eliminate(work, block, count)
    _substitute(work, block, weights)
    add_product(work.columns, (1, width), work.rows, (size, block, size), False, inverse)
    return count


BLOCK: Any = None  # `bind` supplies it, so that the loops over a block are unrolled.


def learn_blocks(
    settings: Settings, state: Recursive, rows: Rows, inverse: Matrix, work: Scratch
) -> None:
    """Learn from `rows`, without forgetting. `inverse` is the state's tiles, seen as a matrix."""
    sample, start = state.sample, 0
    pair, stride = (rows.features, rows.next_features), rows.features.shape[1]
    _relay(state.inverse.matrix, work.rows, True)
    while start < len(rows.rewards):
        count = min(BLOCK, len(rows.rewards) - start)
        for k in range(count):
            t = start + k
            observe(settings, sample, pair, t * stride, rows.terminated[t], rows.ratios[t])
            copy(sample.trace, work.traces[k])
            copy(sample.difference, work.differences[k])
            work.errors[k] = rows.rewards[t] - dot(sample.difference, state.weights)
            if rows.terminated[t] or rows.truncated[t]:
                fill(sample.trace, 0.0)
        done = _update(state.weights, inverse, settings.size, work, BLOCK, count)
        if done == 0:
            state.skipped[0] += 1
            done = 1
        start += done
        copy(work.traces[done - 1], sample.trace)
        if rows.terminated[start - 1] or rows.truncated[start - 1]:
            fill(sample.trace, 0.0)
    _relay(state.inverse.matrix, work.rows, False)
