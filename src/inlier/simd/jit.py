"""How functions become machine code."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import types
from numba.extending import overload_method, register_jitable

from inlier.simd.cache import KernelCache
from inlier.simd.compilers import InlineCompiler, KernelCompiler
from inlier.simd.dependencies import dependency_digest

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can go without reference counts on their arrays.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INLINE = {**_OPTIONS, "forceinline": True, "pipeline_class": InlineCompiler}
_METHODS: dict[str, dict[str, Any]] = {}  # by their class's name, then by their own


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL."""
    dispatcher = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Make a function callable from kernels."""
    return cast(Function, register_jitable(**_INLINE)(function))


def method(function: Function) -> Function:
    """Make a NamedTuple's method callable from kernels.

    Kernels are specialised on the tuple's class, so parts compose at no run-time cost. Unlike a
    function passed as an argument, a tuple leaves the kernel cacheable.
    """
    _claim_class_name(function)
    _dispatch_by_class(function.__name__, tuple(inspect.signature(function).parameters))
    return function


def _claim_class_name(function: Any) -> None:
    """In a call, Numba knows a tuple's class by its bare name, and would run a namesake's code."""

    def class_of(method: Any) -> str:
        return f"{method.__module__}.{method.__qualname__.rpartition('.')[0]}"

    methods = _METHODS.setdefault(class_of(function).rpartition(".")[2], {})
    for name, known in methods.items():
        if class_of(known) != class_of(function) or (
            name == function.__name__ and dependency_digest(known) != dependency_digest(function)
        ):
            raise TypeError(
                f"{class_of(function)} needs a name of its own: "
                f"compiled code cannot tell it from the earlier {class_of(known)}."
            )
    methods[function.__name__] = function


@cache
def _dispatch_by_class(name: str, parameters: tuple[str, ...]) -> None:
    def find(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name, None)

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(each, kind) for each in parameters])
    find.__signature__ = signature  # type: ignore[attr-defined]
    overload_method(types.BaseNamedTuple, name, strict=False, jit_options=_INLINE)(find)
