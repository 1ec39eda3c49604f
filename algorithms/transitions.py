"""Logged experience, as arrays with one row per step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rankone.environments import checks
from rankone.kernels.jit import Array


def flags(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    """`value` as contiguous booleans of this shape. None is all False."""
    if value is None:
        return np.zeros(shape, np.bool_)
    array = np.asarray(value, order="C")
    if array.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {array.shape}")
    if array.dtype == np.bool_:
        return array
    numbers = checks.floats(name, array)
    if len(wrong := np.argwhere((numbers != 0) & (numbers != 1))):
        row = ", ".join(map(str, wrong[0]))
        raise ValueError(f"{name} holds {numbers[tuple(wrong[0])]} in row {row}; it must be 0 or 1")
    return np.asarray(numbers == 1)


def _table(name: str, value: ArrayLike, shape: tuple[int | None, int | None]) -> Array:
    array = checks.floats(name, value)
    return checks.finite(name, array[:, None] if array.ndim == 1 else array, shape)


class Transitions:
    """n steps: in `observations[i]`, `actions[i]` gave `rewards[i]` and `next_observations[i]`.

    Observations are (n, k), or (n,) for one number each. Actions are (n,), or (n, m) for vectors
    of two or more; integers stay integers. `terminated` marks a step after which no reward can
    follow, and `truncated` one after which the record stops for another reason. `names` labels
    the k observation columns. Contiguous float64 arrays are kept, not copied.
    """

    def __init__(
        self,
        observations: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        next_observations: ArrayLike,
        terminated: ArrayLike | None,
        truncated: ArrayLike | None = None,
        *,
        names: Sequence[str] | None = None,
    ) -> None:
        self.observations = _table("observations", observations, (None, None))
        count, size = self.observations.shape
        vectors = _table("actions", actions, (count, None))
        if not (size and vectors.shape[1]):
            raise ValueError("an observation and an action each need at least one number")
        if np.asarray(actions).dtype.kind in "biu":
            vectors = vectors.astype(np.int64)
        self.actions = vectors[:, 0] if vectors.shape[1] == 1 else vectors
        self.rewards = _table("rewards", rewards, (count, 1))[:, 0]
        self.next_observations = _table("next_observations", next_observations, (count, size))
        self.terminated = flags("terminated", terminated, (count,))
        self.truncated = flags("truncated", truncated, (count,))
        self.names = tuple(map(str, names or (f"obs_{i}" for i in range(size))))
        if len(self.names) != size:
            raise ValueError(f"there are {len(self.names)} names for {size} observation columns")

    def __len__(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        return f"<Transitions: {len(self):,} steps, observations of size {len(self.names)}>"

    def __getitem__(self, rows: slice | ArrayLike) -> "Transitions":
        """The rows that a slice, a mask or an array of indices picks."""
        index = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        return Transitions(*(array[index] for array in self.arrays().values()), names=self.names)

    def arrays(self) -> dict[str, Array]:
        """The six arrays, by the names and in the order that the constructor takes."""
        names = "observations", "actions", "rewards", "next_observations", "terminated", "truncated"
        return {name: getattr(self, name) for name in names}

    def ends(self) -> Array:
        """Whether each row is the last of its trajectory.

        It is if it is marked so, or if the following row starts somewhere else.
        """
        ends: Array = self.terminated | self.truncated
        for axis in range(len(self.names)):
            ends[:-1] |= self.next_observations[:-1, axis] != self.observations[1:, axis]
        ends[-1:] = True
        return ends
