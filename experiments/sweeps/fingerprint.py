"""Telling whether the code, a user's task or their features have changed since a sweep's earlier runs."""

import dataclasses
import functools
import hashlib
import json
import sys
import sysconfig
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from rankone.environments.features import FeatureMap
from rankone.experiments import results
from rankone.kernels.jit import names_in


def digest(data: Any) -> str:
    """A short name for plain data."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:24]


@functools.cache
def versions() -> dict[str, str]:
    """Those of the libraries, and a digest of rankone's learning code, which may change within one."""
    root = Path(__file__).parents[2]
    folders = "kernels", "environments", "algorithms"
    texts = [path.read_text("utf-8") for name in folders for path in (root / name).rglob("*.py")]
    return results.versions() | {"source": digest(sorted(texts))[:12]}


@functools.cache
def is_users(module: str | None) -> bool:
    """Whether the module is neither rankone, nor Python's own, nor an installed package."""
    name = module or ""
    if name.partition(".")[0] in {"rankone", *sys.stdlib_module_names}:
        return False
    file = getattr(sys.modules.get(name), "__file__", None)
    return file is None or not (
        {"site-packages", "dist-packages"} & set(Path(file).parts)
        or Path(file).is_relative_to(sysconfig.get_path("stdlib"))
    )


def outline(thing: Any, seen: frozenset[int] = frozenset()) -> Any:
    """Plain data that changes with `thing`: for code, with its helpers and constants too.

    Comments and line numbers do not count. Nor do files that the code reads.
    """
    thing = getattr(thing, "py_func", thing)
    if id(thing) in seen:
        return None
    inner = functools.partial(outline, seen=seen | {id(thing)})
    match thing:
        case None | bool() | int() | float() | str():
            return thing
        case np.ndarray() | np.generic():
            if thing.dtype.hasobject:
                return inner(thing.tolist())
            return [thing.dtype.names, thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()]
        case list() | tuple():
            return list(map(inner, thing))
        case dict():
            return {str(key): inner(value) for key, value in thing.items()}
        case functools.partial():
            return inner([thing.func, thing.args, thing.keywords])
        case FeatureMap():
            return inner([thing.describe(), thing._params, thing._parts()])
        case CodeType():
            return [thing.co_code.hex(), inner(thing.co_names), inner(thing.co_consts)]
        case FunctionType() if is_users(thing.__module__):
            cells = [cell.cell_contents for cell in thing.__closure__ or ()]
            used = _used(thing.__globals__, names_in(thing.__code__))
            return inner([thing.__code__, thing.__defaults__, thing.__kwdefaults__, cells, used])
        case type() if is_users(thing.__module__):
            public = [name for name in vars(thing) if name == "__init__" or name[:2] != "__"]
            return inner([thing.__bases__, _used(vars(thing), set(public))])
        case FunctionType() | type():
            return f"{thing.__module__}.{thing.__qualname__}"
        case _ if dataclasses.is_dataclass(thing):
            return inner([getattr(thing, field.name) for field in dataclasses.fields(thing)])
    return type(thing).__name__


def _used(space: Any, names: set[str], depth: int = 2) -> dict[str, Any]:
    """What `names` stand for in a namespace. Lists and dictionaries there are taken for state."""
    used = {}
    for name in names & space.keys():
        if isinstance(value := space[name], ModuleType):
            if depth and is_users(value.__name__):
                used[name] = _used(vars(value), names, depth - 1)
        elif not isinstance(value, list | dict):
            used[name] = value
    return used
