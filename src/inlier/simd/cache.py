"""Compiled kernels on disk.

Numba's own cache numbers its files in order of arrival, and runs whichever one its index points
to. Here there is no index: an entry is one file, named by all that went into it.
"""

from __future__ import annotations

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import config, sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import user_cache_dir

from inlier.errors import InputError
from inlier.outputs import replacing
from inlier.simd.dependencies import dependency_digest

MOST_ENTRIES = 256  # in a folder; those that have gone longest unused make way
_SUFFIX = ".nbc"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_SETTINGS = "OPT", "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "SLP_VECTORIZE"

# This package extends the compiler with operators and options, which no kernel names.
_HERE = Path(__file__).parent
_COMPILER = [hashlib.sha256(path.read_bytes()).digest() for path in sorted(_HERE.glob("*.py"))]


class KernelCache(NullCache):  # type: ignore[misc]
    """For one kernel. Numba loads, compiles if that gave nothing, and saves, all under one lock."""

    def __init__(self, function: Any) -> None:
        self._function, self._name, self._entry = function, function.__qualname__, ""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, which a kernel on disk does not need.
        self._function.__qualname__ = self._name
        digest = dependency_digest(
            self._function,
            sigutils.normalize_signature(signature),
            context.codegen().magic_tuple(),  # the system, the processor and its features
            [getattr(config, name) for name in _SETTINGS],
            _COMPILER,
        )
        # The linker finds code by this name and the arguments' layout, which two models can share.
        self._function.__qualname__ = f"{self._name}_{digest}"
        self._entry = f"{self._function.__name__}-{digest}{_SUFFIX}"
        for folder in _folders():
            with suppress(Exception):  # whatever is wrong with an entry, compiling mends it
                return CompileResult._rebuild(context, *pickle.loads(_read(folder / self._entry)))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses, which hold only in this process
            return
        try:
            payload = pickle.dumps(compiled._reduce())
        except (pickle.PicklingError, AttributeError):  # a class that no other process can name
            return
        for folder in _folders():
            with suppress(OSError, InputError):
                _write(folder / self._entry, payload)
                _prune(folder)
                return


def _folders() -> list[Path]:
    if config.CACHE_DIR:
        return [Path(config.CACHE_DIR, "inlier")]
    return [_HERE / "__pycache__" / "kernels", Path(user_cache_dir("inlier", False), "kernels")]


def _checksum(path: Path, payload: bytes) -> bytes:
    """It covers the name too, so one entry's bytes are of no use under another's name."""
    return hashlib.sha256(path.name.encode() + payload).digest()


def _read(path: Path) -> bytes:
    content = path.read_bytes()
    checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    if checksum != _checksum(path, payload):
        raise ValueError(f"{path} is damaged")
    with suppress(OSError):  # a read-only cache serves as well
        path.touch()
    return payload


def _write(path: Path, payload: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_bytes(_checksum(path, payload) + payload)


def _prune(folder: Path) -> None:
    """Files that a killed process left half written go the same way."""
    entries = sorted(folder.glob(f"*{_SUFFIX}"), key=lambda path: path.stat().st_mtime)
    for path in entries[:-MOST_ENTRIES]:
        path.unlink(missing_ok=True)
