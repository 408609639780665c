"""A model as the sampler's target."""

from __future__ import annotations

from functools import cached_property
from typing import Protocol

from inlier.arrays import Floats
from inlier.inference.precision import KernelPrecision
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Layout, Values
from inlier.model.model import Model
from inlier.parallel import available_cores
from inlier.sampling.modes import Ellipsoids

_NS_FOR_A_PARAMETER = 5.0
_CROWDED = 0.11  # coefficients for a row; with more, the highest point lies down a funnel


class CoordinateChange(Protocol):
    """A map that is one to one and carries its Jacobian, so that the posterior is the same."""

    @property
    def cost(self) -> float:
        """Rough nanoseconds for one point."""

    def bend(self, points: Floats) -> tuple[Floats, Floats]:
        """The earlier coordinates of points in the new ones, and the log Jacobian of that map."""

    def straighten(self, found: Ellipsoids) -> Ellipsoids:
        """From the earlier coordinates to the new ones."""


class Posterior:
    """Its points are in the layout's coordinates, as altered by any changes that it takes up."""

    def __init__(self, model: Model, typical_error: float) -> None:
        self.model, self._typical_error = model, typical_error
        self.layout, self.precision = model.layout, KernelPrecision(model.likelihood.cost)
        self.rows, self.threads = len(model.observations), threads_for(model)
        self.cost = model.likelihood.cost + _NS_FOR_A_PARAMETER * model.layout.size
        self.loose = model.layout.relation.start if model.relation.linear else model.layout.size
        self._changes: tuple[CoordinateChange, ...] = ()

    def log_density(self, points: Floats) -> Floats:
        return self.model.log_density_of(*self.values_at(points), self.threads)

    def values_at(self, points: Floats) -> tuple[Values, Floats]:
        """The values, and the log prior density of the points."""
        log_jacobians = []
        for change in reversed(self._changes):
            points, log_jacobian = change.bend(points)
            log_jacobians.append(log_jacobian)
        values, log_prior = self.layout.values_at(points, narrow=self.precision.narrow)
        return values, sum(log_jacobians, log_prior)

    def take_up(self, change: CoordinateChange) -> None:
        self._changes = (*self._changes, change)
        self.cost += change.cost

    def straighten(self, found: Ellipsoids) -> Ellipsoids:
        """From the layout's coordinates to its own."""
        for change in self._changes:
            found = change.straighten(found)
        return found

    def relation_start(self, initial: InitialFits, rough: RoughFit) -> tuple[Floats, Floats]:
        """The values of the relation that the points hold, and a root of their covariance."""
        to_values = self.model.relation.values_of_fits
        return to_values(rough.fit[:, None])[:, 0], to_values(rough.root) * initial.shrinkage

    def log_volume(self, points: Floats) -> Floats | float:
        """The coefficients' errors grow with the scatter."""
        model, size = self.model, len(self.model.relation.names)
        if not model.scatter.parameters or size < _CROWDED * self.rows:
            return 0.0
        name = model.scatter.parameters[0].name
        first = self._first_alone.values_at(points[model.layout.rows[name], None])[0].of(name)
        return size * model.scatter.log_width(first, self._typical_error)

    def report(self, points: Floats) -> tuple[Floats, int]:
        return self.model.draws_of(self.values_at(points)[0]), len(self.model.relation.names)

    @cached_property
    def _first_alone(self) -> Layout:
        return Layout(self.model.scatter.parameters[:1])


def threads_for(model: Model) -> int:
    return (model.spec.threads or available_cores()) if model.relation.thread_safe else 1
