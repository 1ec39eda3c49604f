"""One step of each policy-evaluation method, and the loops that feed them samples.

All share the eligibility trace z and the difference v = features - gamma * next features, so
that the TD error of weights w is reward - v . w. Vectors are padded (see `vectors`).
"""

from typing import Any, NamedTuple

import numpy as np

from rankone.kernels import inverse, tiled
from rankone.kernels.bands import BAND
from rankone.kernels.inverse import NO_FLOOR, Inverse
from rankone.kernels.jit import Array, Matrix, Vector, kernel, routine
from rankone.kernels.lanes import LANES, TILE, load, load_part, splat, store, total
from rankone.kernels.vectors import LARGEST, axpy, dot, fill, magnitude

DONE, BAD_SAMPLE, DIVERGED = 0, 1, 2
INFLATION = 1e8  # The most that the inverse may be, times the square of a feature.


class Settings(NamedTuple):
    size: int
    gamma: float
    lam: float
    ridge: float
    action_values: bool
    forgetting: float = 1.0
    step_size: float = 0.0  # Zero lets TD choose.
    descents: int = 0


class Rows(NamedTuple):
    """Consecutive steps. A row of features may be longer than `Settings.size`."""

    features: Matrix
    rewards: Vector
    next_features: Matrix
    terminated: Array
    truncated: Array
    ratios: Vector


class Sample(NamedTuple):
    features: Vector
    difference: Vector
    trace: Vector


class Sums(NamedTuple):
    """`summing.Sums`, as pickles from version 0.1.0 name it and hold it."""

    sample: Sample
    matrix: Matrix
    vector: Vector
    traces: Matrix
    differences: Matrix
    waiting: Array


class Recursive(NamedTuple):
    sample: Sample
    weights: Vector
    inverse: Inverse
    skipped: Array  # (1,)
    countdown: Array  # (1,): steps until it is examined for collinear features.
    growth: Vector  # (1,): of the inverse, by forgetting, since it was last examined.
    peak: Vector  # (1,): the largest squared length of the features.


class Incremental(NamedTuple):
    sample: Sample
    weights: Vector
    columns: Matrix  # A^T
    residual: Vector  # b - A w


class Gradient(NamedTuple):
    sample: Sample
    weights: Vector
    steps: Vector  # (1,)
    peak: Vector  # (1,): the largest |z| |features|.


@kernel
def factors(settings: Settings, terminated: bool, ratio: float) -> tuple[float, float, float]:
    """(carry, weight, discount): z <- carry * z + weight * now, and v = now - discount * then."""
    weight = 1.0 if settings.action_values else ratio  # An action's value presumes the action.
    return settings.gamma * settings.lam * ratio, weight, 0.0 if terminated else settings.gamma


@kernel
def observe(
    settings: Settings, sample: Sample, pair: Any, at: int, terminated: bool, ratio: float
) -> None:
    """Take in the features that start at flat index `at` of each of the `pair`."""
    carry, weight, discount = factors(settings, terminated, ratio)
    for i in range(0, len(sample.trace), LANES):
        now = load_part(pair[0], at + i, settings.size - i)
        then = load_part(pair[1], at + i, settings.size - i)
        store(sample.features, i, now)
        store(sample.difference, i, now - discount * then)
        store(sample.trace, i, carry * load(sample.trace, i) + weight * now)


@kernel
def tile_index(i: Any, j: Any, width: int) -> Any:
    """Where a `Tiled` matrix that is not symmetric keeps the entry in row i and column j."""
    return (i - i % BAND) * width + (j - j % TILE) * BAND + i % BAND * TILE + j % TILE


@routine
def _restrain(settings: Settings, state: Recursive) -> None:
    """Add ridge, centred on the present weights, wherever the inverse is dangerously large.

    Forgetting makes it grow in directions that nothing excites. With collinear features and a
    tiny ridge it stays large, and its rounding errors swamp the directions that matter.
    """
    matrix, unit, limit = state.inverse.matrix, state.sample.difference, np.inf
    if settings.forgetting < 1.0:
        limit = max(1.0 / settings.ridge, INFLATION / state.peak[0] if state.peak[0] else 0.0)
    for i in range(settings.size):
        at = tile_index(i, i, len(unit))
        diagonal = matrix.scale[0] * (matrix.tiles[at] + matrix.left[i] * matrix.right[i])
        ceiling = limit
        if state.countdown[0] <= 0:
            ceiling = min(limit, INFLATION / state.sample.features[i] ** 2)
        if abs(diagonal) > ceiling:
            fill(unit, 0.0)
            unit[i] = 8.0 / np.sqrt(ceiling)
            inverse.update(state.inverse, unit, unit, NO_FLOOR)
    state.growth[0] = 1.0
    if state.countdown[0] <= 0:
        state.countdown[0] = 2 * settings.size


@kernel
def recursive_step(settings: Settings, state: Recursive, reward: float) -> bool:
    """A <- forgetting * A + z v^T, and w <- w + A^-1 z * error (Xu, He and Hu 2002)."""
    sample = state.sample
    if settings.forgetting < 1.0:
        tiled.rescale(state.inverse.matrix, 1.0 / settings.forgetting)
        state.growth[0] /= settings.forgetting
        state.peak[0] = max(state.peak[0], dot(sample.features, sample.features))
    error = reward - dot(sample.difference, state.weights)
    if inverse.update(state.inverse, sample.trace, sample.difference, NO_FLOOR).applied:
        axpy(error, state.inverse.gain, state.weights)
    else:
        state.skipped[0] += 1
    state.countdown[0] -= 1
    if state.growth[0] > 2.0 or state.countdown[0] <= 0:
        _restrain(settings, state)
    return True


@kernel
def incremental_step(settings: Settings, state: Incremental, reward: float) -> bool:
    """iLSTD (Geramifard, Bowling and Sutton 2006): descend where b - A w is largest.

    Each descent is divided by the 1-norm of its column of A, so it needs no tuning to the data.
    """
    sample, residual = state.sample, state.residual
    axpy(reward - dot(sample.difference, state.weights), sample.trace, residual)
    for j in range(settings.size):
        if sample.difference[j] != 0.0:
            axpy(sample.difference[j], sample.trace, state.columns[j])
    fill(sample.features, 1.0)
    for _ in range(settings.descents):
        best = 0
        for j in range(1, settings.size):
            best = j if abs(residual[j]) > abs(residual[best]) else best
        norm = magnitude(state.columns[best], sample.features)
        step = settings.step_size * residual[best] / norm if norm != 0.0 else 0.0
        if not abs(step) < LARGEST:
            return False
        state.weights[best] += step
        axpy(-step, state.columns[best], residual)
    return True


@kernel
def gradient_step(settings: Settings, state: Gradient, reward: float) -> bool:
    """TD(lambda) (Sutton 1988): w <- w + step size * error * z."""
    sample, step_size = state.sample, settings.step_size
    if step_size == 0.0:
        length = np.sqrt(dot(sample.trace, sample.trace))
        peak = max(state.peak[0], length * np.sqrt(dot(sample.features, sample.features)))
        age = state.steps[0] / (20.0 * settings.size)
        step_size = 1.0 / (peak * np.sqrt(1.0 + age)) if peak > 0.0 else 0.0
        state.peak[0] = peak
    step = step_size * (reward - dot(sample.difference, state.weights))
    if not abs(step) * np.sqrt(dot(sample.trace, sample.trace)) < LARGEST:
        return False
    axpy(step, sample.trace, state.weights)
    state.steps[0] += 1.0
    return True


learn: Any = None  # One of the steps above; `bind` supplies it.


def learn_rows(settings: Settings, state: Any, rows: Rows) -> int:
    """Learn from each row in turn. Returns DONE, or DIVERGED at the first step that fails."""
    pair, width = (rows.features, rows.next_features), rows.features.shape[1]
    for t in range(len(rows.rewards)):
        observe(settings, state.sample, pair, t * width, rows.terminated[t], rows.ratios[t])
        if not learn(settings, state, rows.rewards[t]):
            return DIVERGED
        if rows.terminated[t] or rows.truncated[t]:
            fill(state.sample.trace, 0.0)
    return DONE


def learn_one(
    settings: Settings,
    state: Any,
    features: Vector,
    reward: float,
    next_features: Vector,
    terminated: bool,
    truncated: bool,
    ratio: float,
) -> int:
    """Learn from one step, unless a number in it is out of range: that returns BAD_SAMPLE."""
    squares = splat(0.0)
    for i in range(0, settings.size, LANES):
        now = load_part(features, i, settings.size - i)
        then = load_part(next_features, i, settings.size - i)
        squares += now * now + then * then
    if not (total(squares) + reward * reward <= LARGEST**2 and 0.0 <= ratio <= LARGEST):
        return BAD_SAMPLE
    observe(settings, state.sample, (features, next_features), 0, terminated, ratio)
    if not learn(settings, state, reward):
        return DIVERGED
    if terminated or truncated:
        fill(state.sample.trace, 0.0)
    return DONE


def learn_custom(gamma: float, weights: Vector, memory: Matrix, rows: Rows) -> None:
    """Hand each row to a user's update, which `bind` supplies as `learn`."""
    for t in range(len(rows.rewards)):
        now, then = rows.features[t], rows.next_features[t]
        discount = 0.0 if rows.terminated[t] else gamma
        learn(weights, memory, now, rows.rewards[t], then, discount, rows.ratios[t])


def scan(decay: float, ends: Array, trace: Vector, rows: Matrix) -> None:
    """rows[t] <- trace <- decay * trace + rows[t]. The trace is cleared after each of `ends`."""
    for t in range(len(rows)):
        for i in range(len(trace)):
            rows[t, i] += decay * trace[i]
            trace[i] = 0.0 if ends[t] else rows[t, i]
