"""What an experiment reports: the paper's figures beside ours, and verdicts on its claims."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from rankone.experiments.statistics import estimate
from rankone.kernels.jit import Array

HOLDS, FAILS, OPEN, APART = "holds", "does not hold", "not shown", "cannot be compared"


@dataclasses.dataclass(frozen=True)
class Row:
    """A quantity over runs, with its 95% interval. `failed` runs never converged, or diverged."""

    label: str
    paper: float | None
    ours: float
    low: float
    high: float
    worst: float
    failed: int

    @classmethod
    def of(
        cls,
        label: str,
        paper: float | None,
        values: Array,
        *,
        more_is_better: bool = False,
        trim: float = 0.25,
    ) -> Self:
        ours, low, high = map(float, estimate(values, trim))
        worst = float(values.min() if more_is_better else values.max())
        return cls(label, paper, ours, low, high, worst, int(np.isinf(values).sum()))


@dataclasses.dataclass(frozen=True)
class Table:
    quantity: str
    rows: list[Row]
    optimum: float | None = None


@dataclasses.dataclass(frozen=True)
class Claim:
    text: str
    verdict: str
    reason: str = ""


@dataclasses.dataclass(frozen=True)
class Findings:
    title: str
    method: str
    tables: list[Table]
    claims: list[Claim]
    picture: bytes


def verdict(favourite: Row, others: Sequence[Row], more_is_better: bool = False) -> tuple[str, str]:
    """Whether `favourite` is better than each of the others, by intervals that do not overlap."""

    def beats(one: Row, other: Row) -> bool:
        return one.low > other.high if more_is_better else one.high < other.low

    if better := [row.label for row in others if beats(row, favourite)]:
        return FAILS, f"Behind {'; '.join(better)}."
    if level := [row.label for row in others if not beats(favourite, row)]:
        return OPEN, f"Its interval overlaps that of {'; '.join(level)}."
    return HOLDS, ""
