"""Patterns in the residuals that the model does not expect."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr

from inlier.arrays import Floats, Ints
from inlier.models.leverage import predictor_columns
from inlier.models.linear import LinearMean
from inlier.models.robust import even_sample, median
from inlier.models.row_kinds import Kind
from inlier.results.noise import noise_variance
from inlier.results.outliers import OUTLIER
from inlier.results.result import Result

_FALSE_ALARM = 1e-3
_TESTED_ROWS = 600


@dataclass(frozen=True)
class _Residuals:
    result: Result
    rows: Ints  # measured values that are not flagged
    z: Floats  # of every kept row
    inverse_sd: Floats

    def sample(self, rows: Ints) -> Ints:
        return rows[even_sample(self.result.fitted[rows], _TESTED_ROWS)]


def concerns_of_residuals(result: Result) -> Iterator[str]:
    response, size = result.observations.response, len(result.posterior.mean.names)
    rows = np.flatnonzero(~(result.record.p_outlier >= OUTLIER) & (response.side == 0))
    inverse_sd = noise_variance(result) ** -0.5
    z = (response.y - result.fitted) / result.posterior.y_unit.scale * inverse_sd
    residuals = _Residuals(result, rows, z, inverse_sd)

    if len(rows) < size + (7 if result.spec.start else 3) and result.spec.scatter:
        which = "unflagged rows" if len(rows) < np.sum(response.side == 0) else "rows"
        yield (
            f"With only {len(rows)} {which} for {size} coefficient{'s' * (size > 1)}, the scatter, "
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
    rows, size = residuals.sample(residuals.rows), len(mean.names)
    weights = residuals.inverse_sd[rows, None]
    fitted = mean.whitened[rows] * weights if isinstance(mean, LinearMean) else weights
    basis = np.linalg.qr(fitted)[0]
    z = residuals.z[rows].clip(-3, 3)
    z -= basis @ (basis.T @ z)
    for positions in uses:
        x, degrees = observations.x[rows, positions[0]], np.arange(2, len(positions) + 3)
        if not isinstance(mean, LinearMean):  # a curve's x is often spaced by factors
            x, degrees = _ranks(x), np.arange(1, min(size + 3, len(rows) - size - 1))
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
    """A rank test of the residuals' size against the relation, each predictor and each level."""
    result, rows = residuals.result, residuals.rows
    observations, flagged = result.observations, result.record.p_outlier >= OUTLIER
    # Rows flagged on both sides may be the noisiest of the inliers; a cluster lies on one side.
    above, count = int((residuals.z[flagged] > 0).sum()), int(flagged.sum())
    if min(above, count - above) >= 0.15 * count > 0:
        rows = np.arange(result.n)
    rows = residuals.sample(rows)
    trends = {"with the fitted value": _ranks(result.fitted[rows])}
    for first, *_ in predictor_columns(observations.design):
        if observations.x.shape[1] > 2 or result.spec.start:
            trends[f"along '{observations.design.names[first]}'"] = _ranks(
                observations.x[rows, first]
            )
    for name, levels in observations.design.categories.items():
        values = observations.table.categories(name).values[observations.kept[rows]]
        trends |= {f"in level '{level}' of '{name}'": 1.0 * (values == level) for level in levels}

    sizes = np.abs(residuals.z[rows])
    ranks = _ranks(sizes) - (len(rows) - 1) / 2
    centred = np.array([trend - trend.mean() for trend in trends.values()])
    lengths = np.linalg.norm(centred, axis=1) * np.linalg.norm(ranks) + 1e-9
    correlations = np.abs(centred @ ranks) / lengths
    best = int(correlations.argmax())
    t = correlations[best] * np.sqrt((len(rows) - 2) / (1 - correlations[best] ** 2))
    if 2 * stdtr(len(rows) - 2, -t) < 3 * _FALSE_ALARM / len(trends):
        halves = centred[best] > 0, centred[best] <= 0
        low, high = sorted(float(median(sizes[half])) for half in halves)
        if high > 1.4 * low:
            yield (
                f"The noise is uneven: it changes {list(trends)[best]}, but the model has one "
                "scatter for all rows. The intervals may be far too narrow, and noisy rows flagged "
                "wrongly. Give each row's error bar as yerr, or fit log(y)."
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


def _ranks(values: Floats) -> Floats:
    """From 0; ties share their mean rank."""
    order, ranks = values.argsort(), np.empty(len(values))
    ordered = values[order]  # searching for sorted values is much the faster
    ranks[order] = (ordered.searchsorted(ordered) + ordered.searchsorted(ordered, "right") - 1) / 2
    return ranks
