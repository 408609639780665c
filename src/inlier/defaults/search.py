"""Rough fits that outliers cannot capture: many starts, each concentrated on the rows it suits."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from inlier.arrays import Floats, Ints, Mask, finite
from inlier.model.initial_fits import Fitter, RoughFit

MAX_FITS = 6
_PLANNED = 4  # the starts that need no luck, which are kept whatever they score
_ALWAYS_KEPT, _SURVIVORS = 16, 40  # after one step: the first starts, and the best
_INLIER_CUT = 2.8
_CORE_CUT, _CORE_VARIANCE = 1.5, 0.5515  # that of a standard Normal within the cut
_WARY_STEPS, _WARY_ROWS = 3, 12  # for each coefficient; the core of fewer is tight by chance
_COVERAGES = np.array([0.4, 0.75, 0.45, 0.5])  # the starts take these in turn
_EDGES = ndtri((1 + _COVERAGES) / 2) ** 2  # the squared residual, in variances, at each coverage


@dataclass(frozen=True)
class Search:
    """A sample of rows, in standardised units."""

    fitter: Fitter
    variance: Floats  # of the error bars
    relative: Floats  # the scatter's variance, as a multiple of a typical row's
    ordinary: Mask  # not far out in x
    paired: Mask  # in a category of few rows
    floor: float  # the least scatter, or the least noise where there is none
    scatter: bool
    robust: bool

    def run(self) -> list[RoughFit]:
        """Distinct fits, the most promising first."""
        typical = float(np.mean(np.sqrt(self.variance))) ** 2 if self.scatter else 0.0
        weights = 1 / (self.variance + (typical + self.floor**2) * self.relative)
        fits = self.fitter.first_fits(weights, self.ordinary)
        inliers = np.ones((len(fits), len(weights)), dtype=bool)
        if self.robust:
            refined, held = self._concentrate(fits[1:], weights)
            fits, inliers = np.vstack([fits[:1], refined]), np.vstack([inliers[:1], held])
        found = self._distinct(fits, inliers, weights)
        return found + self._with_far_rows_wrong(found[0]) + self._with_other_rows_wrong(found[0])

    def _concentrate(self, fits: Floats, weights: Floats) -> tuple[Floats, Mask]:
        """Refit each start to the rows nearest to it, and then to all within its noise."""
        starts = np.arange(len(fits))
        for step in range(3):
            squares = self._squares(fits, weights)
            # Rows far out in x pull hard at any weight, so half of the starts leave them till last.
            squares[(starts[:, None] % 4 < 2) & ~self.ordinary] = np.inf
            scales = self._noise_of_nearest(squares, starts, fits.shape[1], weights)
            if step == 1 and len(starts) > _SURVIVORS + _ALWAYS_KEPT:
                kept = np.union1d(np.arange(_ALWAYS_KEPT), np.argsort(scales)[:_SURVIVORS])
                starts, fits, squares, scales = (
                    starts[kept],
                    fits[kept],
                    squares[kept],
                    scales[kept],
                )
            cuts = np.where(self._trusts_errors(starts), 4.0, 2 * _EDGES[starts % 4] * scales)
            fits = self._refit(fits, weights, squares, cuts)

        squares, inliers = self._squares(fits, weights), np.zeros(squares.shape, dtype=bool)
        if len(weights) >= _WARY_ROWS * fits.shape[1]:
            wary = starts % 4 == 0
            scales[wary] = self._noise_of_core(squares[wary], scales[wary], weights)
        for _ in range(3):
            cuts = _INLIER_CUT**2 * np.where(self._trusts_errors(starts), 1.0, scales)
            before, inliers = inliers, squares <= cuts[:, None]
            if (inliers == before).all():
                break
            fits = self._refit(fits, weights, squares, cuts)
            squares = self._squares(fits, weights)
            freedom = np.maximum(inliers.sum(axis=1) - fits.shape[1], 0.5)
            scales = (squares * inliers).sum(axis=1) / freedom + self.floor**2 * weights.max()
        return fits, inliers

    def _noise_of_nearest(
        self, squares: Floats, starts: Ints, size: int, weights: Floats
    ) -> Floats:
        """Each start's variance, judged from the share of the rows that it must cover."""
        rows = np.isfinite(squares).sum(axis=1)
        ranks = np.minimum(size + _COVERAGES[starts % 4] * (rows - size), rows - 1).astype(int)
        edges = np.sort(squares)[np.arange(len(starts)), ranks] + self.floor**2 * weights.max()
        variances: Floats = edges / _EDGES[starts % 4]
        return variances

    def _noise_of_core(self, squares: Floats, scales: Floats, weights: Floats) -> Floats:
        """Many outliers inflate a variance that is judged from a share of all of the rows.

        The usual cut would then take in a clump that lies five standard deviations out.
        """
        for _ in range(_WARY_STEPS):
            core = squares <= _CORE_CUT**2 * scales[:, None]
            scales = np.vecdot(squares, core) / (_CORE_VARIANCE * core.sum(axis=1).clip(1))
            scales += self.floor**2 * weights.max()
        return scales

    def _trusts_errors(self, starts: Ints) -> Mask:
        """Without scatter, some starts take the error bars at their word, and find small groups."""
        trusts: Mask = (starts % 3 == 2) & (not self.scatter)
        return trusts

    def _refit(self, fits: Floats, weights: Floats, squares: Floats, cut: Floats) -> Floats:
        """To the rows within `cut`. A trace of weight lets a lost category find its rows again."""
        excess = squares / cut[:, None]
        return self.fitter.refit(fits, weights * np.where(excess <= 1, 1.0, 1e-6 / excess**2))

    def _squares(self, fits: Floats, weights: Floats) -> Floats:
        return np.fmin(self.fitter.residuals(fits) ** 2 * weights, 1e100)

    def _distinct(self, fits: Floats, inliers: Mask, weights: Floats) -> list[RoughFit]:
        rows, size = len(weights), fits.shape[1]
        squares = self._squares(fits, np.ones(rows))
        counts = inliers.sum(axis=1, dtype=np.int64)
        scatters = self._scatter(squares, inliers * weights**2, counts, size)
        variances = self.variance + scatters[:, None] ** 2 * self.relative
        # A mixture's log likelihood, with outliers spread over about two units of y.
        share = np.clip(1 - counts / rows, 1e-9, 0.5)
        fit_cost = (np.log(variances) + squares / variances + 1.8) * inliers
        scores = counts * np.log1p(-share) + (rows - counts) * (np.log(share) - 1.0)
        scores += size * np.log(variances.mean(axis=1)) / 2 - fit_cost.sum(axis=1) / 2
        # Fits that a tight cluster has captured must not crowd out those of the majority.
        minority = (inliers & self.ordinary).sum(axis=1) < 0.4 * self.ordinary.sum()
        order = np.lexsort((self.fitter.penalty(fits) - scores, minority))
        precisions = inliers / variances

        found: list[RoughFit] = []
        while len(order):
            best = order[0]
            if found:
                fits[best] = self.fitter.relabelled(fits[best], found[0].fit, precisions[best])
            root = inverse_root(self.fitter.information(fits[[best]], precisions[[best]])[0])
            found.append(RoughFit(fits[best], root, float(scatters[best]), inliers[best]))
            near = self.fitter.same_relation(fits[best], fits[order], precisions[best])
            near &= np.abs(np.log(variances[order, 0] / variances[best, 0])) < 1.5
            order = order[1:][~near[1:]]
            if len(found) >= MAX_FITS:
                order = order[order < _PLANNED]
        return found

    def _with_far_rows_wrong(self, best: RoughFit) -> list[RoughFit]:
        """Far rows can each lie within the noise of the others' relation, and yet turn it."""
        near = best.inliers & self.ordinary
        if (near == best.inliers).all() or near.sum() <= len(best.fit):
            return []
        precisions = 1 / (self.variance + best.scatter**2 * self.relative)
        weights = (precisions * np.where(near, 1.0, 1e-9))[None]
        fit = self.fitter.refit(best.fit[None], weights)
        if self.fitter.same_relation(best.fit, fit, precisions * best.inliers)[0]:
            return []
        root = inverse_root(self.fitter.information(fit, weights)[0])
        return [RoughFit(fit[0], root, best.scatter, near)]

    def _with_other_rows_wrong(self, best: RoughFit) -> list[RoughFit]:
        """Where two rows alone set a coefficient and disagree, either may be the outlier.

        Each such pair doubles the number of modes, which random starts would not all find.
        """
        missed = np.flatnonzero(~best.inliers & self.paired)
        if not len(missed):
            return []
        precisions = 1 / (self.variance + best.scatter**2 * self.relative)
        residuals = self.fitter.residuals(best.fit + np.vstack([0 * best.fit, best.root.T]))
        slopes = (residuals[0] - residuals[1:])[:, missed].T  # of each row, along the root's axes
        shifts = slopes @ best.root.T * (residuals[0, missed] / np.vecdot(slopes, slopes))[:, None]

        def inliers_of(fits: Floats) -> Mask:
            return self._squares(fits, precisions) <= _INLIER_CUT**2

        shifts = shifts[inliers_of(best.fit + shifts).sum(axis=1) >= best.inliers.sum() - 1][:4]
        fits = (
            best.fit
            + (np.arange(1, 2 ** len(shifts))[:, None] >> np.arange(len(shifts)) & 1) @ shifts
        )
        return [
            replace(best, fit=fit, inliers=held)
            for fit, held in zip(fits, inliers_of(fits), strict=True)
        ]

    def _scatter(self, squares: Floats, weights: Floats, counts: Ints, size: int) -> Floats:
        if not self.scatter:
            return np.full(len(squares), self.floor)
        weights = weights * self.relative
        weights /= (weights @ self.relative)[:, None] + 1e-300
        noise = weights @ self.variance
        total = (weights * squares).sum(axis=1) * counts / np.maximum(counts - size, 0.5)
        # Where the error bars explain everything, start at the scatter that they could hide.
        hidden = noise / np.sqrt(2 * counts + 1)
        scatters: Floats = np.sqrt(np.maximum(total - noise, hidden)) + 1.2 * self.floor
        return scatters


def inverse_root(information: Floats) -> Floats:
    """A square root of the inverse, with directions that the rows do not bound made merely wide."""
    information = finite(information)
    scale = np.sqrt(information.diagonal())
    scale[scale == 0] = 1.0
    strengths, axes = np.linalg.eigh(information / scale / scale[:, None])
    root: Floats = axes / np.sqrt(np.maximum(strengths, 1e-14)) / scale[:, None]
    return root
