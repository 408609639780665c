"""The evidence of the predictors alone, which turns p(x, y) into p(y | x)."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats
from inlier.inference.posterior import Posterior
from inlier.model.layout import Layout, Values
from inlier.model.model import Model
from inlier.model.robust import median
from inlier.progress import Progress
from inlier.sampling.modes import Ellipsoids, find_modes
from inlier.sampling.sampler import sample
from inlier.sampling.target import Evaluator

_START_DRAWS = 256


def log_evidence_of_x(model: Model, values: Values) -> float:
    """Zero where x is exact. `values` are draws of the whole posterior."""
    if not model.predictors.parameters:
        return 0.0
    target = PredictorPosterior(model, values.take(slice(_START_DRAWS)))
    evaluate = Evaluator(target, Progress())
    modes = find_modes(evaluate, target.start())
    return sample(evaluate, modes, (4, 500), np.random.default_rng(model.spec.seed)).log_evidence


class PredictorPosterior:
    """Of the population of true x given x alone. Any factor on the error bars is at its median."""

    def __init__(self, model: Model, draws: Values) -> None:
        self._model, self._draws = model, draws
        self._layout, self._others = Layout(model.predictors.parameters), median(draws.table.T)
        whole = Posterior(model, 0.0)
        self.loose = self._layout.size
        self.cost, self.rows, self.threads = whole.cost, whole.rows, whole.threads

    def log_density(self, points: Floats) -> Floats:
        own, log_prior = self._layout.values_at(points)
        values = Values(self._model.layout, np.repeat(self._others[:, None], own.size, axis=1))
        for name in self._layout.rows:
            values.of(name)[:] = own.of(name)
        density = self._model.likelihood.totals(values, with_response=False)[0] + log_prior
        return np.where(density < np.inf, density, -np.inf)

    def log_volume(self, points: Floats) -> float:
        return 0.0

    def report(self, points: Floats) -> tuple[Floats, int]:
        return self.log_density(points)[None], 0

    def start(self) -> Ellipsoids:
        points = self._layout.coordinates_of(np.vstack([*map(self._draws.of, self._layout.rows)]))
        best = points[:, self.log_density(points).argmax()]
        return Ellipsoids(best[None], np.diag(points.std(axis=1))[None])
