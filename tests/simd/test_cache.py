"""A kernel runs its own machine code, whatever has happened to the cache."""

import importlib
import os
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from inlier.simd import cache, dependencies, jit

SOURCES = {
    "constants": """
from enum import IntEnum
import numpy as np
SHIFT, SCALE, TABLE = 0.0, 1.0, np.zeros(2000)
class Slot(IntEnum):
    FIRST = 0
""",
    "helpers": """
import constants
from constants import SHIFT, TABLE, Slot
from inlier.simd.jit import inline
@inline
def adjusted(x):
    return constants.SCALE * x + SHIFT + TABLE[1000] + Slot.FIRST.value
""",
    "parts": """
from typing import Any, NamedTuple
from helpers import adjusted
from inlier.simd.jit import method
class Double(NamedTuple):
    x: float
    @method
    def outcome(self):
        return adjusted(2 * self.x)
class Triple(NamedTuple):
    x: float
    @method
    def outcome(self):
        return adjusted(3 * self.x)
class Outer(NamedTuple):
    inner: Any
    @method
    def outcome(self):
        return self.inner.outcome()
""",
    "loop": """
def evaluate(part, out):
    out[0] = part.outcome()
""",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    numba.core.config.reload_config()
    yield tmp_path / "cache" / "inlier"
    monkeypatch.undo()
    numba.core.config.reload_config()
    for name in SOURCES:
        sys.modules.pop(name, None)


@pytest.fixture
def run(folder, monkeypatch):
    """Imports the parts anew. Gives the kernel's result, and whether it had to be compiled."""

    def run(name="Double"):
        for module in SOURCES:
            sys.modules.pop(module, None)
        monkeypatch.setattr(jit, "_METHODS", {})
        parts, out = importlib.import_module("parts"), np.zeros(1)
        kernel = jit.kernel(importlib.import_module("loop").evaluate)
        # Called through its signature, since a call would take the new classes for the old.
        arguments = parts.Outer(getattr(parts, name)(1.0)), out
        kernel.compile(tuple(map(numba.typeof, arguments)))(*arguments)
        return out[0], bool(kernel.stats.cache_misses)

    return run


def test_nested_parts_with_one_layout_have_their_own_entries(run, folder):
    assert [run("Double"), run("Triple")] == [(2, True), (3, True)]
    assert [run("Triple"), run("Double")] == [(3, False), (2, False)]
    first, second = folder.iterdir()
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1])
    second.write_bytes(contents[0])
    assert [run("Double"), run("Triple")] == [(2, True), (3, True)]


@pytest.mark.parametrize(
    ("module", "old", "new", "expected"),
    [
        ("parts", "2 * self.x", "5 * self.x", 5),
        ("helpers", "+ SHIFT", "+ 1 + SHIFT", 3),
        ("loop", "= part", "= -part", -2),
        ("constants", "0.0, 1.0", "4.0, 1.0", 6),
        ("constants", "0.0, 1.0", "0.0, 4.0", 8),
        ("constants", "np.zeros(2000)", "1.0 * (np.arange(2000) == 1000)", 3),
        ("constants", "FIRST = 0", "FIRST = 7", 9),
    ],
)
def test_an_edit_to_anything_in_use_is_seen(run, tmp_path, module, old, new, expected):
    run()
    (tmp_path / f"{module}.py").write_text(SOURCES[module].replace(old, new))
    assert run() == (expected, True)


def test_an_edit_to_something_else_compiles_nothing(run, tmp_path):
    run()
    (tmp_path / "constants.py").write_text(SOURCES["constants"] + "UNUSED = 1")
    assert run() == (2, False)


def test_another_release_or_processor_compiles_again(run, monkeypatch):
    run()
    monkeypatch.setattr(dependencies, "_VERSIONS", ("another",))
    assert run() == (2, True)
    monkeypatch.setattr(numba.core.codegen.JITCPUCodegen, "magic_tuple", lambda _: ("another",))
    assert run() == (2, True)


def test_a_damaged_entry_is_compiled_again_and_replaced(run, folder):
    run()
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    at = len(whole) // 3
    for damaged in b"", whole[:-100], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
        entry.write_bytes(damaged)
        assert [run(), run()] == [(2, True), (2, False)]


def test_a_cache_that_cannot_be_written_is_done_without(run, folder):
    run()
    (entry,) = folder.iterdir()
    entry.unlink()
    entry.mkdir()
    assert [run(), run()] == [(2, True)] * 2
    entry.rmdir()
    folder.rmdir()
    folder.touch()
    assert [run(), run()] == [(2, True)] * 2


def test_the_entries_longest_unused_make_way(run, folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_ENTRIES", 2)
    run("Double")
    os.utime(next(folder.iterdir()), (1, 1))
    (folder / "stale.nbc").touch()
    os.utime(folder / "stale.nbc", (2, 2))
    run("Double")
    run("Triple")
    assert len(list(folder.iterdir())) == 2
    assert [run("Double"), run("Triple")] == [(2, False), (3, False)]


SCRIPT = """
import sys, numpy, loop, parts
from inlier.simd.jit import kernel
evaluate, out = kernel(loop.evaluate), numpy.zeros(1)
for name in sys.argv[1:]:
    evaluate(parts.Outer(getattr(parts, name)(1.0)), out)
    print(out[0])
print(len(evaluate.stats.cache_misses))
"""


def test_entries_from_simultaneous_processes_serve_in_one(folder, tmp_path):
    def start(*names):
        command = [sys.executable, "-c", SCRIPT, *names]
        return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True)

    both = [start("Double"), start("Triple")]
    assert [each.communicate()[0].split() for each in both] == [["2.0", "1"], ["3.0", "1"]]
    assert start("Double", "Triple").communicate()[0].split() == ["2.0", "3.0", "0"]


FIT = """
import inlier
from numba.core.event import install_recorder
with install_recorder("numba:compile") as recorder:
    inlier.fit("y ~ x", inlier.datasets.hogg2010(), yerr="sigma_y")
print(len(recorder.buffer))
"""


def test_a_second_fit_compiles_nothing():
    command = [sys.executable, "-c", FIT]
    subprocess.run(command, capture_output=True, check=True)
    assert subprocess.run(command, capture_output=True, text=True).stdout == "0\n"


def test_two_parts_cannot_share_a_name():
    def define(factor):
        class Namesake(NamedTuple):
            x: float

            @jit.method
            def outcome(self):
                return factor * self.x

    define(2)
    define(2)
    with pytest.raises(TypeError, match="name of its own"):
        define(3)
    with pytest.raises(TypeError, match="name of its own"):

        class Namesake(NamedTuple):
            x: float

            @jit.method
            def other_outcome(self):
                return self.x
