"""Doors: public kernels that check their arguments, and serve Python and njit callers alike."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types

from rankone.kernels.jit import F, entry, guard, kernel, overload


class SizeError(ValueError):
    """An array has the wrong size. Compiled code raises it with (what, found, expected)."""

    def __str__(self) -> str:
        return "{} is {}, but it must be {}".format(*self.args)


@guard
def _fail(what: str, found: int, expected: int) -> None:
    raise SizeError(what, found, expected)


@kernel
def expect(what: str, found: int, expected: int) -> None:
    """Raise `SizeError` unless the two sizes agree."""
    if found != expected:
        _fail(what, found, expected)


def _objection(name: str, ndim: int, wanted: int, dtype: Any, writable: bool, allowed: Any) -> Any:
    if ndim != wanted:
        return ValueError, f"{name} has {ndim} dimensions, but it must have {wanted}"
    if allowed and str(dtype) not in allowed:
        kinds = " or ".join(allowed)
        return TypeError, f"{name} is changed in place, so it must be {kinds}, not {dtype}"
    if allowed and not writable:
        return ValueError, f"{name} is changed in place, but it is read-only"
    return None


def door(
    reads: dict[str, int],
    writes: dict[str, int],
    dtypes: tuple[str, ...] = ("float64",),
    allocates: bool = False,
) -> Callable[[F], F]:
    """Make a function a public kernel.

    `reads` and `writes` give the number of dimensions of its array arguments. Python callers
    may pass anything array-like where it reads. Where it writes, the array must be writable
    and have one of `dtypes`. The function checks sizes itself, with `expect`.
    """

    def decorate(function: F) -> F:
        compiled, signature = entry(function), inspect.signature(function)
        rules = [
            (index, name, (reads | writes)[name], dtypes if name in writes else ())
            for index, name in enumerate(signature.parameters)
            if name in reads | writes
        ]

        @functools.wraps(function)
        def from_python(*args: Any, **keywords: Any) -> Any:
            if keywords or len(args) != len(signature.parameters):
                bound = signature.bind(*args, **keywords)
                bound.apply_defaults()
                args = bound.args
            given = list(args)
            for index, name, ndim, allowed in rules:
                array = given[index]
                if not allowed:
                    array = given[index] = np.asarray(array, np.float64, order="C")
                elif not isinstance(array, np.ndarray):
                    raise TypeError(f"{name} is changed in place, so it must be a NumPy array")
                if array.ndim != ndim or (allowed and not _is_plain(array)):
                    found = array.ndim, ndim, array.dtype, array.flags.writeable
                    if objection := _objection(name, *found, allowed):
                        raise objection[0](objection[1])
            return compiled(*given)

        def from_compiled(*kinds: Any, **keywords: Any) -> Any:
            given = signature.bind(*kinds, **keywords).arguments
            for _, name, ndim, allowed in rules:
                kind = given[name]
                if not isinstance(kind, types.Array):
                    raise TypeError(f"{name} must be an array")
                if objection := _objection(
                    name, kind.ndim, ndim, kind.dtype, kind.mutable, allowed
                ):
                    raise objection[0](objection[1])
            return function

        overload(from_python, allocates=allocates)(from_compiled)
        return cast(F, from_python)

    return decorate


def _is_plain(array: Any) -> bool:
    return bool(array.dtype == _FLOAT64 and array.flags.writeable)


_FLOAT64 = np.dtype(np.float64)
