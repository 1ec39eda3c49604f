"""A square matrix that is read and written once per rank-one update.

It stands for  shift * I + scale * (tiles + left right^T).  A correction waits in `left` and
`right` until the next product, which applies it on its way through the tiles. Scaling the
matrix, or relaxing it toward shift * I, changes one number.

`tiles` holds bands of `BAND` rows, each a sequence of BAND x TILE tiles, so a pass is one
stream through memory. A symmetric matrix keeps only the tiles on and below the diagonal.
"""

from typing import Any, NamedTuple

import numpy as np

from rankone.kernels.bands import BAND, add_mixture, add_products, spread
from rankone.kernels.jit import Array, Matrix, Vector, kernel, routine
from rankone.kernels.lanes import LANES, TILE, load, padded, splat, store, store_totals
from rankone.kernels.strides import strides
from rankone.kernels.vectors import combine, copy, fill, scale

# Outside these, `scale` is multiplied into the tiles, long before either could overflow.
_SMALLEST_SCALE, _LARGEST_SCALE = 1e-30, 1e30


class Tiled(NamedTuple):
    tiles: Vector
    left: Vector  # (padded size,)
    right: Vector  # (padded size,)
    scale: Vector  # (1,)
    shift: Vector  # (1,)
    size: Array  # (1,)


def _stored(size: int, symmetric: bool) -> Any:
    """Which tiles are kept: booleans of shape (bands, tiles per band)."""
    band, tile = np.ogrid[: -(-size // BAND), : padded(size) // TILE]
    return (tile * TILE <= band * BAND) | (not symmetric)


def identity(size: int, shift: float, symmetric: bool = False) -> Tiled:
    """shift * I, held in `shift`: scaling the tiles then relaxes the matrix toward it."""
    bands, width = -(-size // BAND), padded(size)
    count = (bands + 1) ** 2 // 4 if symmetric else bands * width // TILE
    tiles, left, right = np.zeros(count * BAND * TILE), np.zeros(width), np.zeros(width)
    return Tiled(tiles, left, right, np.ones(1), np.full(1, float(shift)), np.full(1, size))


def from_dense(dense: Matrix, symmetric: bool = False) -> Tiled:
    """`dense`, held in the tiles: scaling them then scales the whole matrix."""
    size = len(dense)
    matrix = identity(size, 0.0, symmetric)
    full = np.pad(dense, ((0, -size % BAND), (0, -size % TILE)))
    blocks = full.reshape(-1, BAND, padded(size) // TILE, TILE).swapaxes(1, 2)
    matrix.tiles[:] = blocks[_stored(size, symmetric)].ravel()
    return matrix


def to_dense(matrix: Tiled, symmetric: bool = False) -> Matrix:
    """The ordinary (size, size) array that `matrix` stands for."""
    size = int(matrix.size[0])
    stored = _stored(size, symmetric)
    blocks = np.zeros((*stored.shape, BAND, TILE))
    blocks[stored] = matrix.tiles.reshape(-1, BAND, TILE)
    dense = blocks.swapaxes(1, 2).reshape(-1, padded(size))[:size, :size]
    if symmetric:
        dense = np.tril(dense) + np.tril(dense, -1).T
    dense = dense + np.outer(matrix.left[:size], matrix.right[:size])
    return np.asarray(matrix.scale[0] * dense + matrix.shift[0] * np.eye(size))


@kernel
def _correct(tiles: Vector, at: int, left: Any, right: Any) -> Any:
    """Apply the waiting correction to one register's width of a band, and return its rows."""
    a = load(tiles, at) + left[0] * right
    b = load(tiles, at + TILE) + left[1] * right
    c = load(tiles, at + 2 * TILE) + left[2] * right
    d = load(tiles, at + 3 * TILE) + left[3] * right
    store(tiles, at, a)
    store(tiles, at + TILE, b)
    store(tiles, at + 2 * TILE, c)
    store(tiles, at + 3 * TILE, d)
    return a, b, c, d


@kernel
def _pass(
    matrix: Tiled, symmetric: bool, u: Vector, v: Vector, column: Vector, row: Vector
) -> None:
    """Apply the waiting correction, and set column <- tiles u and row <- v^T tiles.

    If symmetric, `row` leaves out the diagonal tiles, so that it is the part of the product
    that comes from the tiles that are not stored.
    """
    tiles, right, at, zero = matrix.tiles, matrix.right, 0, splat(0.0)
    fill(row, 0.0)
    for i in strides(int(matrix.size[0]), BAND):
        left, weights, sums = spread(matrix.left, i), spread(v, i), (zero, zero, zero, zero)
        end = i - i % TILE if symmetric else len(right)
        for j in strides(end, TILE):
            for k in range(0, TILE, LANES):
                rows = _correct(tiles, at + k, left, load(right, j + k))
                sums = add_products(sums, rows, load(u, j + k))
                store(row, j + k, add_mixture(load(row, j + k), rows, weights))
            at += BAND * TILE
        if symmetric:
            for k in range(0, TILE, LANES):
                rows = _correct(tiles, at + k, left, load(right, end + k))
                sums = add_products(sums, rows, load(u, end + k))
            at += BAND * TILE
        store_totals(column, i, sums[0], sums[1], sums[2], sums[3])


@routine
def products(matrix: Tiled, u: Vector, v: Vector, column: Vector, row: Vector) -> None:
    """column <- M u and row <- v^T M, in one pass. Follow it with `add_outer` or `add_nothing`."""
    _pass(matrix, False, u, v, column, row)
    combine(matrix.scale[0], column, matrix.shift[0], u, column)
    combine(matrix.scale[0], row, matrix.shift[0], v, row)


@routine
def symmetric_product(matrix: Tiled, x: Vector, out: Vector, spare: Vector) -> None:
    """out <- M x. Follow it with `add_square` or `add_nothing`."""
    _pass(matrix, True, x, x, out, spare)
    factor, shift = matrix.scale[0], matrix.shift[0]
    for i in strides(len(out), LANES):
        store(out, i, factor * (load(out, i) + load(spare, i)) + shift * load(x, i))


@kernel
def add_outer(matrix: Tiled, factor: float, left: Vector, right: Vector) -> None:
    """M <- M + factor * left right^T. Once, after each product."""
    scale(factor / matrix.scale[0], left, matrix.left)
    copy(right, matrix.right)


@kernel
def add_square(matrix: Tiled, factor: float, x: Vector) -> None:
    """M <- M + factor * x x^T, symmetric to the last bit. Once, after each product."""
    scale(np.sqrt(abs(factor) / matrix.scale[0]), x, matrix.right)
    scale(1.0 if factor > 0.0 else -1.0, matrix.right, matrix.left)


@kernel
def add_nothing(matrix: Tiled) -> None:
    """Leave M as it is after a product."""
    fill(matrix.left, 0.0)
    fill(matrix.right, 0.0)


@kernel
def rescale(matrix: Tiled, factor: float) -> None:
    """M <- shift * I + factor * (M - shift * I), in constant time but for a rare pass."""
    matrix.scale[0] *= factor
    if not _SMALLEST_SCALE < matrix.scale[0] < _LARGEST_SCALE:
        scale(matrix.scale[0], matrix.tiles, matrix.tiles)
        scale(matrix.scale[0], matrix.right, matrix.right)
        matrix.scale[0] = 1.0


@kernel
def clear(matrix: Tiled, shift: float) -> None:
    """M <- shift * I."""
    fill(matrix.tiles, 0.0)
    add_nothing(matrix)
    matrix.scale[0], matrix.shift[0] = 1.0, shift
