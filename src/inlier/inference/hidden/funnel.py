"""Coordinates in which a relation does not widen with what the rows share.

A longer memory, or a wider spread of a few levels, leaves the relation much less sure. That is a
funnel, whose mouth holds the ends of the intervals, and which short chains seldom reach. Each
direction is measured here in rough units of its error given the noise. The map is one to one, with
its Jacobian, so the posterior is the same.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats
from inlier.model.dependence import LevelPopulation
from inlier.model.layout import Layout, Values
from inlier.model.model import Model
from inlier.model.working_model import WorkingModel
from inlier.sampling.modes import Ellipsoids


class Funnel(NamedTuple):
    axes: Floats  # (coordinate, direction), of the relation's coordinates
    # From values to (direction, vector): each one's variance, up to a factor of its own.
    variances: Callable[[Values], Floats]
    offsets: Callable[[Values], Floats] | None = None  # of its axis, if that moves with the noise


class Unfunnelled:
    """A `CoordinateChange`."""

    cost = 0.0  # beside that of the hidden values

    def __init__(self, layout: Layout, funnel: Funnel, origin: Floats) -> None:
        """It leaves the point `origin` where it is."""
        self._layout, self._funnel, self._origin = layout, funnel, origin[:, None]
        self._along = np.linalg.inv(funnel.axes)
        self._usual = funnel.variances(layout.values_at(self._origin)[0])

    def bend(self, points: Floats) -> tuple[Floats, Floats]:
        widths, offsets = self._shape_at(points)
        return self._stretched(points, widths, 0.0, offsets), np.log(widths).sum(axis=0)

    def straighten(self, found: Ellipsoids) -> Ellipsoids:
        widths, offsets = self._shape_at(points := found.centres.T)
        return Ellipsoids(self._stretched(points, 1 / widths, offsets, 0.0).T, found.roots)

    def _shape_at(self, points: Floats) -> tuple[Floats, Floats | float]:
        values, (_, variances, offsets) = self._layout.values_at(points)[0], self._funnel
        return np.sqrt(variances(values) / self._usual), offsets(values) if offsets else 0.0

    def _stretched(
        self, points: Floats, factors: Floats, before: Floats | float, after: Floats | float
    ) -> Floats:
        moved, rows = points.copy(), self._layout.relation
        departures = self._along @ (points[rows] - before - self._origin[rows])
        moved[rows] += self._funnel.axes @ ((factors - 1) * departures) + (after - before)
        return moved


def serial_funnel(model: Model, root: Floats, x: Floats, typical_error: float) -> Funnel:
    """By the noise's spectrum, at the typical frequency of each direction.

    `x` (row, direction) is how the relation moves along each column of `root`.
    """
    series, first_row = model.observations.series, model.observations.covariates.take(slice(1))
    assert series is not None
    follows = np.isfinite(series.gaps)
    steps = np.diff(x[series.order], axis=0)[follows[1:]]
    squares, turn = np.linalg.eigh(steps.T @ steps)
    roughness = (squares.clip(0) / (((x @ turn) ** 2).sum(axis=0) + 1e-300))[:, None]
    gap, first_share, centre = series.gaps[follows].mean(), 1 - follows.mean(), np.zeros((1, 1))

    def variances(values: Values) -> Floats:
        added, inflation = model.scatter.variances(values, first_row, model.relation, centre)
        lost = -np.expm1(-gap * model.dependence.decay_rate(values))
        gain = lost * (2 - lost) / (lost**2 + (1 - lost) * (roughness + 2 * lost * first_share))
        shared = gain * model.dependence.shared_variance(values)
        return np.asarray(added + inflation * typical_error**2 + shared)

    return Funnel(root @ turn, variances)


def pooled_funnel(populations: list[LevelPopulation], working: WorkingModel) -> Funnel:
    """A term's spread blurs only the share of a column that its levels' effects can mimic."""
    design, weights = working.design, working.weights
    shares, precisions = [], []
    for slots in design.slots:
        codes = design.codes(slots)
        for z in design.z[:, slots.terms].T:
            own = np.bincount(codes, weights * z * z) + 1e-300
            mimicked = [np.bincount(codes, weights * z * x) ** 2 @ (1 / own) for x in design.x.T]
            shares.append(np.minimum(mimicked / (weights @ design.x**2 + 1e-300), 1.0)[:, None])
            precisions.append(own.mean())

    def variances(values: Values) -> Floats:
        total = np.ones((design.x.shape[1], values.size))
        spreads = (row for each in populations for row in (each.root(values) ** 2).sum(axis=1))
        for spread, share, precision in zip(spreads, shares, precisions, strict=True):
            ratio = precision * spread
            total += share * ratio / (1 + (1 - share) * ratio)
        return total

    return Funnel(np.eye(design.x.shape[1]), variances)
