"""The remembered steps, as states on axes that are worked out from the steps themselves."""

import dataclasses
import functools
import math

import numpy as np

from rankone.environments.spaces import Observations
from rankone.kernels.jit import Array, Matrix, Vector
from rankone.kernels.lsvi.model import states_of
from rankone.kernels.lsvi.state import AXIS_NODES, ENDINGS, MAX_AXES, STARTS, STEPS, Axes, Memory

TURN = 2 * math.pi


@dataclasses.dataclass(frozen=True)
class Experience:
    """n steps, with those that terminated last, and the box that holds them."""

    states: Matrix
    actions: Matrix
    rewards: Vector
    arrivals: Matrix
    changes: Matrix  # The short way round, on an angle.
    ended: Array
    stalled: Array
    starts: Matrix
    angles: Array  # (axes,) Whether each is an angle,
    whole: Array  # or has held only a few whole numbers.
    low: Vector
    high: Vector
    total: int  # Steps in all, remembered or not.
    ending_weight: float  # How many steps a remembered ending stands for, if any other is one.

    @functools.cached_property
    def ordinary(self) -> Array:
        """The steps that did not terminate; or all of them, if most did."""
        return np.asarray(~self.ended | (self.ended.mean() > 0.5))


def wrapped(offsets: Array, angles: Array) -> Array:
    """`offsets`, (..., axes), with those of `angles` moved into [-pi, pi]."""
    if not np.count_nonzero(angles):
        return offsets + 0.0
    return np.asarray(offsets - angles * TURN * np.rint(offsets / TURN))


def same_axes(old: Axes, new: Axes) -> bool:
    """Whether a state means the same on both."""
    return all(np.array_equal(a, b) for a, b in zip(old[:3], new[:3], strict=True))


def check_axes(count: int) -> None:
    """Raise if a grid over `count` axes would be too coarse to plan on."""
    if count > MAX_AXES:
        raise ValueError(
            f"the state has at least {count} dimensions, and DynaLSVI plans over at most "
            f"{MAX_AXES} (an angle's cosine and sine, bounded by 1, count as one). Use DynaLSTDPA"
        )


def check_space(space: Observations) -> None:
    """Raise if no steps could make these observations a state that DynaLSVI can plan over."""
    circular = np.isclose(space.low, -1.0, atol=0.1) & np.isclose(space.high, 1.0, atol=0.1)
    check_axes(space.size - int(circular.sum()) // 2)


def _columns(seen: Matrix) -> list[tuple[int, int]]:
    """Each axis's row of `seen` and -1, or two that have kept to the unit circle. Constants go."""
    squares, found = seen**2, []
    left = np.flatnonzero(np.ptp(seen, axis=1)).tolist() or [0]
    inside = (squares.max(axis=1) < 1.0001) & (np.abs(squares - np.rint(squares)) > 0).any(axis=1)
    while left:
        i = left.pop(0)
        fits = (j for j in left if inside[i] and np.abs(squares[i] + squares[j] - 1).max() < 1e-4)
        found.append((i, j := next(fits, -1)))
        left = [k for k in left if k != j]
    return found


def _turn(before: Vector, after: Vector, width: float) -> float:
    """Radians per unit, if the column has been seen to jump from one end to the other; else 0."""
    span = max(before.max(), after.max()) - min(before.min(), after.min())
    period = TURN if width > TURN and span <= TURN + 1e-6 else width
    jumps = np.abs(after - before) / period
    across = np.count_nonzero((jumps > 0.75) & (jumps < 1 - 1e-9))
    between = np.count_nonzero((jumps > 0.3) & (jumps <= 0.75))
    return TURN / period if across > between else 0.0


def find_axes(space: Observations, before: Matrix, after: Matrix, axes: Axes) -> None:
    """Fill in `axes`, from steps between these observations."""
    columns = _columns(np.concatenate([before, after]).T.copy())
    check_axes(len(columns))
    if space.discrete and np.abs(after - before).max() > 1:
        raise ValueError(
            "DynaLSVI needs observations that are quantities, but this Discrete one jumps about "
            "like a label. Use DynaQ, or observe the coordinates that it stands for as a Box"
        )
    for field in axes:
        field[:] = 0
    axes.count[0], axes.columns[: len(columns)] = len(columns), columns
    for k, (i, j) in enumerate(columns):
        width = float(space.high[i] - space.low[i])
        turn = 1.0 if j >= 0 else _turn(before[:, i], after[:, i], width) if width else 0.0
        # Bounds that the environment does not keep to are no bounds.
        kept = not turn and space.low[i] <= after[:, i].min() <= after[:, i].max() <= space.high[i]
        axes.turn[k] = turn
        axes.floor[k], axes.ceiling[k] = (
            (space.low[i], space.high[i]) if kept else (-np.inf, np.inf)
        )


def _is_random(states: Matrix, actions: Matrix, arrivals: Matrix) -> bool:
    """Whether one state and action have led to two places. Staying put is then just one outcome."""
    pairs = np.column_stack([states, actions])
    return len(np.unique(np.column_stack([pairs, arrivals]), axis=0)) > len(
        np.unique(pairs, axis=0)
    )


def recall(memory: Memory, space: Observations, axes: Axes) -> Experience:
    """What `memory` holds. Fills in `axes`."""
    steps, endings = min(memory.steps[0], STEPS), min(memory.endings[0], ENDINGS)
    before, actions, rewards, after = (
        np.concatenate([field[:steps], field[STEPS : STEPS + endings]]) for field in memory[:4]
    )
    find_axes(space, before[: steps or None], after[: steps or None], axes)
    size = axes.count[0]
    states, arrivals = states_of(axes, before), states_of(axes, after)
    starts = states_of(axes, memory.starts[: min(memory.episodes[0], STARTS)])
    angles, ended = axes.turn[:size] > 0, np.arange(len(rewards)) >= steps
    changes = wrapped(arrivals - states, angles)
    if steps and endings:  # A blow-up must not stretch the box.
        live = np.concatenate([states, arrivals[:steps]])
        near = np.ptp(live, axis=0) / 4
        near = np.where((live == np.rint(live)).all(axis=0), np.ceil(near), near)
        near = np.where(angles | (near == 0), np.inf, near)
        arrivals[steps:] = arrivals[steps:].clip(live.min(axis=0) - near, live.max(axis=0) + near)
    seen = np.concatenate([states, arrivals]).T.copy()
    low, high = seen.min(axis=1), seen.max(axis=1)
    whole = (seen == np.rint(seen)).all(axis=1) & (high - low < AXIS_NODES) & ~angles
    whole &= np.abs(low) < 2.0**52  # Every larger float is a whole number.
    # The margin leaves room to explore in. A grid over many axes has few nodes to spare for it.
    room = np.where(whole, 0.0, 0.6 / max(2, size) ** 2 * (high - low))
    low = np.clip(axes.floor[:size], low - room, low)
    high = np.clip(axes.ceiling[:size], high, high + room)
    high = np.where(high > low, high, low + np.where(whole, 1.0, np.abs(low)))
    low, high = np.where(angles, -math.pi, low), np.where(angles, math.pi, high)
    # A step that a bound held back is not a stall. A flag is always at one.
    bound = ((arrivals <= axes.floor[:size]) | (arrivals >= axes.ceiling[:size])) & ~(
        whole & (high - low == 1)
    )
    stalled = (before == after).all(axis=1) & ~ended & ~bound.any(axis=1)
    if whole.all() and _is_random(states, actions, arrivals):
        stalled[:] = False
    fields = states, actions, rewards, arrivals, changes, ended, stalled
    if stalled.any() and not whole.all():  # Pushing at one spot again shows nothing new.
        kept, repeats = ~stalled, np.column_stack(fields[:3])[stalled]
        kept[np.flatnonzero(stalled)[np.unique(repeats, axis=0, return_index=True)[1]]] = True
        fields = tuple(field[kept] for field in fields)
    total = int(memory.steps[0] + memory.endings[0])
    weight = max(1, memory.endings[0] / ENDINGS) / max(1, memory.steps[0] / STEPS)
    return Experience(*fields, starts, angles, whole, low, high, total, max(0.1, weight))
