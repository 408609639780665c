"""The residuals of a rough fit, on which a kind of noise can be scored in closed form."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.model.constants import CAUCHY_WIDTH
from inlier.model.initial_fits import InitialFits
from inlier.model.leverage import replicates
from inlier.model.predictors import carried_variance
from inlier.model.relations import Relation
from inlier.model.robust import even_sample, group_medians, median

_MOST_ROWS = 1200
_MOST_REFITTED = 12  # coefficients; with more, the residuals are taken as they are
_OUTLIER_SHARE = 0.07
_LEAST_REPLICATES = 3


@dataclass(frozen=True)
class RoughResiduals:
    """Of a sample of the measured rows, standardised."""

    rows: Ints
    residuals: Floats
    errors: Floats  # the variance from error bars
    tangent: Floats  # (row, k): how the relation can move

    @staticmethod
    def of(initial: InitialFits, relation: Relation, most: int = _MOST_ROWS) -> RoughResiduals:
        observations, best, fitted = initial.observations, initial.best, initial.fitted
        rows = np.flatnonzero((observations.response.side == 0) & np.isfinite(fitted))
        if not relation.linear:  # whose slopes are known only on the rows that were searched
            rows = np.intersect1d(rows, initial.rows)
        if len(rows) > most:
            rows = rows[even_sample(fitted[rows], most)]
        errors = carried_variance(
            observations, initial.sd, lambda x: initial.fitter.relation_at(best.fit, x)
        )
        tangent = np.empty((len(rows), 0))
        if relation.linear and len(best.fit) <= _MOST_REFITTED:
            tangent = relation.basis(observations.x[rows])
        elif len(best.fit) <= _MOST_REFITTED:
            slopes = initial.fitter.slopes(best.fit)[initial.rows.searchsorted(rows)]
            slopes = np.nan_to_num(slopes, posinf=0, neginf=0)
            slopes /= np.abs(slopes).max(axis=0).clip(1e-300)
            axes, lengths, _ = np.linalg.svd(slopes, full_matrices=False)
            tangent = axes[:, lengths > 1e-5 * lengths[0]]
        residuals = (initial.y - fitted)[rows].clip(-1e30, 1e30)
        return RoughResiduals(rows, residuals, errors[rows], tangent)

    def sd(self, initial: InitialFits) -> Floats:
        return np.sqrt(self.errors + initial.scatter_at(self.rows) ** 2)

    def error_share(self, initial: InitialFits) -> float:
        """Of the typical row's variance, which error bars account for."""
        return float(median(self.errors / self.sd(initial) ** 2)) if self.errors.any() else 0.0

    def standardised(self, initial: InitialFits) -> Floats:
        return self.residuals / self.sd(initial)

    def within_replicates(self, initial: InitialFits) -> RoughResiduals | None:
        """About the median at each x, if most rows have replicates that the relation may miss."""
        groups, counts = replicates(initial.observations.x[self.rows])
        if not len(initial.best.fit) < len(counts) <= len(groups) / _LEAST_REPLICATES:
            return None
        centres = group_medians(self.residuals, groups, counts)
        centres = np.where(counts >= _LEAST_REPLICATES, centres, 0.0)
        return replace(self, residuals=self.residuals - centres[groups])


def with_outliers(density: Floats, z: Floats) -> Floats:
    """The log of a good row's density of z, mixed with that of a typical outlier's."""
    outlier = CAUCHY_WIDTH / (math.pi * (CAUCHY_WIDTH**2 + z * z))
    return np.log((1 - _OUTLIER_SHARE) * density + _OUTLIER_SHARE * outlier)


def normal_density(z: Floats) -> Floats:
    return np.exp(-0.5 * np.minimum(z * z, 1000.0)) / math.sqrt(2 * math.pi)
