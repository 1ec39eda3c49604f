"""Features of logged observations, a cache-sized block at a time, from any map or function."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rankone.environments import checks
from rankone.environments.features import FeatureMap, RBFGrid
from rankone.kernels import encoding
from rankone.kernels.alignment import aligned_zeros
from rankone.kernels.batch import batch_type
from rankone.kernels.features import work_shape
from rankone.kernels.jit import Matrix, bind
from rankone.kernels.lanes import padded
from rankone.kernels.pointers import MATRIX, VECTOR, Routine
from rankone.kernels.vectors import LARGEST

Features = Callable[[Matrix], ArrayLike]
_BLOCK_BYTES = 1 << 19
_FLOAT64 = np.dtype(np.float64)


def aligned(rows: int, width: int) -> Matrix:
    """Zeros (rows, width) that start on a cache line."""
    return aligned_zeros([(rows, width)])[0]


class Encoder:
    """Turns observations (n, inputs) into rows of `size` features, padded with zeros to `width`.

    `example` is one observation (1, inputs), from which a function's size is found.
    """

    def __init__(self, features: Features, example: Matrix) -> None:
        if not callable(features):
            raise TypeError(f"features must be a feature map or a function, not {features!r}")
        self.features, self.example, self.inputs = features, example.copy(), example.shape[1]
        self.compiled = isinstance(features, FeatureMap)
        if isinstance(features, FeatureMap):
            checks.rows("observations", example, features.inputs)
            self.size = features.size
        else:
            self.size = self._call(example, None).shape[1]
        self.width = padded(self.size)
        self.block = padded(max(96, _BLOCK_BYTES // (8 * self.width)))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled"}

    @functools.cached_property
    def _compiled(self) -> tuple[Routine, Any, tuple[int, int]]:
        """The map's routine, `encoding.best_for_one`, and its scratch's shape: for this process."""
        assert isinstance(self.features, FeatureMap)
        routine, (rows, width) = self.features.routine(1), work_shape(self.size)
        best = bind(encoding.best_for_one, (batch_type(routine), VECTOR, MATRIX, MATRIX))
        return routine, best.entry_point, (rows + 1, width)

    def best(self, point: Any, weights: Matrix) -> int:
        """The row of `weights` that is best for one observation, or -1 if that needs checking."""
        if self.compiled and point.dtype is _FLOAT64 and point.size == self.inputs:
            routine, best_for_one, shape = self._compiled
            return best_for_one(routine, point.ravel(), weights, np.empty(shape))  # type: ignore[no-any-return]
        return -1

    def buffer(self) -> Matrix:
        """Space for one block."""
        return aligned(self.block, self.width)

    def __call__(self, points: Matrix, out: Matrix) -> Matrix:
        """Encode contiguous float64 `points` at the start of `out`, and return those rows.

        `out` is `width` wide, and has at least `padded(len(points))` rows.
        """
        rows = out[: len(points)]
        if isinstance(self.features, FeatureMap):
            self.features.encode_into(points, out)
            if isinstance(self.features, RBFGrid):  # Its features cannot leave [0, 1].
                return rows
        elif len(points):
            rows[:] = 0.0
            rows[:, : self.size] = self._call(checks.finite("observations", points), self.size)
        if not np.vdot(rows, rows) <= LARGEST**2:
            row = np.argmax(np.nan_to_num(np.abs(rows).max(axis=1), nan=np.inf))
            raise ValueError(
                f"the features of the observation {points[row].tolist()} are not all finite and "
                f"within ±{LARGEST:g}"
            )
        return rows

    def _call(self, points: Matrix, size: int | None) -> Matrix:
        result = checks.floats("the features", self.features(points.copy()))
        if result.ndim != 2 or result.shape != (len(points), size or result.shape[1] or 1):
            raise ValueError(
                f"the feature function must turn the shape {points.shape} into "
                f"({len(points)}, {size or 'd'}), but it gave {result.shape}"
            )
        return result
