"""A row's density, where predictors are measured with errors."""

from __future__ import annotations

from typing import Any, NamedTuple

from inlier.arrays import Floats, Mask
from inlier.model.terms import Term, common_exponent
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, at_least, load, splat, sqrt, store


class ConvolutionKernel(NamedTuple):
    """True x drawn from Gaussians and integrated out. See docs/explanation/measurement-model.md.

    `work` holds the symmetric matrix [[T + E, E h, d], [., h'E h, 0], [., ., 0]], where T is a
    component's covariance, E that of the errors, h the slopes less `tilt`, and d the distance of
    x from the component's mean. Eliminating the first block leaves all that the row needs.
    """

    scatter: Any
    axes: tuple[int, ...]  # 0..m−1, as a tuple so that loops over it unroll
    x: Floats  # (place, axis); a row has one place, or one for each node of a quadrature
    covariance: Floats  # (place, axis, axis)
    tilt: Floats  # (place, axis): the y error that goes with a unit error in x
    exact: Floats  # (row, exact predictor)
    stray: Mask  # rows that do not belong to the population
    trends: Floats  # lane table (axis, exact predictor): how the population's mean follows them
    components: Floats  # lane table (component, [weight, means, covariance])
    work: Floats
    with_response: bool  # False gives the density of x alone

    @method
    def density(
        self, relation: Any, distribution: Any, contamination: Any, row: int, at: int
    ) -> Term:
        moments = relation.centre(row, at), splat(0.0)
        return self.at_place(relation, distribution, contamination, moments, row, row, at)

    @method
    def at_place(
        self,
        relation: Any,
        distribution: Any,
        contamination: Any,
        moments: tuple[Lanes, Lanes],
        place: int,
        row: int,
        at: int,
    ) -> Term:
        """`moments` are the relation there, and any variance that its slopes do not give."""
        m = len(self.axes)
        stride = 1 + m + m * m
        centre, extra = moments
        inflation = self.scatter.variance_at(centre, row, at)[1]
        exponent, inlier, outlier = splat(0.0), splat(0.0), splat(0.0)
        for component in range(1 if self.stray[row] else len(self.components) // stride):
            first = component * stride
            shift, variance, power, weight = self.condition(
                relation, first, inflation, place, row, at
            )
            part = (splat(0.0), splat(1.0), splat(0.0))
            if self.with_response:
                scatter = self.scatter.variance_at(centre + shift, row, at)[0]
                spread = scatter + variance + extra, scatter, inflation
                part = distribution.density_at(contamination, centre + shift, spread, row, at)
            if component == 0:
                exponent, inlier, outlier = part[0] + power, part[1] * weight, part[2] * weight
            else:
                exponent, old, new = common_exponent(exponent, part[0] + power)
                inlier = old * inlier + new * weight * part[1]
                outlier = old * outlier + new * weight * part[2]
        return exponent, inlier, outlier

    @method
    def condition(
        self, relation: Any, first: int, inflation: Lanes, place: int, row: int, at: int
    ) -> tuple[Lanes, ...]:
        """The shift and variance of the relation given x, and x's density as (exponent, factor)."""
        m, work = len(self.axes), self.work
        size = m + 2
        unexplained = splat(0.0)
        for i in range(m):
            carried = splat(0.0)
            for j in range(m):
                error = self.covariance[place, i, j] * inflation
                carried += error * (relation.slope(j, row, at) - self.tilt[place, j])
                total = load(self.components, first + 1 + m + i * m + j, at) + error
                store(work, i * size + j, at, total)
            unexplained += carried * (relation.slope(i, row, at) - self.tilt[place, i])
            distance = self.x[place, i] - load(self.components, first + 1 + i, at)
            for j in range(self.exact.shape[1]):
                distance -= self.exact[row, j] * load(self.trends, i * self.exact.shape[1] + j, at)
            store(work, i * size + m, at, carried)
            store(work, i * size + m + 1, at, distance)
        shift, squared = splat(0.0), splat(0.0)
        if self.stray[row]:
            return shift, unexplained, squared, splat(1.0)

        precision = splat(1.0)
        for i in range(m):
            inverse = 1.0 / load(work, i * size + i, at)
            for j in range(i + 1, m):
                ratio = load(work, i * size + j, at) * inverse
                for k in range(j, size):
                    reduced = load(work, j * size + k, at) - ratio * load(work, i * size + k, at)
                    store(work, j * size + k, at, reduced)
            carried, distance = load(work, i * size + m, at), load(work, i * size + m + 1, at)
            unexplained -= carried * carried * inverse
            shift -= carried * distance * inverse
            squared += distance * distance * inverse
            precision *= inverse
        weight = load(self.components, first, at) * sqrt(precision)
        return shift, at_least(unexplained, 0.0), -0.5 * squared, weight
