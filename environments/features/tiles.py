"""Features that are 0 or 1: tile coding and one-hot."""

import math

import numpy as np
from numpy.typing import ArrayLike

from rankone.environments import checks
from rankone.environments.features.base import (
    FeatureMap,
    box,
    checked_size,
    counts_per_axis,
    per_axis,
)
from rankone.environments.records import record
from rankone.kernels import features


class TileCoding(FeatureMap):
    """`tilings` grids of `tiles` tiles per axis, with a 1 for the tile that holds x in each.

    The grids are displaced by odd multiples of 1 / tilings of a tile (Sutton and Barto 2018,
    section 9.5.4), and each covers [low, high]. A point outside takes the nearest tile.
    """

    kind, kernel = "tiles", features.tile_code

    def __init__(
        self, low: ArrayLike, high: ArrayLike, tiles: ArrayLike = 4, tilings: int = 4
    ) -> None:
        lower, upper = box(low, high)
        counts, tilings = (
            counts_per_axis("tiles", tiles, len(lower)),
            checks.whole("tilings", tilings),
        )
        size = checked_size(tilings * math.prod(counts))
        steps = np.outer(np.arange(tilings), 2 * np.arange(len(lower)) + 1)
        params = record(
            low=lower,
            reciprocals=(np.array(counts) - 1 + 1 / tilings) / (upper - lower),
            offsets=steps % tilings / tilings,
            tiles=counts,
        )
        super().__init__(
            len(lower), size, params, low=lower, high=upper, tiles=counts, tilings=tilings
        )


class OneHot(FeatureMap):
    """One feature for each value from `start` to start + counts - 1, or each combination."""

    kind, kernel, may_raise = "one-hot", features.one_hot, True

    def __init__(self, counts: ArrayLike, start: ArrayLike = 0) -> None:
        sizes = counts_per_axis("counts", counts, np.size(counts))
        first = per_axis("start", start, len(sizes))
        size = checked_size(math.prod(sizes))
        super().__init__(
            len(sizes), size, record(counts=sizes, start=first), counts=sizes, start=first
        )
