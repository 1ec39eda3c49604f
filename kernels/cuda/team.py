"""The vector primitives, for a run that a warp or a block shares.

`Wide` arrays are common to the team, which splits the work on them. Each thread has its own copy
of everything else, and does the scalar work for itself. Every primitive ends by waiting for the
team, so the code between primitives needs no care.
"""

from typing import Any

import numpy as np
from numba import cuda

from rankone.kernels import tiled, vectors
from rankone.kernels.bands import BAND
from rankone.kernels.cuda.hardware import WARP, member, sync
from rankone.kernels.cuda.lanes import summed
from rankone.kernels.jit import Vector
from rankone.kernels.lanes import TILE
from rankone.kernels.tiled import SYMMETRIC, Tiled

TEAM = TILES = 1  # `porting` supplies them. The second is the most tiles in any band.
user_map: Any = None


def _sum_products(x: Vector, y: Vector, absolute: bool) -> float:
    """Each warp of a block works the sum out for itself."""
    sums = 0.0
    for start in range(0, len(x), WARP):
        i = start + member() % WARP
        if i < len(x):
            sums += abs(x[i] * y[i]) if absolute else x[i] * y[i]
    sums = summed(sums, 1, WARP)
    sync()
    return sums


def fill(out: Vector, value: float) -> None:
    for start in range(0, len(out), TEAM):
        i = start + member()
        if i < len(out):
            out[i] = value
    sync()


def scale(a: float, x: Vector, out: Vector) -> None:
    for start in range(0, len(out), TEAM):
        i = start + member()
        if i < len(out):
            out[i] = a * x[i]
    sync()


def combine(a: float, x: Vector, b: float, y: Vector, out: Vector) -> None:
    for start in range(0, len(out), TEAM):
        i = start + member()
        if i < len(out):
            out[i] = a * x[i] + b * y[i]
    sync()


def outer(x: Vector, y: Vector, out: Vector) -> None:
    size = len(x) * len(y)
    for start in range(0, size + TILE, TEAM):
        i = start + member()
        if i < size + TILE:
            out[i] = x[i // len(y)] * y[i % len(y)] if i < size else 0.0
    sync()


def tile_pass(matrix: Tiled, form: int, u: Vector, v: Vector, column: Vector, row: Vector) -> None:
    """`tiled.tile_pass`. A tile has an element for each lane of a warp, and warps take bands in turn."""
    warp, lane = member() // WARP, member() % WARP
    down, across, width = lane // TILE, lane % TILE, len(u) // TILE
    symmetric, bands = form == SYMMETRIC, (matrix.size[0] + BAND - 1) // BAND
    values, mixtures = cuda.local.array(TILES, np.float64), cuda.local.array(TILES, np.float64)
    for t in range(width):
        mixtures[t] = 0.0
    for first in range(0, bands, TEAM // WARP):
        band, sums = first + warp, 0.0
        i = band * BAND + down
        if band < bands:
            count = band // 2 + 1 if symmetric else width
            at = lane + WARP * ((band + 1) * (band + 1) // 4 if symmetric else band * width)
            for t in range(width):  # All the loads first, so that they are in flight together.
                values[t] = matrix.tiles[at + WARP * t] if t < count else 0.0
            left, weight = matrix.left[i], v[i]
            for t in range(width):
                if t < count:
                    value = values[t] + left * matrix.right[t * TILE + across]
                    matrix.tiles[at + WARP * t] = value
                    sums += value * u[t * TILE + across]
                    if not symmetric or t < count - 1:
                        mixtures[t] += value * weight
        sums = summed(sums, 1, TILE)
        if band < bands and across == 0:
            column[i] = sums
    for t in range(width):
        mixtures[t] = summed(mixtures[t], TILE, WARP)
    for turn in range(TEAM // WARP):  # In order, so that the sum is the same every time.
        if warp == turn and down == 0:
            for t in range(width):
                row[t * TILE + across] = mixtures[t] + (row[t * TILE + across] if turn else 0.0)
        sync()


def by_one_member(x: Vector, out: Vector) -> None:
    """A user's feature map may read what it has written, so only one thread runs it."""
    if member() == 0:
        user_map(x, out)


FORMS = {
    vectors.dot: lambda x, y: _sum_products(x, y, False),
    vectors.magnitude: lambda x, y: _sum_products(x, y, True),
    vectors.fill: fill,
    vectors.scale: scale,
    vectors.combine: combine,
    vectors.outer: outer,
    tiled.tile_pass: tile_pass,
}
