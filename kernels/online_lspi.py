"""Online LSPI (Zhang, Deng, Zhao and Hong; Algorithms 1 and 2), in recursive form.

Q(s, a) = weights . (action_features[a] (x) features(s)). The evaluator follows the present
policy's Q at every step, and every `interval` steps the policy becomes greedy in it.

    LSTD-Q   (A - gamma B) weights = b, kept solved by Sherman-Morrison
    LSPE-Q   weights += step_size * (A^-1 (gamma B weights + b) - weights)
"""

from typing import NamedTuple

import numpy as np

from rankone.kernels import baseline, epsilon_greedy, inverse, learner, tiled
from rankone.kernels.baseline import Baseline
from rankone.kernels.epsilon_greedy import Chooser
from rankone.kernels.inverse import NO_FLOOR, Inverse
from rankone.kernels.jit import Array, Fixed, Matrix, Vector, Wide, kernel
from rankone.kernels.lanes import TILE, padded
from rankone.kernels.learner import Step, implements
from rankone.kernels.vectors import axpy, combine, copy, dot, fill, outer

# Actions with the same history are worth the same but for rounding, which differs between devices.
_SLACK = 1e-11


class Settings(NamedTuple):
    gamma: float
    ridge: float
    interval: int
    step_size: float
    epsilon: float
    epsilon_floor: float
    epsilon_steps: float
    hold: int


class Evaluator(NamedTuple):
    system: Inverse  # LSTD-Q: of A - gamma B. LSPE-Q keeps B itself here,
    gram: Inverse  # the inverse of A here,
    returns: Wide  # and b here.
    weights: Wide
    unit: Wide  # What the weights (LSTD-Q) or b (LSPE-Q) would be if every reward were 1.


class OnlineLSPIState(NamedTuple):
    evaluator: Evaluator
    chooser: Chooser
    baseline: Baseline
    action_features: Fixed  # A row for each candidate.
    size: Fixed  # (1,) The number of state features.
    policy: Wide  # The weights that actions are greedy in,
    policy_worth: Vector  # (1,) and what the baseline added to values when they were set.
    pair: Wide  # Scratch: features of a state and an action,
    next_pair: Wide  # and of the next.


def initial(size: int, candidates: Matrix, action_features: Matrix, lspe: bool) -> OnlineLSPIState:
    """One run's state, but for the prior, which `set_prior` gives."""
    total = size * action_features.shape[1]
    vector, roomy = np.zeros(padded(total)), np.zeros(padded(total) + TILE)
    system = inverse.holding(tiled.identity(total, 0.0))
    gram = inverse.holding(tiled.identity(total * lspe, 0.0, symmetric=True))
    evaluator = Evaluator(system, gram, vector, vector, vector)
    parts = evaluator, epsilon_greedy.initial(candidates), baseline.initial()
    return OnlineLSPIState(
        *parts, action_features, np.full(1, size), roomy, np.zeros(1), roomy, roomy
    )


def set_prior(batch: OnlineLSPIState, settings: Settings) -> None:
    """Start A at ridge * I."""
    evaluator = batch.evaluator
    inverted = evaluator.gram if evaluator.gram.gain.size else evaluator.system
    inverted.matrix.shift[:, 0] = 1 / settings.ridge


@kernel
def _action_values(state: OnlineLSPIState, features: Vector, out: Vector) -> None:
    out[:] = 0.0
    for k in range(state.action_features.shape[1]):
        block = dot(features, state.policy[k * state.size[0] :])
        for i in range(len(out)):
            out[i] += state.action_features[i, k] * block


@kernel
def _lstd(evaluator: Evaluator, pair: Vector, reward: float, change: Vector) -> None:
    inverse.update(evaluator.system, pair, change, NO_FLOOR, tiled.SPARSE)
    axpy(reward - dot(change, evaluator.weights), evaluator.system.gain, evaluator.weights)
    axpy(1.0 - dot(change, evaluator.unit), evaluator.system.gain, evaluator.unit)


@kernel
def _lspe(
    evaluator: Evaluator, settings: Settings, pair: Vector, reward: float, next_pair: Vector
) -> None:
    weights, gram, target = evaluator.weights, evaluator.gram, evaluator.system.gain
    tiled.products(evaluator.system.matrix, weights, weights, target, evaluator.system.row)
    tiled.add_outer(evaluator.system.matrix, 1.0, pair, next_pair)
    axpy(dot(next_pair, weights), pair, target)
    axpy(reward, pair, evaluator.returns)
    axpy(1.0, pair, evaluator.unit)
    combine(settings.gamma, target, 1.0, evaluator.returns, target)
    inverse.update_symmetric(gram, pair, 1.0)
    tiled.symmetric_product(gram.matrix, target, gram.gain, gram.row)
    tiled.add_nothing(gram.matrix)
    combine(1.0 - settings.step_size, weights, settings.step_size, gram.gain, weights)


@implements(learner.update, OnlineLSPIState)
def update(
    state: OnlineLSPIState,
    settings: Settings,
    actions: Array,
    step: Step,
    reward: float,
    terminated: bool,
) -> bool:
    evaluator, size, lspe = state.evaluator, state.size[0], len(state.evaluator.gram.gain) > 0
    was_blank = baseline.is_blank(state.baseline)
    rise = baseline.follow(state.baseline, reward, terminated, settings.gamma)
    if rise:
        axpy(-rise, evaluator.unit, evaluator.returns if lspe else evaluator.weights)
        if lspe and was_blank:
            fill(evaluator.weights, 0.0)
    reward -= state.baseline.level[0]

    taken = epsilon_greedy.nearest(state.chooser, actions, step.action)
    _action_values(state, step.next_features, step.values)
    following = epsilon_greedy.best(step.values, step.stream, True, _SLACK)
    outer(state.action_features[taken], step.features[:size], state.pair)
    outer(state.action_features[following], step.next_features[:size], state.next_pair)
    pair, next_pair = state.pair[:-TILE], state.next_pair[:-TILE]
    if lspe:
        _lspe(evaluator, settings, pair, reward, next_pair)
    else:
        combine(1.0, pair, -settings.gamma, next_pair, next_pair)
        _lstd(evaluator, pair, reward, next_pair)
    if not dot(evaluator.weights, evaluator.weights) < 1e280:
        return False

    state.chooser.clock[0] += 1.0
    if int(state.chooser.clock[0]) % settings.interval == 0:
        copy(evaluator.weights, state.policy[:-TILE])
        state.policy_worth[0] = baseline.worth(state.baseline, settings.gamma)
    return True


@implements(learner.act, OnlineLSPIState)
def act(
    state: OnlineLSPIState, settings: Settings, actions: Array, step: Step, exploring: bool
) -> None:
    if not (exploring and epsilon_greedy.explores(state.chooser, settings, step)):
        _action_values(state, step.features, step.values)
        epsilon_greedy.exploit(state.chooser, step, exploring, _SLACK)


learner.has_no_traces(OnlineLSPIState)


@implements(learner.value, OnlineLSPIState)
def value(state: OnlineLSPIState, settings: Settings, actions: Array, step: Step) -> float:
    _action_values(state, step.features, step.values)
    return float(
        step.values[epsilon_greedy.best(step.values, step.stream, False)] + state.policy_worth[0]
    )
