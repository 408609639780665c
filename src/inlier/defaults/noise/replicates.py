"""Errors that replicates share. A set of replicates is an outlier only among the other sets.

Row by row, a set that is off by a few times the spread within it would be many outliers at once.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.defaults.initial_fits import least_squares
from inlier.defaults.noise.kind import Base, Departure
from inlier.model.constants import (
    GROSS_SET_PRIOR,
    GROSS_SET_WIDTH,
    REPLICATE_VARIANCES,
    REPLICATES_PRIOR,
)
from inlier.model.contamination.row_kinds import in_stretches
from inlier.model.leverage import replicates
from inlier.model.robust import group_medians, median

_AGREES = 4.0  # from the median of its set, in standard deviations of the spread within sets
_MISSED = 2.5  # from a rough fit, in the same
_SURE = 0.9
_VARIANCES = np.r_[0.0, np.geomspace(*REPLICATE_VARIANCES, 8)]  # shared, over that within a set
_LOG_PRIORS = np.log(np.r_[1 - REPLICATES_PRIOR, np.full(8, REPLICATES_PRIOR / 8)])
_MOST_SETS = 60  # so many show their own spread, and none is then flagged for it


class _Sets(NamedTuple):
    """Those whose rows mostly agree. Lengths are in standard deviations within a set."""

    members: Mask  # (set, row of the sample): the rows that agree
    means: Floats
    tangent: Floats  # (set, k): how the relation can move
    sd: Floats  # of each row of the sample within its set, standardised


def shared_errors(base: Base) -> Departure | None:
    """Trusts the sets that a rough fit misses, unless they are probably gross errors."""
    initial, sample = base.initial, base.sample
    if not (base.candidate.questions.correlation and sample.tangent.size):
        return None
    groups, counts = replicates(initial.observations.x[sample.rows])
    if not sample.tangent.shape[1] < len(counts) <= min(len(groups) / 2, _MOST_SETS):
        return None
    if (sets := _agreeing(base, groups, counts)) is None:
        return None
    missed = _missed_sets(base, sets)
    if not missed.any():
        return None
    log_evidence = np.array([_log_evidence(sets, each) for each in missed])
    chances = np.exp(log_evidence - np.logaddexp.reduce(log_evidence, axis=None))
    doubted = missed.any(axis=0) & (chances.sum(axis=1) @ missed < _SURE)
    # Far rows can turn the relation to themselves, and have safeguards of their own.
    far = base.candidate.choices.contamination.far_rows(initial.observations)[sample.rows]
    doubted &= ~(sets.members @ far)
    if chances[0, 0] > 1 - _SURE or not doubted.any():
        return None
    x, y = initial.observations.x, initial.observations.response.y
    stretches = np.array([_stretch(x, y, sample.rows[each]) for each in sets.members[doubted]])
    rows, best = initial.rows, initial.best
    good = best.inliers | in_stretches(stretches, x[rows], y[rows])
    factors = (initial.sd[rows] ** 2 + initial.scatter_at(rows) ** 2) / best.scatter**2
    rough = least_squares(initial.fitter, best, good, factors)
    held = replace(
        initial,
        fits=[rough],
        precisions=good / (factors * rough.scatter**2),
        stretches=stretches,
    )
    return Departure("", lambda: base.with_initial(held))


def _agreeing(base: Base, groups: Ints, counts: Ints) -> _Sets | None:
    sample, sd = base.sample, base.sample.sd(base.initial)
    z = sample.residuals / sd
    offsets = z - group_medians(z, groups, counts)[groups]
    # The middle row of a set is its median, and the two of a pair are half a difference from it.
    rough = 2 * median(np.abs(offsets[offsets != 0])) if offsets.any() else 0.0
    members = (groups == np.arange(len(counts))[:, None]) & (np.abs(offsets) <= _AGREES * rough)
    members = members[2 * members.sum(axis=1) > counts]
    shares = members / members.sum(axis=1, keepdims=True)
    means, spare = shares @ z, members.sum() - len(members)
    squares = float((members * (z - means[:, None]) ** 2).sum())
    if len(members) <= sample.tangent.shape[1] or not squares > 0:
        return None
    within = math.sqrt(squares / spare)
    return _Sets(members, means / within, shares @ (sample.tangent / sd[:, None]), within * sd)


def _missed_sets(base: Base, sets: _Sets) -> Mask:
    """(reading, set): none of them, and those that each rough fit misses most rows of."""
    initial, rows, sizes = base.initial, base.sample.rows, sets.members.sum(axis=1)
    x = initial.observations.x[rows]
    fitted = np.array([initial.fitter.relation_at(each.fit, x) for each in initial.fits])
    offsets = (initial.y[rows] - fitted) / sets.sd @ sets.members.T / sizes
    missed = (np.abs(offsets) > _MISSED) & (sizes > 1)
    kept = len(sizes) - missed.sum(axis=1)
    possible = (2 * kept > len(sizes)) & (kept > sets.tangent.shape[1])
    return np.unique(np.vstack([np.zeros(len(sizes), dtype=bool), missed[possible]]), axis=0)


def _log_evidence(sets: _Sets, gross: Mask) -> Floats:
    """Of the sets' means and each shared variance, if those sets are gross errors."""
    tangent, means = sets.tangent, sets.means
    variances = _VARIANCES[:, None] + 1 / sets.members.sum(axis=1)
    weights = ~gross / variances
    information = np.einsum("vs,si,sj->vij", weights, tangent, tangent)
    information += (
        1e-9 * information.trace(axis1=1, axis2=2)[:, None, None] * np.eye(len(tangent.T))
    )
    moves = np.linalg.solve(information, ((weights * means) @ tangent)[:, :, None])[:, :, 0]
    residuals, widths = means - moves @ tangent.T, GROSS_SET_WIDTH * np.sqrt(variances)
    as_good = -(residuals**2 / variances + np.log(2 * math.pi * variances)) / 2
    as_gross = np.log(GROSS_SET_PRIOR * widths / (math.pi * (widths**2 + residuals**2)))
    fit = np.where(gross, as_gross, as_good).sum(axis=1)
    return np.asarray(_LOG_PRIORS + fit - np.linalg.slogdet(information)[1] / 2)


def _stretch(x: Floats, y: Floats, rows: Ints) -> list[float]:
    """The place of some replicates, by the column that tells it best, and their range of y."""
    column = int((x == x[rows[0]]).sum(axis=0).argmin())
    return [column, x[rows[0], column], x[rows[0], column], y[rows].min(), y[rows].max()]
