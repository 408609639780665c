"""The tables of a fit's answer, as rows of text for the terminal and for pages."""

from __future__ import annotations

from inlier.results.derived import Derivations
from inlier.results.result import Result
from inlier.views.estimates import Estimate, derived_estimates, quoted_estimates
from inlier.views.layout import Rows
from inlier.views.ratios import ratio_column


def answer_tables(result: Result, solution: int, wanted: Derivations) -> list[Rows]:
    """The parameters, then any derived values, then each category's contrasts."""
    values = quoted_estimates(result, solution)
    units = ["unit", *(each.unit for each in values)]
    tables = [_rows("parameter", values, ratio_column(result, values) or units)]
    for category, found in derived_estimates(result, solution, wanted).items():
        ratios = [] if category is None else ratio_column(result, found, contrasts=True)
        tables.append(_rows("derived" if category is None else category, found, ratios))
    return tables


def _rows(title: str, values: list[Estimate], last: list[str]) -> Rows:
    rows = [[title, "median ± 1σ", "95% interval"]]
    rows += [[each.name, each.text, each.interval] for each in values]
    return [[*row, cell] for row, cell in zip(rows, last, strict=True)] if any(last[1:]) else rows
