"""Gaussian radial basis functions: exp(-1/2 sum(((x - centre) / width)^2))."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numba
import numpy as np
from numpy.typing import ArrayLike

from rankone.environments import checks
from rankone.environments.features.base import (
    FeatureMap,
    box,
    checked_size,
    counts_per_axis,
    pad,
    per_axis,
)
from rankone.environments.records import record
from rankone.kernels import features, grid_rows, grids
from rankone.kernels.jit import Matrix, Vector, bind
from rankone.kernels.pointers import MATRIX, VECTOR

WIDTH = 0.72  # The default, in spacings between centres.
_FAR = 1e6  # Widths. Further out, rounding would hide which centre is nearest.


def _axis_fields(axes: Sequence[Vector], widths: Any, periods: Any) -> dict[str, Vector]:
    width, period = per_axis("widths", widths, len(axes)), per_axis("periods", periods, len(axes))
    if (width <= 0).any() or (period < 0).any():
        raise ValueError(f"widths must be above 0 and periods at least 0, not {width} and {period}")
    reach = np.where(period > 0, np.inf, _FAR * width)
    low, high = np.array([(axis.min(), axis.max()) for axis in axes]).T
    return {"reciprocals": 1 / width, "periods": period, "low": low - reach, "high": high + reach}


class RBFGrid(FeatureMap):
    """Gaussians on every combination of each axis's `centres`; the last axis runs fastest.

    `widths` defaults to 0.72 of each axis's mean spacing. An axis with a period above 0 wraps.
    With `normalise`, the features sum to 1 everywhere.
    """

    kind, kernel = "rbf-grid", features.rbf_grid

    def __init__(
        self,
        centres: Sequence[ArrayLike],
        widths: ArrayLike | None = None,
        *,
        periods: ArrayLike = 0.0,
        normalise: bool = True,
    ) -> None:
        axes = [checks.finite("each axis's centres", axis, (None,)) for axis in centres]
        counts = [len(axis) for axis in axes]
        if not counts or 0 in counts:
            raise ValueError("centres needs at least one axis, and a centre on each")
        size = checked_size(math.prod(counts))
        if widths is None:
            widths = [WIDTH * np.ptp(a) / (len(a) - 1) if len(a) > 1 else 1.0 for a in axes]
        params = record(
            centres=[pad(axis, size=max(counts)) for axis in axes],
            padding=[pad(np.zeros(count), -np.inf, max(counts)) for count in counts],
            counts=counts,
            outline=grids.outline(counts),
            normalise=bool(normalise),
            **_axis_fields(axes, widths, periods),
        )
        super().__init__(
            len(axes), size, params, widths=widths, periods=periods, normalise=normalise
        )
        self._arguments["centres"] = [axis.tolist() for axis in axes]

    def _compile_encoder(self) -> Callable[[Matrix, Matrix], bool]:
        axes, tables = grid_rows.describe(self._params[0], self._arguments["centres"])
        length = grid_rows.scratch_length(axes)
        signature = numba.typeof(axes), MATRIX, MATRIX, VECTOR, MATRIX
        encode = bind(grid_rows.encode, signature).entry_point
        return lambda points, out: encode(axes, tables, points, np.empty(length), out)

    @classmethod
    def over(
        cls,
        low: ArrayLike,
        high: ArrayLike,
        counts: ArrayLike,
        *,
        width: float = WIDTH,
        periodic: ArrayLike = False,
        normalise: bool = True,
    ) -> Self:
        """An even grid from `low` to `high`, with `width` in spacings. A periodic axis wraps."""
        lower, upper = box(low, high)
        sizes = counts_per_axis("counts", counts, len(lower))
        checked_size(math.prod(sizes))
        wraps = per_axis("periodic", periodic, len(lower)) != 0
        spacings = (upper - lower) / np.maximum(np.array(sizes) - ~wraps, 1)
        centres = [
            a + step * np.arange(n) for a, step, n in zip(lower, spacings, sizes, strict=True)
        ]
        widths = checks.positive("width", width) * spacings
        return cls(centres, widths, periods=wraps * (upper - lower), normalise=normalise)


class RBF(FeatureMap):
    """Gaussians on any `centres` (size, inputs), with one width, or one for each axis."""

    kind, kernel = "rbf", features.rbf_centres

    def __init__(
        self,
        centres: ArrayLike,
        widths: ArrayLike,
        *,
        periods: ArrayLike = 0.0,
        normalise: bool = True,
    ) -> None:
        points = checks.finite("centres", centres, (None, None))
        if not points.size:
            raise ValueError("centres is empty")
        size = checked_size(len(points))
        params = record(
            centres=pad(points.T),
            padding=pad(np.zeros(size), -np.inf),
            normalise=bool(normalise),
            **_axis_fields(list(points.T), widths, periods),
        )
        arguments = {
            "centres": points,
            "widths": widths,
            "periods": periods,
            "normalise": normalise,
        }
        super().__init__(points.shape[1], size, params, **arguments)

    @classmethod
    def from_data(
        cls,
        observations: ArrayLike,
        size: int,
        *,
        width: float = WIDTH,
        normalise: bool = True,
        seed: int = 0,
    ) -> Self:
        """Centres by k-means on observations (n, inputs), with each axis scaled by its spread.

        `width` is in mean distances from a centre to its nearest neighbour.
        """
        from scipy.cluster.vq import kmeans2
        from scipy.spatial import KDTree

        points, size = (
            checks.finite("observations", observations, (None, None)),
            checks.whole("size", size),
        )
        generator = np.random.default_rng(seed)
        if len(points) > 100 * size:
            points = points[generator.choice(len(points), 100 * size, replace=False)]
        if (distinct := len(np.unique(points, axis=0))) < size:
            raise ValueError(f"{size} centres need as many distinct observations, not {distinct}")
        spread = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1.0)
        centres = kmeans2(points / spread, size, minit="++", rng=generator)[0]
        gap = KDTree(centres).query(centres, 2)[0][:, 1].mean() if size > 1 else 1.0
        widths = checks.positive("width", width) * gap * spread
        return cls(centres * spread, widths, normalise=normalise)
