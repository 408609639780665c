"""A rough, robust fit of pooled effects: medians, and then reweighted least squares."""

from __future__ import annotations

import math

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.defaults.search import inverse_root
from inlier.model.constants import LEAST_SCATTER
from inlier.model.dependence.base import Dependence, RoughLevels
from inlier.model.initial_fits import InitialFits
from inlier.model.relations import Relation
from inlier.model.robust import MAD_TO_SD, median, spread_about
from inlier.model.scaling import rounding_scatter
from inlier.model.working_model import PooledDesign

# It takes more than the first number of steps only while each leaves this share of the scatter.
_STEPS, _MOST_STEPS, _STILL_FALLING = 5, 30, 0.7
_STEEPEST_FALL = 0.2  # in a step; a level that lagged behind would lose all its rows for good
# The least scatter, and the same where some level's rows leave one of its effects free. What the
# rows say of the others would otherwise swamp the prior's digits.
_LEAST_SD, _LEAST_SD_BESIDE_A_FREE_EFFECT = 1e-8, 1e-5
_VAGUEST = 0.25  # the variance of effects of which the rows say next to nothing
_EXACT_SHARE = 0.7  # whole numbers with a scatter of half a step give about 0.6 by chance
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
    slots, trimmed = design.slots, robust and good is None
    noise = _RoughNoise(design, initial)
    # Any slope would hide that most rows of a level have one value.
    if noise.is_exact(y - design.centres(0 * fit, effects := _median_effects(design, y))):
        fit = 0 * fit
    else:
        effects = _median_effects(design, y - design.x @ fit)
    several = [np.bincount(design.codes(each)) > 1 for each in slots]
    residuals = y - design.centres(fit, effects)
    telling = np.logical_and.reduce(
        [s[design.codes(each)] for s, each in zip(several, slots, strict=True)]
    )
    usual = residuals[telling] if telling.any() else y - design.x @ fit
    scatter = noise.scatter(residuals, usual, robust=robust)
    for step in range(_MOST_STEPS):
        variances = errors + scatter**2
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
        before, scatter = scatter, noise.scatter(residuals, usual, robust=trimmed)
        scatter = max(scatter, _STEEPEST_FALL * before)
        if step + 1 >= _STEPS and scatter > _STILL_FALLING * before:
            break
    variances, root = errors + scatter**2, inverse_root(information)
    row_sd, floors = float(np.sqrt(median(variances))), (noise.least, noise.hidden)
    rough = RoughLevels(
        fit,
        root,
        effects,
        y,
        1 / variances,
        weights,
        apart,
        spreads,
        noises,
        row_sd,
        floors,
        robust,
    )
    return rough, design.x @ fit + residuals


class _RoughNoise:
    def __init__(self, design: PooledDesign, initial: InitialFits) -> None:
        self._initial, self._error = initial, float(median(initial.sd**2))
        self.least, self.hidden = _least_scatter(design), 0.0  # by the arithmetic, and by rounding
        # Effects can pass through so many rows, whatever those are.
        counts = (np.bincount(design.codes(each)).clip(0, each.width) for each in design.slots)
        self._free = sum(int(each.sum()) for each in counts)

    def is_exact(self, residuals: Floats) -> bool:
        """Whether most of the other rows are fitted exactly too."""
        exact, spare = np.count_nonzero(np.abs(residuals) < self.least), len(residuals) - self._free
        return bool(exact - self._free > _EXACT_SHARE * spare > 0) and not self._error

    def scatter(self, residuals: Floats, usual: Floats, *, robust: bool) -> float:
        """From those that are `usual`."""
        if robust and self.is_exact(residuals):
            scale, stored = self._initial.scaling.scale, self._initial.observations.response.y
            misses = scale * np.abs(residuals) * (np.abs(residuals) > 30 * self.least)
            self.hidden = max(self.hidden, rounding_scatter(stored, misses) / scale)
            return max(self.least, self.hidden)
        # Rows that are fitted exactly, as medians and ties make them, say nothing of it.
        if not len(usual := usual[np.abs(usual) > 10 * LEAST_SCATTER]):
            return self.least
        total = spread_about(usual, 0.0) ** 2 if robust else float(np.mean(usual**2))
        return max(math.sqrt(max(total - self._error, 0.05 * total)), self.least, self.hidden)


def _least_scatter(design: PooledDesign) -> float:
    if all(each.width == 1 for each in design.slots):
        return _LEAST_SD
    ones = np.ones(len(design.x))
    for precisions in design.working_model(ones, ones).precisions:
        if (np.linalg.det(precisions) < 1e-6 * np.einsum("ljj->lj", precisions).prod(axis=1)).any():
            return _LEAST_SD_BESIDE_A_FREE_EFFECT
    return _LEAST_SD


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
        spreads[term] = max(total - usual, min(usual / len(own) ** 0.5, _VAGUEST)) ** 0.5
    far = (own**2 > _APART**2 * (variances + spreads**2)).any(axis=1) & may_stray & robust
    return spreads, float(np.sqrt(median(variances).min())), far
