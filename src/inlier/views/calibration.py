"""Unknowns, recoveries and limits of detection, as text for people."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from inlier.arrays import Floats
from inlier.data.cells import as_text
from inlier.views.layout import NONE, Rows, wrap
from inlier.views.numbers import rounded, value_text

if TYPE_CHECKING:
    import pandas as pd

_TITLES = {
    "lod": "Limit of detection",
    "loq": "Limit of quantification",
    "upper_loq": "Upper limit of quantification",
}


def reading_rows(frame: pd.DataFrame) -> Rows:
    """Of `invert` or `recoveries`, with the index as its first columns."""
    keys = frame.columns[: list(frame.columns).index("median")]
    columns = {str(name): [*map(as_text, frame[name])] for name in keys}
    ends = frame[["median", "lower", "upper"]].itertuples(index=False)
    text: Callable[..., str] = _date_text
    if frame["median"].dtype.kind == "f":
        text = partial(_number_text, digits=_digits(frame[["lower", "upper"]].to_numpy()))
    columns["median (95% interval)"] = [text(*each) for each in ends]
    columns["status"] = frame["status"].tolist()
    if "recovery" in frame:
        columns["recovery"] = [NONE if math.isnan(r) else f"{r:.0f}%" for r in frame["recovery"]]
    if "n" in frame:
        pairs = zip(frame["n"], frame["left_out"], strict=True)
        columns["readings"] = [f"{n} of {n + wild}" if wild else str(n) for n, wild in pairs]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def _digits(ends: Floats) -> int:
    """For limits. Julian dates need many."""
    ends = ends[np.isfinite(ends)]
    span = np.ptp(ends) if len(ends) else 0.0
    return 3 + int(math.log10(max(np.abs(ends).max() / span, 1))) if span else 6


def _number_text(median: float, lower: float, upper: float, digits: int) -> str:
    if math.isnan(median) and math.isfinite(upper - lower):
        return f"{rounded(lower, digits)} to {rounded(upper, digits)}"
    return value_text(median, lower, upper, digits).replace("unbounded", NONE)


def _date_text(median: object, lower: object, upper: object) -> str:
    return f"{as_text(median) or NONE} ({as_text(lower) or '…'} to {as_text(upper) or '…'})"


def limit_lines(limits: pd.DataFrame) -> list[str]:
    """Of `detection_limits`, with the index as its first column."""
    lines = []
    for limit, rows in limits.groupby(limits.columns[0], sort=False):
        values = [
            ("none" if math.isnan(value) else rounded(value))
            + (f" ({', '.join(levels)})" if levels else "")
            for _, *levels, value, _ in rows.itertuples(index=False)
        ]
        joint = ". It would be" if rows["value"].isna().all() else ","
        definition = rows["definition"].iloc[0]
        lines += wrap(f"{_TITLES[str(limit)]}: {', '.join(values)}{joint} {definition}.")
    return lines
