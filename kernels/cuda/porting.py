"""Compiling the CPU's source for a GPU: each function is copied, with its globals swapped.

A primitive becomes its GPU form, a role becomes the learner's own function, and any other
function of ours, or njit function of a user's, becomes a copy that is made in the same way.
"""

import functools
from types import CellType, FunctionType, ModuleType
from typing import Any

from numba import config, cuda

from rankone.kernels import learner
from rankone.kernels.cuda import hardware, lanes, simulated, team
from rankone.kernels.fusing import fuse
from rankone.kernels.jit import is_ours, names_in
from rankone.kernels.lanes import TILE

SIMULATED = bool(config.ENABLE_CUDASIM)
_OPTIONS = {} if SIMULATED else {"forceinline": True}


def _round_as_the_cpu(dispatcher: Any) -> None:
    """Make a device function fuse just the multiply-adds that `kernels.fusing` does."""
    compile_device = dispatcher.compile_device

    def compile_and_fuse(arguments: Any, *rest: Any) -> Any:
        fresh = arguments not in dispatcher.overloads
        result = compile_device(arguments, *rest)
        if fresh:
            fuse(result.library._module, "llvm.fma", "llvm.nvvm.add.rn.d")
        return result

    dispatcher.compile_device = compile_and_fuse


class Port:
    """Device functions for teams of `threads`, bands of at most `tiles`, and one kind of learner.

    Without a learner it is for tasks, and rounds as the CPU does: a falling pole would make a
    last bit's difference a large one within an episode.
    """

    def __init__(self, threads: int, tiles: int, state_class: type | None) -> None:
        self._constants = {"TEAM": threads, "LANES": min(threads, TILE), "TILES": tiles}
        self._forms: dict[Any, Any] = lanes.FORMS | (team.FORMS if threads > 1 else {})
        self._forms |= simulated.FORMS if SIMULATED else hardware.scalar_ufuncs()
        self._forms |= learner.IMPLEMENTATIONS.get(state_class, {})
        self._exact = state_class is None and not SIMULATED
        self._copies: dict[Any, Any] = {}

    def device(self, function: Any, **parts: Any) -> Any:
        """`function` as a device function, with the device functions `parts` as those globals."""
        source = getattr(function, "py_func", function)
        key = source, *parts.items()
        if key not in self._copies:
            space: dict[str, Any] = {}
            cells = tuple(CellType() for _ in source.__closure__ or ())
            copy = FunctionType(source.__code__, space, None, source.__defaults__, cells)
            copy.__module__ = source.__module__
            names = names_in(source.__code__)
            # The simulator's wrapper is slow, and serves only to give `cuda` its meaning.
            bare = SIMULATED and "cuda" not in names
            # The copy is known before its globals are, in case it calls itself.
            self._copies[key] = copy if bare else cuda.jit(copy, device=True, **_OPTIONS)
            if self._exact:
                _round_as_the_cpu(self._copies[key])
            space |= self.swapped(source.__globals__, names) | parts
            space |= self._constants if is_ours(source) else {}
            for cell, old in zip(cells, source.__closure__ or (), strict=True):
                cell.cell_contents = self._swap(old.cell_contents, names, ())
        return self._copies[key]

    def swapped(self, space: Any, names: set[str], within: tuple[Any, ...] = ()) -> dict[str, Any]:
        """What `names` are to stand for on the GPU, of those that are in `space`."""
        wanted = (names | {"__name__"}) & space.keys()
        return {name: self._swap(space[name], names, within) for name in wanted}

    def _swap(self, value: Any, names: set[str], within: tuple[Any, ...]) -> Any:
        if isinstance(value, ModuleType):
            if value in within or value.__name__.partition(".")[0] == "numba":
                return value
            inner = self.swapped(vars(value), names, (*within, value))
            if all(each is vars(value)[name] for name, each in inner.items()):
                return value
            module = ModuleType(value.__name__)
            vars(module).update(inner)
            # What a module makes on demand, as NumPy does, is not among its globals.
            vars(module)["__getattr__"] = functools.partial(getattr, value)
            return module
        if callable(value) and value.__hash__:
            value = self._forms.get(value, value)
        ours = isinstance(value, FunctionType) and is_ours(value)
        return self.device(value) if ours or hasattr(value, "py_func") else value


port = functools.cache(Port)
