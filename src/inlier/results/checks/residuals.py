"""Patterns in the residuals that the model does not expect."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from inlier.arrays import Floats, Ints
from inlier.models.leverage import predictor_columns
from inlier.models.linear import LinearMean
from inlier.models.robust import even_sample, ranks
from inlier.models.row_kinds import Kind
from inlier.models.suspicion import MOST_LEVELS
from inlier.models.unevenness import TESTED_ROWS, trends_of_noise
from inlier.results.noise import standardised_residuals
from inlier.results.outliers import OUTLIER
from inlier.results.result import Result
from inlier.text import counted

_FALSE_ALARM = 1e-3


@dataclass(frozen=True)
class _Residuals:
    result: Result
    rows: Ints  # measured values that are not flagged
    z: Floats  # of every kept row
    inverse_sd: Floats


def concerns_of_residuals(result: Result) -> Iterator[str]:
    response, size = result.observations.response, len(result.posterior.mean.names)
    rows = np.flatnonzero(~(result.record.p_outlier >= OUTLIER) & (response.side == 0))
    z, inverse_sd = standardised_residuals(result)
    residuals = _Residuals(result, rows, z, inverse_sd)

    if len(rows) < size + (7 if result.spec.start else 3) and result.spec.scatter:
        which = "unflagged rows" if len(rows) < np.sum(response.side == 0) else "rows"
        yield (
            f"With only {len(rows)} {which} for {counted(size, 'coefficient')}, the scatter, "
            "the intervals and any flags depend on the priors."
        )
    else:
        yield from _hangs_on_one_row(residuals)
    # Limits and faint fluxes shape the residuals of a model that is right, as does rounding error.
    at_floor = result.spec.scatter and not response.sd.any() and z[rows] @ z[rows] < 0.1 * len(rows)
    if len(rows) >= size + 4 and not (response.side.any() or response.flux or at_floor):
        yield from _curve(residuals)
        if len(rows) > 3 * size:  # else the fit ties the residuals to each other
            yield from _uneven_noise(residuals)
        yield from _error_bars_too_small(residuals)


def _hangs_on_one_row(residuals: _Residuals) -> Iterator[str]:
    result, rows = residuals.result, residuals.rows
    mean = result.posterior.mean
    if not isinstance(mean, LinearMean) or len(mean.names) == 1:
        return
    weighted = mean.whitened[rows] * residuals.inverse_sd[rows, None]
    information = weighted.T @ weighted
    ridge = 1e-14 * information.trace() or 1.0  # without the flagged rows, it may lack rank
    influence = weighted @ np.linalg.inv(information + ridge * np.eye(len(information)))
    # With few rows to spare, every one has a high leverage.
    alone = (np.vecdot(influence, weighted) > 0.95) & (len(rows) > 2 * len(mean.names))
    alone |= result.posterior.kinds[rows] == Kind.PIVOTAL
    if alone.any() and len(rows) > len(mean.names):
        pull = np.abs(mean.standardised(mean.to_data(mean.values_of_fits(influence[alone].T))))
        pull[0] *= not result.observations.design.intercept
        terms = dict.fromkeys(f"'{mean.names[j]}'" for j in pull.argmax(axis=0))
        yield (
            f"The coefficient of {', '.join(terms)} hangs on one row: "
            f"{result.observations.name_rows(rows[alone])}. No other row can show whether that one "
            "is an outlier."
        )


def _curve(residuals: _Residuals) -> Iterator[str]:
    """An F test, on each predictor, of the next two powers."""
    observations, mean = residuals.result.observations, residuals.result.posterior.mean
    uses = predictor_columns(observations.design)
    if observations.x_errors:  # against a noisy x that is not Gaussian, even a line bends
        uses = [each for each in uses if each[0] not in observations.x_errors.columns]
    rows = residuals.rows[even_sample(residuals.result.fitted[residuals.rows], TESTED_ROWS)]
    size = len(mean.names)
    weights = residuals.inverse_sd[rows, None]
    fitted = mean.whitened[rows] * weights if isinstance(mean, LinearMean) else weights
    basis = np.linalg.qr(fitted)[0]
    z = residuals.z[rows].clip(-3, 3)
    z -= basis @ (basis.T @ z)
    for positions in uses:
        x, degrees = observations.x[rows, positions[0]], np.arange(2, len(positions) + 3)
        if not isinstance(mean, LinearMean):  # a curve's x is often spaced by factors
            x, degrees = ranks(x), np.arange(1, min(size + 3, len(rows) - size - 1))
        angles = np.arccos(((x - x.min()) * (2 / (np.ptp(x) or 1.0)) - 1).clip(-1, 1))
        powers = np.cos(angles[:, None] * degrees) * weights  # Chebyshev's
        axes, lengths, _ = np.linalg.svd(powers - basis @ (basis.T @ powers), full_matrices=False)
        added = z @ axes[:, lengths > 1e-6 * np.linalg.norm(powers)]
        explained, freedom = float(added @ added), len(rows) - size - len(added)
        ratio = explained / max(len(added), 1) / max(float(z @ z) - explained, 1e-6) * freedom
        if len(added) and fdtrc(len(added), freedom, ratio) < _FALSE_ALARM / len(uses):
            yield (
                f"The residuals curve along '{observations.design.names[positions[0]]}', so the "
                "relation may have the wrong form. Flags and intervals are not reliable until it "
                "is right."
            )
            return


def _uneven_noise(residuals: _Residuals) -> Iterator[str]:
    result, z = residuals.result, residuals.z
    observations, rows = result.observations, np.arange(result.n)
    if (suspicion := result.posterior.suspicion) and not suspicion.trends:
        return
    trends = trends_of_noise(observations, rows, z, result.fitted, 3 * _FALSE_ALARM)
    uneven = result.posterior.uneven
    if uneven and len(uneven.names) <= MOST_LEVELS:  # then each large level has its own
        trends = [each for each in trends if each.category != uneven.driver]
    for trend in [each for each in trends if not each.abrupt][:1]:
        where = "with the fitted value"
        if trend.category is not None:
            where = f"in level '{trend.level}' of '{trend.category}'"
        elif trend.column is not None:
            where = f"along '{observations.design.names[trend.column]}'"
        yield (
            f"The noise is uneven: it changes {where}, and the model does not follow it. The "
            "intervals may be far too narrow, and noisy rows flagged wrongly. Give each row's "
            "error bar as yerr, or fit log(y)."
        )


def _error_bars_too_small(residuals: _Residuals) -> Iterator[str]:
    result, z = residuals.result, residuals.z[residuals.rows]
    if result.spec.scatter or result.posterior.family.robust:
        return
    chi2, freedom = float(z @ z), len(z) - len(result.posterior.mean.names)
    if chdtrc(freedom, chi2) < _FALSE_ALARM and chi2 > 1.2 * freedom:
        yield (
            f"The error bars do not explain the residuals (χ² = {chi2:.0f} on {freedom} degrees of "
            "freedom), so the intervals are too narrow. Allow scatter or outliers."
        )
