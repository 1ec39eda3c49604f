"""Features of where the nearest target lies, for tasks like the cleaning robot."""

from rankone.environments import checks
from rankone.environments.features.base import FeatureMap, checked_size
from rankone.environments.features.rbf import WIDTH, RBFGrid
from rankone.environments.records import extended
from rankone.kernels import features


class Bearings(FeatureMap):
    """For observations (x offset, y offset, kind, within reach), where the last two are 0 or 1.

    Out of reach, each kind has a normalised grid of `count` x `count` RBFs on the offset divided
    by (distance + reach), so far targets differ by direction alone. Within reach, each kind has
    one feature.
    """

    kind, kernel = "bearings", features.bearings

    def __init__(self, reach: float, count: int = 5) -> None:
        reach, count = checks.positive("reach", reach), checks.whole("count", count, 2)
        size, spacing = checked_size(2 * count**2 + 2), 1.6 / (count - 1)
        axis = [spacing * i - 0.8 for i in range(count)]
        grid = RBFGrid([[0, 1], axis, axis], [0.01, WIDTH * spacing, WIDTH * spacing])
        params = extended(grid._params, reach=reach, near=grid.size)
        super().__init__(4, size, params, reach=reach, count=count)
