"""The report's tables, as rows of text with the heading first."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inlier.model.links import LINKS
from inlier.results.predictive_check import Check
from inlier.results.residuals import standardised_residuals, unit_means
from inlier.results.result import Result
from inlier.results.sensitivity import variants
from inlier.views.estimates import estimates
from inlier.views.numbers import Precision, probability
from inlier.views.ratios import ratio_column
from inlier.views.rows import NONE, few_names, flags, row_names
from inlier.views.side_by_side import Rows

MOST_ROWS = 1000
_MOST_COEFFICIENTS = 4  # columns of the sensitivity table


def solutions(result: Result) -> list[tuple[float, Rows]]:
    """The probability and the parameters of each."""
    found = []
    for number, solution in enumerate(result.solutions):
        values = estimates(result, number)
        heading, *last = ratio_column(result, values) or ["unit", *(each.unit for each in values)]
        rows = [
            [each.name, each.text, each.interval, cell]
            for each, cell in zip(values, last, strict=True)
        ]
        width = 4 if any(last) else 3
        rows.insert(0, ["parameter", "median ± 1σ", "95% interval", heading])
        found.append((solution.probability, [row[:width] for row in rows]))
    return found


def diagnostics(result: Result) -> Rows:
    health = result.record.diagnostics
    columns = result.model.names, health.rhat, health.ess_bulk, health.ess_tail
    return [["parameter", "R-hat", "bulk ESS", "tail ESS"]] + [
        [name, f"{rhat:.3f}", f"{bulk:.0f}", f"{tail:.0f}"]
        for name, rhat, bulk, tail in zip(*columns, strict=True)
    ]


def checks(found: list[Check]) -> Rows:
    rows = [
        [
            each.name,
            f"{each.observed:z.2f}",
            "{:z.2f} to {:z.2f}".format(*each.replicated),
            f"{each.p_value:.2f}",
            "yes" if each.passed else "NO",
        ]
        for each in found
    ]
    return rows and [["statistic", "observed", "replicated (95%)", "p", "agrees"], *rows]


def sensitivity(result: Result, threshold: float) -> tuple[Rows, list[str]]:
    """The table, and the robust variants that move a coefficient far."""
    moving = []
    names = result.model.relation.names[:_MOST_COEFFICIENTS]
    rows = [["", *names, "largest shift", "outliers", "change in flags"]]
    for each in variants(result, threshold):
        if each.shift > _LARGE_SHIFT and each.result.model.robust:
            moving.append(f"{each.name} ({each.shift:.1f}σ)")
        changes = [
            f"{sign} {few_names(result, changed)}"
            for sign, changed in (("+", each.gained), ("−", each.lost))
            if len(changed)
        ]
        rows.append(
            [
                each.name + " (not converged)" * (not each.result.converged),
                *(value.text for value in estimates(each.result)[: len(names)]),
                NONE if each.result is result else f"{each.shift:.1f}σ",
                flags(each.result, threshold),
                "; ".join(changes) or NONE,
            ]
        )
    return rows, moving


@dataclass(frozen=True)
class RowTable:
    """The input rows, or where they are many the most suspect of them."""

    heading: list[str]
    rows: list[tuple[str, list[tuple[str, float | None]]]]  # verdict; each cell's text and number
    total: int

    @staticmethod
    def of(result: Result, threshold: float) -> RowTable:
        observations, points = result.observations, result.points(threshold)
        response, spread = observations.response, observations.for_every_input_row
        z, sd = map(spread, standardised_residuals(result))
        # From the natural scale to the response's.
        slope = LINKS[result.model.link.natural].slope(result.model.link.inside(unit_means(result)))
        sd *= spread(response.sizes / slope)
        y, side, p = spread(response.y), spread(response.side), result.p_outlier
        fitted, residual = (points[name].to_numpy() for name in ("fitted", "residual"))
        verdicts = points["verdict"].to_numpy()
        shown = np.sort(np.lexsort((-np.abs(z), -np.nan_to_num(p)))[:MOST_ROWS])

        rows, discrete = [], result.model.distribution.discrete
        signs = {1: "≤ ", -1: "≥ "} if discrete else {1: "< ", -1: "> "}
        for row, name in zip(shown.tolist(), row_names(result, shown), strict=True):
            digits = Precision.of(y[row], sd[row])
            shown_y = f"{y[row]:.0f}" if discrete else digits(y[row])
            numbers = [
                (signs.get(side[row], "") + shown_y, y[row]),
                (digits(fitted[row]), fitted[row]),
                (digits(residual[row]), residual[row]),
                (f"{z[row]:z.1f}", z[row]),
                (probability(p[row]), p[row]),
            ]
            cells = [(text, float(n)) if np.isfinite(n) else (NONE, None) for text, n in numbers]
            named = [(str(row + 1), row + 1), (name, None), *cells, (verdicts[row], None)]
            rows.append((verdicts[row], named))
        heading = ["row", "label", response.name, "fitted", "residual", "in σ", "p(outlier)"]
        return RowTable([*heading, "verdict"], rows, len(p))


_LARGE_SHIFT = 1.0  # in the fit's σ
