"""Matrix products over blocks of samples.

Every matrix is contiguous, with rows that are padded with zeros to whole tiles. At the sizes of
a feature vector these beat BLAS, which first copies both operands into a layout of its own.
"""

from typing import Any

from rankone.kernels.bands import BAND, add_products
from rankone.kernels.jit import Array, Matrix, kernel, routine
from rankone.kernels.lanes import LANES, element, load, splat, store, store_totals

DEPTH = 96  # Samples in one sweep: a strip of them stays in the first-level cache.


@kernel
def _add_band(out: Matrix, at: int, sums: Any) -> None:
    width = out.shape[1]
    store(out, at, load(out, at) + sums[0])
    store(out, at + width, load(out, at + width) + sums[1])
    store(out, at + 2 * width, load(out, at + 2 * width) + sums[2])
    store(out, at + 3 * width, load(out, at + 3 * width) + sums[3])


@kernel
def _band(left: Array, at: int, gap: int) -> Any:
    a, b = splat(element(left, at)), splat(element(left, at + gap))
    return a, b, splat(element(left, at + 2 * gap)), splat(element(left, at + 3 * gap))


@kernel
def _add_tile(
    left: Array, gaps: Any, right: Matrix, terms: Any, i: int, j: int, registers: int, out: Matrix
) -> None:
    """Some terms of `add_product`, for a band from row i and 1 to 3 registers from column j.

    0 registers stands for one register of two bands, which has enough sums to hide their latency.
    """
    width, zero = out.shape[1], splat(0.0)
    first = second = third = zero, zero, zero, zero
    for t in range(terms[0], terms[1]):
        at, column = i * gaps[0] + t * gaps[1], t * width + j
        band = _band(left, at, gaps[0])
        first = add_products(first, band, load(right, column))
        if registers == 0:
            second = add_products(
                second, _band(left, at + BAND * gaps[0], gaps[0]), load(right, column)
            )
        if registers > 1:
            second = add_products(second, band, load(right, column + LANES))
        if registers > 2:
            third = add_products(third, band, load(right, column + 2 * LANES))
    _add_band(out, i * width + j, first)
    if registers == 0:
        _add_band(out, (i + BAND) * width + j, second)
    if registers > 1:
        _add_band(out, i * width + j + LANES, second)
    if registers > 2:
        _add_band(out, i * width + j + 2 * LANES, third)


@kernel
def add_product(
    left: Array, gaps: Any, right: Matrix, shape: Any, lower: bool, out: Matrix
) -> None:
    """out[i, j] += the sum over t of left.flat[i * gaps[0] + t * gaps[1]] * right[t, j].

    `shape` is the numbers of i, t and j. Rows are done in whole bands.
    """
    rows, depth, columns = shape
    for start in range(0, depth, DEPTH):
        terms, j = (start, min(start + DEPTH, depth)), 0
        while j < columns:
            remaining, top = (columns - j + LANES - 1) // LANES, j if lower else 0
            registers = 2 if remaining == 4 else min(remaining, 3)
            if registers == 3:
                for i in range(top, rows, BAND):
                    _add_tile(left, gaps, right, terms, i, j, 3, out)
            elif registers == 2:
                for i in range(top, rows, BAND):
                    _add_tile(left, gaps, right, terms, i, j, 2, out)
            else:
                for i in range(top, rows, 2 * BAND):
                    if i + BAND < rows:
                        _add_tile(left, gaps, right, terms, i, j, 0, out)
                    else:
                        _add_tile(left, gaps, right, terms, i, j, 1, out)
            j += registers * LANES


@routine
def add_outers(left: Matrix, right: Matrix, size: int, lower: bool, out: Matrix) -> None:
    """out <- out + left^T right, for `size` columns of each. `out` is as wide as they are.

    With `lower`, only the entries on and below the diagonal are sure to be computed.
    """
    add_product(left, (1, out.shape[1]), right, (size, len(left), size), lower, out)


def accumulate(left: Matrix, right: Matrix, size: int, lower: bool, out: Matrix) -> None:
    """`add_outers`, for callers in Python."""
    add_outers(left, right, size, lower, out)


def choose(features: Matrix, weights: Matrix, slack: float, values: Matrix, choices: Array) -> None:
    """values <- features weights^T, and choices[t] <- the first column where values[t] is largest.

    A choice stays as it is unless another is better by more than `slack`. Rows of `values` are
    as long as `weights`, rounded up to whole bands.
    """
    width, last, zero = features.shape[1], len(weights) - 1, splat(0.0)
    for a in range(0, len(weights), BAND):
        at = a * width, min(a + 1, last) * width, min(a + 2, last) * width, min(a + 3, last) * width
        for t in range(len(choices)):
            sums = zero, zero, zero, zero
            for j in range(0, width, LANES):
                p, q = load(weights, at[0] + j), load(weights, at[1] + j)
                band = p, q, load(weights, at[2] + j), load(weights, at[3] + j)
                sums = add_products(sums, band, load(features, t * width + j))
            store_totals(values, t * values.shape[1] + a, sums[0], sums[1], sums[2], sums[3])
    for t in range(len(choices)):
        row, best = t * values.shape[1], choices[t]
        top = element(values, row + best) + slack
        for a in range(len(weights)):
            value = element(values, row + a)
            best, top = (a if value > top else best), (value if value > top else top)
        choices[t] = best
