"""Coordinates in which a curve's thin, bent ridges are wide and straight.

Most such ridges come from parameters that enter linearly: an amplitude must follow a rate exactly
for the curve to stay on the data. Each of those is measured here from its least-squares value given
the other parameters, in units of its standard error. The map is one to one, with its Jacobian, so
the posterior is the same.
"""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats
from inlier.inference.posterior import Posterior
from inlier.model.initial_fits import InitialFits
from inlier.model.layout import Layout
from inlier.model.relations.base import LinearPart, back_substituted
from inlier.sampling.modes import Ellipsoids

_BENT = 5.0  # a Gaussian's log density falls by 2 at two standard deviations
_WIDE = 0.25  # a parameter known only to this fraction is seldom Gaussian


def is_bent(posterior: Posterior, centre: Floats, root: Floats) -> bool:
    """Whether a curve's posterior leaves the ellipsoid about its best rough fit."""
    if posterior.model.relation.linear:
        return False
    rows, size = posterior.model.layout.relation, len(posterior.model.relation.names)
    axes, lengths, _ = np.linalg.svd(root[rows, rows])
    points = np.tile(centre[:, None], 2 * size + 1)
    points[rows, 1:] += 2 * np.hstack([axes * lengths, -axes * lengths])
    with np.errstate(all="ignore"):
        heights = posterior.log_density(points)
    falls = heights[0] - heights[1:].reshape(2, size).mean(axis=0)
    return bool(falls.max() > _BENT or lengths[0] > _WIDE)


def straightened(posterior: Posterior, initial: InitialFits, starts: Ellipsoids) -> Ellipsoids:
    """Take up these coordinates, if a parameter is linear, and give the starts in them."""
    if part := posterior.model.relation.linear_part(initial):
        posterior.take_up(Straightened(posterior, part, len(initial.rows)))
    return posterior.straighten(starts)


class Straightened:
    """A `CoordinateChange`."""

    def __init__(self, posterior: Posterior, part: LinearPart, rows_solved: int) -> None:
        relation, linear = posterior.model.relation, part.positions
        self._solve = part.solve
        self._relation = Layout((), relation.parameters)
        self._first = posterior.model.layout.relation.start
        self._rows, self._step = self._first + linear, max(32, 2**16 // rows_solved // 32 * 32)
        self._anchors = np.array([relation.parameters[j].anchor for j in linear])[:, None]
        self._spans = np.array([relation.parameters[j].log_beyond for j in linear])[:, None]
        self.cost = (len(linear) + 1) * rows_solved * (relation.cost + 1)

    def bend(self, points: Floats) -> tuple[Floats, Floats]:
        centres, root = self._least_squares(points)
        with np.errstate(all="ignore"):
            offsets = back_substituted(root, points[self._rows])
            scaled = (centres + offsets - self._anchors) / self._spans
            stretch = np.einsum("jjb->jb", root) * self._spans * np.hypot(1, scaled)
            log_jacobian = -np.log(stretch).sum(axis=0)
        bent = points.copy()
        bent[self._rows] = np.nan_to_num(np.arcsinh(scaled))
        return bent, log_jacobian

    def straighten(self, found: Ellipsoids) -> Ellipsoids:
        centres, roots, rows = found.centres, found.roots, self._rows
        solved, root = self._least_squares(centres.T)
        values = self._anchors + self._spans * np.sinh(centres[:, rows].T)
        straight = centres.copy()
        straight[:, rows] = np.nan_to_num(np.einsum("ijs,js->si", root, values - solved))
        others = roots.copy()
        others[:, rows] = 0.0
        own = np.broadcast_to(np.eye(centres.shape[1])[:, rows], (*centres.shape, len(rows)))
        axes, lengths, _ = np.linalg.svd(np.concatenate([others, own], axis=2))
        return Ellipsoids(straight, axes * lengths[:, None, :])

    def _least_squares(self, points: Floats) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):
            values = self._relation.values_at(points[self._first :])[0].relation
            pieces = range(0, values.shape[1], self._step)  # to stay in cache
            parts = [self._solve(values[:, at : at + self._step]) for at in pieces]
        centres, roots = zip(*parts, strict=True)
        return np.concatenate(centres, axis=-1), np.concatenate(roots, axis=-1)
