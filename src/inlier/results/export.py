"""A fit as plain data, for JSON."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from inlier._version import __version__
from inlier.arrays import Floats
from inlier.results.curve_levels import all_levels
from inlier.results.derived import NOTHING, Derivations, DerivedValue, DerivedValues
from inlier.results.levels import GroupLevels
from inlier.results.method_bias import bias, compares_methods
from inlier.results.outliers import OUTLIER, verdicts
from inlier.results.reported import reported_rows
from inlier.results.result import Result, labels_at
from inlier.results.summary import COLUMNS, is_unbounded


def to_dict(
    result: Result, threshold: float = OUTLIER, wanted: Derivations = NOTHING
) -> dict[str, Any]:
    observations, rows_of_summary = result.observations, reported_rows(result)
    overall = wanted.of(result)
    rows = np.arange(len(result.p_outlier))
    points = zip(
        (rows + 1).tolist(),
        map(plain, labels_at(observations.labels, rows)),
        map(plain, result.p_outlier.tolist()),
        verdicts(result.p_outlier, observations.kept, threshold).tolist(),
        strict=True,
    )
    return {
        "version": __version__,
        "formula": result.model.title,
        "model": result.spec.model,
        "n": result.n,
        "seed": int(result.spec.seed),
        "converged": result.converged,
        "log_evidence": plain(result.log_evidence),
        "parameters": _parameters(rows_of_summary),
        **_derived(overall),
        **_bias(result),
        "uneven_scatter": result.model.scatter.exported(result.model.public_name),
        "noise": dict(result.record.noise),
        "widening": plain(result.record.widening),
        "unbounded": [name for name, row in rows_of_summary.items() if is_unbounded(row)],
        "threshold": threshold,
        "expected_false_flags": result.expected_false_flags(threshold),
        "points": [
            {"row": row, "label": label, "p_outlier": p_outlier, "verdict": verdict}
            for row, label, p_outlier, verdict in points
        ],
        "levels": {each.group: _levels(each) for each in all_levels(result)},
        "solutions": [
            {
                "probability": solution.probability,
                "parameters": _parameters(reported_rows(result, solution.table)),
                **_derived(wanted.of(result, number) if len(result.solutions) > 1 else overall),
            }
            for number, solution in enumerate(result.solutions)
        ],
        "warnings": [*result.warnings, *overall.warnings],
    }


def _derived(values: DerivedValues) -> dict[str, Any]:
    def by_name(found: list[DerivedValue]) -> dict[str, Any]:
        return {
            each.name: dict(zip(COLUMNS, map(plain, each.row), strict=True))
            | {"unbounded": bool(each.unbounded)}
            for each in found
        }

    contrasts = {category: by_name(found) for category, found in values.contrasts.items()}
    both = {"derived": by_name(values.derived), "contrasts": contrasts}
    return {key: found for key, found in both.items() if found}


def _bias(result: Result) -> dict[str, Any]:
    if not compares_methods(result):
        return {}
    rows = bias(result).reset_index().to_dict("records")
    return {"bias": [{name: plain(value) for name, value in row.items()} for row in rows]}


def _parameters(rows: dict[str, Floats]) -> dict[str, dict[str, Any]]:
    return {name: dict(zip(COLUMNS, map(plain, row), strict=True)) for name, row in rows.items()}


def _levels(levels: GroupLevels) -> list[dict[str, Any]]:
    described = zip(
        levels.labels, levels.p_outlier, levels.estimates.transpose(1, 2, 0), strict=True
    )
    return [
        {
            "level": plain(label),
            "p_outlier": plain(p_outlier),
            "effects": {
                term: dict(zip(("median", "lower", "upper"), map(plain, row), strict=True))
                for term, row in zip(levels.terms, effects, strict=True)
            },
        }
        for label, p_outlier, effects in described
    ]


def plain(value: Any) -> Any:
    """What strict JSON can hold: no NaN, and text for anything exotic."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
