"""Matrix products on bands of four rows, which share each load of the vector.

A band's values travel as a tuple of four registers.
"""

from typing import Any

from rankone.kernels.jit import Array, kernel
from rankone.kernels.lanes import element, splat

BAND = 4


@kernel
def spread(x: Array, row: int) -> Any:
    """x[row : row + 4], each value across a register."""
    a, b = splat(element(x, row)), splat(element(x, row + 1))
    return a, b, splat(element(x, row + 2)), splat(element(x, row + 3))


@kernel
def add_products(sums: Any, rows: Any, x: Any) -> Any:
    """A step of M x: each row's running sum, plus that row times x."""
    return (
        sums[0] + rows[0] * x,
        sums[1] + rows[1] * x,
        sums[2] + rows[2] * x,
        sums[3] + rows[3] * x,
    )


@kernel
def add_mixture(start: Any, rows: Any, weights: Any) -> Any:
    """A step of v^T M: `start`, plus each row times its weight."""
    mixture = rows[0] * weights[0] + rows[1] * weights[1] + rows[2] * weights[2]
    return start + (mixture + rows[3] * weights[3])  # Last, so that the next band need not wait.
