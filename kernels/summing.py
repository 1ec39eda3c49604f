"""Batch LSTD's sums, A = the sum of z v^T and b = the sum of z * reward, by matrix products.

Without traces, z is the features x. Where step 1 starts at step 0's next features,
x0 = v0 + discount * x1, and so

    x0 v0^T + x1 v1^T = v0 v0^T + x1 (discount * v0 + v1)^T.

The first term is symmetric, so such a pair takes three quarters of the multiplications.
"""

from typing import NamedTuple

from rankone.kernels.evaluation import Rows, Sample, Settings, factors, observe
from rankone.kernels.jit import Array, Matrix, Vector, kernel
from rankone.kernels.lanes import LANES, element, load, load_part, splat, store, total
from rankone.kernels.products import add_outers
from rankone.kernels.registers import absolute
from rankone.kernels.strides import strides
from rankone.kernels.vectors import axpy


class Sums(NamedTuple):
    """A is `matrix`, plus the symmetric `squares`, plus the products of the rows that wait."""

    sample: Sample
    matrix: Matrix
    squares: Matrix  # Only what is on and below the diagonal counts.
    vector: Vector  # b
    traces: Matrix  # Rows that wait: z,
    differences: Matrix  # the v of each,
    roots: Matrix  # and the v0 of each pair.
    waiting: Array  # (2,): how many of the first two kinds, and of the third.


@kernel
def _advance(settings: Settings, state: Sums) -> None:
    """Count the newest row, and sum those that wait once there is no room for more."""
    state.waiting[0] += 1
    if state.waiting[0] == len(state.traces):
        roots = state.roots[: state.waiting[1]]
        add_outers(state.traces, state.differences, settings.size, False, state.matrix)
        add_outers(roots, roots, settings.size, True, state.squares)
        state.waiting[0] = state.waiting[1] = 0


@kernel
def sum_step(settings: Settings, state: Sums, reward: float) -> bool:
    """A <- A + z v^T, a block at a time, and b <- b + z * reward (Boyan 2002)."""
    at = state.waiting[0] * len(state.vector)
    for i in strides(len(state.vector), LANES):
        trace = load(state.sample.trace, i)
        store(state.traces, at + i, trace)
        store(state.differences, at + i, load(state.sample.difference, i))
        store(state.vector, i, load(state.vector, i) + reward * trace)
    _advance(settings, state)
    return True


@kernel
def _sum_pair(settings: Settings, state: Sums, rows: Rows, t: int) -> bool:
    """Sum steps t and t + 1, if they join and both have weight 1. Returns whether they do."""
    _, weight, discount = factors(settings, element(rows.terminated, t), element(rows.ratios, t))
    _, next_weight, next_discount = factors(
        settings, element(rows.terminated, t + 1), element(rows.ratios, t + 1)
    )
    stride, width, size = rows.features.shape[1], len(state.vector), settings.size
    first, second = t * stride, (t + 1) * stride
    gap = element(rows.next_features, first) - element(rows.features, second)
    if (weight != 1.0) | (next_weight != 1.0) | (discount * gap != 0.0):
        return False
    at, root, gaps = state.waiting[0] * width, state.waiting[1] * width, splat(0.0)
    reward, next_reward = element(rows.rewards, t), element(rows.rewards, t + 1)
    for i in strides(width, LANES):
        x0, x1 = (
            load_part(rows.features, first + i, size - i),
            load_part(rows.features, second + i, size - i),
        )
        gaps += absolute(load_part(rows.next_features, first + i, size - i) - x1)
        v0 = x0 - discount * x1
        v1 = x1 - next_discount * load_part(rows.next_features, second + i, size - i)
        store(state.roots, root + i, v0)
        store(state.traces, at + i, x1)
        store(state.differences, at + i, discount * v0 + v1)
        store(state.sample.difference, i, reward * x0 + next_reward * x1)
    if (discount != 0.0) & (total(gaps) != 0.0):
        return False
    axpy(1.0, state.sample.difference, state.vector)
    state.waiting[1] += 1
    _advance(settings, state)
    return True


def sum_without_traces(settings: Settings, state: Sums, rows: Rows) -> None:
    """Sum `rows` at lam = 0, two at a time wherever they join."""
    pair, stride, t = (rows.features, rows.next_features), rows.features.shape[1], 0
    while t < len(rows.rewards):
        if t + 1 < len(rows.rewards) and _sum_pair(settings, state, rows, t):
            t += 2
        else:
            observe(settings, state.sample, pair, t * stride, rows.terminated[t], rows.ratios[t])
            sum_step(settings, state, rows.rewards[t])
            t += 1
