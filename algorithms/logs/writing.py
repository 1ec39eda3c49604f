"""`write_transitions`: a file that `read_transitions` gives back."""

import csv
from pathlib import Path

import numpy as np

from rankone.algorithms.logs import typed
from rankone.algorithms.logs.reading import format_of
from rankone.algorithms.storage import PathLike, atomically
from rankone.algorithms.transitions import Transitions
from rankone.kernels.jit import Array

_STRETCH = 1 << 14


def write_transitions(transitions: Transitions, path: PathLike) -> None:
    """Write CSV, Parquet, JSON Lines or `.npz`, by the ending of `path`, with every digit kept.

    Columns are numbered, not named, so that they are read back in the same order.
    """
    if not isinstance(transitions, Transitions):
        raise TypeError(f"the first argument must be Transitions, not {type(transitions).__name__}")
    kind = format_of(Path(path))
    with atomically(path) as temporary:
        if kind == "npz":
            arrays = transitions.arrays()
            arrays["terminals"], arrays["timeouts"] = (
                arrays.pop("terminated"),
                arrays.pop("truncated"),
            )
            with temporary.open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays)
        elif kind == "text":
            _write_text(temporary, _columns(transitions))
        else:
            typed.write(temporary, kind, _columns(transitions))


def _columns(data: Transitions) -> dict[str, Array]:
    stems = "obs", "action", "reward", "next_obs", "terminated", "truncated"
    table: dict[str, Array] = {}
    for stem, array in zip(stems, data.arrays().values(), strict=True):
        table |= (
            {stem: array} if array.ndim == 1 else {f"{stem}_{i}": x for i, x in enumerate(array.T)}
        )
    return table


def _write_text(path: Path, table: dict[str, Array]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(table)
        for start in range(0, len(table["reward"]), _STRETCH):
            stretch = (column[start : start + _STRETCH].tolist() for column in table.values())
            writer.writerows(zip(*stretch, strict=True))
