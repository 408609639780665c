"""The posterior of the population given x alone. Its evidence turns p(x, y) into p(y | x)."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats
from inlier.models.likelihood import Values
from inlier.models.parameters import ParameterSet
from inlier.models.population import Population
from inlier.models.posterior import Posterior


class PopulationPosterior:
    def __init__(self, posterior: Posterior, population: Population, any_draw: Values) -> None:
        self._likelihood, self._any_draw = posterior.likelihood, any_draw
        self._parameters = ParameterSet(population.parameters())
        self.loose = self._parameters.size
        self.cost, self.rows, self.threads = posterior.cost, posterior.rows, posterior.threads

    def log_density(self, points: Floats) -> Floats:
        population, log_prior = self._parameters.values_at(points)
        count, rest = points.shape[1], self._any_draw
        noise = {name: value.repeat(count) for name, value in rest.noise.items()}
        values = Values(noise, population, rest.relation.repeat(count, axis=1))
        density = self._likelihood.totals(values, with_response=False)[0] + log_prior
        return np.where(density < np.inf, density, -np.inf)

    def log_volume(self, points: Floats) -> float:
        return 0.0

    def report(self, points: Floats) -> tuple[Floats, int]:
        return self.log_density(points)[None], 0

    def start_from(self, draws: Floats) -> tuple[Floats, Floats]:
        """One start, from draws of the population's values."""
        points = self._parameters.coordinates_of(draws)
        return points[:, self.log_density(points).argmax()][None], np.diag(points.std(axis=1))[None]
