"""A numba pipeline for functions that only other compiled functions call.

numba optimises every function and turns it into machine code, then does both again inside each
caller. For parts nested six deep, that was more than half of the compile time. This pipeline
keeps a part as LLVM code, to be optimised once, in the loop that it ends up in.

It overrides private methods of numba's, which is one reason that numba's version is pinned.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from rankone.kernels.fusing import fuse


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    _finalized: bool

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, env: None) if self._finalized else self._codegen

    def add_ir_module(self, module: Any) -> None:
        fuse(module)
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class LinkOnly(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
