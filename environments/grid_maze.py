"""The discrete Dyna maze (Sutton 1990; Zhong et al. 2018, Fig. 6a).

The observation is the cell's number, row by row. Actions 0 to 3 go up, right, down and left; a
blocked move stays put. It pays -1, or 1 on reaching the goal. The shortest way takes 14 steps.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from rankone.environments import hints
from rankone.environments.canvas import BLUE, GREEN, GREY, Canvas
from rankone.environments.features import OneHot
from rankone.environments.task import Task
from rankone.kernels.jit import Vector, kernel
from rankone.kernels.random import Stream

LAYOUT = (
    ".......#G",
    "..#....#.",
    "S.#....#.",
    "..#......",
    ".....#...",
    ".........",
)


@kernel
def _reset(state: Vector, maze: Any, rng: Stream) -> None:
    state[0] = maze.start


@kernel
def _step(state: Vector, action: Vector, maze: Any, rng: Stream) -> tuple[float, bool]:
    cell = min(max(int(state[0]), 0), len(maze.moves) - 1)
    state[0] = maze.moves[cell, int(action[0]) & 3]
    arrived = state[0] == maze.goal
    return (1.0 if arrived else -1.0), arrived


def _draw(canvas: Canvas, state: Vector, maze: Any) -> None:
    rows, columns = maze.walls.shape
    canvas.frame((columns / 2, -rows / 2), max(rows, columns))
    for (row, column), wall in np.ndenumerate(maze.walls):
        colour = GREEN if row * columns + column == maze.goal else GREY if wall else "#f2f2f2"
        canvas.box(column + 0.03, column + 0.97, -row - 0.97, -row - 0.03, colour)
    row, column = divmod(state[0], columns)
    canvas.disc((column + 0.5, -row - 0.5), 0.3, BLUE)


def grid_maze(*, layout: Sequence[str] = LAYOUT, limit: int | None = 10_000) -> Task:
    """Find the goal on a grid of 6 x 9 cells."""
    text = "".join(layout)
    if (
        len(set(map(len, layout))) != 1
        or set(text) - set(".#SG")
        or not text.count("S") == text.count("G") == 1
    ):
        raise ValueError("layout must be rows of one length, of . and #, with one S and one G")
    walls = np.array([list(row) for row in layout]) == "#"
    cells = np.arange(walls.size).reshape(walls.shape)
    around = np.pad(np.where(walls, -1, cells), 1, constant_values=-1)
    targets = np.stack(
        [around[:-2, 1:-1], around[1:-1, 2:], around[2:, 1:-1], around[1:-1, :-2]], axis=2
    )
    moves = np.where(targets < 0, cells[..., None], targets).reshape(-1, 4)
    return Task(
        name="grid-maze",
        reset=_reset,
        step=_step,
        observation_space=Discrete(walls.size),
        action_space=Discrete(4),
        params={"moves": moves, "walls": walls, "start": text.index("S"), "goal": text.index("G")},
        limit=limit,
        gamma=0.95,
        features=OneHot(walls.size),
        hints=hints.GRID_MAZE,
        labels=("cell", "move"),
        draw=_draw,
    )
