"""Compiling users' functions: with bounds checks, never from a cache, and with short errors."""

import functools
import linecache
import re
from typing import Any

import numba

from rankone.kernels.jit import OPTIONS


class CompileError(TypeError):
    """A user's task or feature function cannot be used."""


def compile_user(function: Any, role: str, form: str, signature: tuple[Any, ...]) -> Any:
    """Compile a plain or njit function as `role`, whose documented call is `form`."""
    source = getattr(function, "py_func", function)
    if not hasattr(source, "__code__"):
        raise CompileError(f"{role} must be a function {form}, not {type(function).__name__}")
    if (count := source.__code__.co_argcount) != len(signature):
        raise CompileError(f"{role} must be {form}, but {source.__name__} takes {count} arguments")
    try:
        return _compiled(source, signature)
    except Exception as error:  # numba's front end raises many unrelated classes.
        raise CompileError(f"{role} does not compile: {summary(error)}") from None


@functools.cache
def _compiled(source: Any, signature: tuple[Any, ...]) -> Any:
    return numba.njit([signature], boundscheck=True, forceinline=True, **OPTIONS)(source)


def summary(error: Exception) -> str:
    """The cause and the line, out of numba's page of text."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [line.strip(" >") for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith("Failed in ")]
    cause = lines[0] if lines else type(error).__name__
    if cause.startswith("No implementation") and len(lines) > 1:
        cause = f"numba cannot do {lines[1]}"
    if isinstance(error, KeyError):  # This is all that numba says of a record's missing field.
        cause = f"params has no {cause}"
    place: Any = getattr(error, "loc", None)
    if place is None or not (code := linecache.getline(place.filename, place.line or 0).strip()):
        return cause[:240]
    return f"{cause[:240]}\n  {place.filename}, line {place.line}: {code}"
