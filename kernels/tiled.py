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
from rankone.kernels.jit import Fixed, Matrix, Vector, Wide, kernel
from rankone.kernels.lanes import LANES, TILE, are_zero, load, padded, splat, store, store_totals
from rankone.kernels.strides import strides
from rankone.kernels.vectors import axpy, combine, copy, fill, scale

# Outside these, `scale` is multiplied into the tiles, long before either could overflow.
_SMALLEST_SCALE, _LARGEST_SCALE = 1e-30, 1e30
FULL, SYMMETRIC, SPARSE = range(3)  # The forms of a pass.
_LARGE = 48  # From this size on, it pays to look for zeros.


class Tiled(NamedTuple):
    tiles: Wide
    left: Wide  # (padded size,)
    right: Wide  # (padded size,)
    scale: Vector  # (1,)
    shift: Vector  # (1,)
    size: Fixed  # (1,)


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
def _rows(tiles: Vector, at: int) -> Any:
    """One register's width of a band."""
    a, b = load(tiles, at), load(tiles, at + TILE)
    return a, b, load(tiles, at + 2 * TILE), load(tiles, at + 3 * TILE)


@kernel
def _correct(tiles: Vector, at: int, left: Any, right: Any) -> Any:
    """Apply the waiting correction to one register's width of a band, and return its rows."""
    a, b, c, d = add_products(_rows(tiles, at), left, right)
    store(tiles, at, a)
    store(tiles, at + TILE, b)
    store(tiles, at + 2 * TILE, c)
    store(tiles, at + 3 * TILE, d)
    return a, b, c, d


@kernel
def _span(x: Vector) -> tuple[int, int]:
    """Where x starts and ends, without the tiles of zeros at each end."""
    first, last = 0, len(x)
    while first < last and are_zero(x, first, TILE):
        first += TILE
    while first < last and are_zero(x, last - TILE, TILE):
        last -= TILE
    return first, last


@kernel
def tile_pass(matrix: Tiled, form: int, u: Vector, v: Vector, column: Vector, row: Vector) -> None:
    """Apply the waiting correction, and set column <- tiles u and row <- v^T tiles.

    If SYMMETRIC, `row` leaves out the diagonal tiles, so that it is the part of the product
    that comes from the tiles that are not stored.

    In a large matrix, a band that has no part in `row` or in the correction is only read, and
    only where u is not zero. If SPARSE, the other bands skip their products with zeros too.
    """
    tiles, right, at, zero = matrix.tiles, matrix.right, 0, splat(0.0)
    symmetric, dense, large = form == SYMMETRIC, form != SPARSE, len(u) >= _LARGE
    first, last = _span(u) if large else (0, len(u))
    fill(row, 0.0)
    for i in strides(int(matrix.size[0]), BAND):
        end, sums = i - i % TILE if symmetric else len(right), (zero, zero, zero, zero)
        width, idle = end + TILE * symmetric, large and are_zero(v, i, BAND)
        if idle and are_zero(matrix.left, i, BAND):
            for j in strides(min(last, width) - first, TILE):
                for k in range(0, TILE, LANES):
                    rows = _rows(tiles, at + (first + j) * BAND + k)
                    sums = add_products(sums, rows, load(u, first + j + k))
            at += BAND * width
        else:
            left, weights = spread(matrix.left, i), spread(v, i)
            for j in strides(end, TILE):
                for k in range(0, TILE, LANES):
                    rows = _correct(tiles, at + k, left, load(right, j + k))
                    if dense or first <= j < last:
                        sums = add_products(sums, rows, load(u, j + k))
                    if dense or not idle:
                        store(row, j + k, add_mixture(load(row, j + k), rows, weights))
                at += BAND * TILE
            if symmetric:
                for k in range(0, TILE, LANES):
                    rows = _correct(tiles, at + k, left, load(right, end + k))
                    sums = add_products(sums, rows, load(u, end + k))
                at += BAND * TILE
        store_totals(column, i, sums[0], sums[1], sums[2], sums[3])


@kernel
def products(
    matrix: Tiled, u: Vector, v: Vector, column: Vector, row: Vector, form: int = FULL
) -> None:
    """column <- M u and row <- v^T M, in one pass. Follow it with `add_outer` or `add_nothing`.

    The `form` SPARSE gives the same result, sooner if u and v have long stretches of zeros.
    """
    tile_pass(matrix, form, u, v, column, row)
    combine(matrix.scale[0], column, matrix.shift[0], u, column)
    combine(matrix.scale[0], row, matrix.shift[0], v, row)


@kernel
def symmetric_product(matrix: Tiled, x: Vector, out: Vector, spare: Vector) -> None:
    """out <- M x. Follow it with `add_square` or `add_nothing`."""
    tile_pass(matrix, SYMMETRIC, x, x, out, spare)
    axpy(1.0, spare, out)
    combine(matrix.scale[0], out, matrix.shift[0], x, out)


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
