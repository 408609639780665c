import ast
import graphlib
import inspect
import os
import platform
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import inlier
from inlier.cli.fit import fit as command
from inlier.options import OPTIONS
from inlier.sklearn import InlierRegressor

PACKAGE = Path(__file__).parents[1] / "src" / "inlier"
# A module may import from its own layer and from those before it.
LAYERS = [
    {
        "_version",
        "arrays",
        "errors",
        "family",
        "options",
        "outputs",
        "parallel",
        "progress",
        "simd",
        "text",
    },
    {"data"},
    {"model", "sampling"},
    {"defaults"},
    {"inference"},
    {"results"},
    {"storage", "views"},
    {"__init__", "api", "datasets", "fits", "groups", "plots", "sklearn"},
    {"__main__", "cli"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
PARTS = ["contamination", "dependence", "distributions", "predictors", "relations", "scatter"]
TREES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in PACKAGE.rglob("*.py")
}


def imported_by(module):
    """The package's modules that one imports, lazily or for types too."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import | ast.ImportFrom):
            base = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (base + alias.name for alias in node.names):
                if name.startswith("inlier."):
                    name = name.removeprefix("inlier.")
                    yield name if name in TREES else name.rpartition(".")[0] or "__init__"


def imports():
    """(importing folder, imported folder)"""
    return {(m.split(".")[0], each.split(".")[0]) for m in TREES for each in imported_by(m)}


def classes(module):
    return [node for node in ast.walk(TREES[module]) if isinstance(node, ast.ClassDef)]


def test_imports_run_one_way():
    assert ("inference", "sampling") in imports()
    assert not {(source, target) for source, target in imports() if LEVEL[target] > LEVEL[source]}


def test_there_is_no_import_circle():
    graph = {module: set(imported_by(module)) - {module} for module in TREES}
    assert "model.model" in graph["results.result"]
    graphlib.TopologicalSorter(graph).prepare()


def test_the_sampler_and_the_model_do_not_know_each_other():
    assert not {("sampling", "model"), ("sampling", "data"), ("model", "sampling")} & imports()


def test_no_two_classes_share_a_name():
    counts = Counter(node.name for module in TREES for node in classes(module))
    assert counts["Model"] == 1
    assert [name for name, count in counts.items() if count > 1] == []


@pytest.mark.parametrize("part", PARTS)
def test_nothing_outside_a_part_tests_its_kind(part):
    inside = [module for module in TREES if module.startswith(f"model.{part}")]
    kinds = {node.name for module in inside for node in classes(module)}
    assert len(kinds) > 1
    for module in TREES.keys() - inside:
        for node in ast.walk(TREES[module]):
            tests = isinstance(node, ast.MatchClass) or (
                isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "type")
            )
            assert not (tests and kinds & set(re.findall(r"\w+", ast.unparse(node)))), module


def test_results_and_views_name_no_kind_of_part():
    shown = [module for module in TREES if module.startswith(("results", "views", "inference"))]
    reached = {each for module in shown for each in imported_by(module)}
    of_parts = {each for each in reached if re.match(rf"model\.({'|'.join(PARTS)})\.", each)}
    assert {each.rpartition(".")[2] for each in of_parts} == {"base"}


def test_a_fit_shows_only_what_is_documented(hogg):
    reference = (PACKAGE.parents[1] / "docs/reference/python.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"`(\w+)[`(\[]", reference.partition("## `Fit`")[2]))
    fit = inlier.fit("y ~ x", hogg, yerr="sigma_y")
    public = {name for name in dir(fit) if not name.startswith("_")}
    assert "summary" in public
    assert public <= documented


@pytest.mark.parametrize("name", OPTIONS)
def test_an_option_reaches_every_interface(name):
    option = OPTIONS[name]
    for function in inlier.fit, inlier.fit_line, inlier.fit_curve, inlier.fit_groups:
        assert inspect.signature(function).parameters[name].default == option.default
        assert f"\n{name}\n" in function.__doc__
    assert (name in {each.name for each in command.params}) == option.in_command
    if option.in_estimator:
        assert InlierRegressor().get_params()[name] == option.default
    assert f"`{name}`" in (PACKAGE.parents[1] / "docs/reference/python.md").read_text(
        encoding="utf-8"
    )


ASSEMBLY = """
import inlier
from inlier.model.rows import scan_rows
print(inlier.fit("y ~ x", inlier.datasets.hogg2010(), yerr="sigma_y").outliers())
print(scan_rows.inspect_asm(scan_rows.signatures[0]))
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="checks x86 instructions")
def test_an_avx2_only_target_is_vectorised(tmp_path):
    target = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    environment = os.environ | target | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", ASSEMBLY]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    products = [line for line in done.stdout.splitlines() if "vfmadd" in line]
    assert done.stdout.startswith("['p2', 'p3', 'p4']")
    assert "zmm" not in done.stdout
    assert sum("ymm" in line for line in products) > 0.9 * len(products) > 0
