"""Numba's compiler, less the work that a kernel never gains by, which is a sixth of its time."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module do all that those over each function would."""
        module.data_layout = self._codegen._data_layout


class _InlinedLibrary(_KernelLibrary):
    """Code that only runs inside a kernel, and is optimised and assembled there."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """Once finished, it has no machine code for Numba to write an address into."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class KernelCompiler(Compiler):  # type: ignore[misc]
    library_class = _KernelLibrary

    def __init__(self, typing: Any, target: Any, _: None, *others: Any) -> None:
        library = self.library_class(target.codegen(), "inlier")
        library.enable_object_caching()
        super().__init__(typing, target, library, *others)


class InlineCompiler(KernelCompiler):
    library_class = _InlinedLibrary
