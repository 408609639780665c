"""The report's tables, as rows of text with the heading first."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inlier.arrays import Ints
from inlier.data.observations import Observations
from inlier.model.links import LINKS
from inlier.results.derived import DerivedValue
from inlier.results.outliers import verdicts
from inlier.results.predictive_check import Check
from inlier.results.reported import reported_rows
from inlier.results.residuals import standardised_residuals, unit_means
from inlier.results.result import Result
from inlier.results.sensitivity import variants
from inlier.text import shortened
from inlier.views.estimates import estimates
from inlier.views.layout import NONE, Rows
from inlier.views.numbers import Precision, probability
from inlier.views.rows import few_names, flags, row_names

MOST_ROWS = 1000
_LARGE_SHIFT = 1.0  # in the fit's σ
_MOST_COEFFICIENTS = 4  # columns of the sensitivity table
_MOST_PREDICTORS = 12  # columns of the table of rows

Cell = tuple[str, float | None]  # its text, and any number to sort it by


def diagnostics(result: Result, derived: list[DerivedValue]) -> Rows:
    named = [*reported_rows(result).items()]
    named += [(each.name, each.row) for each in derived if np.isfinite(each.row[-1])]
    return [["parameter", "R-hat", "bulk ESS", "tail ESS"]] + [
        [name, f"{rhat:.3f}", f"{bulk:.0f}", f"{tail:.0f}"]
        for name, (*_, bulk, tail, rhat) in named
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
                each.name if each.result.converged else f"{each.name} (not converged)",
                *(value.text for value in estimates(each.result)[: len(names)]),
                NONE if len(rows) == 1 else f"{each.shift:.1f}σ",
                flags(each.result, threshold),
                "; ".join(changes) or NONE,
            ]
        )
    return rows, moving


@dataclass(frozen=True)
class RowTable:
    """The input rows, or where they are many the most suspect of them."""

    heading: list[str]
    rows: list[tuple[str, list[Cell]]]  # each with its verdict
    total: int

    @staticmethod
    def of(result: Result, threshold: float) -> RowTable:
        observations = result.observations
        response, spread = observations.response, observations.for_every_input_row
        z, sd = map(spread, standardised_residuals(result))
        # From the natural scale to the response's.
        slope = LINKS[result.model.link.natural].slope(result.model.link.inside(unit_means(result)))
        sd *= spread(response.sizes / slope)
        y, side, p = spread(response.y), spread(response.side), result.p_outlier
        fitted, residual = spread(result.fitted), spread(response.y - result.fitted)
        suspicion, cut = np.nan_to_num(p), max(len(p) - MOST_ROWS, 0)
        likely = np.flatnonzero(suspicion >= np.partition(suspicion, cut)[cut])
        shown = np.sort(likely[np.lexsort((-np.abs(z[likely]), -suspicion[likely]))[:MOST_ROWS]])

        rows, discrete = [], result.model.distribution.discrete
        signs = {1: "≤ ", -1: "≥ "} if discrete else {1: "< ", -1: "> "}
        predictors = {
            name: _predictor_cells(observations, name, shown)
            for name in observations.variables[:_MOST_PREDICTORS]
        }
        names = row_names(result, shown)
        judged = verdicts(p[shown], np.flatnonzero(np.isfinite(fitted[shown])), threshold).tolist()
        for place, (row, name) in enumerate(zip(shown.tolist(), names, strict=True)):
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
            given = [column[place] for column in predictors.values()]
            named = [(str(row + 1), row + 1), (name, None), *given, *cells, (judged[place], None)]
            rows.append((judged[place], named))
        heading = [response.name, "fitted", "residual", "in σ", "p(outlier)", "verdict"]
        return RowTable(["row", "label", *predictors, *heading], rows, len(p))


def _predictor_cells(observations: Observations, name: str, rows: Ints) -> list[Cell]:
    table = observations.table
    if name in observations.categories or table.column(name).kind == "date":
        labels = table.categories(name).values[rows]
        return [(NONE if each is None else shortened(each, 28), None) for each in labels]
    values = table.numbers(name)[rows].tolist()
    # Julian dates differ only in their last digits.
    distinct = len({*map(str, values)})
    digits = next(d for d in (6, 9, 12, 17) if len({f"{v:.{d}g}" for v in values}) > distinct / 2)
    return [(f"{v:.{digits}g}", v) if np.isfinite(v) else (NONE, None) for v in values]
