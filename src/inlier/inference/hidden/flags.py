"""A posterior whose good rows are correlated. The hidden values begin with the outlier flags."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats, lower_root
from inlier.defaults.noise.candidate import Candidate
from inlier.inference.hidden.base import HiddenPosterior
from inlier.inference.hidden.correlated import CorrelatedRows
from inlier.inference.hidden.funnel import Funnel, serial_funnel
from inlier.model.model import Model
from inlier.sampling.hidden_target import Walkers

_FAR = 4.0  # standard deviations, beyond which a row starts as an outlier
_LEAST_CHANCE = 1e-3
_NUDGE = 0.1  # standard deviations, for a slope


class FlagPosterior(HiddenPosterior):
    def __init__(self, model: Model, candidate: Candidate) -> None:
        super().__init__(model, candidate)
        self._rows = rows = CorrelatedRows.of(model)
        self.flags = slice(rows.size)
        self.cost += rows.cost - model.likelihood.cost
        initial, self._judged = self.initial, model.contamination.has_outliers
        self._means = np.nan_to_num(initial.fitted)
        self._sds = np.hypot(initial.sd, initial.scatter_at(np.arange(rows.size)))
        distances = np.abs(rows.y - self._means) / self._sds
        # One flag at a time frees a good row at once, but seldom finds a run of outliers.
        suspects, self._runs = rows.suspects(rows.y - self._means)
        distances[suspects] += _FAR
        distances[model.contamination.pivotal_rows(model.observations)] = 0.0
        most = int(min(model.contamination.max_clear_outliers, rows.size / 2))
        flags = (distances > max(_FAR, np.sort(distances)[-most - 1])) & self._judged
        self._chances = flags.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE) * self._judged
        self.hold(rows.hidden_of(1.0 * flags[:, None], self._means[:, None])[:, 0])

    def funnel(self, centre: Floats, root: Floats) -> Funnel | None:
        model, rows = self.model, self.layout.relation
        if not model.observations.series:
            return None
        root, points = lower_root(root[rows]), np.tile(centre[:, None], len(centre[rows]) + 1)
        points[rows, 1:] += _NUDGE * root
        fitted = model.relation.predict(self.values_at(points)[0].relation, model.observations.x)
        moves = np.nan_to_num(fitted[:, 1:] - fitted[:, :1], posinf=0.0, neginf=0.0)
        return serial_funnel(model, root, moves / model.scaling.scale, self.initial.typical_error)

    def log_density_given(self, prepared: Floats, hidden: Floats, first: int) -> Floats:
        values, log_prior, _ = self.unpacked(prepared)
        terms = self.model.likelihood.flag_terms(values)
        density = self._rows.log_likelihood(values, terms, hidden, first) + log_prior
        return np.where(density < np.inf, density + self.model.log_jacobian, -np.inf)

    def moved(
        self, prepared: Floats, hidden: Floats, turn: int, rng: np.random.Generator
    ) -> Walkers:
        (values, log_prior, _), points = self.unpacked(prepared), prepared[: self.layout.size]
        terms = self.model.likelihood.flag_terms(values)
        sums = self._rows.sweep(values, terms, hidden, rng) if self._judged else None
        density = self._rows.log_likelihood(values, terms, hidden, 0) + log_prior
        return Walkers(points, hidden, density + self.model.log_jacobian, sums)

    def switched(self, hidden: Floats, rng: np.random.Generator) -> Floats | None:
        if not (self._runs and self._judged):
            return None
        switched = hidden.copy()
        for chain, run in enumerate(rng.choice(len(self._runs), hidden.shape[1:])):
            switched[self._runs[run], chain] = 1 - hidden[self._runs[run], chain]
        return np.where(self._rows.room(switched) < 0, hidden, switched)

    def recentred(self, walkers: Walkers, rng: np.random.Generator) -> Floats:
        if walkers.tally is not None:
            shares = walkers.tally / len(walkers.log_density)
            self._chances = shares.clip(_LEAST_CHANCE / 10, 1 - _LEAST_CHANCE)
        return walkers.hidden

    def guessed(self, chains: int, rng: np.random.Generator) -> Floats:
        shape = len(self._chances), chains
        flags = 1.0 * (rng.random(shape) < self._chances[:, None])
        completed = rng.normal(self._means[:, None], self._sds[:, None], shape)
        return self._rows.hidden_of(flags, completed)

    def log_guess(self, hidden: Floats) -> Floats:
        if not self._judged:
            return np.zeros(hidden.shape[1])
        chances, flags = self._chances, hidden[: len(self._chances)]
        density = np.log(chances / (1 - chances)) @ flags + np.log1p(-chances).sum()
        density += self._rows.log_density_of_completion(hidden, self._means, self._sds)
        # A guess that breaks the majority rule has no weight.
        return np.where(self._rows.room(hidden) < 0, np.inf, density)
