"""The functions that fit one relation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from inlier.data.extracts import Extract
from inlier.data.functions import OnRows, bounds_by_name, start_values
from inlier.data.spec import Spec
from inlier.data.table import Table, as_table
from inlier.errors import InputError
from inlier.fits import Fit, run, warned
from inlier.options import takes_options
from inlier.text import unused_name


@takes_options
def fit(formula: str, data: Any, **options: Any) -> Fit:
    """Fit a relation to a table, and find the rows that do not follow it.

    The relation is the mean response of the inliers (the good rows) as a function of the
    predictors. Its parameters are named after the terms of the formula. Rows that lack a needed
    value are left out, with a warning.

    Parameters
    ----------
    formula : str
        A linear formula such as `"y ~ x + group"`, a named curve such as `"y ~ logistic4(dose)"`,
        or an expression in columns and parameters such as `"y ~ a * exp(-t / tau)"`.
    data : table or path
        A pandas, polars, pyarrow or astropy table, a dict of arrays, a structured array, or the
        path of a file that `read_table` can read.

    Returns
    -------
    Fit
        The posterior of the relation, and each row's probability of being an outlier.

    Raises
    ------
    InputError
        If the data or an option cannot be used. The message names the row or column, and counts
        rows from 1.

    Warns
    -----
    FitWarning
        If the result needs attention. The same messages are in `Fit.warnings`.

    Examples
    --------
    >>> fit = inlier.fit("y ~ x", inlier.datasets.hogg2010(), yerr="sigma_y")
    >>> fit.outliers()
    ['p2', 'p3', 'p4']
    """
    return warned(run(Spec(formula).with_options(options), as_table(data)))


@takes_options
def fit_line(x: Any, y: Any, *, data: Any = None, **options: Any) -> Fit:
    """Fit a line or plane to arrays, and find the points that do not follow it.

    Parameters
    ----------
    x : array of shape (n,) or (n, k)
        The predictors. A single one is named `x`, and several are named `x1` to `xk`. The options
        `xerr` and `rho` may be arrays of the same shape.
    y : array of shape (n,)
        The response.
    data : table, optional
        A table of the same rows, whose other columns the options may name.

    Returns
    -------
    Fit
        The posterior of the relation, and each row's probability of being an outlier.

    Raises
    ------
    InputError
        If the data or an option cannot be used. The message names the row or column, and counts
        rows from 1.

    Warns
    -----
    FitWarning
        If the result needs attention. The same messages are in `Fit.warnings`.
    """
    formula, columns, options = _from_arrays(x, y, options, rows_axis=0)
    return warned(run(Spec(formula).with_options(options), _table(columns, data)))


@takes_options
def fit_curve(
    f: Callable[..., Any],
    x: Any,
    y: Any,
    p0: Sequence[float] | Mapping[str, float] | None = None,
    *,
    data: Any = None,
    **options: Any,
) -> Fit:
    """Fit a Python function to arrays, and find the points that do not follow it.

    Parameters
    ----------
    f : callable
        The curve `f(x, a, b, ...)`, as SciPy's `curve_fit` takes it, with up to 50 parameters. They
        are named after its arguments. It needs no gradient, and is fastest if it broadcasts over
        arrays of parameters.
    x : array or table
        The predictors. A single one has the shape `(n,)` and is named `x`. Several are given as
        `(k, n)`, `(n, k)`, a DataFrame or a dict, and are named `x1` to `xk`.
    y : array of shape (n,)
        The response.
    p0 : sequence or dict, optional
        Starting values for the parameters. They are only a hint, because the fit makes its own
        search.
    data : table, optional
        A table of the same rows, whose other columns the options may name.

    Returns
    -------
    Fit
        The posterior of the relation, and each row's probability of being an outlier.

    Raises
    ------
    InputError
        If the data or an option cannot be used. The message names the row or column, and counts
        rows from 1.

    Warns
    -----
    FitWarning
        If the result needs attention. The same messages are in `Fit.warnings`.
    """
    start, titles = start_values(f, p0), _titles(x, y)
    if hasattr(x, "keys") and np.ndim(x) != 1:  # a frame or a dict
        columns = list(x.keys())
        f, x = OnRows(f, columns), np.column_stack([x[name] for name in columns])
    elif np.ndim(x) == 2 and np.shape(x)[1:] != np.shape(y):
        f = OnRows(f)
    formula, arrays, options = _from_arrays(x, y, options, rows_axis=int(not isinstance(f, OnRows)))
    options["bounds"] = bounds_by_name(options.get("bounds"), list(start))
    for option in "per", "pool":
        if isinstance(given := options.get(option), Mapping):
            options[option] = {name: _as_column(each, arrays) for name, each in given.items()}
    spec = Spec(f"{formula} + 0", f, titles, start=start).with_options(options)
    return warned(run(spec, _table(arrays, data)))


def _as_column(levels: Any, arrays: dict[str, Any]) -> Any:
    """The name under which an array of levels stands among `arrays`, which it joins if need be."""
    if np.ndim(levels) != 1:
        return levels
    own = getattr(levels, "name", None)
    for name, array in arrays.items():
        if np.array_equal(array, levels):
            return name
    name = unused_name(own if isinstance(own, str) and own else "level", arrays)
    arrays[name] = levels
    return name


def _titles(x: Any, y: Any) -> dict[str, str]:
    """The names that Series and frames bring with them, by the names that the fit gives them."""
    named = {"x": getattr(x, "name", None), "y": getattr(y, "name", None)}
    if hasattr(x, "keys") and np.ndim(x) != 1:
        named |= {f"x{j}": name for j, name in enumerate(x.keys(), 1)}
    return {own: name for own, name in named.items() if isinstance(name, str) and name}


def _table(arrays: dict[str, Any], data: Any) -> Table:
    if data is None:
        return as_table(arrays)
    own, others = as_table(arrays), as_table(data)
    if len(others) != len(own):
        raise InputError(f"data has {len(others):,} rows, but y has {len(own):,}.")
    columns = {name: table.cells(name) for table in (others, own) for name in table.names}
    return Extract(columns, own.index).table()


def _from_arrays(
    x: Any, y: Any, options: dict[str, Any], rows_axis: int
) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """A formula, a table, and the options with any array of x's shape split by predictor."""
    if np.ndim(x) not in (1, 2) or np.ndim(y) != 1:
        raise InputError(
            f"x must have one or two dimensions and y one; their shapes are {np.shape(x)} and "
            f"{np.shape(y)}."
        )
    if np.ndim(x) == 1:
        return "y ~ x", {"x": x, "y": y}, options

    def by_predictor(matrix: Any) -> dict[str, Any]:
        matrix = np.asanyarray(matrix)
        return {f"x{j}": column for j, column in enumerate(matrix if rows_axis else matrix.T, 1)}

    columns, split = by_predictor(x), options.copy()
    for name in ("xerr", "rho"):
        option: Any = options.get(name)
        if isinstance(option, tuple) and len(option) == 2 and np.ndim(option[0]) == 2:
            lower, upper = map(by_predictor, option)
            split[name] = {key: (lower[key], upper[key]) for key in lower}
        elif not isinstance(option, tuple) and np.ndim(option) == 2:
            split[name] = by_predictor(option)
    return f"y ~ {' + '.join(columns)}", columns | {"y": y}, split
