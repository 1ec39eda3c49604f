"""The sums behind LSPI's equations, kept in step with a changing policy.

Each action has its own copy of the state features, so the system is made of blocks: `gram[a]`
sums phi phi^T over the steps that took a, and `cross[a, c]` sums phi phi'^T over those whose
policy then picks c. When the policy changes, only the steps where it did move between blocks.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types

from rankone.algorithms.encoder import Encoder, aligned
from rankone.algorithms.linear import solve, symmetric
from rankone.algorithms.transitions import Transitions
from rankone.kernels import products
from rankone.kernels.bands import BAND
from rankone.kernels.jit import Array, Matrix, Vector, bind
from rankone.kernels.lanes import padded
from rankone.kernels.pointers import MATRIX

SPAN = 1 << 18  # Steps that are sorted at a time, which bounds the memory for indices.
CACHE_BYTES = 1 << 29  # A Python function's features are kept, if they fit in this.


@functools.cache
def _accumulate() -> Any:
    signature = MATRIX, MATRIX, types.intp, types.boolean, MATRIX
    return bind(products.accumulate, signature).entry_point


@functools.cache
def _choose() -> Any:
    signature = MATRIX, MATRIX, types.float64, MATRIX, types.uint8[::1]
    return bind(products.choose, signature).entry_point


def choose(features: Matrix, weights: Matrix, slack: float, choices: Array) -> Matrix:
    """`products.choose` for padded rows of features and of weights. Returns the action values."""
    values = np.empty((len(features), -(-len(weights) // BAND) * BAND))
    _choose()(features, weights, slack, values, choices)
    return values


def padded_rows(weights: Matrix) -> Matrix:
    """`weights` (actions, size), as `choose` takes them."""
    rows = aligned(len(weights), padded(weights.shape[1]))
    rows[:, : weights.shape[1]] = weights
    return rows


def _groups(rows: Array, labels: tuple[Array, ...], limit: int) -> Iterator[tuple[Any, Array]]:
    """Each combination of labels, all below `limit`, that occurs, with its rows."""
    shape = (limit,) * len(labels)
    keys = np.ravel_multi_index(labels, shape).astype(np.min_scalar_type(limit ** len(labels)))
    order = np.argsort(keys, kind="stable")
    keys, rows = keys[order], rows[order]
    edges = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
    for start, stop in zip(edges, edges[1:] if len(keys) else (), strict=False):
        yield np.unravel_index(keys[start], shape), rows[start:stop]


class _Source:
    """The features of chosen rows of `points`. Each result is valid until the next."""

    def __init__(self, encode: Encoder, points: Matrix, needed: Array) -> None:
        self._encode, self._points, self._buffer = encode, points, encode.buffer()
        self._kept = None
        if not encode.compiled and 16 * len(points) * encode.width <= CACHE_BYTES:
            kept = np.zeros((len(points), encode.width))
            for rows in np.array_split(np.flatnonzero(needed), len(points) // encode.block + 1):
                kept[rows] = self(rows)
            self._kept = kept

    def __call__(self, rows: Array) -> Matrix:
        if self._kept is None:
            return self._encode(self._points.take(rows, axis=0), self._buffer)
        return self._kept.take(rows, axis=0, out=self._buffer[: len(rows)], mode="clip")


class Sums:
    """The sums for `data`, whose logged actions are `codes`, under the present `policy`.

    `policy[t]` is the action chosen after step t. It starts as the greedy one for the weights
    `first`, or without them as the one logged at step t. With `residual`, the sums that Bellman
    residual minimisation needs are kept too.
    """

    def __init__(
        self,
        data: Transitions,
        encode: Encoder,
        codes: Array,
        residual: bool,
        first: Matrix | None = None,
    ) -> None:
        self.data, self.codes, self.policy = data, codes, codes.copy()
        self.size, self.count, self.residual = encode.size, int(codes.max()) + 1, residual
        self.now = _Source(encode, data.observations, np.ones(len(data), np.bool_))
        self.then = _Source(encode, data.next_observations, ~data.terminated)
        self.width, self.block = encode.width, encode.block
        count, size = self.count, self.size
        self.gram, self.cross = np.zeros((count, size, size)), np.zeros((count, count, size, size))
        self.next_gram = np.zeros_like(self.gram)
        # Sums of phi, phi * reward and phi * terminated; of phi' and phi' * reward.
        self.moments, self.next_moments = np.zeros((count, 3, size)), np.zeros((count, 2, size))
        self._scratch = [aligned(self.width, self.width) for _ in range(3)]
        for start in range(0, len(data), SPAN):
            rows = np.arange(start, min(start + SPAN, len(data)))
            ended = data.terminated[rows]
            if first is not None:
                self.policy[rows[~ended]] = self._greedy(rows[~ended], padded_rows(first), 0.0)
            following = np.where(ended, count, self.policy[rows].astype(np.int32))
            for (action, new), group in _groups(rows, (codes[rows], following), count + 1):
                self._add(action, group, None, None if new == count else new)

    def improve(self, weights: Matrix) -> int:
        """Make the policy greedy for `weights` (actions, size). Returns how many steps changed."""
        # Actions that are equal but for rounding must not take turns.
        squares = np.einsum("ai,ai->", np.matmul(self.gram, weights[..., None])[..., 0], weights)
        slack, changes = 1e-10 * np.sqrt(abs(squares) / len(self.data)), 0
        for start in range(0, len(self.data), SPAN):
            rows = start + np.flatnonzero(~self.data.terminated[start : start + SPAN])
            old, new = self.policy[rows], self._greedy(rows, padded_rows(weights), slack)
            moved = np.flatnonzero(new != old)
            rows, old, new = rows[moved], old[moved], new[moved]
            self.policy[rows] = new
            changes += len(rows)
            for (action, *blocks), group in _groups(rows, (self.codes[rows], old, new), self.count):
                self._add(action, group, *blocks)
        return changes

    def _greedy(self, rows: Array, weights: Matrix, slack: float) -> Array:
        choices: Array = self.policy[rows]
        for at in range(0, len(rows), self.block):
            part = slice(at, at + self.block)
            choose(self.then(rows[part]), weights, slack, choices[part])
        return choices

    def _add(self, action: int, group: Array, old: int | None, new: int | None) -> None:
        """Move steps that took `action` from the block `old` to `new`.

        Steps that are seen for the first time have no `old`, and terminal ones no `new`.
        """
        accumulate, size, data = _accumulate(), self.size, self.data
        cross, gram, next_gram = self._scratch
        next_moments: Any = 0.0
        cross[:] = 0.0
        if old is None or self.residual:
            gram[:] = next_gram[:] = 0.0
        for at in range(0, len(group), self.block):
            rows = group[at : at + self.block]
            now = self.now(rows)
            if old is None or self.residual:
                factors = np.empty((3, len(rows)))
                factors[0], factors[1], factors[2] = 1.0, data.rewards.take(rows), new is None
            if old is None:
                accumulate(now, now, size, True, gram)
                self.moments[action] += (factors @ now)[:, :size]
            if new is not None:
                then = self.then(rows)
                accumulate(now, then, size, False, cross)
                if self.residual:
                    accumulate(then, then, size, True, next_gram)
                    next_moments += (factors[:2] @ then)[:, :size]
        if old is None:
            self.gram[action] += symmetric(gram[:size, :size])
        for block, move in (old, np.subtract), (new, np.add):
            if block is not None:
                changes = [(self.cross[action, block], cross[:size, :size])]
                if self.residual:
                    changes.append((self.next_gram[block], symmetric(next_gram[:size, :size])))
                    changes.append((self.next_moments[block], next_moments))
                for total, change in changes:
                    move(total, change, out=total)

    def spans_constant(self) -> bool:
        """Whether some mix of the features is 1 at every logged observation."""
        totals: Vector = self.moments[:, 0].sum(axis=0)
        gram = self.gram.sum(axis=0)
        gram += np.diag(1e-12 * gram.diagonal() + (gram.diagonal() == 0))
        return bool(totals @ solve(gram, totals) > (1 - 1e-6) * len(self.data))
