"""A digest of everything that Numba reads when it compiles a function.

Numba compiles bytecode, and freezes the values that it names. So the digest follows those same
references among the live objects, wherever they were defined.
"""

from __future__ import annotations

import hashlib
import marshal
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import EnumMeta
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np

# These are known by their versions, and are not looked into.
_LIBRARIES = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}
_VERSIONS = sys.version, llvmlite.__version__, numba.__version__, np.__version__
_LITERALS = {bool, bytes, float, int, str, type(None)}


def dependency_digest(*roots: Any) -> str:
    """Of functions, Numba types and constants, and of all that they lead to."""
    walk = _DependencyWalk()
    walk.add((_VERSIONS, roots))
    walk.add_attributes()
    walk.add_sources()
    # Version 2 writes equal values alike, whether or not they are one object.
    return hashlib.sha256(marshal.dumps(walk.facts, 2)).hexdigest()


class _DependencyWalk:
    def __init__(self) -> None:
        self.facts: list[Any] = []
        self._seen: dict[Any, int] = {}  # functions, classes and modules, numbered as they are met
        self._names: set[str] = set()  # that any of the code mentions
        self._files: dict[str, None] = {}

    def add(self, value: Any) -> None:
        if type(value) in _LITERALS:
            self.facts.append(value)
        elif isinstance(value, FunctionType | ModuleType | type):
            self._add_definition(value)
        elif isinstance(value, tuple | list):
            if type(value) not in (tuple, list):
                self._add_definition(type(value))
            self.facts.append([len(value)])
            for item in value:
                self.add(item)
        elif isinstance(value, dict):
            self.add((*value, *value.values()))
        elif isinstance(value, CodeType):
            self._names.update(value.co_names)
            self.facts += value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames
            self.add(value.co_consts)
        elif isinstance(value, set | frozenset):
            self.add(sorted(value, key=repr))
        elif isinstance(value, np.ndarray | np.generic):
            self.facts.append((repr(value.dtype), value.shape, value.tobytes()))
        elif isinstance(value, numba.types.Type):
            # A tuple's key holds its class, of which its name has only the last word.
            self.add((value.name, value.key))
        elif hasattr(value, "__wrapped__"):  # such as a jitted function
            self.add((value.__wrapped__, getattr(value, "targetoptions", None)))
        else:
            self.facts.append(("repr", repr(value)))

    def add_attributes(self) -> None:
        """What the code could look up on the classes and modules: methods, above all."""
        done: set[tuple[Any, str]] = set()
        while waiting := [
            (owner, name)
            for owner in self._seen
            if not isinstance(owner, FunctionType)
            for name in sorted(self._names.intersection(dir(owner)))
            if (owner, name) not in done
        ]:
            done.update(waiting)
            for owner, name in waiting:
                self.add((owner, name, getattr(owner, name, None)))

    def add_sources(self) -> None:
        """A function's file may also tell Numba how to compile it, as `overload` does."""
        for name in self._files:
            with suppress(OSError), open(name, "rb") as file:  # a notebook's cell has none
                self.facts.append(file.read())

    def _add_definition(self, value: Any) -> None:
        if value in self._seen:
            self.facts.append(("seen", self._seen[value]))
            return
        module = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
        self.facts.append((module, getattr(value, "__qualname__", None)))
        if module.partition(".")[0] in _LIBRARIES:
            return
        self._seen[value] = len(self._seen)
        if isinstance(value, FunctionType):
            code, scope = value.__code__, value.__globals__
            self._files[code.co_filename] = None
            named = {name: scope[name] for name in _names_in(code) if name in scope}
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            self.add((code, value.__defaults__, value.__kwdefaults__, named, enclosed))
        elif isinstance(value, EnumMeta):
            self.facts.append(repr(value.__members__))
        elif hasattr(value, "_fields"):
            self.add((value._fields, value._field_defaults))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
