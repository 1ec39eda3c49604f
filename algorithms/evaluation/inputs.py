"""The estimators' input, checked and in the form that the kernels take."""

from collections.abc import Iterable, Iterator
from typing import Any

import numba
import numpy as np

from rankone.algorithms import memory
from rankone.algorithms.encoder import Encoder
from rankone.algorithms.transitions import Transitions, flags
from rankone.environments import checks
from rankone.kernels.evaluation import Rows, Settings
from rankone.kernels.jit import Array, Vector
from rankone.kernels.vectors import LARGEST

GAMMA, RIDGE = 0.95, 1e-6
MAX_FEATURES = 20_000  # For the methods that keep a square matrix.


def _finite(name: str, value: Any, shape: tuple[int, ...], values: bool = True) -> Array:
    """`checks.finite`, in one pass over the data when all is well, or none without `values`."""
    array = checks.floats(name, value)
    if array.shape == shape and (not values or np.vdot(array, array) <= LARGEST**2):
        return array
    return checks.finite(name, array, shape)


def checked_ratios(value: Any, shape: tuple[int, ...]) -> Array:
    if value is None:
        return np.ones(shape)
    ratios = _finite("ratios", value, shape)
    if ratios.size and ratios.min() < 0:
        row = ", ".join(map(str, np.argwhere(ratios < 0)[0]))
        raise ValueError(f"ratios is negative in row {row}")
    return ratios


def checked_rows(
    size: int, runs: tuple[int, ...], given: Iterable[Any], values: bool = True
) -> Rows:
    """The six fields of `Rows`, as kernels take them. Each leads with the axes `runs`.

    Without `values`, features and rewards may be out of range, and a batch's absent ratios are empty.
    """
    features, rewards, next_features, terminated, truncated, ratios = given
    features = checks.floats("features", features)
    if features.ndim != len(runs) + 2:
        wanted = ", ".join(map(str, (*runs, "n", size)))
        raise ValueError(f"features must have the shape ({wanted}), not {features.shape}")
    steps = (*runs, features.shape[-2])
    return Rows(
        _finite("features", features, (*steps, size), values),
        _finite("rewards", rewards, steps, values),
        _finite("next_features", next_features, (*steps, size), values),
        flags("terminated", terminated, steps),
        flags("truncated", truncated, steps),
        checked_ratios(ratios, (*runs, 0) if runs and not values and ratios is None else steps),
    )


def in_range(rows: Rows) -> Rows:
    """`rows`, unless a feature or a reward is out of range."""
    for name, array in zip(rows._fields[:3], rows, strict=False):
        _finite(name, array, array.shape)
    return rows


def no_rows(runs: tuple[int, ...]) -> Rows:
    """Empty rows, for their types."""
    steps = np.zeros((*runs, 0))
    return checked_rows(1, runs, (steps[..., None], steps, steps[..., None], None, None, None))


def checked_settings(size: int, gamma: float, lam: float, ridge: float, actions: bool) -> Settings:
    """The settings that every estimator takes."""
    return Settings(
        checks.whole("n_features", size),
        checks.number("gamma", gamma, 0.0, 1.0),
        checks.number("lam", lam, 0.0, 1.0),
        checks.number("ridge", ridge, 0.0, LARGEST),
        bool(actions),
    )


def require_square(size: int, copies: int) -> None:
    """Refuse, before any is made, `copies` of a matrix that is too large."""
    if size > MAX_FEATURES:
        raise ValueError(
            f"{size:,} features are too many for a matrix; the limit is {MAX_FEATURES:,}"
        )
    memory.require(8.0 * copies * size**2, f"the matrices for {size:,} features")


def writable_type(value: Any) -> Any:
    """numba's type for contiguous arrays, or tuples of them, whether or not they are read-only."""
    if isinstance(value, tuple):
        return numba.types.BaseTuple.from_types(list(map(writable_type, value)), type(value))
    return numba.types.Array(numba.from_dtype(value.dtype), value.ndim, "C")


def encoded(data: Transitions, encode: Encoder, ratios: Vector) -> Iterator[Rows]:
    """Blocks of rows, each valid until the next. What two rows share is encoded once."""
    now, then, ends = encode.buffer(), encode.buffer(), data.ends()
    length, spare = encode.block - 1, encode.buffer()
    breaks = np.flatnonzero(ends & ~data.terminated)
    starts = range(0, len(data), length)
    edges = np.searchsorted(breaks, [*starts, len(data)]).tolist()
    for block, start in enumerate(starts):
        rows, own = slice(start, start + length), breaks[edges[block] : edges[block + 1]]
        count = min(length, len(data) - start)
        encode(data.observations[start : start + length + 1], now)
        following = now[1 : count + 1]
        if len(own):
            then[:count] = following
            then[own - start] = encode(data.next_observations.take(own, axis=0), spare)
            following = then[:count]
        yield Rows(
            now[:count],
            data.rewards[rows],
            following,
            data.terminated[rows],
            ends[rows],
            ratios[rows],
        )
