"""The quadratic part of the value: linear feedback about the best point to rest at.

A grid is too coarse for fine control. So the model is made linear and the reward quadratic near
that point, Riccati's equation gives the feedback and its value, and trials in the whole model say
how far out that value holds.
"""

import contextlib
import functools

import numpy as np

from rankone.algorithms.lsvi.experience import Experience, wrapped
from rankone.kernels.actions import HEADING, REAL
from rankone.kernels.jit import Array, Matrix, Vector
from rankone.kernels.lsvi.blocks import BLOCK
from rankone.kernels.lsvi.model import predict_rows
from rankone.kernels.lsvi.state import Plan
from rankone.kernels.lsvi.trials import try_feedback

LONGEST_TRIAL = 500
_PROBES, _MOVES, _TRIAL_STEPS = 64, 4, 60
_NEAR = 0.04  # The share of the box over which the model is made linear.
_TOLERANCE = 0.25  # By how much the true cost may exceed the quadratic's.


@functools.cache
def _probes(size: int) -> tuple[Matrix, Matrix, Matrix]:
    """Points round the origin, and the maps from values there to a linear and a quadratic form."""
    half = np.random.default_rng(0).uniform(-1, 1, (_PROBES, size))
    points = np.column_stack([np.concatenate([half, -half]), np.ones(2 * _PROBES)])
    products = (points[:, :, None] * points[:, None]).reshape(len(points), -1)
    return points[:, :-1], np.linalg.pinv(points), np.linalg.pinv(products, 1e-9)


@functools.cache
def _draws(size: int) -> Array:
    return np.random.default_rng(0).standard_normal((LONGEST_TRIAL, size, BLOCK))


def shocks_for(plan: Plan, steps: int) -> Array:
    """The model's noise for a block of trials. It is made from the same draws each time."""
    size = int(plan.axes.count[0])
    values, vectors = np.linalg.eigh(plan.model.noise[:size, :size])
    return np.asarray((vectors * np.sqrt(np.abs(values))) @ _draws(size)[:steps])


def riccati(a: Matrix, b: Matrix, cost: Matrix) -> tuple[Matrix, Array]:
    """The least sum of [x; u] . cost [x; u] for x' = a x + b u, as x . P x, and the gain for it.

    It uses the doubling algorithm, whose ten turns look 1,024 steps ahead.
    """
    size = len(a)
    q, cross, r = cost[:size, :size], cost[size:, :size], cost[size:, size:]
    shift = np.linalg.solve(r, cross)
    step, reach, total = a - b @ shift, b @ np.linalg.solve(r, b.T), q - cross.T @ shift
    identity = np.eye(size)
    for _ in range(10):  # On matrices this small, `dot` takes half the time of `@`.
        inverse = np.linalg.inv(identity + reach.dot(total))
        ahead = step.dot(inverse)
        total = total + step.T.dot(total).dot(inverse).dot(step)
        step, reach = ahead.dot(step), reach + ahead.dot(reach).dot(step.T)
    return total, -np.linalg.solve(r + b.T @ total @ b, cross + b.T @ total @ a)


def _local_model(
    plan: Plan, parts: Array, data: Experience, units: Vector
) -> tuple[Matrix, Matrix]:
    """The model near the resting point, for z = (state, action, 1), in `units` about that point.

    Returns the matrix that takes z to the change of state, and the quadratic form of the reward.
    """
    size, count = len(data.low), len(units)
    points, to_linear, to_quadratic = _probes(count)
    tried = np.concatenate([plan.rest.centre[:size], plan.rest.action]) + units * points
    states, actions = wrapped(tried[:, :size], data.angles), tried[:, size:]
    stepped = np.clip(np.rint(actions), parts["low"], parts["high"])
    actions = np.ascontiguousarray(np.where(parts["kind"] == REAL, actions, stepped))
    free = plan.model._replace(reward_range=np.array([-1e300, 1e300, 1e300]))
    outputs = predict_rows(plan.axes, free, parts, states, actions)
    reward = to_quadratic @ (outputs[:, size] - outputs[0, size])
    return (to_linear @ outputs[:, :size] / units[:size]).T, reward.reshape(count + 1, -1)


def _convex(cost: Matrix, reach: Vector, away: Vector) -> Matrix:
    """`cost`, made convex, with a slight pull toward -`away` on the scale of `reach`.

    The pull gives a task that pays only for survival something to aim at.
    """
    values, vectors = np.linalg.eigh(cost[:-1, :-1])
    pull = (1e-6 * values.max() * reach.max() ** 2 if values.max() > 1e-9 else 0.01) / reach**2
    cost[:-1, :-1] = (vectors * np.abs(values)) @ vectors.T + np.diag(pull)
    cost[-1, :-1] = cost[:-1, -1] = cost[-1, :-1] + pull * away
    return cost


def _solve(plan: Plan, parts: Array, data: Experience, home: Vector, stake: float) -> bool:
    """Set the feedback, and move the resting point to where that leads. Says if it barely moved."""
    rest, size, width = plan.rest, len(data.low), data.high - data.low
    units = np.append(_NEAR * width, np.where(parts["kind"] == REAL, 0.3, 1.0) * parts["scale"])
    count, (linear, reward) = len(units), _local_model(plan, parts, data, units)
    away = np.append(wrapped(rest.centre[:size] - home, data.angles), rest.action - parts["centre"])
    cost = _convex(-reward / stake, np.append(width, 4 * parts["scale"]) / units, away / units)

    order = [*range(size), count, *range(size, count)]  # The constant becomes part of the state.
    dynamics = np.eye(size + 1, count + 1)
    dynamics[:size] += linear[:, order]
    a, b, root = dynamics[:, : size + 1], dynamics[:, size + 1 :], np.sqrt(plan.grid.discount[0])
    total, gain = riccati(root * a, root * b, cost[order][:, order])
    closed = (a + b @ gain)[:size]
    if not np.isfinite(closed).all():
        raise np.linalg.LinAlgError("the cost has no bound")
    move = np.linalg.lstsq(np.eye(size) - closed[:, :size], closed[:, size], rcond=1e-9)[0]

    lengths, efforts = units[:size], units[size:]
    moved = wrapped(rest.centre[:size] + lengths * move, data.angles)
    action = rest.action + efforts * (gain @ np.append(move, 1.0))
    rest.centre[:size] = np.clip(moved, data.low, data.high)
    rest.action[:] = np.clip(action, parts["low"], parts["high"])
    rest.gain[:, :size] = efforts[:, None] * gain[:, :size] / lengths
    rest.curvature[:size, :size] = stake * total[:size, :size] / np.outer(lengths, lengths)
    return bool(np.abs(move).max() < 0.3)


def _depths(plan: Plan, data: Experience, states: Matrix) -> Vector:
    """How far below its peak the quadratic is, at `states`."""
    size = len(data.low)
    offsets = wrapped(states - plan.rest.centre[:size], data.angles)
    return np.asarray(((offsets @ plan.rest.curvature[:size, :size]) * offsets).sum(axis=1))


def _peak(plan: Plan, parts: Array, data: Experience) -> float:
    """The value of resting, in the model's noise. It is NaN if twice that noise ends an episode."""
    states = np.tile(plan.rest.centre[: len(data.low)], (BLOCK, 1))
    shocks, later = shocks_for(plan, _TRIAL_STEPS), plan.grid.discount[0] ** _TRIAL_STEPS
    if plan.grid.ends[0] and not try_feedback(plan, parts, states.copy(), 2 * shocks)[1].all():
        return np.nan
    returns = try_feedback(plan, parts, states, shocks)[0]
    return float((returns - later * _depths(plan, data, states)).mean() / (1 - later))


def _level(plan: Plan, parts: Array, data: Experience) -> float:
    """The depth out to which the feedback draws states in, at about the cost that is promised."""
    size, discount = len(data.low), plan.grid.discount[0]
    centre, later = plan.rest.centre[:size], discount**_TRIAL_STEPS
    offsets = wrapped(data.states[:: -(-len(data.states) // (BLOCK - 1))] - centre, data.angles)
    offsets = np.concatenate([0 * offsets[:1], *(offsets * s for s in (0.1, 0.25, 0.5, 1.0))])
    states = wrapped(centre + offsets, data.angles)
    before = _depths(plan, data, states)
    returns, going = try_feedback(plan, parts, states, np.zeros((_TRIAL_STEPS, size, BLOCK)))
    after = _depths(plan, data, states)
    # Actions that come in steps never settle, so small losses and a small orbit are allowed.
    slack = abs(returns[0] - (1 - later) * data.rewards[data.ordinary].max() / (1 - discount))
    orbit = plan.rest.curvature.diagonal()[:size] @ (_NEAR * (data.high - data.low)) ** 2
    losses = returns[0] - returns + later * np.maximum(after - orbit, 0.0)
    cheap = losses <= (1 + _TOLERANCE) * before + slack + 1e-12 * abs(returns[0])
    sound = (going > 0) & cheap & (after <= before + orbit)
    return float(2 * before.max() if sound.all() else before[~sound].min())


def find(plan: Plan, parts: Array, data: Experience, stake: float) -> None:
    """Set `plan.rest`. Its level is zero if there is no point to rest at."""
    rest, size, level = plan.rest, len(data.low), 0.0
    if not ((parts["kind"] == HEADING).any() or data.whole.any()):
        rewards = data.rewards[data.ordinary]
        best = data.states[data.ordinary][rewards == rewards.max()]
        home = best[0] + np.median(wrapped(best - best[0], data.angles), axis=0)
        rest.centre[:size], rest.action[:] = home, parts["centre"]
        # Riccati's equation has no solution where no feedback can hold the model still.
        with contextlib.suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            if any(_solve(plan, parts, data, home, stake) for _ in range(_MOVES)):
                rest.peak[0] = _peak(plan, parts, data)
                level = _level(plan, parts, data) if np.isfinite(rest.peak[0]) else 0.0
    rest.level[0] = level
    if not 0 < level < np.inf:
        for field in rest:
            field[:] = 0.0
