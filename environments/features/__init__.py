"""Feature maps. Each works in every learner, and by itself on arrays."""

from typing import Any

from rankone.environments import checks
from rankone.environments.features.base import FeatureMap
from rankone.environments.features.bearings import Bearings
from rankone.environments.features.custom import CustomFeatures
from rankone.environments.features.default import default_features
from rankone.environments.features.fourier import Fourier, RandomFourier
from rankone.environments.features.polynomial import Polynomial
from rankone.environments.features.rbf import RBF, RBFGrid
from rankone.environments.features.tiles import OneHot, TileCoding

__all__ = [
    "MAPS",
    "RBF",
    "Bearings",
    "CustomFeatures",
    "FeatureMap",
    "Fourier",
    "OneHot",
    "Polynomial",
    "RBFGrid",
    "RandomFourier",
    "TileCoding",
    "default_features",
    "rebuild",
]

MAPS: dict[str, Any] = {
    kind.kind: kind
    for kind in (RBFGrid, RBF, Fourier, RandomFourier, Polynomial, TileCoding, OneHot, Bearings)
}


def rebuild(description: dict[str, Any]) -> FeatureMap:
    """The built-in map that `FeatureMap.describe` described."""
    arguments = dict(description)
    kind = checks.known("feature map", arguments.pop("kind", None), MAPS)
    return MAPS[kind](**arguments)  # type: ignore[no-any-return]
