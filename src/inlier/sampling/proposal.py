"""A mixture of multivariate Student-t distributions: draws, densities, and local moves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats, lower_root
from inlier.sampling.kernels import mixture_density, student_steps, weighted_products
from inlier.simd import WIDTH
from inlier.simd.lanes import as_lanes, in_lanes, lane_table

_NOWHERE = np.empty((0, 0))


@dataclass(frozen=True)
class StudentMixture:
    weights: Floats  # (component,), summing to one
    centres: Floats  # (component, d)
    roots: Floats  # (component, d, d), lower triangular
    dofs: Floats  # (component,)

    @staticmethod
    def of(weights: Floats, centres: Floats, roots: Floats, dof: float) -> StudentMixture:
        """From any square roots of the scale matrices."""
        return StudentMixture(
            weights, centres, lower_root(roots), np.full(len(weights), float(dof))
        )

    @staticmethod
    def join(*parts: tuple[float, StudentMixture]) -> StudentMixture:
        weights = np.concatenate([share * part.weights for share, part in parts])
        return StudentMixture(
            weights / weights.sum(),
            np.concatenate([part.centres for _, part in parts]),
            np.concatenate([part.roots for _, part in parts]),
            np.concatenate([part.dofs for _, part in parts]),
        )

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Independent points (d, count)."""
        return self._propose(rng, count, _NOWHERE, _NOWHERE)

    def log_density(self, points: Floats) -> Floats:
        return self._evaluate(in_lanes(points), points.shape[1], rows=1)[0, : points.shape[1]]

    def shares(self, points: Floats) -> Floats:
        """(component, count): each component's share of the density."""
        k, count = len(self.weights), points.shape[1]
        return self._evaluate(as_lanes(points), count, rows=1 + 2 * k)[1 : 1 + k, :count]

    def moments(self, sample: Floats, count: int) -> tuple[Floats, Floats, Floats]:
        """The expectation step, for a lane table of points with their weights in a last row.

        For each component: its mass, the effective number of its points, and the mean of z z' over
        them, where z is a point in the component's own coordinates with a one after it.
        """
        k, d = self.centres.shape
        located = self._evaluate(sample, count, rows=1 + 2 * k)
        sums, work = np.zeros((k, d + 2, d + 1)), lane_table((d + 2) * (d + 1), WIDTH)
        weighted_products(sample, count, located, self.centres, self.dofs, work, sums)
        whitening = np.zeros((k, d + 1, d + 1))
        whitening[:, :d, :d], whitening[:, d, d] = np.linalg.inv(self.roots), 1.0
        products = whitening @ sums[:, :-1] @ whitening.transpose(0, 2, 1)
        masses, squares = sums[:, -1, 0], sums[:, -1, 1] + 1e-300
        return masses, masses**2 / squares, products / (products[:, d:, d:] + 1e-300)

    def _evaluate(self, table: Floats, count: int, rows: int) -> Floats:
        """A lane table of the log density, then if there is room the shares and the distances."""
        k, d = self.centres.shape
        out, work = lane_table(rows, count), lane_table(d + 2 * k, WIDTH)
        mixture_density(self.weights, self.centres, self.roots, self.dofs, table, count, work, out)
        return out

    def move(self, rng: np.random.Generator, points: Floats, steps: Floats) -> Floats:
        """Propose a point near each, by a move that is reversible with respect to this mixture.

        It draws the component and the Gaussian scale that the point may have come from, then takes
        a preconditioned Crank–Nicolson step (Cotter et al. 2013). A step of 1 forgets the point.
        """
        count, origins = len(steps), as_lanes(points, steps)
        located = self._evaluate(origins, count, rows=1 + 2 * len(self.weights))
        return self._propose(rng, count, origins, located)

    def _propose(
        self, rng: np.random.Generator, count: int, origins: Floats, located: Floats
    ) -> Floats:
        d = self.centres.shape[1]
        table = rng.random((d + d % 2 + 1, -(-count // WIDTH) * WIDTH))
        shape = self.weights, self.centres, self.roots, self.dofs
        student_steps(*shape, origins, located, np.empty((d + 1, WIDTH)), table)
        return table[:d, :count]
