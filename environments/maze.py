"""The continuous Dyna maze (Zhong et al. 2018, section 6.2).

The observation is (x, y) and the action a heading in radians. Each step moves one stride, or
stays put if it would end in a wall or outside. It pays -1, or 1 on reaching the goal's corner.
"""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from rankone.environments import checks, hints
from rankone.environments.canvas import BLUE, GREEN, GREY, Canvas
from rankone.environments.features import RBFGrid
from rankone.environments.task import Task
from rankone.kernels.elementary import sincos
from rankone.kernels.jit import Vector, kernel
from rankone.kernels.random import Stream

# Each is (left, right, bottom, top). The paper's text gives the first two.
WALLS = ((4.0, 6.0, 1.0, 2.0), (5.0, 7.0, 4.0, 5.0), (2.0, 3.0, 2.0, 4.0))


@kernel
def _is_free(x: float, y: float, size: float, walls: Any) -> bool:
    free = (x >= 0.0) & (x <= size) & (y >= 0.0) & (y <= size)
    for i in range(len(walls)):
        free &= (x <= walls[i, 0]) | (x >= walls[i, 1]) | (y <= walls[i, 2]) | (y >= walls[i, 3])
    return free


@kernel
def _reset(state: Vector, maze: Any, rng: Stream) -> None:
    state[0], state[1] = maze.start[0], maze.start[1]


@kernel
def _step(state: Vector, action: Vector, maze: Any, rng: Stream) -> tuple[float, bool]:
    sine, cosine = sincos(action[0])
    x, y = state[0] + maze.stride * cosine, state[1] + maze.stride * sine
    free = _is_free(x, y, maze.width, maze.walls)
    state[0], state[1] = (x if free else state[0]), (y if free else state[1])
    arrived = (state[0] >= maze.goal[0]) & (state[1] >= maze.goal[1])
    return (1.0 if arrived else -1.0), arrived


def _draw(canvas: Canvas, state: Vector, maze: Any) -> None:
    canvas.frame((maze.width / 2, maze.width / 2), maze.width)
    canvas.box(maze.goal[0], maze.width, maze.goal[1], maze.width, GREEN)
    for wall in maze.walls:
        canvas.box(wall[0], wall[1], wall[2], wall[3], GREY)
    canvas.disc((state[0], state[1]), maze.width / 60, BLUE)


def maze(
    *,
    size: float = 8.0,
    stride: float = 0.2,
    start: ArrayLike = (0.5, 0.5),
    goal: ArrayLike | None = None,
    walls: ArrayLike = WALLS,
    limit: int | None = 10_000,
) -> Task:
    """Find the way round three walls to the far corner."""
    size = checks.positive("size", size)
    # A record cannot hold an empty array, so a wall without area stands in for none.
    blocks = checks.finite("walls", walls if np.size(walls) else np.zeros((1, 4)), (None, 4))
    origin = checks.finite("start", start, (2,))
    corner = checks.finite("goal", (size * 7 / 8,) * 2 if goal is None else goal, (2,))
    if (blocks[:, ::2] > blocks[:, 1::2]).any():
        raise ValueError(
            "each wall must be (left, right, bottom, top), the smaller of a pair first"
        )
    if not _is_free(origin[0], origin[1], size, blocks):
        raise ValueError(f"the start {origin} is in a wall or outside the maze")
    if (corner >= size).any():
        raise ValueError(f"the goal {corner} is outside the maze")
    stride = checks.positive("stride", stride)
    return Task(
        name="maze",
        reset=_reset,
        step=_step,
        observation_space=Box(0.0, size, (2,), np.float64),
        action_space=Box(-math.pi, math.pi, (1,), np.float64),
        headings=(0,),
        params={"width": size, "stride": stride, "start": origin, "goal": corner, "walls": blocks},
        limit=limit,
        gamma=0.99,
        features=RBFGrid.over([size / 16] * 2, [size] * 2, 6),
        hints=hints.MAZE,
        labels=("x", "y", "heading (rad)"),
        draw=_draw,
    )
