"""Vector primitives that learners are written over.

Every vector here is contiguous float64, padded with zeros to whole tiles (`lanes.padded`), and
the vectors of one call have one length. `out` may be any of the inputs.
"""

from rankone.kernels.jit import Array, Vector, kernel
from rankone.kernels.lanes import (
    LANES,
    TILE,
    alone,
    element,
    greatest,
    larger,
    load,
    splat,
    store,
    total,
)
from rankone.kernels.strides import strides

LARGEST = 1e100  # The product of two such numbers, summed a great many times, is still finite.


@kernel
def dot(x: Vector, y: Vector) -> float:
    """x . y"""
    a = b = c = d = splat(0.0)  # The sums take turns, so that none waits for the last.
    for i in strides(len(x), LANES):
        a, b, c, d = b, c, d, a + load(x, i) * load(y, i)
    return float(total((a + b) + (c + d)))


@kernel
def fill(out: Vector, value: float) -> None:
    """out <- value"""
    for i in strides(len(out), LANES):
        store(out, i, splat(value))


@kernel
def scale(a: float, x: Vector, out: Vector) -> None:
    """out <- a x"""
    for i in strides(len(out), LANES):
        store(out, i, a * load(x, i))


@kernel
def combine(a: float, x: Vector, b: float, y: Vector, out: Vector) -> None:
    """out <- a x + b y"""
    for i in strides(len(out), LANES):
        store(out, i, a * load(x, i) + b * load(y, i))


@kernel
def axpy(a: float, x: Vector, out: Vector) -> None:
    """out <- out + a x"""
    combine(a, x, 1.0, out, out)


@kernel
def copy(x: Vector, out: Vector) -> None:
    """out <- x"""
    scale(1.0, x, out)


@kernel
def magnitude(x: Vector, y: Vector) -> float:
    """The sum of |x_i y_i|, which sets the rounding error of x . y."""
    sums = splat(0.0)
    for i in strides(len(x), LANES):
        product = load(x, i) * load(y, i)
        sums += larger(product, -1.0 * product)
    return float(total(sums))


@kernel
def add_at(out: Vector, index: int, value: float) -> None:
    """out[index] += value, as a whole register, which the next `dot` can read without waiting."""
    lane = index % LANES
    store(out, index - lane, load(out, index - lane) + alone(value, lane))


@kernel
def peak(x: Vector) -> int:
    """The index of the first of the largest values. None may be NaN."""
    peaks = load(x, 0)
    for i in strides(len(x), LANES):
        peaks = larger(peaks, load(x, i))
    top, index = greatest(peaks), 0
    while element(x, index) < top:
        index += 1
    return index


@kernel
def assign(x: Array, out: Array) -> None:
    """out[:len(x)] <- x, for a vector of any type, layout and length."""
    for i in range(len(x)):
        out[i] = x[i]


@kernel
def outer(x: Vector, y: Vector, out: Vector) -> None:
    """out <- x y^T, flattened, then a tile of zeros.

    The lengths here are free, but zeros must follow y up to a whole tile.
    """
    size = len(y)
    for i in strides(len(x), 1):
        for j in strides(size, LANES):
            store(out, i * size + j, element(x, i) * load(y, j))
    for j in range(0, TILE, LANES):
        store(out, len(x) * size + j, splat(0.0))


@kernel
def is_sound(values: Vector) -> bool:
    """Whether every value is finite and within `LARGEST`, for a vector of any length."""
    sound = True
    for i in range(len(values)):
        sound &= abs(values[i]) <= LARGEST
    return sound


@kernel
def are_equal(x: Vector, y: Vector) -> bool:
    """Whether two vectors of any one length hold the same values."""
    equal = True
    for i in range(len(x)):
        equal &= x[i] == y[i]
    return equal
