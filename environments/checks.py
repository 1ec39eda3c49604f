"""Checks of what users pass in. Each returns the value in its working form, or names the fault."""

import difflib
import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from rankone.kernels.jit import Array
from rankone.kernels.vectors import LARGEST


def whole(name: str, value: Any, least: int = 1, most: float = 1e18) -> int:
    """`value`, which must be a whole number from `least` to `most`."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and least <= value < math.inf and value == int(value)):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if value > most:
        raise ValueError(f"{name} must be at most {most:,g}, not {value!r}")
    return int(value)


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """`value`, which must be a finite number from `low` (or `above` it) to `high`."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and math.isfinite(value) and low <= value <= high) or (above and value == low):
        bounds = [f"{'above' if above else 'at least'} {low:g}"] if low > -math.inf else []
        bounds += [f"at most {high:g}"] if high < math.inf else []
        wanted = " ".join(["a finite number", " and ".join(bounds)]).strip()
        raise ValueError(f"{name} must be {wanted}, not {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    """`value`, which must be a finite number above zero."""
    return number(name, value, 0.0, above=True)


def floats(name: str, value: Any) -> Array:
    """`value` as a contiguous float64 array. Its entries may be anything, NaN included."""
    try:
        array = np.asarray(value)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        return np.asarray(array, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None


def finite(name: str, value: Any, shape: tuple[int | None, ...] | None = None) -> Array:
    """`value` as a contiguous float64 array of finite numbers. None in `shape` is any length."""
    array = floats(name, value)
    if shape is not None and (
        array.ndim != len(shape)
        or any(
            wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
        )
    ):
        wanted = str(shape).replace("None", "n")
        raise ValueError(f"{name} must have the shape {wanted}, not {array.shape}")
    if array.size and not -LARGEST <= array.min() <= array.max() <= LARGEST:
        where = tuple(np.argwhere(~(np.abs(array) <= LARGEST))[0])
        row = f" in row {', '.join(map(str, where[:-1] or where))}" if where else ""
        raise ValueError(
            f"{name} holds {array[where]}{row}; values must be finite and within ±{LARGEST:g}"
        )
    return array


def sized(name: str, value: Any, width: int | None) -> Array:
    """`value` as rows of `width` numbers, with any leading axes. Their values are not checked.

    Where `width` is 1, a flat list is read as one number per row.
    """
    array = floats(name, value)
    if array.ndim == 0 or (width == 1 and array.ndim == 1):
        array = array.reshape(-1, 1)
    if width is not None and array.shape[-1] != width:
        raise ValueError(f"{name} have size {array.shape[-1]}, but size {width} is expected")
    return array


def rows(name: str, value: Any, width: int | None) -> Array:
    """Like `sized`, for finite values."""
    return finite(name, sized(name, value, width))


def known(what: str, name: Any, choices: Iterable[str], also: Iterable[str] = ()) -> str:
    """`name`, which must be one of `choices`. The error suggests the nearest, of `also` too."""
    options = list(choices)
    if name not in options:
        nearest = difflib.get_close_matches(str(name), [*options, *also], 1)
        hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
        raise ValueError(f"unknown {what} {name!r}. {hint}Known: {', '.join(options) or 'none'}")
    return str(name)
