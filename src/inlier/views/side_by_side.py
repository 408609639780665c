"""Several fits in one table, as rows of text for the terminal and for pages."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from inlier.results.outliers import OUTLIER
from inlier.results.result import Result
from inlier.views.estimates import quoted_estimates
from inlier.views.layout import NONE, Rows
from inlier.views.rows import flags

if TYPE_CHECKING:
    import pandas as pd


def parameter_rows(fits: Mapping[str, Result], threshold: float = OUTLIER) -> Rows:
    """A column for each fit: its parameters as median ± 1σ, its evidence and its flags."""
    results = list(fits.values())
    values = [{each.name: each.text for each in quoted_estimates(result)} for result in results]
    names = list(dict.fromkeys(name for each in values for name in each))
    names.sort(key=lambda name: not any(name in each.model.relation.names for each in results))
    rows = [["", *fits], *([name, *(each.get(name, NONE) for each in values)] for name in names)]
    rows.append(["log evidence", *(f"{result.log_evidence:.1f}" for result in results)])
    rows.append(["converged", *("yes" if result.converged else "NO" for result in results)])
    if any(result.has_outliers for result in results):
        rows.append([f"outliers (p ≥ {threshold:g})", *(flags(r, threshold) for r in results)])
    return rows


def ranking_rows(frame: pd.DataFrame) -> Rows:
    """Of a frame from `compare`."""
    return [["", "LOO elpd", "against the best", "p_loo", "high Pareto k"]] + [
        [
            str(name),
            f"{row['elpd_loo']:.1f} ± {row['se']:.1f}",
            f"{row['elpd_diff']:z.1f} ± {row['diff_se']:.1f}" if place else NONE,
            f"{row['p_loo']:.1f}",
            f"{row['high_pareto_k']:,}",
        ]
        for place, (name, row) in enumerate(frame.iterrows())
    ]
