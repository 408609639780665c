"""`bands` at many rows, where the relation's posterior is Normal at each.

A row then needs only a mean and a variance, in place of thousands of draws. The approximation is
tried against the draws on a few rows, and is used only where it is within their Monte Carlo error.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from inlier.arrays import Floats, Ints, Mask, evenly
from inlier.data.covariates import Covariates
from inlier.inference.posterior import threads_for
from inlier.model.layout import Values
from inlier.model.robust import INTERVAL
from inlier.parallel import serial_blas, thread_map
from inlier.results.bands import bands, with_usual_size
from inlier.results.result import BLOCK_FLOATS, Result
from inlier.sampling.diagnostics import diagnose

_FEW_ROWS, _TRIAL_ROWS = 200, 32
_SPARE_DRAWS = 12  # beyond two for each coefficient, to show whether the relation is linear in them
_MOST_CURVATURE = 0.03  # the part of a row's sd that is not linear in the coefficients
# Errors of an interval's end, over its distance from the mean. The first is over √ESS too.
_RELATION_ERROR, _PREDICTIVE_ERROR, _PREDICTIVE_BIAS = 4.5, 0.15, 0.02
_Z = float(ndtri(INTERVAL[1]))


def bands_of_many(result: Result, covariates: Covariates, sd: Floats | None) -> Floats:
    """As `bands`."""

    def from_draws(rows: Ints) -> Floats:
        return bands(result, covariates.take(rows), None if sd is None else sd[rows])

    model, count = result.model, len(covariates)
    if count <= _FEW_ROWS or not (model.relation.row_by_row and _NormalRelation.saves_work(result)):
        return from_draws(np.arange(count))
    covariates, normal = with_usual_size(result, covariates), _NormalRelation(result)
    errors = np.zeros(count) if sd is None else (sd / model.scaling.scale) ** 2
    step = BLOCK_FLOATS // 8 // normal.draws.size

    def block(first: int) -> tuple[Floats, Floats]:
        rows = slice(first, first + step)
        with np.errstate(all="ignore"):
            return normal.bands(covariates.take(rows), errors[rows])

    with serial_blas():
        blocks = thread_map(block, range(0, count, step), threads_for(model))
    found, parts = (np.hstack(each) for each in zip(*blocks, strict=True))
    spread, curvature, leading = parts
    usable = (curvature <= _MOST_CURVATURE * spread) & np.isfinite(found[:3]).all(axis=0)
    for codes, _ in covariates.levels:
        usable &= codes >= 0  # a new level's effect is not among the coefficients
    if usable.any():
        trials = _trial_rows(np.flatnonzero(usable), spread, leading)
        drawn = from_draws(trials)
        failed = _disagree(result, found[:, trials], drawn, covariates.take(trials))
        usable &= spread < spread[trials][failed].min(initial=np.inf)
        usable &= spread <= spread[trials][usable[trials]].max(initial=-np.inf)
    found[:, ~usable] = from_draws(np.flatnonzero(~usable))
    return found


class _NormalRelation:
    """The relation as a linear function of the coefficients and of any pooled effects.

    It is found from a few of their draws.
    """

    def __init__(self, result: Result) -> None:
        values = result.joint.values
        every = np.vstack([each for each in (values.relation, values.effects) if each is not None])
        chosen = evenly(count := _draws_needed(values), values.size)
        self._result, self.draws = result, values.take(chosen).in_lanes()
        # Uncorrelated scores of unit variance, the first of which spans the first coefficient.
        scores = np.linalg.qr((every - every.mean(axis=1, keepdims=True)).T)[0]
        design = np.column_stack([np.ones(count), scores[chosen] * len(scores) ** 0.5])
        self._solver = np.linalg.pinv(design).T
        self._residuals = (np.eye(count) - self._solver @ design.T) / count**0.5

    @staticmethod
    def saves_work(result: Result) -> bool:
        return 4 * _draws_needed(result.joint.values) < result.joint.values.size

    def bands(self, covariates: Covariates, errors: Floats) -> tuple[Floats, Floats]:
        """Also each row's sd, the part of it that is not linear, and its leading score."""
        model, sizes = self._result.model, covariates.sizes[:, None]
        drawn = model.linear_predictor(self.draws, covariates)
        terms = drawn @ self._solver
        centre, loadings = terms[:, :1], terms[:, 1:]
        spread = np.linalg.norm(loadings, axis=1)
        curvature = np.linalg.norm((drawn - centre) @ self._residuals, axis=1)
        means = model.link.mean(centre + spread[:, None] * np.array([-1, 1, -_Z, _Z]))
        mean, ends = model.link.average(means[:, :2])[:, None], np.sort(means[:, 2:])
        law = model.law(self._result.typical_values, covariates, mean, errors)
        noise = law.quantiles(np.array(INTERVAL)) / sizes - mean
        new = mean + np.sign(noise + 1e-9 * (ends - mean)) * np.hypot(noise, ends - mean)
        if model.distribution.discrete:  # the doubt can move an end only by whole counts
            new = (np.rint((mean + noise) * sizes) + np.trunc((new - mean - noise) * sizes)) / sizes
        leading = np.abs(loadings).argmax(axis=1)
        return np.hstack([mean, ends, new]).T, np.array([spread, curvature, leading])


def _draws_needed(values: Values) -> int:
    effects = 0 if values.effects is None else len(values.effects)
    return 2 * (len(values.relation) + effects) + _SPARE_DRAWS


def _trial_rows(rows: Ints, spread: Floats, leading: Floats) -> Ints:
    """Most are among the least certain, and each score has the least certain row that it leads."""
    rows = rows[np.argsort(-spread[rows])]
    ranks = np.r_[
        np.geomspace(1, len(rows), _TRIAL_ROWS // 2) - 1, evenly(_TRIAL_ROWS // 2, len(rows))
    ]
    firsts = np.unique(leading[rows], return_index=True)[1]
    return np.asarray(rows[np.union1d(ranks.astype(np.int64), firsts)])


def _effective_draws(result: Result, rows: Covariates) -> Floats:
    """Of the relation's tails at each row. The diagnostics of a fit leave out pooled effects."""
    result = result.joint
    if not rows.levels:
        return np.asarray(result.record.diagnostics.ess_tail[: len(result.values.relation)].min())
    drawn = result.model.linear_predictor(result.values.in_lanes(), rows)
    return diagnose(
        np.ascontiguousarray(drawn).reshape(len(rows), *result.record.draws.shape[1:])
    ).ess_tail


def _disagree(result: Result, normal: Floats, drawn: Floats, rows: Covariates) -> Mask:
    ess, sizes = _effective_draws(result, rows), rows.sizes
    misses = normal[1:] - drawn[1:]
    reach = np.abs(drawn[1:] - drawn[0]) + np.finfo(float).tiny
    if result.model.distribution.discrete:  # an end that falls near a step may go either way
        misses[2:] -= misses[2:].clip(-1.01 / sizes, 1.01 / sizes)
    with np.errstate(all="ignore"):
        relation, predictive = np.split(misses / reach, 2)
    agree = (np.abs(relation) <= _RELATION_ERROR / ess**0.5).all(0)
    if result.model.distribution.has_quantiles:
        agree &= (np.abs(predictive) <= _PREDICTIVE_ERROR).all(axis=0)
        agree &= (
            agree.any() and (np.abs(predictive[:, agree].mean(axis=1)) <= _PREDICTIVE_BIAS).all()
        )
    return np.asarray(~agree)
