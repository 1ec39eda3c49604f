"""Matrix products over blocks of samples.

Every matrix is contiguous, with rows that are padded with zeros to whole tiles. At the sizes of
a feature vector these beat BLAS, which first copies both operands into a layout of its own.
"""

from typing import Any

from rankone.kernels.bands import BAND, add_products
from rankone.kernels.jit import Array, Matrix, kernel, routine
from rankone.kernels.lanes import LANES, load, splat, store, store_totals
from rankone.kernels.registers import element

DEPTH = 96  # Samples in one sweep: a strip of them stays in the first-level cache.


@kernel
def _add_band(out: Matrix, at: int, sums: Any) -> None:
    width = out.shape[1]
    store(out, at, load(out, at) + sums[0])
    store(out, at + width, load(out, at + width) + sums[1])
    store(out, at + 2 * width, load(out, at + 2 * width) + sums[2])
    store(out, at + 3 * width, load(out, at + 3 * width) + sums[3])


@kernel
def _add_strip(
    left: Matrix, right: Matrix, samples: Any, rows: Any, j: int, registers: int, out: Matrix
) -> None:
    """The part of `add_outers` in these rows and in one to three registers from column j."""
    width, zero = out.shape[1], splat(0.0)
    for i in range(rows[0], rows[1], BAND):
        first = second = third = zero, zero, zero, zero
        for t in range(samples[0], samples[1]):
            at, column = t * width + i, t * width + j
            band = (
                splat(element(left, at)),
                splat(element(left, at + 1)),
                splat(element(left, at + 2)),
                splat(element(left, at + 3)),
            )
            first = add_products(first, band, load(right, column))
            if registers > 1:
                second = add_products(second, band, load(right, column + LANES))
            if registers > 2:
                third = add_products(third, band, load(right, column + 2 * LANES))
        _add_band(out, i * width + j, first)
        if registers > 1:
            _add_band(out, i * width + j + LANES, second)
        if registers > 2:
            _add_band(out, i * width + j + 2 * LANES, third)


@routine
def add_outers(left: Matrix, right: Matrix, size: int, lower: bool, out: Matrix) -> None:
    """out <- out + left^T right, for `size` columns of each. `out` is square and as wide as they.

    With `lower`, only the entries on and below the diagonal are sure to be computed.
    """
    for start in range(0, len(left), DEPTH):
        samples, j = (start, min(start + DEPTH, len(left))), 0
        while j < size:
            remaining, rows = (size - j + LANES - 1) // LANES, (j if lower else 0, size)
            if remaining == 1:
                _add_strip(left, right, samples, rows, j, 1, out)
                j += LANES
            elif remaining == 2 or remaining == 4:  # One register alone would wait on its sums.
                _add_strip(left, right, samples, rows, j, 2, out)
                j += 2 * LANES
            else:
                _add_strip(left, right, samples, rows, j, 3, out)
                j += 3 * LANES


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
