"""`kernels.lanes` on a GPU, where a register is a plain number in each of `LANES` threads.

A thread that has a run to itself has one lane. In a team, each eight threads make a register,
and all the eights do the same work, so that every thread learns each total.
"""

import math
from typing import Any

import numpy as np

from rankone.kernels import grids, lanes, pointers, strides
from rankone.kernels.cuda.hardware import add, exchange, member, sync
from rankone.kernels.jit import Array, Vector
from rankone.kernels.lanes import element
from rankone.kernels.views import stretch

LANES = TEAM = 1  # `porting` supplies them.


def load(array: Array, index: int) -> Any:
    return element(array, index + member() % LANES)


def store(array: Array, index: int, value: float) -> None:
    sync()  # The other eights may have yet to read what is there.
    if member() < LANES:
        stretch(array, index, LANES)[member()] = value
    sync()


def summed(value: float, least: int, lanes: int) -> float:
    """The sum over each `lanes` threads, of those that are a multiple of `least` apart."""
    while least < lanes:
        value, least = add(value, exchange(value, least)), 2 * least
    return value


def total(value: float) -> float:
    return summed(value, 1, LANES)


def larger(a: float, b: float) -> float:
    return a if a > b else b


def greatest(value: float) -> float:
    distance = 1
    while distance < LANES:
        other = exchange(value, distance)
        # All the lanes must agree, even on a NaN, or they would part ways.
        value, distance = other if math.isnan(other) else larger(other, value), 2 * distance
    return value


def ldexp(value: float, exponent: float) -> float:
    return math.ldexp(value, int(exponent)) if exponent > -1023.0 else 0.0 * value


def store_totals(array: Array, index: int, a: float, b: float, c: float, d: float) -> None:
    """Only a thread with a run to itself comes here, or to `are_zero`."""
    array[index], array[index + 1], array[index + 2], array[index + 3] = a, b, c, d


def are_zero(array: Array, index: int, count: int) -> bool:
    return False  # Skipping zeros would only make a warp's runs part ways.


def multiply_out(outline: Array, axes: Vector, factor: float, out: Vector) -> None:
    pitch = len(axes) // outline.ndim
    for start in range(0, len(out), TEAM):
        i = rest = start + member()
        product = factor if i < outline.size else 0.0
        for axis in range(outline.ndim - 1, -1, -1):
            product *= axes[axis * pitch + rest % outline.shape[axis]]
            rest //= outline.shape[axis]
        if i < len(out):
            out[i] = product
    sync()


def call(routine: Any, arguments: Any) -> Any:
    """A routine here is a function and its record."""
    result = routine[0](routine[1], *arguments)
    sync()  # Every thread of a team makes a feature map's scalar writes.
    return result


FORMS = {
    lanes.splat: lambda value: value,
    lanes.load: load,
    lanes.store: store,
    lanes.total: total,
    lanes.larger: larger,
    lanes.greatest: greatest,
    lanes.ldexp: ldexp,
    lanes.rounded: lambda value: np.rint(value),
    lanes.store_totals: store_totals,
    lanes.are_zero: are_zero,
    strides.strides: lambda stop, step: range(0, stop, step),
    grids.multiply_out: multiply_out,
    pointers.call: call,
    pointers.call_step: call,
}
