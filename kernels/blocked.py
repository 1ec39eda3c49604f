"""Recursive LSTD for samples that are known in advance, a block of them at a time.

The updates and their denominators are those of `evaluation.recursive_step`. But the products of
the inverse P with a whole block's traces Z and differences V are taken first, as matrix products.
Eliminating the small matrix I + V P Z^T then allows for the updates within the block.
"""

from typing import NamedTuple

import numpy as np

from rankone.kernels.bands import BAND
from rankone.kernels.evaluation import Recursive, Rows, Settings, observe, tile_index
from rankone.kernels.inverse import is_usable
from rankone.kernels.jit import Matrix, Vector, kernel
from rankone.kernels.lanes import LANES, TILE, load, padded, splat, store
from rankone.kernels.products import add_outers, add_product
from rankone.kernels.registers import element, transpose
from rankone.kernels.tiled import Tiled, add_nothing
from rankone.kernels.vectors import axpy, copy, dot, fill, magnitude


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
    width, block = padded(size), TILE if size < 64 else 2 * TILE if size < 512 else 3 * TILE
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
def _eliminate(work: Scratch, count: int) -> int:
    """Factor I + V P Z^T in place, in order. Returns the first unusable pivot, or `count`.

    The diagonal of `lower` is left holding the denominators' reciprocals.
    """
    pivots, block = work.pivots, len(work.pivots)
    for k in range(count):
        denominator = 1.0 + pivots[k, k]
        # The first sample's test is that of one update. Later ones are sent back for it in doubt.
        terms = magnitude(work.differences[k], work.columns[k])
        if not is_usable(denominator, terms if k == 0 else 1e4 * terms):
            return k
        for i in range(k + 1, count):
            factor = element(pivots, i * block + k) / denominator
            axpy(-factor, pivots[k], pivots[i])
            work.lower[i, k] = factor
        work.lower[k, k] = 1.0 / denominator
    return count


@kernel
def _substitute(work: Scratch, count: int) -> None:
    """Make each row and column what it is after the updates before it, and columns the gains."""
    block, width = work.rows.shape
    for k in range(count):
        error, reciprocal = work.errors[k], element(work.lower, k * block + k)
        for i in range(k):
            error -= element(work.lower, k * block + i) * element(work.errors, i)
        work.errors[k] = error
        for j in range(0, width, LANES):
            row, column = load(work.rows, k * width + j), load(work.columns, k * width + j)
            for i in range(k):
                row = row - element(work.lower, k * block + i) * load(work.rows, i * width + j)
                column += element(work.pivots, i * block + k) * load(work.columns, i * width + j)
            store(work.rows, k * width + j, row)
            store(work.columns, k * width + j, -reciprocal * column)


@kernel
def _update(state: Recursive, inverse: Matrix, size: int, work: Scratch, count: int) -> int:
    """Learn from the block's first `count` samples, or fewer. Returns how many."""
    block, width = work.rows.shape
    _transpose(work.traces, work.traces_across)
    _clear(work.rows)
    _clear(work.columns_across)
    _clear(work.pivots)
    add_product(work.differences, width, inverse, (block, size, size), work.rows)
    add_product(inverse, width, work.traces_across, (size, size, block), work.columns_across)
    add_product(work.differences, width, work.columns_across, (block, size, block), work.pivots)
    _transpose(work.columns_across, work.columns)
    count = _eliminate(work, count)
    _substitute(work, count)
    for k in range(count):
        axpy(-work.errors[k], work.columns[k], state.weights)
    add_outers(work.columns[:count], work.rows[:count], size, False, inverse)
    return count


def learn_blocks(settings: Settings, state: Recursive, rows: Rows, inverse: Matrix, work: Scratch) -> None:
    """Learn from `rows`, without forgetting. `inverse` is the state's tiles, seen as a matrix."""
    sample, start = state.sample, 0
    pair, stride = (rows.features, rows.next_features), rows.features.shape[1]
    _relay(state.inverse.matrix, work.rows, True)
    while start < len(rows.rewards):
        count = min(len(work.rows), len(rows.rewards) - start)
        for k in range(count):
            t = start + k
            observe(settings, sample, pair, t * stride, rows.terminated[t], rows.ratios[t])
            copy(sample.trace, work.traces[k])
            copy(sample.difference, work.differences[k])
            work.errors[k] = rows.rewards[t] - dot(sample.difference, state.weights)
            if rows.terminated[t] or rows.truncated[t]:
                fill(sample.trace, 0.0)
        done = _update(state, inverse, settings.size, work, count)
        if done == 0:
            state.skipped[0] += 1
            done = 1
        start += done
        copy(work.traces[done - 1], sample.trace)
        if rows.terminated[start - 1] or rows.truncated[start - 1]:
            fill(sample.trace, 0.0)
    _relay(state.inverse.matrix, work.rows, False)
