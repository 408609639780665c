"""Saved fits. docs/saving.md has the format, and every version of it must stay readable."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from inlier._version import __version__
from inlier.arrays import Floats
from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.errors import InputError, MissingExtraError
from inlier.models.posterior import Posterior
from inlier.outputs import PathName
from inlier.parallel import serial_blas
from inlier.results import archive, saved_inputs
from inlier.results.inference import Record
from inlier.results.result import Result
from inlier.results.saved_choices import choices_as_data, restore_choices, saved_scatter
from inlier.results.saved_function import SavedFunction
from inlier.results.summary import COLUMNS, Solution
from inlier.sampling.diagnostics import Diagnostics
from inlier.text import printable, quoted

FORMAT = "inlier fit"
VERSION = 1

Function = Callable[..., Any] | None
Opened = tuple[Posterior, "SavedRecord", list[str]]


@dataclass(frozen=True)
class SavedRecord(Record):
    """With what `Result` would otherwise work out again, by the names of its cached properties."""

    results: dict[str, Any]
    checks: dict[str, Any]  # kept for saving again, which must not need the function


def write(result: Result, path: Path) -> None:
    archive.pack(contents_of(result), path)


def read(path: PathName, function: Function = None) -> Opened:
    """The posterior, the record and the warnings of a saved fit."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            if file.read(2) != b"PK":
                raise InputError(_FOREIGN)
            return rebuild(archive.unpack(file, _check_version), function)
    except MissingExtraError:
        raise
    except Exception as error:
        raise InputError(printable(f"Cannot open '{path}'. {_fault(error)}")) from error


_FOREIGN = "It is not a saved fit. Make one with Fit.save, or with inlier fit --save."


def _fault(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}."
    return f"It is cut short, damaged or not a saved fit ({quoted(error, 100)})."


def _check_version(document: Any) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(_FOREIGN)
    if document["version"] > VERSION:
        raise InputError(
            f"It has format version {document['version']}, from inlier {document.get('release')}. "
            f"This is inlier {__version__}, which reads up to version {VERSION}: upgrade it."
        )


def own_function(result: Result) -> Function:
    """What `rebuild` needs beside the contents."""
    return result.spec.function and SavedFunction.of(result.spec.function).function


def contents_of(result: Result) -> dict[str, Any]:
    """The fit as nested plain data and arrays, which can be pickled too."""
    spec, record, observations = result.spec, result.record, result.observations
    function = spec.function and SavedFunction.of(spec.function)
    return {
        "format": FORMAT,
        "version": VERSION,
        "release": __version__,
        "formula": spec.formula,
        "function": function and {"name": function.__name__, "columns": function.columns},
        "options": saved_inputs.options_as_data(spec, observations.table),
        "table": saved_inputs.table_as_data(spec, observations),
        "kept": observations.kept,
        "choices": choices_as_data(result.posterior),
        "draws": result.draws,
        "population_draws": record.latent,
        "summary": _by_column(result.summary_table),
        "solution_of_draw": record.solution,
        "solutions": [_by_column(solution.table) for solution in result.solutions],
        "converged": record.converged,
        "evaluations": record.evaluations,
        "joint_log_evidence": record.joint_log_evidence,
        "log_evidence": result.log_evidence,
        "p_outlier": record.p_outlier,
        "fitted": result.fitted,
        "warnings": list(result.warnings),
        "checks": record.checks
        if isinstance(record, SavedRecord)
        else {
            "release": __version__,
            "relation": _first_relation(result.posterior, record),
            "log_likelihood": _first_log_likelihood(result.posterior, record),
        },
    }


def rebuild(contents: dict[str, Any], function: Function = None) -> Opened:
    """The inverse of `contents_of`."""
    curve = contents["function"] and SavedFunction(function, **contents["function"])
    if function is not None and not curve:
        raise InputError("This fit is of a formula, so it takes no function.")
    options = saved_inputs.options_from_data(contents["options"])
    spec = Spec(contents["formula"], curve).with_options(options)
    observations = observe(spec, saved_inputs.table_from_data(contents["table"]))
    if not np.array_equal(observations.kept, contents["kept"]):
        raise ValueError("its usable rows are not those that were fitted")

    if curve and function is None:
        curve.stand_in = contents["fitted"]
    with serial_blas():
        posterior = Posterior(spec, observations, saved_scatter(contents["choices"]))
    restore_choices(posterior, contents["choices"])
    record, warnings = _record(posterior, contents), list(map(str, contents["warnings"]))
    if curve and function is None:
        curve.stand_in = None
    elif (doubt := _doubt(posterior, record)) and doubt not in warnings:
        warnings.append(doubt)
    return posterior, record, warnings


def _record(posterior: Posterior, contents: dict[str, Any]) -> SavedRecord:
    names, spec = posterior.names, posterior.spec
    order, count = [list(contents["draws"]).index(name) for name in names], spec.chains * spec.draws

    def floats(values: Any, *shape: int) -> Floats:
        return np.array(values, dtype=float).reshape(shape)

    def table(columns: dict[str, Floats]) -> Floats:
        return np.column_stack([columns[name][order] for name in COLUMNS]).astype(float)

    draws = floats([contents["draws"][name] for name in names], len(names), spec.chains, spec.draws)
    latent = posterior.parameters.size - len(names)
    labels = np.array(contents["solution_of_draw"], dtype=np.int64).reshape(count)
    members = [np.flatnonzero(labels == label) for label in range(len(contents["solutions"]))]
    summary = contents["summary"]
    return SavedRecord(
        draws=draws,
        latent=floats(contents["population_draws"], latent, count),
        diagnostics=Diagnostics(
            *(summary[name][order] for name in ("rhat", "ess_bulk", "ess_tail"))
        ),
        converged=bool(contents["converged"]),
        joint_log_evidence=float(contents["joint_log_evidence"]),
        p_outlier=floats(contents["p_outlier"], posterior.rows),
        solution=labels,
        evaluations=int(contents["evaluations"]),
        results={
            "log_evidence": float(contents["log_evidence"]),
            "fitted": floats(contents["fitted"], posterior.rows),
            "summary_table": table(summary),
            "solutions": [
                Solution(len(positions) / count, names, table(columns), positions)
                for positions, columns in zip(members, contents["solutions"], strict=True)
            ],
        },
        checks=contents["checks"],
    )


def _by_column(table: Floats) -> dict[str, Floats]:
    return dict(zip(COLUMNS, table.T, strict=True))


def _doubt(posterior: Posterior, record: SavedRecord) -> str | None:
    """Whether the rebuilt model still gives what the saved one gave for the first draw."""
    checks, tolerance = record.checks, 1e-6 * posterior.y_unit.scale
    relation = _first_relation(posterior, record)
    same = np.allclose(relation, checks["relation"], rtol=1e-9, atol=tolerance, equal_nan=True)
    if not same and posterior.spec.function:
        raise InputError("The function is not the one that was fitted: it gives another curve.")
    if same and checks["release"] != __version__:  # this check may have to compile a kernel
        found = _first_log_likelihood(posterior, record)
        same = np.allclose(found, checks["log_likelihood"], rtol=1e-4, atol=1e-2)
    if same:
        return None
    return (
        f"This release's model differs from that of inlier {checks['release']}, which made the "
        "fit. The saved results stand, but refit before you classify, predict or compare with it."
    )


def _first_relation(posterior: Posterior, record: Record) -> Floats:
    coefficients = record.draws[: len(posterior.mean.names), 0, :1]
    return posterior.mean.predict(coefficients, posterior.observations.x)[:, 0]


def _first_log_likelihood(posterior: Posterior, record: Record) -> float:
    values = posterior.split(posterior.values_of(record.draws[:, 0, :1], record.latent[:, :1]))
    with np.errstate(all="ignore"):
        total = posterior.likelihood.totals(values)[0, 0]
    return float(total + posterior.likelihood.log_jacobians.sum())
