"""Filling the templates. Every value is escaped on its way in."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import jinja2

from inlier._version import __version__
from inlier.inference.posterior import threads_for
from inlier.parallel import in_background
from inlier.results.curve_levels import all_levels
from inlier.results.derived import NOTHING, Derivations
from inlier.results.noise_kinds import remarks
from inlier.results.outliers import INVESTIGATE, OUTLIER, checked_threshold
from inlier.results.predictive_check import predictive_check
from inlier.results.result import Result
from inlier.results.sensitivity import PRIOR_FACTOR
from inlier.text import printable
from inlier.views.answer import answer_tables
from inlier.views.latex import latex_table
from inlier.views.layout import Rows
from inlier.views.levels import level_sentences
from inlier.views.method_bias import bias_rows
from inlier.views.report import tables
from inlier.views.report.methods import methods
from inlier.views.rows import few_names
from inlier.views.side_by_side import parameter_rows

_NAMES_WIDTH = 240
_MANY_ROWS = 50_000


def notebook_html(result: Result) -> str:
    """The answer in a few lines, with no picture, script or style sheet."""
    return _render("notebook.html", _answer(result, OUTLIER))


def report_html(result: Result, threshold: float = OUTLIER, wanted: Derivations = NOTHING) -> str:
    return _render("report.html", _whole(result, checked_threshold(threshold), wanted=wanted))


def groups_html(values: dict[str, Any]) -> str:
    return _render("groups.html", values | {"version": __version__})


def case_study_html(fits: Mapping[str, Result]) -> str:
    """The report on the `hogg` fit of Hogg's data, told beside `normal` and `student`."""
    values = {"fits": fits, "side_by_side": parameter_rows(fits)}
    return _render("case_study.html", _whole(fits["hogg"], OUTLIER, fits) | values)


def _answer(result: Result, threshold: float, wanted: Derivations = NOTHING) -> dict[str, Any]:
    flagged, doubtful = result.flagged_rows(threshold), result.doubtful_rows(threshold)
    return {
        "result": result,
        "title": result.model.title,
        "remarks": remarks(result),
        "level_sentences": level_sentences(result, threshold),
        "dropped": result.dropped,
        "solutions": [
            (solution.probability, answer_tables(result, number, wanted))
            for number, solution in enumerate(result.solutions)
        ],
        "formulas": wanted.formulas,
        "threshold": threshold,
        "investigate": INVESTIGATE,
        "flagged": few_names(result, flagged, _NAMES_WIDTH),
        "doubtful": few_names(result, doubtful, _NAMES_WIDTH),
        "false_flags": result.expected_false_flags(threshold) if len(flagged) else None,
    }


def _whole(
    result: Result,
    threshold: float,
    fits: Mapping[str, Result] | None = None,
    wanted: Derivations = NOTHING,
) -> dict[str, Any]:
    # A notebook's summary needs no matplotlib.
    from inlier.views.report.pictures import fit_caption, pictures

    derived = wanted.of(result).every
    paragraph, references = methods(result, threshold)
    refits: Callable[[], tuple[Rows, list[str]]] = partial(tables.sensitivity, result, threshold)
    if result.n > _MANY_ROWS and threads_for(result.model) > 1:
        refits = in_background(refits)  # drawing takes one core, and the kernels can use the rest
    checks, drawn = predictive_check(result), pictures(result, threshold, fits)
    sensitivity, moving = refits()
    return _answer(result, threshold, wanted) | {
        "rows": tables.RowTable.of(result, threshold),
        "all_levels": all_levels(result),
        "bias": bias_rows(result),
        "diagnostics": tables.diagnostics(result, derived),
        "checks": tables.checks(checks),
        "failed_checks": [each.name for each in checks if not each.passed],
        "sensitivity": sensitivity,
        "moving_variants": moving,
        "pictures": drawn,
        "fit_caption": fit_caption(result),
        "prior_factor": PRIOR_FACTOR,
        "methods": paragraph,
        "references": references,
        "latex": latex_table(result, wanted).splitlines(),
        "version": __version__,
    }


def _render(template: str, values: dict[str, Any]) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
