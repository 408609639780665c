"""Coordinates in which a curve's thin, bent ridges are wide and straight.

Most such ridges come from parameters that enter linearly: an amplitude must follow a rate exactly
for the curve to stay on the data. Each of those is measured here from its least-squares value given
the other parameters, in units of its standard error. The map is one to one, with its Jacobian, so
the posterior is the same.
"""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.inference.posterior import Posterior
from inlier.model.initial_fits import InitialFits
from inlier.model.layout import Layout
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


class Straightened:
    """A target for the sampler, like `Posterior`."""

    def __init__(self, posterior: Posterior, initial: InitialFits, linear: Ints) -> None:
        relation = posterior.model.relation
        self._posterior, self._fitter, self._linear = posterior, initial.fitter, linear
        self._relation = Layout((), relation.parameters)
        self._first = posterior.model.layout.relation.start
        self._sizes = np.array([relation.parameters[j].log_beyond for j in linear])[:, None]
        self._inverse_sd = np.sqrt(initial.precisions) / initial.shrinkage
        self.cost = posterior.cost + (len(linear) + 1) * len(self._inverse_sd) * relation.cost
        self.rows, self.loose = posterior.rows, posterior.loose
        self.threads = posterior.threads

    @staticmethod
    def of(posterior: Posterior, initial: InitialFits) -> Straightened | None:
        """None where there is no linear parameter to straighten with."""
        linear = posterior.model.relation.solvable(initial)
        return Straightened(posterior, initial, linear) if len(linear) else None

    def log_density(self, points: Floats) -> Floats:
        bent, log_jacobian = self.bend(points)
        density = self._posterior.log_density(bent) + log_jacobian
        return np.where(density < np.inf, density, -np.inf)

    def log_volume(self, points: Floats) -> Floats | float:
        return self._posterior.log_volume(points)

    def report(self, points: Floats) -> tuple[Floats, int]:
        return self._posterior.report(self.bend(points)[0])

    def bend(self, points: Floats) -> tuple[Floats, Floats]:
        """The posterior's coordinates, and the log Jacobian of the map to them."""
        step = max(32, 2**15 // len(self._inverse_sd))  # to stay in cache
        parts = [self._solve(points[:, at : at + step]) for at in range(0, points.shape[1], step)]
        triangle = np.concatenate(parts, axis=2)
        count, rows = len(self._linear), self._first + self._linear
        scaled = points[rows] + triangle[:, count]
        with np.errstate(all="ignore"):
            for j in reversed(range(count)):
                scaled[j] -= (triangle[j, j + 1 : count] * scaled[j + 1 :]).sum(axis=0)
                scaled[j] /= triangle[j, j]
            stretch = np.einsum("jjb->jb", triangle[:, :count]) * np.hypot(1, scaled)
        bent = points.copy()
        bent[rows] = np.nan_to_num(np.arcsinh(scaled))
        return bent, -np.log(stretch).sum(axis=0)

    def straighten(self, starts: Ellipsoids) -> Ellipsoids:
        """Starts in these coordinates, from starts in the posterior's."""
        centres, roots = starts.centres, starts.roots
        triangle, rows = self._solve(centres.T), self._first + self._linear
        straight = centres.copy()
        scaled = np.einsum("ijs,sj->si", triangle[:, :-1], np.sinh(centres[:, rows]))
        straight[:, rows] = scaled - triangle[:, -1].T
        others = roots.copy()
        others[:, rows] = 0.0
        own = np.broadcast_to(np.eye(centres.shape[1])[:, rows], (*centres.shape, len(rows)))
        axes, lengths, _ = np.linalg.svd(np.concatenate([others, own], axis=2))
        return Ellipsoids(straight, axes * lengths[:, None, :])

    def _solve(self, points: Floats) -> Floats:
        """[R | Q'y] of the least-squares problem in the linear parameters, (row, column, point)."""
        count, size = len(self._linear), self._relation.size
        with np.errstate(all="ignore"):
            values = self._relation.values_at(points[self._first :])[0].relation
            fits = np.tile(values.T, (count + 1, 1, 1))
            fits[:, :, self._linear] = np.eye(count + 1, count)[:, None, :] * self._sizes[:, 0]
            residuals = self._fitter.residuals(fits.reshape(-1, size)) * self._inverse_sd
            columns = residuals.reshape(count + 1, points.shape[1], -1)
            columns[:count] = columns[count] - columns[:count]
            # A weak pull to zero keeps the solution finite where the curve ignores a parameter.
            pull = np.broadcast_to(
                np.eye(count + 1, count)[:, None, :] / 30, (*columns.shape[:2], count)
            )
            columns = np.concatenate([columns, pull], axis=2)
            triangle = np.zeros((count, count + 1, points.shape[1]))
            for j in range(count):  # Gram–Schmidt, which unlike LAPACK lets one point fail alone
                triangle[j, j] = np.sqrt(np.vecdot(columns[j], columns[j]))
                direction = columns[j] / triangle[j, j, :, None]
                triangle[j, j + 1 :] = np.vecdot(columns[j + 1 :], direction)
                columns[j + 1 :] -= triangle[j, j + 1 :, :, None] * direction
        return triangle
