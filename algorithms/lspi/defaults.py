"""The features that LSPI uses when it is given none. They follow from the log alone."""

import numpy as np

from rankone.algorithms.transitions import Transitions
from rankone.environments.features import FeatureMap, OneHot, default_features

MOST_STATES = 256  # Whole-number observations with up to this many values get a feature each.


def features_for(data: Transitions) -> FeatureMap:
    """One-hot features for a few whole-number states, and otherwise RBFs over the log's range."""
    live = ~data.terminated
    pairs = list(zip(data.observations.T, data.next_observations.T, strict=True))
    columns = (np.concatenate([now, then[live]]) for now, then in pairs)
    low, high = np.array([(column.min(), column.max()) for column in columns]).T
    if np.prod(high - low + 1) <= MOST_STATES and all(
        (now[:stop] % 1 == 0).all() and (then[:stop][live[:stop]] % 1 == 0).all()
        for stop in (10, None)
        for now, then in pairs
    ):
        return OneHot(high - low + 1, low)
    margin = np.where(low < high, 0.0, 1.0 + np.abs(low))
    return default_features(low - margin, high + margin)
