"""A rough, robust fit of pooled effects: medians, and then reweighted least squares."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.defaults.search import inverse_root
from inlier.model.constants import LEAST_SCATTER
from inlier.model.dependence.base import Dependence, RoughLevels
from inlier.model.initial_fits import InitialFits
from inlier.model.relations import Relation
from inlier.model.robust import MAD_TO_SD, median, spread_about
from inlier.model.working_model import PooledDesign

_STEPS = 5
_LEAST_SD = 1e-8
_APART = 3.5  # standard deviations, of a row from its level or of a level from the others
_WEAK = 1e-2  # the precision of an effect that is left all but free
_RIDGE = 1e-2  # and that of the relation's values, as their prior has it


def rough_levels(
    dependence: Dependence,
    relation: Relation,
    initial: InitialFits,
    good: Mask | None,
    *,
    robust: bool,
) -> tuple[RoughLevels, Floats]:
    """From fits that ignore the levels. Also gives y as it would be without their effects.

    Where it is known which rows are `good`, the fit is least squares on those.
    """
    observations, y, errors, fit = initial.observations, initial.y, initial.sd**2, initial.best.fit
    design = PooledDesign.of(dependence, relation.basis(observations.x), observations)
    slots, effects = design.slots, _median_effects(design, y - design.x @ fit)
    several = [np.bincount(design.codes(each)) > 1 for each in slots]
    trimmed = robust and good is None
    residuals = y - design.centres(fit, effects)
    telling = np.logical_and.reduce(
        [s[design.codes(each)] for s, each in zip(several, slots, strict=True)]
    )
    usual = residuals[telling] if telling.any() else y - design.x @ fit
    variances = errors + _scatter(usual, errors, robust=robust) ** 2
    for step in range(_STEPS):
        weights = 1 / variances
        if good is not None:
            weights *= good
        if trimmed:  # heavy tails at first, while the levels' slopes are unknown
            weights /= 1 + (residuals**2 * weights / _APART**2) ** (1 if step < 2 else 3)
        working = design.working_model(weights * y, weights)
        pulls = working.pulls_beside(effects[:, None] * np.eye(1, len(fit) + 1)) @ np.r_[1.0, fit]
        groups = zip(working.precisions, slots, several, strict=True)
        found = [
            _population(own, each.by_level(pulls), can, robust=robust) for own, each, can in groups
        ]
        spreads, noises, apart = map(list, zip(*found, strict=True))
        priors = [
            np.where(far[:, None], _WEAK, spread**-2.0)[:, None] * np.eye(len(spread))
            for spread, _, far in found
        ]
        modes = working.modes(priors)
        information, pull = working.of_relation(modes, priors)
        information += _RIDGE * np.eye(len(fit))
        fit = np.asarray(np.linalg.solve(information, pull + _RIDGE * fit), float)
        effects = modes @ np.r_[1.0, fit]
        leverage = np.zeros(len(y))
        for each, precision, prior in zip(slots, working.precisions, priors, strict=True):
            z, covariance = design.z[:, each.terms], np.linalg.inv(precision + prior)
            leverage += weights * np.einsum("ni,nij,nj->n", z, covariance[design.codes(each)], z)
        residuals = (y - design.centres(fit, effects)) / np.sqrt(1 - leverage.clip(0, 0.9))
        usual = residuals if good is None else residuals[good]
        variances = errors + _scatter(usual, errors, robust=trimmed) ** 2
    row_sd = float(np.sqrt(median(variances)))
    root = inverse_root(information)
    rough = RoughLevels(
        fit, root, effects, y, 1 / variances, weights, apart, spreads, noises, row_sd, robust
    )
    return rough, design.x @ fit + residuals


def _scatter(residuals: Floats, errors: Floats, *, robust: bool) -> float:
    """Rows that are fitted exactly, as medians and ties make them, say nothing of it."""
    residuals = residuals[np.abs(residuals) > 10 * LEAST_SCATTER]
    if not len(residuals):
        return _LEAST_SD
    total = spread_about(residuals, 0.0) if robust else float(np.sqrt(np.mean(residuals**2)))
    return max(max(total**2 - float(median(errors)), 0.05 * total**2) ** 0.5, _LEAST_SD)


def _median_effects(design: PooledDesign, residuals: Floats) -> Floats:
    """Of the groups' intercepts, the group of fewest levels first."""
    effects, residuals = np.zeros(design.slots[-1].effects.stop), residuals.copy()
    slots = sorted(design.slots, key=lambda each: each.levels.stop - each.levels.start)
    for each in slots * min(len(slots), 2):
        codes = design.codes(each)
        for term in np.flatnonzero((design.z[:, each.terms] == 1).all(axis=0)):
            medians = _medians(residuals, codes) * (np.bincount(codes) > 1)
            each.by_level(effects)[:, term] += medians
            residuals -= medians[codes]
    return effects


def _medians(values: Floats, codes: Ints) -> Floats:
    """Of two middle values the one nearer zero, since the other may be wild."""
    counts, ordered = np.bincount(codes), values[np.lexsort((values, codes))]
    starts = counts.cumsum() - counts
    return np.asarray(
        np.clip(0.0, ordered[starts + (counts - 1) // 2], ordered[starts + counts // 2])
    )


def _population(
    precision: Floats, pulls: Floats, may_stray: Mask, *, robust: bool
) -> tuple[Floats, float, Mask]:
    """From each level's own estimate: the spreads, its usual error, and whether it stands apart."""
    covariance = np.linalg.inv(precision + _WEAK * np.eye(precision.shape[1]))
    own, variances = np.vecdot(covariance, pulls[:, None]), np.einsum("ljj->lj", covariance)
    spreads = np.empty(own.shape[1])
    for term, (estimates, noise) in enumerate(zip(own.T, variances.T, strict=True)):
        telling = noise <= 4 * median(noise)
        squares, usual = estimates[telling] ** 2, float(median(noise[telling]))
        total = MAD_TO_SD**2 * float(median(squares)) if robust else np.inf
        total = float(squares[squares <= _APART**2 * total].mean())
        spreads[term] = max(total - usual, usual / len(own) ** 0.5) ** 0.5
    far = (own**2 > _APART**2 * (variances + spreads**2)).any(axis=1) & may_stray & robust
    return spreads, float(np.sqrt(median(variances).min())), far
