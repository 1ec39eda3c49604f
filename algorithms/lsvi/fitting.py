"""Fitting the model: afresh while the memory fills, and from then on recursively."""

import numpy as np

from rankone.algorithms.lsvi.dictionary import Fit, Search, Steps, monomials, values_of, with_bumps
from rankone.algorithms.lsvi.experience import Experience, same_axes
from rankone.environments.spaces import Actions
from rankone.kernels import tiled
from rankone.kernels.batch import mapped
from rankone.kernels.jit import Array, Matrix
from rankone.kernels.lsvi.model import predict_rows
from rankone.kernels.lsvi.state import MAX_TERMS, STEPS, DynaLSVIState, Model, Plan, Recursion

_FEW_TERMS = 12  # For each output, before bumps are tried.
_ROUGH = 1e-4  # The share of its variance that an output may miss, before they are.
_EXACT = 1e-8
_REWEIGHTINGS, _LEAST_WEIGHT = 2, 0.03


def _fit_each(
    data: Experience, steps: Steps, targets: Matrix, robust: bool = False, bumps: bool = True
) -> list[Fit]:
    """A fit for each row of `targets`: a few monomials if they will do, and else a wider search.

    A `robust` one gives less weight to steps that it misses by far, such as collisions.
    """
    count, plain = len(steps.states), monomials(data)
    most = max(1, min(MAX_TERMS // (len(data.low) + 2), 20 * len(data.low), count * 2 // 3))
    trust = np.ones(count)
    for _ in range(1 + robust * _REWEIGHTINGS):
        search = Search(plain, steps, trust)
        fits = [search.fit(target, min(most, _FEW_TERMS)) for target in targets]
        rough = [o for o, fit in enumerate(fits) if fit.misses.mean() > _ROUGH]
        if not rough:
            return fits
        if robust:
            miss = np.sum([fit.misses for fit in fits], axis=0)
            weights = 1 / (1 + miss / (4 * np.median(miss) + _ROUGH))
            trust = np.sqrt(np.maximum(weights, _LEAST_WEIGHT))
    misses = np.sum([fits[o].misses for o in rough], axis=0)
    search = Search(with_bumps(plain, data, steps.states, misses) if bumps else plain, steps, trust)
    for o in rough:
        fits[o] = search.fit(targets[o], most)
    return fits


def _add(model: Model, fits: dict[int, Fit]) -> None:
    """Append the terms of these outputs' fits to `model`, each once."""
    slots: dict[bytes, int] = {}
    terms, first = model.terms, int(model.terms.count[0])
    for output, fit in fits.items():
        size, keys = len(fit.terms.gain), np.column_stack(fit.terms[3:])
        places = [first + slots.setdefault(key.tobytes(), len(slots)) for key in keys]
        terms.middle[:size], terms.gain[:size] = fit.terms.middle, fit.terms.gain
        terms.factors[places], terms.local[places] = fit.terms.factors, fit.terms.local
        terms.centres[places, :size] = fit.terms.centres
        terms.sharpness[places, :size] = fit.terms.sharpness
        model.weights[places, output] = fit.weights
    terms.count[0] += len(slots)


def _moves(plan: Plan, data: Experience) -> Array:
    """Which steps show the dynamics: if there are enough, those that no bound or ending cut short."""
    size = len(data.low)
    cut = (data.arrivals <= plan.axes.floor[:size]) | (data.arrivals >= plan.axes.ceiling[:size])
    moved = ~data.stalled | data.stalled.all()
    tried = moved & ~data.ended & ~cut[:, ~data.whole].any(axis=1), moved & ~data.ended, moved
    return np.asarray(next(rows for rows in tried if 2 * rows.sum() >= moved.sum()))


def _refit(plan: Plan, space: Actions, data: Experience, moves: Array) -> None:
    model, size, ordinary = plan.model, len(data.low), data.ordinary
    moving, every = (
        Steps(plan.axes, space, data.states[r], data.actions[r]) for r in (moves, ordinary)
    )
    # A flag usually says something of where a step arrives, so it is predicted from there.
    is_late, changes = data.whole & ~data.whole.all(), data.changes[moves].T
    early, late = np.flatnonzero(~is_late).tolist(), np.flatnonzero(is_late).tolist()
    fits = dict(zip(early, _fit_each(data, moving, changes[early], robust=True), strict=True))
    fits[size] = _fit_each(data, every, data.rewards[ordinary][None])[0]
    if data.stalled.any():
        stalls = _fit_each(data, every, 1.0 * data.stalled[ordinary][None], bumps=False)[0]
        # Stalls that monomials cannot explain are left to the planner, as obstacles.
        if stalls.misses.mean() < 0.5:
            fits[size + 1] = stalls
    model.weights[:], model.terms.count[0] = 0.0, 0
    _add(model, fits)
    model.early[0] = model.terms.count[0]
    if late:
        ahead = moving.states.copy()
        ahead[:, early] += (changes[early] - [fits[o].residuals for o in early]).T
        found = _fit_each(data, moving._replace(states=ahead), changes[late])
        _add(model, dict(zip(late, found, strict=True)))


def _settle(
    model: Model, steps: Steps, targets: Matrix, moves: Array, recursion: Recursion
) -> None:
    """Start recursive least squares on all of the model's terms, from its present weights."""
    count, outputs = int(model.terms.count[0]), targets.shape[1]
    features = values_of(model.terms, steps, "states")[:count, : len(targets)]
    ridge = np.diag(np.where(model.terms.local[:count], 0.1, 1e-4))
    inverse = np.linalg.inv(features @ features.T + ridge)
    tiles = tiled.from_dense((inverse + inverse.T) / 2, symmetric=True).tiles
    matrix = recursion.inverse.matrix
    matrix.tiles[: len(tiles)], matrix.left[:], matrix.right[:] = tiles, 0.0, 0.0
    residuals = targets - features.T @ model.weights[:count, :outputs]
    residuals[~moves, :-2] = 0.0
    recursion.weights[:], recursion.settled[0] = model.weights, True
    recursion.weights[:count, :outputs] += inverse @ (features @ residuals)


def _still_fits(old: Plan, new: Plan, data: Experience) -> bool:
    """Whether the old model's terms are on the same axes, and cover the box nearly as well."""
    size, terms = len(data.low), old.model.terms
    edges = (np.array([data.low, data.high]) - terms.middle[:size]) * terms.gain[:size]
    return same_axes(old.axes, new.axes) and bool(np.abs(edges).max() < 1.5)


def _noise(errors: Matrix) -> Matrix:
    """The covariance of `errors`, cut off by their median: a few collisions are not noise."""
    limits = 3.7 * np.median(np.abs(errors), axis=0)
    errors = np.clip(errors, -limits, limits)
    return np.asarray(errors.T @ errors / len(errors))


def update(
    state: DynaLSVIState, plan: Plan, space: Actions, data: Experience
) -> tuple[Recursion, Matrix]:
    """Bring the model of `plan` up to date. Returns the recursion to go on with, and the residuals."""
    model, size, recursion = plan.model, len(data.low), state.recursion
    moves, ordinary = _moves(plan, data), data.ordinary
    targets = np.column_stack([data.changes, data.rewards, data.stalled])
    if recursion.settled[0] and _still_fits(state.exploring, plan, data):
        model.weights[:] = recursion.weights
    else:
        _refit(plan, space, data, moves)
        recursion = recursion._replace(settled=np.zeros(1, bool))
        # Whole numbers need late terms or their own reading of stalls, so they are always refitted.
        if state.memory.steps[0] >= STEPS and not data.whole.any():
            recursion = mapped(np.copy, recursion)
            steps = Steps(plan.axes, space, data.states[ordinary], data.actions[ordinary])
            _settle(model, steps, targets[ordinary], moves[ordinary], recursion)
    paid = data.rewards[ordinary]
    idle = data.rewards[data.stalled].max() if data.stalled.any() else paid.max()
    model.reward_range[:] = paid.min() - 3 * np.ptp(paid), paid.max(), idle
    residuals = targets - predict_rows(
        plan.axes, model, space.components, data.states, data.actions
    )
    # A reward that is fitted exactly can be trusted beyond the best that has been seen.
    if residuals[ordinary, size].var() <= _EXACT * paid.var():
        model.reward_range[1] += np.ptp(paid)
    model.noise[:size, :size] = _noise(residuals[moves, :size])
    return recursion, residuals
