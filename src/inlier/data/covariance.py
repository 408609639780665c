"""The covariance matrix of the response, read and checked."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.conversion import conversion_factor
from inlier.data.limits import MAX_COVARIANCE_ROWS, check_limit
from inlier.data.table import Table
from inlier.errors import InputError

_ASYMMETRY = 1e-4  # of a correlation; published matrices are rounded entry by entry
_LEAST_OWN_VARIANCE = 1e-12  # of a row's, beside the rows before it


@dataclass(frozen=True)
class Covariance:
    """Of y. Refits of the same rows share its eigenvectors, which are dear."""

    matrix: Floats

    @cached_property
    def axes(self) -> tuple[Floats, Floats]:
        """The variance along each, and the axes as columns."""
        variances, axes = np.linalg.eigh(self.matrix)
        if variances[0] < _LEAST_OWN_VARIANCE / 10 * variances[-1]:
            raise InputError(
                "The variances in ycov span too many decades for one scatter to be added to all of "
                'them. Give scatter=False or scatter="rescale", or fit a logarithm.'
            )
        return variances, np.ascontiguousarray(axes)

    @cached_property
    def correlation_axes(self) -> tuple[Floats, Floats]:
        """The same, of the correlation matrix."""
        sd = np.sqrt(self.matrix.diagonal())
        variances, axes = np.linalg.eigh(self.matrix / sd / sd[:, None])
        return np.maximum(variances, _LEAST_OWN_VARIANCE / 100), np.ascontiguousarray(axes)


def read_covariance(given: Any, table: Table, unit: str | None) -> Floats:
    """With a row and a column for every input row, in the square of the response's `unit`."""
    check_limit(len(table), MAX_COVARIANCE_ROWS, "With ycov, the table", "rows")
    if isinstance(given, str | os.PathLike):
        from inlier.data.files.formats import read_matrix

        given = read_matrix(given)
    own_unit = str(given.unit**0.5) if getattr(given, "unit", None) else ""
    try:
        matrix = np.array(np.ma.filled(getattr(given, "value", given), np.nan), dtype=float)
    except (TypeError, ValueError):
        raise InputError("ycov must be a square matrix of numbers, or a file of one.") from None
    if matrix.shape != (len(table), len(table)):
        size = " by ".join(map("{:,}".format, matrix.shape)) if matrix.ndim > 1 else "no matrix"
        advice = " Give error bars as yerr." * (matrix.ndim < 2)
        raise InputError(
            f"ycov is {size}, but the data have {len(table):,} rows. It needs a row and a column "
            f"for each, in their order.{advice}"
        )
    if own_unit and unit:
        matrix *= conversion_factor(own_unit, unit, "The root of ycov") ** 2
    return matrix


def error_bars_of(matrix: Floats, table: Table) -> Floats:
    """NaN where a row has no variance, which leaves it out."""
    variances = matrix.diagonal()
    for row in np.flatnonzero((variances <= 0) | np.isinf(variances))[:1]:
        raise InputError(
            f"ycov is not positive definite: the variance of {table.row_name(row)} is "
            f"{variances[row]:g}."
        )
    return np.sqrt(variances)


def covariance_at(matrix: Floats, rows: Ints, table: Table) -> Floats:
    """Of the rows that are fitted. Only their entries need to be sound."""
    from scipy.linalg.lapack import dpotrf

    kept = matrix[np.ix_(rows, rows)]
    sd = np.sqrt(kept.diagonal())
    correlation = kept / sd / sd[:, None]
    with np.errstate(invalid="ignore"):
        faulty = ~(np.abs(correlation - correlation.T) <= _ASYMMETRY)
    if faulty.any():
        i, j = divmod(int(faulty.argmax()), len(rows))
        fault = "is not symmetric" if np.isfinite(kept[i, j] + kept[j, i]) else "lacks a number"
        raise InputError(
            f"ycov {fault}: for {table.row_name(rows[i])} and {table.row_name(rows[j])} it has "
            f"{kept[i, j]:g} one way and {kept[j, i]:g} the other."
        )
    root, failed = dpotrf((correlation + correlation.T) / 2)
    explained = np.flatnonzero(root.diagonal() ** 2 < _LEAST_OWN_VARIANCE)
    if failed or len(explained):
        row = table.row_name(rows[failed - 1 if failed else explained[0]])
        raise InputError(
            f"ycov is not positive definite: the rows before {row} would explain all of its "
            "variance, or more. If it holds only systematic errors, add each row's own variance "
            "to its diagonal."
        )
    return np.asarray((kept + kept.T) / 2)
