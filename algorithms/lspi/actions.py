"""The finite set of actions that LSPI chooses from, and the one that stands for each logged one."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from rankone.environments import checks
from rankone.kernels.jit import Array

MAX_ACTIONS = 256
# A component with more distinct values, or more consecutive whole numbers, is continuous.
MOST_DISCRETE, MOST_CONSECUTIVE = 20, 40


def _levels(values: Array, count: int | None, usual: int) -> Array:
    """A component's own values if they are few; else the middles of equal parts of its range."""
    distinct = np.unique(values)
    whole = values.dtype.kind == "i" and distinct[-1] - distinct[0] == len(distinct) - 1
    if len(distinct) <= (count or (MOST_CONSECUTIVE if whole else MOST_DISCRETE)):
        return distinct
    count = count or usual
    low, high = np.quantile(values, [0.005, 0.995])  # A few wild values do not set the range.
    if low == high:
        low, high = distinct[[0, -1]]
    return np.asarray(low + (high - low) * (np.arange(count) + 0.5) / count)


def _nearest(logged: Array, choices: Array) -> Array:
    """The index of the choice nearest to each row, with each component in units of its range."""
    spans = np.ptp(choices, axis=0)
    scales = 1 / np.where(spans > 0, spans, 1)
    codes = np.empty(len(logged), np.uint8)
    for start in range(0, len(logged), 1 << 14):
        gaps = (logged[start : start + (1 << 14), None] - choices) * scales
        codes[start : start + (1 << 14)] = (gaps * gaps).sum(axis=2).argmin(axis=1)
    return codes


def assign(logged: Array, choices: Array) -> Array:
    """The index, in `choices`, of the action nearest to each logged one."""
    if logged.ndim > 1:
        return _nearest(logged, choices)
    order = np.argsort(choices)
    middles = (choices[order][1:] + choices[order][:-1]) / 2
    ranks = np.zeros(len(logged), np.uint8)
    for middle in middles:
        ranks += logged > middle
    return order.astype(np.uint8).take(ranks)


def discretise(logged: Array, wanted: int | ArrayLike | None) -> tuple[Array, Array]:
    """(choices, codes): the actions to choose from, and each logged action's index among them.

    `wanted` lists the choices, or gives the most levels for each component. Where levels are cut
    from a range, a choice is the mean of the logged actions that it stands for. A choice that
    stands for none is dropped: nothing is known about it.
    """
    if (
        wanted is None
        and logged.ndim > 1
        and len(np.unique(logged[:1000], axis=0)) <= MOST_DISCRETE
    ):
        distinct = np.unique(logged, axis=0)
        wanted = distinct if len(distinct) <= MOST_DISCRETE else None
    listed = wanted is not None and np.ndim(wanted) > 0
    if listed:
        choices = np.asarray(wanted)
        checks.finite("actions", choices, (None, *logged.shape[1:]))
        choices = choices.astype(np.int64 if choices.dtype.kind in "biu" else np.float64)
        _check_count(len(choices))
    else:
        columns = logged.reshape(len(logged), -1).T
        count = None if wanted is None else checks.whole("actions", wanted)
        levels = [_levels(column, count, 5 if len(columns) == 1 else 3) for column in columns]
        _check_count(float(np.prod([len(axis) for axis in levels], dtype=float)))
        choices = np.array(list(itertools.product(*levels))).reshape(-1, *logged.shape[1:])
    codes = assign(logged, choices)
    counts = np.bincount(codes, minlength=len(choices))
    if not counts.all():
        codes = (np.cumsum(counts > 0) - 1).astype(np.uint8).take(codes)
        choices, counts = choices[counts > 0], counts[counts > 0]
    if not listed:
        grid = choices.reshape(len(choices), -1)
        for column, chosen in zip(columns, grid.T, strict=True):
            if not np.array_equal(chosen.take(codes), column):
                chosen[:] = np.bincount(codes, column) / counts
        if logged.dtype.kind == "i":
            choices = np.rint(choices).astype(np.int64)
    return choices, codes


def _check_count(count: float) -> None:
    if not 1 <= count <= MAX_ACTIONS:
        raise ValueError(
            f"LSPI would choose among {count:,.0f} actions, and it takes from 1 to {MAX_ACTIONS}. "
            "Give `actions`: a list of them, or fewer levels for each component"
        )
