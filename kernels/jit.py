"""How rankone compiles: parts that are inlined, and entry points that are cached on disk.

numba judges a cache entry by the function's own file alone, so it would serve stale code
after an edit to anything that the function calls. Here each entry is named by a hash of the
source of `kernels/` and `environments/`, and users' code is never cached.
"""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FunctionType
from typing import Annotated, Any, TypeVar, cast

import numba
import numba.extending
import numpy as np
from numpy.typing import NDArray

from rankone.kernels.pipeline import LinkOnly

Array = NDArray[Any]
Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]
# Fields of a run's state may say more, for the loops that are compiled for one layout.
Wide = Annotated[Vector, "The vector primitives work on it, or on its rows."]
Fixed = Annotated[Array, "It is the same in every run, and never changes."]
F = TypeVar("F", bound=Callable[..., Any])

# Only fused multiply-add: reassociation would undo exact range reductions, and the other
# fast-math flags would remove NaN checks.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
# Without numba's runtime there is no reference counting, and an allocation fails to compile.
_BARE = OPTIONS | {"_nrt": False}
_PART = _BARE | {"pipeline_class": LinkOnly, "fastmath": False}  # See `fusing`.
_OURS = ("rankone.kernels.", "rankone.environments.")


def _source_digest() -> bytes:
    root = Path(__file__).parent.parent
    files = [path for name in ("kernels", "environments") for path in (root / name).rglob("*.py")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).digest()


_SOURCE = _source_digest()


def cache_key(text: str) -> str:
    """What sets a cached function's name apart: it changes with `text`, and with our source."""
    return hashlib.sha256(_SOURCE + text.encode()).hexdigest()[:16]


def names_in(code: CodeType) -> set[str]:
    """The globals and attributes that `code` names, with those of the functions inside it."""
    nested = (names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*nested)


def is_ours(*functions: Any) -> bool:
    """Whether the source of these functions is covered by the cache's hash."""
    return all((getattr(f, "__module__", None) or "").startswith(_OURS) for f in functions)


def qualified(part: Any) -> Any:
    """What stands for a function or a constant in the name of a cached function."""
    return f"{part.__module__}.{part.__qualname__}" if callable(part) else part


def kernel(function: F) -> F:
    """Make `function` a part: compiled code can call it, and inlines it."""
    return cast(F, numba.extending.register_jitable(forceinline=True, **_PART)(function))


def routine(function: F) -> F:
    """Make `function` a part that is compiled once and not copied into each caller."""
    return cast(F, numba.extending.register_jitable(**_PART)(function))


def inlined(function: F) -> F:
    """Make `function` a part that numba pastes into its caller, so that it may return views."""
    return cast(
        F, numba.extending.register_jitable(inline="always", _nrt=True, **OPTIONS)(function)
    )


def guard(function: F) -> F:
    """Make `function` a part that may raise errors with values in them, which needs allocation."""
    return cast(F, numba.extending.register_jitable(_nrt=True, **OPTIONS)(function))


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation by its LLVM code; `typer` returns (signature, code generator)."""
    return cast(Callable[..., Any], numba.extending.intrinsic(typer))


def overload(function: Callable[..., Any], allocates: bool = False) -> Callable[[F], F]:
    """Give `function` a compiled form that is chosen by the types of its arguments.

    Only a form that `allocates` may make arrays.
    """
    options = OPTIONS | {"_nrt": True} if allocates else _PART | {"forceinline": True}
    decorator = numba.extending.overload(function, jit_options=options, strict=False)
    return cast(Callable[[F], F], decorator)


def entry(function: F) -> F:
    """Compile `function` for callers in Python, on first use, with the disk cache."""
    return cast(F, _dispatcher(function, {}, "", OPTIONS))


@functools.cache
def bind(template: Any, signature: tuple[Any, ...], nogil: bool = True, **parts: Any) -> Any:
    """Compile `template` for one signature, with `parts` in place of its globals of those names.

    Returns numba's compile result. Its `entry_point` skips the dispatcher's type checks, which
    cost more than a learner's step, so callers must pass exactly these types.
    """
    dispatcher = _bound(template, signature, nogil, parts)
    dispatcher.compile(signature)
    return dispatcher.overloads[signature]


def is_cached(template: Any, signature: tuple[Any, ...], **parts: Any) -> bool:
    """Whether `bind` would find this on disk."""
    dispatcher = _bound(template, signature, True, parts)
    folder, name = dispatcher.stats.cache_path, dispatcher.py_func.__qualname__
    return folder is not None and any(Path(folder).glob(f"*.{name}-*.nbi"))


def _bound(template: Any, signature: tuple[Any, ...], nogil: bool, parts: dict[str, Any]) -> Any:
    options = _BARE | {"no_cfunc_wrapper": True, "nogil": nogil}
    return _dispatcher(template, parts, repr((signature, nogil)), options)


def _dispatcher(template: Any, parts: dict[str, Any], key: str, options: dict[str, Any]) -> Any:
    names = {name: qualified(part) for name, part in parts.items()}
    function = FunctionType(template.__code__, template.__globals__ | parts, template.__name__)
    function.__qualname__ += "_" + cache_key(f"{names}{key}")
    if is_ours(template, *filter(callable, parts.values())):
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # numba found no folder that it may write to.
            pass
    return numba.njit(**options)(function)
