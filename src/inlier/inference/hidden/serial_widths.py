"""Coordinates in which a line's coefficients do not widen with the serial noise.

A longer memory leaves a trend much less sure. That is a funnel, whose mouth holds the ends of the
interval. Each coefficient is measured here in rough units of its error given the noise. The map is
one to one, with its Jacobian, so the posterior is the same.
"""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats
from inlier.inference.hidden.base import columns_of
from inlier.model.model import Model


class SerialWidths:
    def __init__(self, model: Model, typical_error: float, origin: Floats) -> None:
        """It leaves the point `origin` where it is."""
        series = model.observations.series
        assert series is not None
        self._model, self._rows, self._origin = model, model.layout.relation, origin[:, None]
        x, follows = columns_of(model)[series.order], np.isfinite(series.gaps)
        steps = np.diff(x, axis=0)[follows[1:]]
        self._roughness = ((steps**2).sum(axis=0) / (x**2).sum(axis=0))[:, None]
        self._gap, self._first_share = series.gaps[follows].mean(), 1 - follows.mean()
        self._error_variance, self._usual = typical_error**2, np.ones(1)
        self._first_row = model.observations.covariates.take(slice(1))
        self._usual = self._widths(self._origin)

    def _widths(self, points: Floats) -> Floats:
        """From the noise's spectrum at each column's typical frequency."""
        model, values = self._model, self._model.layout.values_at(points)[0]
        shared, centre = model.dependence.shared_variance(values), np.zeros((1, 1))
        added, inflation = model.scatter.variances(values, self._first_row, model.relation, centre)
        lost = -np.expm1(-self._gap * model.dependence.decay_rate(values))
        flat = lost**2 + (1 - lost) * (self._roughness + 2 * lost * self._first_share)
        spectrum = added + inflation * self._error_variance + shared * lost * (2 - lost) / flat
        return np.asarray(np.sqrt(spectrum) / self._usual)

    def bend(self, points: Floats) -> tuple[Floats, Floats]:
        """The layout's coordinates, and the log Jacobian of the map to them."""
        widths = self._widths(points)
        return self._stretched(points, widths), np.log(widths).sum(axis=0)

    def straighten(self, points: Floats) -> Floats:
        return self._stretched(points, 1 / self._widths(points))

    def _stretched(self, points: Floats, factors: Floats) -> Floats:
        moved = points.copy()
        moved[self._rows] += (factors - 1) * (points - self._origin)[self._rows]
        return moved
