"""A model as the sampler's target."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from inlier.arrays import Floats, evenly
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Layout, Values
from inlier.model.model import Model
from inlier.parallel import available_cores
from inlier.sampling.modes import Ellipsoids
from inlier.sampling.target import LogDensity
from inlier.simd import WIDTH

_NS_FOR_A_PARAMETER = 5.0
_CROWDED = 0.11  # coefficients for a row; with more, the highest point lies down a funnel
_WORTH_NARROWING_NS = 400  # for a point; with fewer rows, a second kernel is not worth compiling
# Single precision may change the log density by this much between two draws, and all draws alike
# by the second number, which only the evidence feels.
_NARROW_SPREAD, _NARROW_OFFSET = 0.06, 0.4
_SMOOTH_SPREAD = 0.0025  # with more, a curvature would be off by several per cent
_MARGIN, _REACH = 2.0, 1.5  # a first trial must pass by this factor, so many sd from the starts


class Posterior:
    def __init__(self, model: Model, typical_error: float) -> None:
        self.model, self._typical_error = model, typical_error
        self._blurs = False  # whether narrow lanes would blur a finite difference
        self.layout, self.narrow = model.layout, False  # of the points, and of the kernels
        self.rows, self.threads = len(model.observations), threads_for(model)
        self.cost = model.likelihood.cost + _NS_FOR_A_PARAMETER * model.layout.size
        self.loose = model.layout.relation.start if model.relation.linear else model.layout.size

    def log_density(self, points: Floats) -> Floats:
        return self.model.log_density_of(*self.values_at(points), self.threads)

    def values_at(self, points: Floats) -> tuple[Values, Floats]:
        """The values, and the log prior density of the points."""
        values, log_prior = self.layout.values_at(points)
        return values._replace(narrow=self.narrow), log_prior

    def choose_precision(self, log_density: LogDensity, about: Ellipsoids) -> None:
        """Use single precision, which is twice as fast, if it gives the same density there.

        `log_density` is this posterior's, in any coordinates.
        """
        if self.model.likelihood.cost < _WORTH_NARROWING_NS:
            return
        each, d = np.arange(WIDTH) % len(about.centres), about.centres.shape[1]
        steps = _REACH * np.random.default_rng(0).standard_normal((WIDTH, d, 1))
        points = about.centres[each] + (about.roots[each] @ steps)[:, :, 0]
        self._narrow_if_same(log_density, points.T, _MARGIN)

    @contextmanager
    def smooth(self) -> Iterator[None]:
        """Precise enough for second differences."""
        narrow, self.narrow = self.narrow, self.narrow and not self._blurs
        try:
            yield
        finally:
            self.narrow = narrow

    def precision_held(self, log_density: LogDensity, draws: Floats) -> bool:
        """Whether it was enough where the chains went. If not, it is double from now on."""
        sample = draws[:, evenly(WIDTH, draws.shape[1])]
        return not self.narrow or self._narrow_if_same(log_density, sample, 1.0)

    def _narrow_if_same(self, log_density: LogDensity, points: Floats, margin: float) -> bool:
        found = []
        for self.narrow in False, True:
            with np.errstate(all="ignore"):
                found.append(np.fmax(log_density(points), -1e300))
        errors = margin * np.subtract(*found)[np.maximum(*found) > -1e300]
        alike = len(errors) and np.ptp(errors) < _NARROW_SPREAD
        self._blurs = bool(alike and np.ptp(errors) > margin * _SMOOTH_SPREAD)
        self.narrow = bool(alike and abs(errors[0]) < _NARROW_OFFSET)
        return self.narrow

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
        draws = self.model.draws_of(self.model.layout.values_at(points)[0])
        return draws, len(self.model.relation.names)

    @cached_property
    def _first_alone(self) -> Layout:
        return Layout(self.model.scatter.parameters[:1])


def threads_for(model: Model) -> int:
    return (model.spec.threads or available_cores()) if model.relation.thread_safe else 1
