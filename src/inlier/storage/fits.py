"""Saved fits. docs/reference/saved-fits.md has the format; every version must stay readable."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import inlier.model.relations.curves.choice  # noqa: F401 (its classes join the schema)
from inlier._version import __version__
from inlier.arrays import Floats
from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.errors import InputError, MissingExtraError
from inlier.family import Family
from inlier.inference.record import Record
from inlier.model import schema
from inlier.model.model import Model
from inlier.model.schema import matrix, optional
from inlier.outputs import PathName
from inlier.results.result import Result
from inlier.results.summary import COLUMNS, Solution
from inlier.sampling.diagnostics import Diagnostics
from inlier.storage import archive, format1, inputs
from inlier.storage.function import MissingDensity, SavedFunction
from inlier.text import printable, quoted

FORMAT = "inlier fit"
VERSION = 2

# From each earlier version's contents to the next one's.
_MIGRATIONS = {1: format1.upgraded}
_FOREIGN = "It is not a saved fit. Make one with Fit.save, or with inlier fit --save."


class UserCode(NamedTuple):
    """What a fit needs beside the contents of its file."""

    function: Callable[..., Any] | None = None
    logpdf: Callable[..., Any] | None = None

    @staticmethod
    def of(spec: Spec) -> UserCode:
        logpdf = spec.family.logpdf if isinstance(spec.family, Family) else None
        return UserCode(
            spec.function and SavedFunction.of(spec.function).function,
            None if isinstance(logpdf, MissingDensity) else logpdf,
        )


class SavedResult(Result):
    """What was saved is read back, and never worked out again."""

    def __init__(self, model: Model, contents: dict[str, Any]) -> None:
        names, spec, rows = model.names, model.spec, len(model.observations)
        order = [list(contents["draws"]).index(name) for name in names]
        count, summary = spec.chains * spec.draws, contents["summary"]

        def floats(values: Any, *shape: int) -> Floats:
            return np.array(values, dtype=float).reshape(shape)

        def table(columns: dict[str, Floats]) -> Floats:
            return np.column_stack([columns[name][order] for name in COLUMNS]).astype(float)

        draws = [contents["draws"][name] for name in names]
        labels = np.array(contents["solution_of_draw"], dtype=np.int64).reshape(count)
        record = Record(
            draws=floats(draws, len(names), spec.chains, spec.draws),
            unreported={
                name: floats(values, np.size(values) // count, count)
                for name, values in contents["values"].items()
            },
            diagnostics=Diagnostics(
                *(summary[name][order] for name in ("rhat", "ess_bulk", "ess_tail"))
            ),
            converged=bool(contents["converged"]),
            joint_log_evidence=float(contents["joint_log_evidence"]),
            p_outlier=floats(contents["p_outlier"], rows),
            solution=labels,
            evaluations=int(contents["evaluations"]),
            noise=tuple((kind, float(p)) for kind, p in contents["noise"].items()),
            widening=float(contents["widening"]),
            effects=optional(matrix)(contents.get("effects")),
        )
        super().__init__(model, record)
        self.log_evidence = float(contents["log_evidence"])
        self.fitted, self.summary_table = floats(contents["fitted"], rows), table(summary)
        self.solutions = [
            Solution(
                float(np.mean(labels == label)),
                names,
                table(columns),
                np.flatnonzero(labels == label),
            )
            for label, columns in enumerate(contents["solutions"])
        ]
        self.warnings = list(map(str, contents["warnings"]))
        self.checks = contents["checks"]  # kept for saving again, which must not need the code


def write(result: Result, path: Path) -> None:
    archive.pack(contents_of(result), path)


def read(path: PathName, code: UserCode) -> Result:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            if file.read(2) != b"PK":
                raise InputError(_FOREIGN)
            return rebuild(archive.unpack(file, _check_version), code)
    except MissingExtraError:
        raise
    except Exception as error:
        raise InputError(printable(f"Cannot open '{path}'. {_fault(error)}")) from error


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
        "axis_titles": dict(spec.axis_titles or {}),
        "options": inputs.options_as_data(spec, observations),
        "table": inputs.table_as_data(spec, observations),
        "kept": observations.kept,
        "choices": schema.as_data(result.model.choices),
        "draws": result.draws,
        "values": record.unreported,
        **({} if record.effects is None else {"effects": record.effects}),
        "summary": _by_column(result.summary_table),
        "solution_of_draw": record.solution,
        "solutions": [_by_column(solution.table) for solution in result.solutions],
        "converged": record.converged,
        "evaluations": record.evaluations,
        "joint_log_evidence": record.joint_log_evidence,
        "log_evidence": result.log_evidence,
        "noise": dict(record.noise),
        "widening": record.widening,
        "p_outlier": record.p_outlier,
        "fitted": result.fitted,
        "warnings": list(result.warnings),
        "checks": result.checks
        if isinstance(result, SavedResult)
        else {
            "release": __version__,
            "relation": _first_relation(result),
            "log_likelihood": _first_log_likelihood(result),
        },
    }


def rebuild(contents: dict[str, Any], code: UserCode) -> Result:
    """The inverse of `contents_of`. It builds the model from the saved choices."""
    options = inputs.options_from_data(contents["options"])
    curve = contents["function"] and SavedFunction(code.function, **contents["function"])
    family = options.get("family") if isinstance(options.get("family"), dict) else None
    if code.function and not curve:
        raise InputError("This fit is of a formula, so it takes no function.")
    if code.logpdf and not family:
        raise InputError("This fit has no Family of its own, so it takes none.")
    if family:
        logpdf = code.logpdf or MissingDensity(family["name"])
        options["family"] = Family(logpdf, family["start"], family["bounds"])
    spec = Spec(contents["formula"], curve, contents.get("axis_titles")).with_options(options)
    observations = observe(spec, inputs.table_from_data(contents["table"]))
    if not np.array_equal(observations.kept, contents["kept"]):
        raise ValueError("its usable rows are not those that were fitted")
    for version in range(contents["version"], VERSION):
        contents = _MIGRATIONS[version](contents, spec, observations)
    model = Model(spec, observations, schema.from_data(contents["choices"]))
    result = SavedResult(model, contents)
    has_code = bool(curve) == bool(code.function) and bool(family) == bool(code.logpdf)
    if has_code and (doubt := _doubt(result, code)) and doubt not in result.warnings:
        result.warnings.append(doubt)
    return result


def _by_column(table: Floats) -> dict[str, Floats]:
    return dict(zip(COLUMNS, table.T, strict=True))


def _doubt(result: SavedResult, code: UserCode) -> str | None:
    """Whether the rebuilt model still gives what the saved one gave for the first draw."""
    checks, tolerance = result.checks, 1e-4 * result.model.scaling.scale
    relation = _first_relation(result)
    same = np.allclose(relation, checks["relation"], rtol=1e-9, atol=tolerance, equal_nan=True)
    if not same and code.function:
        raise InputError("The function is not the one that was fitted: it gives another curve.")
    # This check may have to compile a kernel.
    if same and (checks["release"] != __version__ or code.logpdf):
        found = _first_log_likelihood(result)
        same = np.allclose(found, checks["log_likelihood"], rtol=1e-4, atol=1e-2)
        if not same and code.logpdf:
            raise InputError("The family is not the one that was fitted: it gives another density.")
    if same:
        return None
    return (
        f"This release's model differs from that of inlier {checks['release']}, which made the "
        "fit. The saved results stand, but refit before you classify, predict or compare with it."
    )


def _first_relation(result: Result) -> Floats:
    first = result.values.relation[:, :1]
    return result.model.relation.predict(first, result.observations.x)[:, 0]


def _first_log_likelihood(result: Result) -> float:
    with np.errstate(all="ignore"):
        total = result.model.likelihood.totals(result.joint.values.take(slice(1)))[0, 0]
    return float(total + result.model.log_jacobian)
