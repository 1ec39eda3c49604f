"""What all feature maps share."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numba import types
from numpy.typing import ArrayLike

from rankone.environments import checks
from rankone.environments.records import extended
from rankone.kernels import encoding, features, grids
from rankone.kernels.batch import batch_type
from rankone.kernels.jit import Array, Matrix, Vector, bind
from rankone.kernels.lanes import padded
from rankone.kernels.pointers import MATRIX, VECTOR, Routine, routine_for

MAX_SIZE = 100_000


class FeatureMap:
    """A map from `inputs` numbers to `size` features. Call it on arrays, or give it to a learner."""

    kind: ClassVar[str]
    kernel: ClassVar[Any]
    may_raise: ClassVar[bool] = False  # Whether the kernel refuses some inputs.

    def __init__(self, inputs: int | None, size: int, params: Array, **arguments: Any) -> None:
        self.inputs, self.size, self._params = inputs, size, params
        self._arguments = {name: np.asarray(value).tolist() for name, value in arguments.items()}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.inputs or 'any'} inputs, {self.size} features>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_encode"}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        names = set(self._params.dtype.names or ())
        if {"centres", "counts"} <= names and "outline" not in names:  # A grid from version 0.1.0.
            outline = grids.outline(self._params["counts"][0].tolist())
            self._params = extended(self._params, outline=outline)

    def __call__(self, observations: ArrayLike) -> Matrix:
        """The features of observations (..., inputs), as a new array (..., size)."""
        points = checks.sized("observations", observations, self.inputs)
        flat = points.reshape(-1, points.shape[-1])
        out = np.empty((len(flat) + encoding.spare_rows(len(flat), self.size), self.size))
        self.encode_into(flat, out)
        return out[: len(flat)].reshape(*points.shape[:-1], self.size)

    def encode_into(self, points: Matrix, out: Matrix) -> None:
        """Write the features of contiguous float64 `points`, (n, inputs), at the start of `out`.

        `out` is `size` wide, or padded to whole tiles, and has `encoding.spare_rows` to spare.
        """
        if not self._encode(points, out):
            checks.finite("observations", points)

    @functools.cached_property
    def _encode(self) -> Callable[[Matrix, Matrix], bool]:
        """This holds addresses, which are good in this process only."""
        return self._compile_encoder()

    def _compile_encoder(self) -> Callable[[Matrix, Matrix], bool]:
        routine, shape, width = self.routine(1), features.work_shape(self.size), padded(self.size)
        each = bind(
            encoding.encode_each, (batch_type(routine), MATRIX, MATRIX, VECTOR, MATRIX)
        ).entry_point
        return lambda points, out: each(routine, points, np.zeros(shape), np.zeros(width), out)

    def routine(self, runs: int) -> Routine:
        """The compiled map, for a loop to call."""
        arguments: tuple[types.Type, ...] = VECTOR, MATRIX, VECTOR
        return routine_for(type(self).kernel, arguments, self._params, runs, **self._parts())

    def source(self) -> tuple[Any, dict[str, Any], np.dtype[Any]]:
        """The kernel, its parts and the type of its record, to compile for another device."""
        return type(self).kernel, self._parts(), self._params.dtype

    def describe(self) -> dict[str, Any]:
        """Plain data from which `features.rebuild` makes the same map."""
        return {"kind": self.kind, **self._arguments}

    def _parts(self) -> dict[str, Any]:
        return {}


def checked_size(size: int) -> int:
    """`size`, unless it is more features than any learner could hold."""
    if size > MAX_SIZE:
        raise ValueError(f"this map would have {size:,} features; the limit is {MAX_SIZE:,}")
    return size


def box(low: ArrayLike, high: ArrayLike) -> tuple[Vector, Vector]:
    """Finite bounds as two vectors, with low < high on each axis."""
    lower = checks.finite("low", np.atleast_1d(low), (None,))
    upper = checks.finite("high", np.atleast_1d(high), lower.shape)
    if not (lower.size and (lower < upper).all()):
        raise ValueError(f"low must be below high on every axis, but they are {lower} and {upper}")
    return lower, upper


def per_axis(name: str, value: Any, axes: int) -> Vector:
    """One finite number for each axis, from one for all or one for each."""
    array = checks.finite(name, value)
    if array.shape not in ((), (axes,)):
        raise ValueError(
            f"{name} must be one number, or one for each of {axes} axes, not {value!r}"
        )
    return np.broadcast_to(array, axes)


def counts_per_axis(name: str, value: Any, axes: int, least: int = 1) -> list[int]:
    """One whole number for each axis."""
    return [checks.whole(name, count, least) for count in per_axis(name, value, axes).tolist()]


def pad(array: Array, value: float = 0.0, size: int | None = None) -> Array:
    """`array`, with its last axis filled to whole tiles (of `size`, if given)."""
    out = np.full((*array.shape[:-1], padded(size or array.shape[-1])), value)
    out[..., : array.shape[-1]] = array
    return out
