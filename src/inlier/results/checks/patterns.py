"""Patterns in the residuals that the model does not expect."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from inlier.arrays import Floats, Ints, Mask
from inlier.defaults.noise.candidate import Candidate
from inlier.model.leverage import predictor_columns
from inlier.model.robust import even_sample, ranks
from inlier.results.checks.heteroscedasticity import TESTED_ROWS, heteroscedasticity_test
from inlier.results.outliers import INVESTIGATE, OUTLIER
from inlier.results.residuals import (
    is_indirect,
    score_residuals,
    standardised_residuals,
    unit_means,
)
from inlier.results.result import Result
from inlier.text import counted

_FALSE_ALARM = 1e-3
_DECISIVE = 0.95  # a leverage
_OUTVOTED = 4  # far rows for each flagged one
_BEND_BEYOND_WIDENING = 0.15  # of the residuals' variance; wider intervals allow for a lesser one
_BEND_FROM_X_ERRORS = 0.3  # in a row's sd, where the errors in x are as large as x's spread


@dataclass(frozen=True)
class _Residuals:
    result: Result
    rows: Ints  # measured values that are not flagged
    z: Floats  # of every kept row
    inverse_sd: Floats


def concerns_of_residuals(result: Result, candidate: Candidate) -> Iterator[str]:
    questions = candidate.questions
    model, response = result.model, result.observations.response
    size, has_scatter = model.relation.free_count, bool(model.scatter.parameters)
    rows = np.flatnonzero(~(result.record.p_outlier >= OUTLIER) & (response.side == 0))
    z, sd = standardised_residuals(result)
    # Weights on the link's scale, where the relation is linear in its coefficients.
    slope = model.link.natural_slope(unit_means(result))
    residuals = _Residuals(result, rows, z, model.scaling.scale * slope / sd)

    if len(rows) < size + 3 and has_scatter:
        which = "unflagged rows" if len(rows) < np.sum(response.side == 0) else "rows"
        yield (
            f"With only {len(rows)} {which} for {counted(size, 'coefficient')}, the scatter, "
            "the intervals and any flags depend on the priors."
        )
    elif not model.relation.symmetric:
        initial = candidate.initial
        yield from _hangs_on_few_rows(residuals, initial.rows[~initial.best.inliers])
    # Limits and faint fluxes shape the residuals of a model that is right, as does rounding error.
    at_floor = has_scatter and not response.sd.any() and z[rows] @ z[rows] < 0.1 * len(rows)
    if len(rows) < size + 4 or at_floor or not result.has_plain_residuals:
        return
    if model.relation.symmetric:  # its residuals follow the predictors by design
        return
    yield from _curve(residuals, _BEND_BEYOND_WIDENING if questions.correlation else 0.0)
    if not (response.side.any() or response.flux or response.window):
        # With fewer rows, the fit ties the residuals to each other.
        if len(rows) > 3 * size and not (questions.spread or model.distribution.two_valued):
            yield from _uneven_noise(residuals)
        yield from _error_bars_too_small(residuals)


def _hangs_on_few_rows(residuals: _Residuals, suspects: Ints) -> Iterator[str]:
    """`suspects` are the rows that the search's most promising fit leaves out."""
    result, rows = residuals.result, residuals.rows
    relation, observations = result.model.relation, result.observations
    if not relation.linear or len(relation.names) == 1:
        return
    weighted = relation.basis(observations.x)[rows] * residuals.inverse_sd[rows, None]
    information = weighted.T @ weighted
    ridge = 1e-14 * information.trace() or 1.0  # without the flagged rows, it may lack rank
    influence = weighted @ np.linalg.inv(information + ridge * np.eye(len(information)))
    # With few rows to spare, every one has a high leverage.
    alone = (np.vecdot(influence, weighted) > _DECISIVE) & (len(rows) > 2 * len(relation.names))
    alone |= result.model.contamination.pivotal_rows(observations)[rows]
    if alone.any() and len(rows) > len(relation.names):
        pull = np.abs(relation.standardised(relation.values_of_fits(influence[alone].T)))
        pull[0] *= not result.observations.design.intercept
        terms = dict.fromkeys(f"'{relation.names[j]}'" for j in pull.argmax(axis=0))
        yield (
            f"The coefficient of {', '.join(terms)} hangs on one row: "
            f"{result.observations.name_rows(rows[alone])}. No other row can show whether that one "
            "is an outlier."
        )
        return

    def decide(some: Mask) -> bool:
        """Whether these rows together set some combination of the coefficients."""
        joint = influence[some].T @ weighted[some]
        return bool(some.any() and np.linalg.eigvals(joint).real.max() > _DECISIVE)

    # Far rows that agree with each other can outweigh a few others that do not follow them.
    p_outlier, far = result.record.p_outlier, result.model.contamination.far_rows(observations)
    trusted, outvoted = p_outlier[rows] < INVESTIGATE, np.flatnonzero(far & (p_outlier >= OUTLIER))
    suspect = np.zeros(result.n, dtype=bool)
    suspect[suspects] = True
    captured = (p_outlier[~suspect] >= OUTLIER).any()  # the search's fit, and not this
    if not captured and decide(kept := trusted & suspect[rows]):
        dissent = "The other rows alone give another relation"
    elif 0 < len(outvoted) < far.sum() / _OUTVOTED and decide(kept := trusted & far[rows]):
        dissent = f"Only by their number do they overrule {observations.name_rows(outvoted)}"
    else:
        return
    yield (
        f"The relation hangs on {observations.name_rows(rows[kept])}, far out among the "
        f"predictors. {dissent}. Check those by other means."
    )


def _curve(residuals: _Residuals, least_share: float) -> Iterator[str]:
    """An F test, on each predictor, of the next two powers, if they explain such a share."""
    result = residuals.result
    observations, relation = result.observations, result.model.relation
    uses, size = predictor_columns(observations.design), relation.free_count
    rows = np.flatnonzero(~(result.record.p_outlier >= OUTLIER))
    rows = rows[even_sample(result.fitted[rows], TESTED_ROWS)]
    z, weights = residuals.z[rows], residuals.inverse_sd[rows, None]
    # Against a noisy x that is not Gaussian, or among limits, even a line's residuals bend.
    indirect = is_indirect(observations)
    if indirect and uses:
        scale = result.model.scaling.scale
        slope = result.model.link.natural_slope(unit_means(result))
        z, sd = score_residuals(result, rows, scale * slope / residuals.inverse_sd)
        weights = (scale * slope[rows] / sd)[:, None]
    excused = 0.0
    if errors := observations.x_errors:  # the population of true x never has quite its real shape
        blur = np.median(errors.sd, axis=0) / result.model.predictors.x_scale
        excused = _BEND_FROM_X_ERRORS * float(blur.max()) * len(rows) ** 0.5
    basis = np.linalg.qr(relation.basis(observations.x[rows]) * weights)[0]
    z = z.clip(-3, 3)
    z -= basis @ (basis.T @ z)
    for positions in uses:
        x, degrees = observations.x[rows, positions[0]], np.arange(2, len(positions) + 3)
        if not relation.linear:  # a curve's x is often spaced by factors
            x, degrees = ranks(x), np.arange(1, min(size + 3, len(rows) - size - 1))
        angles = np.arccos(((x - x.min()) * (2 / (np.ptp(x) or 1.0)) - 1).clip(-1, 1))
        powers = np.cos(angles[:, None] * degrees) * weights  # Chebyshev's
        axes, lengths, _ = np.linalg.svd(powers - basis @ (basis.T @ powers), full_matrices=False)
        added = z @ axes[:, lengths > 1e-6 * np.linalg.norm(powers)]
        explained, freedom = float(added @ added), len(rows) - size - len(added)
        # Limits that the relation clears have next to no residual, which must not lower this.
        noise = max((float(z @ z) - explained) / freedom, 1.0 if indirect else 1e-6)
        ratio = max(explained**0.5 - excused, 0.0) ** 2 / max(len(added), 1) / noise
        large = len(added) and explained > least_share * float(z @ z)
        if large and fdtrc(len(added), freedom, ratio) < _FALSE_ALARM / len(uses):
            yield (
                f"The residuals curve along '{observations.design.names[positions[0]]}', so the "
                "relation may have the wrong form. Flags and intervals are not reliable until it "
                "is right."
            )
            return


def _uneven_noise(residuals: _Residuals) -> Iterator[str]:
    result, z = residuals.result, residuals.z
    observations, rows = result.observations, np.arange(result.n)
    trends = heteroscedasticity_test(observations, rows, z, result.fitted, 3 * _FALSE_ALARM)
    follows = result.model.scatter.follows
    trends = [each for each in trends if not (each.category and follows(each.category))]
    for trend in [each for each in trends if not each.abrupt][:1]:
        where = "with the fitted value"
        if trend.category is not None:
            where = f"in level '{trend.level}' of '{trend.category}'"
        elif trend.column is not None:
            where = f"along '{observations.design.names[trend.column]}'"
        advice = "Leave the scatter to the default model, state its form, or give yerr."
        if result.model.distribution.family_name:
            advice = "Let the scatter follow it, as in scatter='~ x'."
        yield (
            f"The noise is uneven: it changes {where}, and the model does not follow it. The "
            f"intervals may be far too narrow, and noisy rows flagged wrongly. {advice}"
        )


def _error_bars_too_small(residuals: _Residuals) -> Iterator[str]:
    result, z = residuals.result, residuals.z[residuals.rows]
    if result.model.scatter.parameters or result.model.robust:
        return
    chi2, freedom = float(z @ z), len(z) - result.model.relation.free_count
    if chdtrc(freedom, chi2) < _FALSE_ALARM and chi2 > 1.2 * freedom:
        counted_noise = result.model.distribution.discrete
        cause = "Counting noise does" if counted_noise else "The error bars do"
        yield (
            f"{cause} not explain the residuals (χ² = {chi2:.0f} on {freedom} degrees of "
            "freedom), so the intervals are too narrow. Allow scatter or outliers."
        )
