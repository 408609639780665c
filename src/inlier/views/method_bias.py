"""The bias of one method against another, as rows of text."""

from __future__ import annotations

import math

from inlier.results.method_bias import bias, compares_methods
from inlier.results.result import Result
from inlier.views.numbers import Precision


def bias_rows(result: Result) -> list[list[str]]:
    """With the heading first. Empty unless the fit compares two methods."""
    if not compares_methods(result):
        return []
    observations = result.observations
    rows = [
        [observations.design.variables[0], f"bias of {observations.response.name} (95%)", "in %"]
    ]
    for level, *numbers in bias(result).itertuples():
        rows.append([f"{level:.6g}", _with_interval(*numbers[:3]), _with_interval(*numbers[3:])])
    return rows


def _with_interval(middle: float, lower: float, upper: float) -> str:
    if not math.isfinite(middle):
        return ""
    precision = Precision.of(middle, (upper - lower) / 4)
    return f"{precision(middle)} ({precision(lower)} to {precision(upper)})"
