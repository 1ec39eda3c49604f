"""The cleaning robot (Zhong et al. 2018, section 6.4, Eq. 55-56), on the unit square.

An action is (mode, heading): mode 0 moves one stride, 1 collects a can within reach for 5, and
2 charges at the station, once, for 1. Anything else pays -1. It ends when nothing is left to do.

The state is (x, y), then (x, y, outstanding) for each can and for the station. The observation
is the offset (x, y) to the nearest outstanding place, whether that is the station, and whether
it is within reach.
"""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from rankone.environments import checks, hints
from rankone.environments.canvas import BLUE, GREEN, GREY, ORANGE, Canvas
from rankone.environments.features import Bearings
from rankone.environments.task import Task
from rankone.kernels.elementary import clip, sincos
from rankone.kernels.jit import Vector, kernel
from rankone.kernels.random import Stream, uniform

MOVE, COLLECT, CHARGE = range(3)
CANS = (
    (0.3, 0.1),
    (0.5, 0.2),
    (0.7, 0.2),
    (0.8, 0.4),
    (0.8, 0.6),
    (0.7, 0.8),
    (0.3, 0.8),
    (0.2, 0.6),
)
_FIRST, _PLACE, _OUTSTANDING = 2, 3, 2  # Where places begin in the state, and their layout.


@kernel
def _nearest(state: Vector, first: int, end: int) -> tuple[int, float]:
    """The nearest outstanding place in state[first:end], and its squared distance."""
    best, least = first, math.inf
    for at in range(first, end, _PLACE):
        dx, dy = state[at] - state[0], state[at + 1] - state[1]
        square = dx * dx + dy * dy if state[at + _OUTSTANDING] else math.inf
        best, least = (at if square < least else best), min(square, least)
    return best, least


@kernel
def _place(state: Vector, at: int, point: Vector, robot: Any, rng: Stream) -> None:
    for axis in range(2):
        state[at + axis] = uniform(rng, 0.1, 0.9) if robot.random else point[axis]


@kernel
def _reset(state: Vector, robot: Any, rng: Stream) -> None:
    _place(state, 0, robot.start, robot, rng)
    for i in range(len(robot.places)):
        _place(state, _FIRST + _PLACE * i, robot.places[i], robot, rng)
        state[_FIRST + _PLACE * i + _OUTSTANDING] = 1.0


@kernel
def _step(state: Vector, action: Vector, robot: Any, rng: Stream) -> tuple[float, bool]:
    mode, station = np.rint(action[0]), len(state) - _PLACE
    if mode <= MOVE:
        sine, cosine = sincos(action[1])
        state[0] = clip(state[0] + robot.stride * cosine, 0.0, 1.0)
        state[1] = clip(state[1] + robot.stride * sine, 0.0, 1.0)
        return -1.0, False
    if mode == COLLECT:  # Two calls, so that each loop's length is a constant in a batch.
        at, square = _nearest(state, _FIRST, station)
    else:
        at, square = _nearest(state, station, len(state))
    if square > robot.reach * robot.reach:
        return -1.0, False
    state[at + _OUTSTANDING] = 0.0
    return (5.0 if mode == COLLECT else 1.0), _nearest(state, _FIRST, len(state))[1] == math.inf


@kernel
def _observe(state: Vector, robot: Any, out: Vector) -> None:
    at, square = _nearest(state, _FIRST, len(state))
    out[0], out[1] = state[at] - state[0], state[at + 1] - state[1]
    out[2], out[3] = at == len(state) - _PLACE, square <= robot.reach * robot.reach


def _draw(canvas: Canvas, state: Vector, robot: Any) -> None:
    canvas.frame((0.5, 0.5), 1.1)
    canvas.line([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)], 0.005, GREY)
    *cans, (x, y, waiting) = state[_FIRST:].reshape(-1, _PLACE)
    canvas.box(x - 0.03, x + 0.03, y - 0.03, y + 0.03, GREEN if waiting else GREY)
    for x, y, waiting in cans:
        canvas.disc((x, y), 0.02 if waiting else 0.008, ORANGE if waiting else GREY)
    canvas.disc((state[0], state[1]), 0.03, BLUE)


def robot(
    *,
    layout: str = "fixed",
    cans: ArrayLike = CANS,
    station: ArrayLike = (0.5, 0.9),
    start: ArrayLike = (0.1, 0.1),
    reach: float = 0.1,
    stride: float = 0.1,
    limit: int | None = 1000,
) -> Task:
    """Collect eight cans and charge. A "random" layout draws every position each episode."""
    points = [checks.finite("start", start, (2,)), *checks.finite("cans", cans, (None, 2))]
    points.append(checks.finite("station", station, (2,)))
    if np.min(points) < 0 or np.max(points) > 1:
        raise ValueError("the start, the cans and the station must lie in the unit square")
    params = {
        "random": checks.known("layout", layout, ("fixed", "random")) == "random",
        "start": points[0],
        "places": np.array(points[1:]),
        "reach": checks.positive("reach", reach),
        "stride": checks.positive("stride", stride),
    }
    fewer = Bearings(reach, 3)  # LSPI has them for each action.
    return Task(
        name="robot",
        reset=_reset,
        step=_step,
        observe=_observe,
        state_size=_FIRST + _PLACE * (len(points) - 1),
        observation_space=Box(np.array([-1.0, -1.0, 0.0, 0.0]), 1.0, dtype=np.float64),
        action_space=Box(np.array([MOVE, -math.pi]), np.array([CHARGE, math.pi]), dtype=np.float64),
        choices=(0,),
        headings=(1,),
        params=params,
        limit=limit,
        gamma=0.9,
        features=Bearings(reach),
        hints=hints.ROBOT | {"online-lspi": hints.ROBOT["online-lspi"] | {"features": fewer}},
        labels=("x offset", "y offset", "is the station", "within reach", "mode", "heading (rad)"),
        view=([-0.5, -0.5, 0.0, 0.0], [0.5, 0.5, 0.0, 0.0]),
        draw=_draw,
    )
