"""Rows by name."""

from __future__ import annotations

import numpy as np

from inlier.results.result import Result, labels_at
from inlier.text import counted, printable, shortened
from inlier.views.layout import NONE


def row_names(result: Result, rows: np.ndarray) -> list[str]:
    """The labels of input rows, saying what a bare count is."""
    labels = result.observations.labels
    if isinstance(labels, range):
        return [f"{'row' if labels[0] == 1 else 'index'} {labels[row]}" for row in rows.tolist()]
    return [shortened(printable(label), 28) for label in labels_at(labels, rows)]


def flags(result: Result, threshold: float) -> str:
    has_outliers = result.has_outliers
    return few_names(result, result.flagged_rows(threshold)) if has_outliers else NONE


def few_names(result: Result, rows: np.ndarray, width: int = 24) -> str:
    """The rows' names if they fit in `width` characters, and otherwise their number."""
    names = ", ".join(row_names(result, rows[:width]))
    return (names or "none") if len(names) <= width else counted(len(rows), "row")
