"""Where two methods measure one quantity: how far y reads above x, at chosen levels of x."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from inlier.arrays import Floats
from inlier.data.spec import checked_levels
from inlier.data.table import as_table
from inlier.model.robust import INTERVAL, quantiles
from inlier.results.result import Result

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("median", "lower", "upper", "percent", "percent_lower", "percent_upper")
_USUAL_LEVELS = 0.1, 0.5, 0.9  # quantiles of x


def compares_methods(result: Result) -> bool:
    """Whether the options say that it does: by naming levels, or by asking for Deming's fit."""
    spec, observations = result.spec, result.observations
    is_deming = spec.rescaled and observations.x_errors and result.model.relation.linear
    return bool(spec.decision_levels or is_deming) and observations.pairs_methods


def first_method(result: Result) -> Floats:
    """x of the kept rows."""
    observations = result.observations
    return observations.table.numbers(observations.design.variables[0])[observations.kept]


def second_method_draws(result: Result, levels: Floats, most: int | None = None) -> Floats:
    """(level, draw): what y reads where x is truly at each level."""
    observations, values = result.observations, result.values.take(slice(most))
    covariates = observations.covariates_of(as_table({observations.design.variables[0]: levels}))
    with np.errstate(all="ignore"):
        return result.model.relation_at(values, covariates)


def bias(result: Result, levels: Any = None) -> pd.DataFrame:
    import pandas as pd

    result.observations.require_two_methods()
    if levels is None:
        usual = np.quantile(first_method(result), _USUAL_LEVELS)
        levels = result.spec.decision_levels or sorted({float(f"{each:.2g}") for each in usual})
    at = np.array(checked_levels(levels))
    ends = quantiles(second_method_draws(result, at) - at[:, None], (0.5, *INTERVAL))
    percent = 100 * ends / np.where(at, np.abs(at), np.nan)
    return pd.DataFrame(np.vstack([ends, percent]).T, pd.Index(at, name="level"), list(COLUMNS))
