"""A curve's rough fits: where to start, and which of them are one and the same."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.errors import InputError
from inlier.model.relations.curves.least_squares import LeastSquares

_JITTERS = np.array([0.1, 0.3, 1.0, 0.6, 2.0, 0.02, 4.0])  # of the log of each parameter


class CurveFitter(LeastSquares):
    def first_fits(self, weights: Floats, ordinary: Mask, rng: np.random.Generator) -> Floats:
        count = int(np.clip(10_000 // len(self._y), 24, 160)) if self._curve.batched else 12
        fits = self._scattered_starts(count, rng)
        weights = np.tile(weights, (count, 1))
        if self._robust:  # a random half of the rows may be free of a wild one
            weights[5::3] *= rng.random(weights[5::3].shape) < 0.6
        fits[2:] = self._solve_linear_part(fits[2:], weights[2:])
        huber = (np.arange(count) % 4 != 0) & self._robust
        fits = self._descend(fits, weights, huber, 6)
        kept = self._worth_pursuing(fits, weights[0])
        fits = self._descend(fits[kept], weights[kept], huber[kept], 60)
        finite = np.isfinite(self.residuals(fits)).all(axis=1)
        if self._curve.batched and finite.any():
            self._polish_least_squares(fits, weights[0])
        if not finite.any():
            raise InputError(
                "The curve is not finite on every row at the start values, nor near them. "
                "Check the start, and for a logarithm or a division by zero."
            )
        return np.vstack([fits[finite][:1], fits[finite]])

    def _worth_pursuing(self, fits: Floats, weights: Floats) -> Ints:
        """All starts, unless many already agree on the best: then one of each of the best few."""
        losses = np.fmin(np.abs(self.residuals(fits)) @ np.sqrt(weights), 1e300)
        order = np.argsort(losses)
        if np.mean(losses < 1.02 * losses.min()) < 0.2:
            return np.arange(len(fits))
        cells = np.round(10 * self._e_folds(fits[order]))
        distinct = np.sort(np.unique(cells, axis=0, return_index=True)[1])
        return np.union1d(np.arange(6), order[distinct[:12]])

    def _polish_least_squares(self, fits: Floats, weights: Floats) -> None:
        """Follow long valleys to their end, for the first start and the best few."""
        losses = np.fmin(self.residuals(fits) ** 2 @ weights, np.inf)
        chosen = np.union1d([0], np.argsort(losses)[:6])
        plain = np.zeros(len(chosen), dtype=bool)
        weights = np.tile(weights, (len(chosen), 1))
        fits[chosen] = self._descend(fits[chosen], weights, plain, 200, projected=True)

    def refit(self, fits: Floats, weights: Floats) -> Floats:
        return self._descend(fits, weights, np.zeros(len(fits), dtype=bool), 2)

    def information(self, fits: Floats, weights: Floats) -> Floats:
        jacobian = self.jacobian(fits, self.residuals(fits))
        return (jacobian * weights[:, None, :]) @ jacobian.transpose(0, 2, 1)

    def penalty(self, fits: Floats) -> Floats:
        """How unlike the start each is, which picks among parameter values that fit alike."""
        return np.log1p(self._distance(fits))

    def relabelled(self, fit: Floats, like: Floats, weights: Floats) -> Floats:
        twin = self._descend(like[None], weights[None], np.zeros(1, dtype=bool), 12)
        return twin[0] if self.same_relation(fit, twin, weights)[0] else fit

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
        fits = np.vstack([fit, others])
        views = [self._predict(fits, self._x)]
        order = np.argsort(self._x, axis=1)
        steps = np.zeros_like(self._x)
        np.put_along_axis(steps, order[:, :-1], np.diff(np.sort(self._x, axis=1)), axis=1)
        with suppress(Exception):  # a function may be defined on its own rows only
            views.append(self._predict(fits, self._x + 0.37 * steps))
        differences = [_squared_gap(view[1:], view[0]) @ weights for view in views]
        same: Mask = np.max(differences, axis=0) < len(fit) + 8
        return same

    def smooth_at_zero(self, fit: Floats) -> Mask:
        """False for a width, a time constant and the like, whose natural scale is logarithmic."""
        size = len(fit)
        near_zero = np.array([-1e-4, 0, 1e-4])[:, None, None] * np.where(fit == 0, 1.0, fit)
        fits = np.where(np.eye(size, dtype=bool), near_zero, fit)
        try:
            curves = self._predict(fits.reshape(-1, size), self._x).reshape(3, size, -1)
        except Exception:  # the function may never be asked for such values in earnest
            return np.zeros(size, dtype=bool)
        bend = np.abs(np.diff(curves, 2, axis=0)[0]).max(axis=1)
        smooth: Mask = (bend < 0.1 * np.abs(curves[2] - curves[0]).max(axis=1)) | self.linear
        return smooth

    def _scattered_starts(self, count: int, rng: np.random.Generator) -> Floats:
        shape = count, len(self._start)
        noise = np.resize(_JITTERS, count)[:, None] * rng.standard_normal(shape)
        fits = np.where(self._start == 0, noise, self._start * np.exp(noise))
        fits *= np.where(np.abs(noise) * rng.random(shape) > 1.2, -1, 1)
        anywhere = np.isfinite(self._high - self._low) & (np.arange(count) % 2 == 1)[:, None]
        fits = np.where(anywhere, self._low + (self._high - self._low) * rng.random(shape), fits)
        fits[:4] = self._start
        return self._inside(fits)


def _squared_gap(curves: Floats, curve: Floats) -> Floats:
    return np.where(np.isfinite(curve), np.fmin((curves - curve) ** 2, 1e100), 0.0)
