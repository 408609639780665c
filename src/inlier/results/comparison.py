"""Comparing fits of the same data by leave-one-out cross-validation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from inlier.arrays import Floats
from inlier.errors import InputError, import_extra
from inlier.results.outliers import OUTLIER
from inlier.results.reported import reported_rows
from inlier.results.result import Result
from inlier.results.summary import COLUMNS
from inlier.results.thinning import thinned
from inlier.text import quoted

if TYPE_CHECKING:
    import pandas as pd

_MOST_CELLS = 40_000_000  # draws × rows; with many rows, each needs few draws
_LEAST_DRAWS = 400
_LEAST_SMOOTHED = 100  # draws; fewer leave no tail to fit
# Where a row's log density varies by less than this, its weights have no tail to smooth.
_STEADY = 0.5


@dataclass(frozen=True)
class Loo:
    """PSIS-LOO (Vehtari, Gelman & Gabry 2017) for each kept row."""

    elpd: Floats
    parameters: float  # their effective number
    unreliable: np.ndarray  # the rows whose Pareto k is past `k_limit`
    k_limit: float


def comparison(
    fits: Mapping[str, Result], threshold: float = OUTLIER
) -> tuple[pd.DataFrame, list[str]]:
    """The frame of `compare`, and its warnings."""
    import pandas as pd

    require_comparable(fits)
    if len({each.model.relation.symmetric for each in fits.values()}) > 1:
        raise InputError(
            "An orthogonal fit scores distances across the relation, and the others score y. "
            "They answer different questions, and cannot be ranked together."
        )
    scores = {name: loo(result) for name, result in fits.items()}
    names = sorted(scores, key=lambda name: -scores[name].elpd.sum())
    rows, messages = [], []
    for name in names:
        result, score = fits[name], scores[name]
        behind = score.elpd - scores[names[0]].elpd
        rows.append(
            {
                "elpd_loo": score.elpd.sum(),
                "se": _error_of_sum(score.elpd),
                "elpd_diff": behind.sum(),
                "diff_se": _error_of_sum(behind),
                "p_loo": score.parameters,
                "high_pareto_k": len(score.unreliable),
                "log_evidence": result.log_evidence,
                "outliers": outlier_count(result, threshold),
                "converged": result.converged,
                **coefficient_columns(result),
            }
        )
        if len(score.unreliable):
            messages.append(
                f"The LOO score of {quoted(name)} is unreliable, and probably too high: Pareto k "
                f"is past {score.k_limit:.2g} at {result.observations.name_rows(score.unreliable)}."
            )
    return pd.DataFrame(rows, pd.Index(names, name="name", tupleize_cols=False)), messages


def require_comparable(fits: Mapping[str, Result]) -> None:
    (first, ours), *others = ((name, fit.observations) for name, fit in fits.items())
    for name, theirs in others:
        one, other = ours.response, theirs.response
        if np.array_equal(one.y, other.y) and np.array_equal(one.side, other.side):
            continue
        if one.name != other.name:
            cause = f"responses, {quoted(one.name)} and {quoted(other.name)}"
        elif len(ours) != len(theirs):
            cause = f"rows, {len(ours):,} and {len(theirs):,} of them"
        else:
            cause = f"rows: the values, order or limits of {quoted(one.name)} differ"
        raise InputError(f"{quoted(first)} and {quoted(name)} are fits of different {cause}.")


def require_psis() -> Any:
    return import_extra("arviz_stats.base", "arviz", "Comparing fits").array_stats


def loo(result: Result) -> Loo:
    stats, all_draws = require_psis(), result.flat_draws.shape[1]
    if all_draws < _LEAST_SMOOTHED:
        raise InputError(f"Comparing fits takes at least {_LEAST_SMOOTHED} draws of each.")
    sample = thinned(result, max(_MOST_CELLS // result.n, _LEAST_DRAWS))
    count = sample.flat_draws.shape[1]
    efficiency = float(
        np.clip(np.nan_to_num(result.record.diagnostics.ess_bulk.mean() / count), 0.1, 1)
    )
    elpd, fitted, k = np.zeros((3, result.n))
    for rows, log_density, _ in sample.pointwise():
        least, most = log_density.min(axis=1), log_density.max(axis=1)
        density = np.exp(log_density - most[:, None])
        fitted[rows] = most + np.log(density.mean(axis=1))
        steady = most - least < _STEADY
        elpd[rows[steady]] = most[steady] - np.log((1 / density[steady]).mean(axis=1))
        for row, values in zip(rows[~steady], log_density[~steady], strict=True):
            elpd[row], k[row] = _smoothed(stats, values, efficiency)
    k_limit = min(1 - 1 / np.log10(count), 0.7)
    return Loo(elpd, float((fitted - elpd).sum()), np.flatnonzero(~(k <= k_limit)), k_limit)


def _smoothed(stats: Any, log_density: Floats, efficiency: float) -> tuple[float, float]:
    """One row's score and its Pareto k."""
    try:
        with np.errstate(all="ignore"):
            log_weights, k = stats.psislw(log_density, r_eff=efficiency)
    except ValueError:  # a chain stuck on the draw that suits the row least
        return float(log_density.min()), np.inf
    terms = log_weights + log_density
    return float(terms.max() + np.log(np.exp(terms - terms.max()).sum())), float(k)


def _error_of_sum(values: Floats) -> float:
    return float(np.sqrt(len(values)) * values.std(ddof=int(len(values) > 1)))


def outlier_count(result: Result, threshold: float) -> float:
    return len(result.flagged_rows(threshold)) if result.has_outliers else np.nan


def coefficient_columns(result: Result) -> dict[str, float]:
    relation = set(result.model.relation.names)
    return {
        f"{statistic}({name})": row[COLUMNS.index(statistic)]
        for name, row in reported_rows(result).items()
        if name in relation
        for statistic in ("median", "sd")
    }
