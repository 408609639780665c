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

import click
import pytest

import inlier
from inlier.cli import main
from inlier.fits import FitSolution
from inlier.groups.results import GroupFits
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


def test_no_kernel_has_a_field_with_the_name_of_a_compiled_method():
    """Numba would find the method on every tuple, but only once its module was imported."""
    methods, fields = set(), set()
    for body in (node.body for module in TREES for node in classes(module)):
        functions = (each for each in body if isinstance(each, ast.FunctionDef))
        if own := {f.name for f in functions if "method" in map(ast.unparse, f.decorator_list)}:
            methods |= own
            fields |= {each.target.id for each in body if isinstance(each, ast.AnnAssign)}
    assert "density_at" in methods
    assert "log_tails" in fields
    assert not methods & fields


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


def public_names():
    """{name in the reference: object}, of the functions and classes that users reach."""
    named = {f"inlier.{name}": getattr(inlier, name) for name in inlier.__all__}
    named |= {f"inlier.plots.{name}": getattr(inlier.plots, name) for name in inlier.plots.__all__}
    for each in FitSolution, GroupFits, InlierRegressor, inlier.datasets.hogg2010:
        named[f"{each.__module__}.{each.__name__}"] = each
    return {name: each for name, each in named.items() if callable(each)}


def own_members(kind):
    """The methods and properties that a class has from this package."""
    for name, member in inspect.getmembers(kind):
        member = getattr(member, "fget", member)
        if name[0] != "_" and str(getattr(member, "__module__", "")).startswith("inlier"):
            yield member


def described(member):
    """The names that head an entry of a NumPy-style docstring."""
    entries = re.findall(
        r"^\**(\w[\w, ]*?)(?: : .*)?\n    \S", inspect.getdoc(member), re.MULTILINE
    )
    return {name for entry in entries for name in entry.split(", ")}


@pytest.mark.parametrize("name", public_names())
def test_a_public_name_is_in_the_reference_with_every_argument(name):
    reference = (PACKAGE.parents[1] / "docs/reference/python.md").read_text(encoding="utf-8")
    assert {name, name.rpartition(".")[0]} & set(re.findall(r"auto\w+:: ([\w.]+)", reference))
    public = public_names()[name]
    for member in [public, *own_members(public)]:
        assert member.__doc__, member
        if inspect.isfunction(member):
            assert inspect.signature(member).parameters.keys() - {"self"} <= described(member)


@pytest.mark.parametrize("name", main.commands)
def test_every_option_of_a_command_has_its_help(name):
    options = [each for each in main.commands[name].params if isinstance(each, click.Option)]
    assert options
    assert [each.name for each in options if not each.help] == []


def test_a_result_has_only_documented_attributes(hogg):
    fit = inlier.fit("y ~ x", hogg, yerr="sigma_y")
    for result in fit, fit.solutions[0], inlier.fit_groups("y ~ x", hogg.assign(g=1), "g"):
        assert {name for name in vars(result) if name[0] != "_"} <= described(type(result))


@pytest.mark.parametrize("name", OPTIONS)
def test_an_option_reaches_every_interface(name):
    option = OPTIONS[name]
    for function in inlier.fit, inlier.fit_line, inlier.fit_curve, inlier.fit_groups:
        assert inspect.signature(function).parameters[name].default == option.default
        assert name in described(function)
    assert (name in {each.name for each in main.commands["fit"].params}) == option.in_command
    if option.in_estimator:
        assert InlierRegressor().get_params()[name] == option.default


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
