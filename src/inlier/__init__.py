"""Bayesian robust regression: the relation, its uncertainty, and which points are outliers.

>>> import inlier
>>> fit = inlier.fit("y ~ x", inlier.datasets.hogg2010(), yerr="sigma_y")
>>> fit.outliers()
['p2', 'p3', 'p4']
"""

import importlib
from typing import TYPE_CHECKING, Any

from inlier._version import __version__
from inlier.errors import FitWarning, InputError

if TYPE_CHECKING:
    from inlier import datasets, plots
    from inlier.api import fit, fit_curve, fit_line
    from inlier.data.files import read_table
    from inlier.family import Family
    from inlier.fits import Fit, compare, load
    from inlier.groups.api import fit_groups

__all__ = [
    "Family",
    "Fit",
    "FitWarning",
    "InputError",
    "__version__",
    "compare",
    "datasets",
    "fit",
    "fit_curve",
    "fit_groups",
    "fit_line",
    "load",
    "plots",
    "read_table",
]

# Loaded on first use, so that `import inlier` and `inlier --help` load no heavy library.
_MODULES = ("datasets", "plots", "sklearn")
_HOMES = {
    "Family": "family",
    "Fit": "fits",
    "compare": "fits",
    "load": "fits",
    "fit_groups": "groups.api",
    "fit": "api",
    "fit_curve": "api",
    "fit_line": "api",
    "read_table": "data.files",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"inlier.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"inlier.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'inlier' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
