"""The terms that a model may use, and the search among them."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from rankone.algorithms.lsvi import actions as action_sets
from rankone.algorithms.lsvi.buffers import borrow
from rankone.algorithms.lsvi.experience import Experience
from rankone.environments.spaces import Actions
from rankone.kernels.jit import Array, Matrix, Vector
from rankone.kernels.lanes import padded
from rankone.kernels.lsvi.blocks import BLOCK
from rankone.kernels.lsvi.model import evaluate_terms
from rankone.kernels.lsvi.selection import Columns, Dictionary, select, spread_out
from rankone.kernels.lsvi.state import FACTORS, MAX_TERMS, Axes, Terms

# What a term must explain to be chosen, in noise variances: a monomial by its degree, and a bump.
_PRICES, _BUMP_PRICE = np.array([0.0, 1.0, 5.0, 9.0, 12.0, 15.0]), 10.0
_SCATTERED_BUMPS = 96
_ALONG_AXIS, _ROUND_PEAK = np.linspace(-1.0, 1.0, 7), np.array([1.5, 3.0, 6.0, 12.0])


class Steps(NamedTuple):
    """The inputs of a regression."""

    axes: Axes
    space: Actions
    states: Matrix
    actions: Matrix


class Fit(NamedTuple):
    """One output's regression."""

    terms: Terms
    weights: Vector
    residuals: Vector
    misses: Vector  # The squared residuals, over the target's variance.


@functools.cache
def _monomial_rows(angles: tuple[bool, ...]) -> Array:
    """Input rows of each monomial up to degree 3. An angle itself appears only alone or squared."""
    size = len(angles)
    plain = [1 + k for k in range(size) if not angles[k]]
    rows = [0, *plain, *range(1 + size, 1 + size + 2 * sum(angles))]
    alone = [(0, other, 1 + k) for k in range(size) if angles[k] for other in (0, 1 + k)]
    found = [*itertools.combinations_with_replacement(rows, 3), *alone]
    return np.pad(found, ((0, 0), (0, FACTORS - 3)))


def monomials(data: Experience) -> Terms:
    """The state's monomials, in coordinates that run from -1 to 1 over the box."""
    factors = _monomial_rows(tuple(data.angles.tolist()))
    frame = (data.low + data.high) / 2, 2 / (data.high - data.low)
    none = np.zeros((len(factors), len(data.low)))
    return Terms(
        np.array([len(factors)]), *frame, factors, np.zeros(len(factors), bool), none, none
    )


def with_bumps(plain: Terms, data: Experience, states: Matrix, misses: Vector) -> Terms:
    """`plain`, and bumps: along each axis, round the best reward, and where `misses` are large."""
    size, scaled = len(data.low), (states - plain.middle) * plain.gain
    best = data.states[data.ordinary][data.rewards[data.ordinary].argmax()]
    centres, sharpness = [plain.centres], [plain.sharpness]
    for axis in np.eye(size)[~data.whole | (plain.gain < 2)]:
        centres.append(np.outer(_ALONG_AXIS, axis))
        sharpness.append(np.tile(1.2 * axis, (len(_ALONG_AXIS), 1)))
    for axis in [*np.eye(size)[~data.whole], np.ones(size)]:
        centres.append(np.tile((best - plain.middle) * plain.gain, (len(_ROUND_PEAK), 1)))
        sharpness.append(np.outer(_ROUND_PEAK, axis))
    weights = np.minimum(misses / misses.mean(), 1.0) + 0.1
    count = min(_SCATTERED_BUMPS, len(states) // 2)
    rows, distances = spread_out(scaled.T.copy(), data.angles, weights, count)
    radii = np.clip(2.5 * distances[distances > 0], 0.12, 2.0)
    centres.append(scaled[rows[distances > 0]])
    sharpness.append(np.outer(1 / radii, np.ones(size)))
    count = sum(map(len, centres))
    factors = np.zeros((count, FACTORS), np.int64)
    factors[: len(plain.factors)] = plain.factors
    bumps = (
        np.arange(count) >= len(plain.factors),
        np.concatenate(centres),
        np.concatenate(sharpness),
    )
    return Terms(np.array([count]), plain.middle, plain.gain, factors, *bumps)


def values_of(terms: Terms, steps: Steps, buffer: str) -> Matrix:
    """Each term at each step, padded with zeros both ways, in the borrowed `buffer`."""
    count = int(terms.count[0])
    out = borrow(buffer, (padded(count), -(-len(steps.states) // BLOCK) * BLOCK))
    out[count:] = 0.0
    evaluate_terms(steps.axes, terms, steps.space.components, steps.states, steps.actions, out)
    return out


class Search:
    """State `terms` times action features. Each step's error is multiplied by its `trust`.

    A thread has one search at a time, because they share buffers.
    """

    def __init__(self, terms: Terms, steps: Steps, trust: Vector) -> None:
        size = int(steps.axes.count[0])
        first = 1 + size + 2 * int(np.count_nonzero(steps.axes.turn[:size]))
        self._terms, self._trust = terms, trust
        self._pairs = pairs = np.array(action_sets.factors(steps.space, first))
        factors, flat = np.zeros((len(pairs), FACTORS), np.int64), np.zeros(len(pairs), bool)
        factors[:, 3:] = pairs
        alone = terms._replace(count=np.array([len(pairs)]), factors=factors, local=flat)
        states, kinds = values_of(terms, steps, "states"), values_of(alone, steps, "actions")
        kinds = kinds[: len(pairs)]
        kinds[:, : len(trust)] *= trust

        degrees, local = np.zeros(len(states), int), np.zeros(len(states), bool)
        degrees[: len(terms.local)] = (terms.factors > 0).sum(axis=1)
        local[: len(terms.local)] = terms.local
        order = (pairs > 0).sum(axis=1)
        prices = np.where(local[:, None], _BUMP_PRICE + order, _PRICES[degrees[:, None] + order])
        squares = np.square(states, out=borrow("squares", states.shape)) @ (kinds**2).T
        self._book = Dictionary(
            states, kinds, squares.ravel(), prices.ravel(), local.repeat(len(pairs))
        )
        room = (borrow(name, (MAX_TERMS, prices.size)) for name in ("gram", "factor"))
        self._columns = Columns(np.full(prices.size, -1), *room)

    def fit(self, target: Vector, most: int) -> Fit:
        """Up to `most` terms that explain `target`. A search has room for `MAX_TERMS` in all."""
        book, trust, steps = self._book, self._trust, len(target)
        mean = target[0] + (target - target[0]) @ trust**2 / (trust @ trust)
        scaled = np.zeros(book.states.shape[1])
        scaled[:steps] = trust * (target - mean)
        spread = np.sqrt(scaled @ scaled / steps)
        scaled /= spread if spread > 1e-12 * abs(mean) else np.inf
        chosen = select(book, self._columns, scaled, steps, most)
        state, action = np.divmod(chosen, len(self._pairs))
        features = book.states[state] * book.actions[action]
        gram = self._columns.gram[self._columns.slots[chosen][:, None], chosen]
        precision = np.diag(np.where(book.local[chosen], 1.0, 0.05) * (chosen > 0))
        overlap, variance = features @ scaled, 0.0
        for _ in range(2):  # The ridge is the noise's variance over each weight's.
            weights = np.linalg.solve(gram + (variance + 1e-9) * precision, overlap)
            residuals = scaled - weights @ features
            variance = float(residuals @ residuals) / max(1, steps - len(chosen))
        kept = (np.abs(weights) > 1e-7) | (chosen == 0)  # Later terms can make one needless.
        weights = spread * weights[kept] + mean * (chosen[kept] == 0)
        fields = [field[state[kept]] for field in self._terms[3:]]
        fields[0][:, 3:] = self._pairs[action[kept]]
        terms = Terms(np.array([len(weights)]), self._terms.middle, self._terms.gain, *fields)
        residuals = spread * residuals[:steps] / trust
        return Fit(terms, weights, residuals, residuals**2 / (target.var() or 1.0))
