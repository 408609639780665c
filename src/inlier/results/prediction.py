"""The relation at new x."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from inlier.arrays import Floats
from inlier.data.expression import Name, names_in
from inlier.data.measurements import read_sizes, refuse_first
from inlier.data.names import matches
from inlier.data.spec import as_pair, as_share
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.results.bands import COLUMNS
from inlier.results.normal_bands import bands_of_many
from inlier.results.result import Result
from inlier.text import printable

if TYPE_CHECKING:
    import pandas as pd


def predict(result: Result, table: Table, yerr: Any = None, **sizes: Any) -> pd.DataFrame:
    """`sizes` are any `trials` or `exposure` that were asked for."""
    import pandas as pd

    covariates = result.observations.covariates_of(table)
    covariates = replace(covariates, size=new_sizes(result, table, sizes))
    x = covariates.x
    rows = np.flatnonzero(~np.isnan(x).any(axis=1) & (covariates.sizes > 0))
    sd = _new_error_bars(result, table, x, yerr)
    values = np.full((len(table), len(COLUMNS)), np.nan)
    values[rows] = bands_of_many(result, covariates.take(rows), None if sd is None else sd[rows]).T
    if covariates.size is not None:
        values *= covariates.size[:, None]
        values[:, 3:] = np.rint(values[:, 3:])
        values[covariates.size == 0] = 0.0
    return pd.DataFrame(values, pd.Index(table.index, tupleize_cols=False), list(COLUMNS))


def new_sizes(result: Result, table: Table, asked: dict[str, Any]) -> Floats | None:
    """Those asked for, else the fit's own where the new table has them."""
    option = result.model.distribution.size_option
    for name in (name for name, given in asked.items() if given is not None and name != option):
        raise InputError(f"This fit's family takes no {name}.")
    if option is None:
        return None
    if (given := asked.get(option)) is None:
        given = getattr(result.spec, option)
        given = option if np.ndim(given) else given
        if given is None or (isinstance(given, str) and not matches(given, table.names)):
            return None
    size = read_sizes(table, given, option)
    if option == "trials":
        refuse_first(size % 1 > 0, table, "trials is {:g}, but it must be a whole number", size)
    return size


def _new_error_bars(result: Result, table: Table, x: Floats, yerr: Any) -> Floats | None:
    """Those asked for, else the fit's own where the new table has them, in the formula's space."""
    response, asked = result.observations.response, yerr is not None
    yerr = yerr if asked else result.spec.yerr
    if yerr is None and matches(
        stored := names_in(result.observations.formula.response)[0], table.names
    ):
        yerr = table.written_errors(stored)
        asked = yerr is not None
    if yerr is None or (not asked and any(np.ndim(end) for end in as_pair(yerr) or [yerr])):
        return None
    expression = result.observations.formula.response
    shares = [as_share(end, table.names) for end in as_pair(yerr) or [yerr]]
    if (share := float(np.array(shares, dtype=float).mean())) >= 0:
        if isinstance(expression, Name):
            with np.errstate(all="ignore"):
                return np.asarray(share * np.abs(result.relation_at(x)))
        if np.ptp(response.sd) < 0.02 * response.sd.max():  # as under a logarithm
            column = result.observations.table.numbers(names_in(expression)[0])
            per_share = np.abs(response.slope * column[result.observations.kept])
            return np.full(len(x), share * float(np.median(per_share)))
    try:
        ends = [table.per_row(end, "yerr", response.unit) for end in as_pair(yerr) or [yerr]]
    except InputError:
        if asked:
            raise
        return None
    sd: Floats = np.nan_to_num(np.abs(ends).mean(axis=0))
    if isinstance(expression, Name):
        return sd
    if response.flux and len(names_in(expression)) == 1:
        first = int(np.argmax(response.sd > 0))
        stored_sd = response.sd[first] / abs(response.slope[first])
        with np.errstate(all="ignore"):
            logged = response.flux.gain * result.relation_at(x) + response.flux.offset[first]
            carried: Floats = (
                sd / np.hypot(stored_sd * np.exp(logged), 2 * sd) / abs(response.flux.gain)
            )
            return carried
    slopes = np.abs(response.slope[response.sd > 0])
    if len(slopes) and np.ptp(slopes) < 1e-6 * slopes.max():
        return sd * float(slopes[0])
    if asked:
        raise InputError(printable(f"yerr cannot be carried to {response.name} at a new x."))
    return None
