"""What `rankone train` and `rankone evaluate` write and print."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from rankone.algorithms.history import History
from rankone.algorithms.storage import atomically
from rankone.kernels.jit import Array


def versions() -> dict[str, str]:
    """Those that results depend on."""
    return {name: version(name) for name in ("rankone", "numba", "numpy", "gymnasium")}


def spread(values: Array) -> dict[str, float] | None:
    """The median, least and most over the runs that have a value."""
    if not len(known := values[~np.isnan(values)]):
        return None
    return {"median": float(np.median(known)), "min": float(known.min()), "max": float(known.max())}


def describe(values: Array) -> str:
    """A spread in words."""
    if (numbers := spread(values)) is None:
        return "no episode ended"
    median, low, high = (f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.4g}" for x in numbers.values())
    return median if len(values) == 1 else f"{median} (median; runs from {low} to {high})"


def episode_table(history: History) -> Array:
    """A row (run, episode, length, return) for each episode that ended. Both count from 0."""
    run, episode = np.nonzero(history.lengths)
    return np.column_stack(
        [run, episode, history.lengths[run, episode], history.returns[run, episode]]
    )


def write_episodes(path: Path, history: History) -> None:
    with atomically(path) as file:
        np.savetxt(
            file,
            episode_table(history),
            "%d,%d,%d,%.17g",
            header="run,episode,length,return",
            comments="",
        )


def write_json(path: Path, data: Any) -> None:
    with atomically(path) as file:
        file.write_text(json.dumps(data, indent=2, allow_nan=False) + "\n", encoding="utf-8")
