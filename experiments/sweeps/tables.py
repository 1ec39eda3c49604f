"""The CSV files of a sweep."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rankone.algorithms.storage import atomically
from rankone.experiments.sweeps.summary import SweepResults
from rankone.kernels.jit import Array

_ROWS = 1 << 16  # Episodes to write at once.


def _cell(value: Any) -> Any:
    """`value`, such that a spreadsheet does not run it as a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def write_rows(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    with atomically(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_cell, rows[0]))
        writer.writerows(map(_cell, row.values()) for row in rows)


def _lines(columns: Sequence[Array]) -> bytes:
    """CSV text. Each distinct number is spelt once, or this would take longer than learning."""
    blocks = []
    for column, ending in zip(columns, "," * (len(columns) - 1) + "\n", strict=True):
        distinct, which = np.unique(column, return_inverse=True)
        words = np.array([f"{value!r}{ending}" for value in distinct.tolist()], "S")
        blocks.append(words[which].view(np.uint8).reshape(len(column), -1))
    return np.hstack(blocks).tobytes().replace(b"\0", b"")


def write_episodes(path: Path, results: SweepResults) -> None:
    """A row for each episode that ended. Settings, runs and episodes count from 0."""
    outcome, ends = results.outcome, results.outcome.episodes.cumsum()
    with atomically(path) as temporary, temporary.open("wb") as file:
        file.write(b"setting,run,episode,length,return,discounted_return\n")
        for first in range(0, ends[-1], _ROWS):
            at = np.arange(first, min(first + _ROWS, ends[-1]))
            rows = np.searchsorted(ends, at, side="right")
            names = (
                *np.divmod(rows, results.plan.spec.runs),
                at - ends[rows] + outcome.episodes[rows],
            )
            values = outcome.lengths[at], outcome.returns[at], outcome.discounted_returns[at]
            file.write(_lines([*names, *values]))
