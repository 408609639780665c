"""A curve's rough fits under one kind of noise, from what the global search found."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.model.relations.curves.constants import RIDGE_CHI2, SEARCH_TAIL
from inlier.model.relations.curves.labellings import in_order
from inlier.model.relations.curves.least_squares import descend, inner_limits, slopes_at
from inlier.model.relations.curves.location import CurveOptima, between_rows
from inlier.model.relations.curves.projection import Projection

_COPIES = 4  # of the best fit, which are each concentrated on another share of the rows


class CurveFitter:
    """Its coordinates are the relation's values. Arrays of fits have a row for each."""

    def __init__(self, projection: Projection, location: CurveOptima, *, robust: bool) -> None:
        self.projection, self._location, self._robust = projection, location, robust
        self._y = projection.scaling.from_data(projection.y)
        self._moving = np.setdiff1d(projection.nonlinear, location.held)

    def first_fits(self, weights: Floats, ordinary: Mask) -> Floats:
        found = self._location.fits.T
        if len(self._location.held):
            found = np.vstack([*self._released(found[0], weights), found])
        if not self._robust:
            return self._descend(found, np.tile(weights, (len(found), 1)), 30)
        plain = self.refit(found[:1], weights[None])
        return np.vstack([plain, found[[0] * _COPIES], found[1:], found[1:]])

    def _released(self, fit: Floats, weights: Floats) -> list[Floats]:
        """A ridge that was open to the search may have an end under this kind of noise."""
        tail, inverse_sd = SEARCH_TAIL if self._robust else 0.0, np.sqrt(weights / weights.max())
        projection = replace(self.projection, inverse_sd=inverse_sd, tail=tail)
        start = projection(fit[:, None], np.ones((len(weights), 1)), 4)
        held = descend(projection, start, 10, moving=self._moving)
        free = descend(projection, held, 40)
        gain = len(weights) * (held.loss[0] - free.loss[0])
        ordered = in_order(free.values, self._location.ascending)[0]
        return [free.values[:, 0]] if gain > 4 * RIDGE_CHI2 and ordered else []

    def residuals(self, fits: Floats) -> Floats:
        return np.asarray(self._y - self._predict(fits, self.projection.x))

    def refit(self, fits: Floats, weights: Floats) -> Floats:
        """Near the best fit its slopes serve for a step, which is far cheaper than a descent."""
        residuals, (slopes, scale) = self.residuals(fits), self._best_slopes
        weighted = slopes.T * weights[:, None]
        information, downhill = weighted @ slopes, weighted @ residuals[:, :, None]
        information += 1e-12 * np.eye(len(scale)) * weights.sum(axis=1)[:, None, None] + 1e-300
        steps = np.linalg.solve(information, downhill)[:, :, 0]
        moved, (low, high) = fits + steps / scale, self.projection.limits
        before = (weights * residuals**2).sum(axis=1)
        gains = before - (weights * self.residuals(moved) ** 2).sum(axis=1)
        expected = np.vecdot(steps, downhill[:, :, 0])
        linear = np.abs(gains - expected) < 0.3 * expected + 0.02 * before / len(self._y)
        linear &= ((moved > low) & (moved < high)).all(axis=1)
        linear &= in_order(moved.T, self._location.ascending)
        if not linear.all():
            moved[~linear] = self._descend(fits[~linear], weights[~linear], 1)
        return moved

    @cached_property
    def _best_slopes(self) -> tuple[Floats, Floats]:
        """Scaled to at most 1, and their scales."""
        slopes = self.slopes(self._location.fits[:, 0])
        slopes[:, self._location.held] = 0.0
        scale = np.abs(slopes).max(axis=0)
        scale[scale == 0] = 1.0
        return slopes / scale, scale

    def information(self, fits: Floats, weights: Floats) -> Floats:
        slopes = np.array([self.slopes(fit) for fit in fits])
        return np.asarray(slopes.transpose(0, 2, 1) @ (slopes * weights[:, :, None]))

    def slopes(self, fit: Floats) -> Floats:
        return slopes_at(self.projection, fit)

    def penalty(self, fits: Floats) -> Floats:
        """Among equals, the search's own order holds."""
        gaps = (fits[:, None] - self._location.fits.T) / (
            np.abs(self._location.fits[:, 0]) + 1e-300
        )
        penalty: Floats = 0.3 * np.abs(gaps).sum(axis=2).argmin(axis=1).clip(0, 1)
        return penalty

    def relabelled(self, fit: Floats, like: Floats, weights: Floats) -> Floats:
        return fit

    def relabellings(self, fits: Floats, weights: Floats) -> Mask:
        """The curve is the same at two labellings, and another one half way between."""
        repeats = np.zeros(len(fits), dtype=bool)
        for first, fit in enumerate(fits[:-1]):
            later = fits[first + 1 :]
            same = self.same_relation(fit, later, weights)
            same &= ~self.same_relation(fit, (fit + later) / 2, weights / 30)
            repeats[first + 1 :] |= same & ~repeats[first]
        return repeats

    def relation_at(self, fit: Floats, x: Floats) -> Floats:
        relation: Floats = self._predict(fit[None], np.ascontiguousarray(x.T))[0]
        return relation

    def same_relation(self, fit: Floats, others: Floats, weights: Floats) -> Mask:
        """A swap or a change of sign gives the same curve between rows too; an alias does not."""
        fits, x = np.vstack([fit, others]), self.projection.x
        views = [self._predict(fits, x), self._predict(fits, between_rows(x))]
        differences = [_squared_gap(view[1:], view[0]) @ weights for view in views]
        same: Mask = np.max(differences, axis=0) < len(fit) + 8
        return same

    def _predict(self, fits: Floats, x: Floats) -> Floats:
        standardised: Floats = self.projection.scaling.from_data(self.projection.curve(fits.T, x))
        return standardised

    def _descend(self, fits: Floats, weights: Floats, steps: int) -> Floats:
        """A fit that would leave its labelling stays where it was."""
        projection = replace(self.projection, tail=0.0)
        starts = projection(fits.T, weights.T / weights.max(axis=1))
        found = descend(projection, starts, steps, moving=self._moving, least_gain=1e-4)
        kept = np.isfinite(found.loss) & in_order(found.values, self._location.ascending)
        return np.where(kept, found.values, fits.T).T.clip(*inner_limits(projection.limits))


def _squared_gap(curves: Floats, curve: Floats) -> Floats:
    return np.where(np.isfinite(curve), np.fmin((curves - curve) ** 2, 1e100), 0.0)
