"""What a log can teach: whether its actions vary, and whether a policy stays among them."""

import numpy as np

from rankone.algorithms.transitions import Transitions
from rankone.kernels.jit import Array, Matrix

FEWEST_STEPS = 100  # A shorter log is not judged.
_LEAST_CONTINUOUS, _LEAST_DISCRETE = 0.05, 0.03
_FEW_VALUES = 20
ONE_ACTION = "the log has only one action, so no better policy can be learned from it"


def _standardised(values: Array) -> Matrix:
    """The columns that vary, with mean 0 and variance 1."""
    columns = values.reshape(len(values), -1).T.astype(np.float64, order="C")
    columns = columns[np.ptp(columns, axis=1) > 0]
    columns -= columns.mean(axis=1, keepdims=True)
    return np.asarray((columns / columns.std(axis=1, keepdims=True)).T)


def _sample(count: int, most: int) -> Array:
    """Up to `most` distinct rows, the same each time, in no rhythm that a log could share."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def _linear_remainder(inputs: Matrix, action: Array) -> float:
    """The variance that a linear controller, which may saturate, leaves in a standardised action."""
    free = (action.min() < action) & (action < action.max())
    if free.sum() < 10 * inputs.shape[1]:
        return 1.0
    fitted = inputs @ np.linalg.lstsq(inputs[free], action[free])[0]
    return float(np.mean((fitted.clip(action.min(), action.max()) - action) ** 2))


def _switching_remainder(inputs: Matrix, action: Array) -> float:
    """The same for a controller that switches between values at planes, by logistic regression."""
    if len(inputs) < 20 * inputs.shape[1]:
        return 1.0
    worst = 0.0
    for value in np.unique(action)[:-1]:
        above, weights = action > value, np.zeros(inputs.shape[1])
        for _ in range(15):
            chances = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
            curvature = inputs.T * (chances * (1 - chances)) @ inputs + 1e-6 * np.eye(len(weights))
            weights += np.linalg.solve(curvature, inputs.T @ (above - chances))
        worst = max(worst, np.mean((inputs @ weights > 0) != above) / above.var())
    return worst


def _variation(data: Transitions, rows: Array, thorough: bool) -> tuple[float, bool]:
    """`action_variation` among `rows`, and whether the actions are discrete."""
    from scipy.spatial import KDTree

    states, actions = _standardised(data.observations[rows]), _standardised(data.actions[rows])
    if not actions.size:
        return 0.0, True
    discrete = all(len(np.unique(column)) <= _FEW_VALUES for column in actions.T)
    if not states.size:
        return 1.0, discrete
    inputs = np.column_stack([states, np.ones(len(rows))])
    remainder = _switching_remainder if discrete else _linear_remainder
    linear = np.mean([remainder(inputs, a) for a in actions.T]) if thorough or not discrete else 1.0
    # An action that is held, or that drifts, says nothing about the steps just after it.
    flat = data.actions.reshape(len(data), -1)
    spells = np.cumsum(np.append(False, (flat[1:] != flat[:-1]).any(axis=1)))[rows]
    asked = _sample(len(rows), len(rows) // 8 + FEWEST_STEPS)
    tree = KDTree(states, balanced_tree=False, compact_nodes=False)
    distances, near = tree.query(states[asked], min(len(rows), 8))
    apart = np.abs(spells[near] - spells[asked, None]) > (0 if discrete else 10)
    found = np.flatnonzero(apart.any(axis=1))
    if len(found) < FEWEST_STEPS // 4:
        return float(linear), discrete
    first = apart[found].argmax(axis=1)
    distances = distances[found, first]
    close = distances <= np.median(distances)
    gaps = actions[asked[found[close]]] - actions[near[found, first][close]]
    return float(min(linear, np.mean(gaps**2) / 2)), discrete


def _judged(data: Transitions) -> tuple[float, bool]:
    variation, discrete = _variation(data, _sample(len(data), 1000), thorough=False)
    if variation < 0.8:  # A closer look may explain more.
        variation, discrete = _variation(data, _sample(len(data), 20_000), thorough=True)
    return variation, discrete


def action_variation(transitions: Transitions) -> float:
    """The share of the actions' variance that the state does not explain: 0 to about 1.

    It is the smaller of what a linear controller leaves, and what remains between near neighbours.
    """
    return _judged(transitions)[0] if len(transitions) else 0.0


def require_varied_actions(transitions: Transitions) -> None:
    """Raise ValueError if the actions barely vary given the state."""
    if len(transitions) < FEWEST_STEPS:
        return
    variation, discrete = _judged(transitions)
    if variation < (_LEAST_DISCRETE if discrete else _LEAST_CONTINUOUS):
        raise ValueError(
            f"the logged actions barely vary given the state (it explains {1 - variation:.2%} of "
            "their variance), so the log does not show what other actions would do, and no better "
            "policy can be learned from it. Log again with some random actions or dither"
        )


def unsupported(observations: Matrix, codes: Array, chosen: Array) -> float:
    """The share of `observations` whose `chosen` action was not logged at any observation nearby.

    `codes` numbers the logged actions. Nearby is among the nearest 10 for each action.
    """
    from scipy.spatial import KDTree

    rows, asked = _sample(len(codes), 200_000), _sample(len(codes), 5000)
    spread = observations[rows].std(axis=0)
    scales = 1 / np.where(spread > 0, spread, 1.0)
    count = min(len(rows), 10 * (int(codes.max()) + 1))
    near = KDTree(observations[rows] * scales).query(observations[asked] * scales, count)[1]
    logged = codes[rows][near.reshape(len(asked), -1)]
    return float(np.mean(~(logged == chosen[asked, None]).any(axis=1)))
