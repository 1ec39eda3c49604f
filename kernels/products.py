"""Matrix products over blocks of samples.

Every matrix is contiguous, with rows that are padded with zeros to whole tiles. At the sizes of
a feature vector these beat BLAS, which first copies both operands into a layout of its own.
"""

from typing import Any

from rankone.kernels.bands import BAND, add_products
from rankone.kernels.jit import Array, Matrix, kernel, routine
from rankone.kernels.lanes import LANES, element, load, splat, store_totals
from rankone.kernels.panels import HEIGHT, REGISTERS, panel

DEPTH = 96  # Samples in one sweep: a strip of them stays in the first-level cache.


@routine
def _multiply(arrays: Any, gaps: Any, shape: Any, lower: bool, keep: bool) -> None:
    (rows, depth, columns), width = shape, arrays[2].shape[1]
    for t in range(0, depth, DEPTH):
        sizes, i = (gaps[0], gaps[1], width, min(DEPTH, depth - t)), 0
        while i < rows:
            # The last two panels share what is left, because a small one cannot hide its latency.
            height = _share(rows - i, HEIGHT)
            j, remaining = 0, ((min(i + height, columns) if lower else columns) - 1) // LANES + 1
            while remaining:
                registers = _share(remaining, REGISTERS)
                starts = i * gaps[0] + t * gaps[1], t * width + j, i * width + j
                panel(arrays, starts, sizes, (height, registers), keep or t > 0)
                j, remaining = j + registers * LANES, remaining - registers
            i += height


@kernel
def _share(count: int, most: int) -> int:
    return (count + 1) // 2 if most < count < 3 * most // 2 + most % 2 else min(count, most)


@kernel
def multiply(left: Matrix, right: Matrix, shape: Any, out: Matrix) -> None:
    """out <- left right. `shape` is (rows, terms, columns). `out` is as wide as `right`."""
    _multiply((left, right, out), (left.shape[1], 1), shape, False, False)


@kernel
def add_outers(left: Matrix, right: Matrix, size: int, lower: bool, out: Matrix) -> None:
    """out <- out + left^T right, for `size` columns of each. `out` is as wide as they are.

    With `lower`, only the entries on and below the diagonal are sure to be computed.
    """
    _multiply((left, right, out), (1, out.shape[1]), (size, len(left), size), lower, True)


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
