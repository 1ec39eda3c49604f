"""Forward selection of a model's terms: orthogonal least squares.

Candidate f * B + b is state feature f times action feature b, of B. A column of their Gram matrix
is worked out only when its candidate is first chosen, and then serves every output.
"""

from typing import NamedTuple

import numpy as np

from rankone.kernels.jit import Array, Matrix, Vector, entry, kernel
from rankone.kernels.lanes import LANES, load, splat, store, store_totals
from rankone.kernels.vectors import axpy, copy, dot

_EXACT = 1e-6  # An output is explained once this share of its variance is left.


class Dictionary(NamedTuple):
    """Rows are padded with zeros to whole tiles, as is the number of state features."""

    states: Matrix  # (state features, steps)
    actions: Matrix  # (B, steps)
    squares: Vector  # (candidates,) The Gram matrix's diagonal.
    prices: Vector  # (candidates,) The noise variances that each must explain to be chosen.
    local: Array  # (candidates,) Whether each is a bump, whose weight is shrunk.


class Columns(NamedTuple):
    """The Gram matrix's columns so far, and room for the factor of those that one output chose."""

    slots: Array  # (candidates,) Where each one's column is, or -1.
    gram: Matrix  # (room, candidates)
    factor: Matrix  # (room, candidates)


@kernel
def _square(x: float) -> float:
    """Outside a part, whether `x ** 2` fuses with a sum depends on what was compiled before."""
    return x * x


@kernel
def _correlate(dictionary: Dictionary, target: Vector, work: Matrix, out: Vector) -> None:
    """out <- each candidate's dot product with `target`."""
    states, kinds, sums = dictionary.states, len(dictionary.actions), work[-1]
    for b in range(kinds):
        for i in range(0, len(target), LANES):
            store(work[b], i, load(dictionary.actions[b], i) * load(target, i))
    for f in range(0, len(states), 4):
        for b in range(kinds):
            s0 = s1 = s2 = s3 = splat(0.0)
            for i in range(0, len(target), LANES):
                weighted = load(work[b], i)
                s0 += load(states[f], i) * weighted
                s1 += load(states[f + 1], i) * weighted
                s2 += load(states[f + 2], i) * weighted
                s3 += load(states[f + 3], i) * weighted
            store_totals(sums, 0, s0, s1, s2, s3)
            for g in range(4):
                out[(f + g) * kinds + b] = sums[g]


@entry
def select(
    dictionary: Dictionary, columns: Columns, target: Vector, steps: int, most: int
) -> Array:
    """Up to `most` candidates that explain `target`, which has mean 0 and variance 1.

    Candidate 0, the constant, comes first. Each next one explains the most for its price.
    """
    kinds, used = len(dictionary.actions), columns.slots.max() + 1
    work, feature = np.empty((kinds + 1, len(target))), np.empty(len(target))
    overlap, left = np.empty(len(dictionary.squares)), dictionary.squares.copy()
    _correlate(dictionary, target, work, overlap)
    chosen, residual, count = np.zeros(most, np.int64), dot(target, target), 0
    while count < most:
        variance = residual / max(1, steps - 2 * count)
        best, top, ridge = 0, variance, 0.0
        for j in range(len(left) if count else 0):
            shrink = variance if dictionary.local[j] else 0.0
            is_new = left[j] > 1e-9 * dictionary.squares[j]
            if is_new and _square(overlap[j]) > top * (left[j] + shrink) * dictionary.prices[j]:
                best, ridge = j, shrink
                top = _square(overlap[j]) / ((left[j] + shrink) * dictionary.prices[j])
        if count and (best == 0 or variance < _EXACT):
            break
        if columns.slots[best] < 0:
            state, action = dictionary.states[best // kinds], dictionary.actions[best % kinds]
            for i in range(len(feature)):
                feature[i] = state[i] * action[i]
            _correlate(dictionary, feature, work, columns.gram[used])
            columns.slots[best], used = used, used + 1
        column = columns.factor[count]
        copy(columns.gram[columns.slots[best]], column)
        for earlier in columns.factor[:count]:
            axpy(-earlier[best], earlier, column)
        norm = np.sqrt(left[best] + ridge)
        explained = overlap[best] / norm
        for j in range(len(left)):
            column[j] /= norm
            overlap[j] -= explained * column[j]
            left[j] -= column[j] * column[j]
        residual, left[best] = residual - explained * explained, 0.0
        chosen[count], count = best, count + 1
    return chosen[:count]


@entry
def spread_out(points: Matrix, wraps: Array, weights: Vector, count: int) -> tuple[Array, Vector]:
    """`count` of `points`, (axes, n), each the farthest from those before, times its weight.

    Axes that `wraps` marks have period 2. Returns the indices, and each one's distance when chosen.
    """
    squares, fresh = np.full(points.shape[1], 16.0), np.empty(points.shape[1])
    chosen, distances = np.zeros(count, np.int64), np.zeros(count)
    for c in range(count):
        best = np.argmax(squares * weights)
        chosen[c], distances[c], fresh[:] = best, np.sqrt(squares[best]), 0.0
        for k in range(len(points)):
            centre, period = points[k, best], 2.0 * wraps[k]
            for i in range(len(fresh)):
                offset = points[k, i] - centre
                fresh[i] += _square(offset - period * np.rint(0.5 * offset))
        for i in range(len(fresh)):
            squares[i] = min(squares[i], fresh[i])
    return chosen, distances
