"""The features that LSPI uses when it is given none. They follow from the log alone."""

import math

import numpy as np

from rankone.algorithms.transitions import Transitions
from rankone.environments.features import FeatureMap, OneHot, default_features
from rankone.kernels.jit import Vector

# Whole-number observations get a feature each if they are this few, or if each pair of a state
# and an action has this many steps on average, and there are no more than this many pairs.
_FEW_STATES, _STEPS_PER_PAIR, _MOST_PAIRS = 32, 10, 4000


def _survey(values: Vector) -> tuple[float, float, float, float, bool]:
    """(least, greatest, low, high, whole). `low` and `high` leave out wild readings."""
    least, greatest = values.min(), values.max()
    low, high = np.quantile(values[:: len(values) // 100_000 + 1], [0.005, 0.995])
    reach = high - low if low < high else math.inf
    usual = values[(low - reach <= values) & (values <= high + reach)]
    whole = all((part == np.rint(part)).all() for part in (values[:10], values))
    return least, greatest, usual.min(), usual.max(), whole


def features_for(data: Transitions, actions: int) -> FeatureMap:
    """One-hot features for whole-number states, and otherwise smooth ones over the log's range."""
    pairs = zip(data.observations.T, data.next_observations.T, strict=True)
    surveys = [_survey(np.concatenate([now, then[~data.terminated]])) for now, then in pairs]
    least, greatest, low, high, whole = np.array(surveys).T
    states = math.prod((greatest - least + 1).tolist())
    most = max(_FEW_STATES, min(len(data) / _STEPS_PER_PAIR, _MOST_PAIRS) / actions)
    if whole.all() and states <= most:
        return OneHot(greatest - least + 1, least)
    margin = np.where(low < high, 0.0, 1.0 + np.abs(low))
    return default_features(low - margin, high + margin)
