"""The features that are used when none are given. They follow from the bounds alone."""

import math

from numpy.typing import ArrayLike

from rankone.environments.features.base import FeatureMap, box
from rankone.environments.features.fourier import RandomFourier
from rankone.environments.features.rbf import RBFGrid

MOST = 256  # Features, whatever the number of axes.
_GRID_COUNTS = {1: 15, 2: 9, 3: 5, 4: 3, 5: 3}  # Centres per axis, by number of axes.


def default_features(low: ArrayLike, high: ArrayLike) -> FeatureMap:
    """Normalised RBFs on a grid for up to five axes, and random Fourier features for more."""
    lower, upper = box(low, high)
    if len(lower) in _GRID_COUNTS:
        return RBFGrid.over(lower, upper, _GRID_COUNTS[len(lower)])
    return RandomFourier(len(lower), MOST, (upper - lower) * math.sqrt(len(lower)) / 4)
