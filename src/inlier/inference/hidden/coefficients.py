"""A posterior with so many coefficients that they are hidden values, moved by gradients.

They are held as scores under a Gaussian approximation whose width follows the scatter. Hamiltonian
moves solve that Gaussian exactly, and need gradients only for the rest (Shahbaba et al. 2014).
"""

from __future__ import annotations

import math

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.defaults.noise.weighing import Candidate
from inlier.defaults.search import inverse_root
from inlier.inference.hidden.base import (
    Derivatives,
    HiddenPosterior,
    NoiseLevel,
    columns_of,
    difference_step,
    over_rows,
)
from inlier.inference.posterior import Posterior
from inlier.inference.starts import starts
from inlier.model.layout import Layout, Values
from inlier.model.model import Model
from inlier.sampling.conditional import ConditionalSample, Walkers
from inlier.sampling.modes import Ellipsoids

_KICKS = (1, 2, 3, 4, 6, 8, 12, 16)  # in a move: the fewest that are accepted often enough
_ACCEPTANCE = 0.72
_TURNS = 0.42, 0.58  # of π. After a half, a Gaussian has forgotten where it began.


def can_hide_coefficients(model: Model) -> bool:
    layout = model.layout
    plain = model.relation.linear and layout.is_plain_at(layout.relation)
    return bool(plain and layout.relation.start and not model.observations.x_errors)


class CoefficientPosterior(HiddenPosterior):
    """Its points are the coordinates of the noise alone."""

    def __init__(self, model: Model, candidate: Candidate) -> None:
        super().__init__(model, candidate)
        relation, rows = model.relation, model.layout.relation
        found = starts(Posterior(model, self.initial.typical_error), self.initial)
        best = model.log_density(found.centres.T).argmax()
        same = (found.centres[:, rows] == found.centres[best, rows]).all(axis=1)
        noise = slice(rows.start)
        self._starts = Ellipsoids(found.centres[same][:, noise], found.roots[same][:, noise, noise])
        self._x, self.loose = columns_of(model), rows.start
        self._prior = Layout((), relation.parameters)
        self._approximate(found.centres[best, rows], found.roots[best, rows, rows])
        weights = self.initial.precisions[self.initial.precisions > 0]
        self._step, self._noise = difference_step(weights), NoiseLevel(model, self.initial)
        self._kicks = _KICKS[3]
        self.hold(np.zeros(len(self._centre)))

    def _approximate(self, centre: Floats, root: Floats) -> None:
        self._centre, self._root = centre[:, None], root
        self._log_volume = float(np.linalg.slogdet(root)[1])
        # The prior, as a Gaussian along each coefficient.
        steps = np.linalg.norm(root, axis=1)
        points = self._centre + np.hstack([0 * self._centre, np.diag(steps), -np.diag(steps)])
        heights = self._prior.values_at(points)[1]
        up, down = (heights[1:] - heights[0]).reshape(2, -1)
        self._prior_slopes = ((up - down) / (2 * steps))[:, None]
        self._prior_precisions = np.maximum(-(up + down) / steps**2, 0.0)[:, None]

    def starts(self) -> Ellipsoids:
        return self._starts

    def values_at(self, points: Floats) -> tuple[Values, Floats]:
        """With the coefficients at their centre."""
        centres = np.broadcast_to(self._centre, (len(self._centre), points.shape[1]))
        return self.model.layout.values_at(np.vstack([points, centres]))

    def _widths(self, values: Values) -> Floats:
        return self._noise.ratios(values) ** -0.5

    def _values(self, points: Floats, offsets: Floats) -> tuple[Values, Floats]:
        """`offsets` are the root times the scores."""
        widths = self._widths(self.values_at(points)[0])
        coordinates = np.vstack([points, self._centre + widths * offsets])
        values, log_prior = self.model.layout.values_at(coordinates)
        return values, log_prior + self._log_volume + len(offsets) * np.log(widths)

    def log_density_given(self, points: Floats, hidden: Floats, first: int) -> Floats:
        columns = np.arange(first, first + points.shape[1])
        offsets = (self._root @ hidden).take(columns, axis=1, mode="wrap")
        return self.model.log_density_of(*self._values(points, offsets), self.threads)

    def _gradient(self, values: Values) -> Floats:
        """Of the log density, along the coefficients. An error in it only costs acceptances."""

        def of(rows: Ints) -> Floats:
            (slopes,) = self.model.likelihood.derivatives(values, rows, self._step, 1)
            return np.asarray(self._x[rows[0] : rows[-1] + 1].T @ slopes)

        of_prior = self._prior_slopes - self._prior_precisions * (values.relation - self._centre)
        return np.asarray(np.nan_to_num(sum(over_rows(of, self.rows, self.threads), of_prior)))

    def _trajectory(
        self, points: Floats, scores: Floats, kicks: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """Where it ends, the log density there, and the kinetic energy that was lost."""
        values = self.values_at(points)[0]
        widths, momenta = self._widths(values), rng.standard_normal(scores.shape)
        angles = math.pi * rng.uniform(*_TURNS, values.size) / kicks
        lost, (cosine, sine) = (
            (momenta**2).sum(axis=0) / 2,
            (np.cos(angles / 2), np.sin(angles / 2)),
        )
        for _ in range(kicks):
            scores, momenta = cosine * scores + sine * momenta, cosine * momenta - sine * scores
            values.relation[:] = self._centre + widths * (self._root @ scores)
            momenta += angles * (scores + widths * (self._root.T @ self._gradient(values)))
            scores, momenta = cosine * scores + sine * momenta, cosine * momenta - sine * scores
        lost -= (momenta**2).sum(axis=0) / 2
        return scores, self.log_density_given(points, scores, 0), lost

    def moved(self, points: Floats, hidden: Floats, rng: np.random.Generator) -> Walkers:
        before = self.log_density_given(points, hidden, 0)
        scores, after, lost = self._trajectory(points, hidden, self._kicks, rng)
        accepted = after - before + lost > -rng.standard_exponential(len(before))
        return Walkers(
            points, np.where(accepted, scores, hidden), np.where(accepted, after, before)
        )

    def recentred(self, walkers: Walkers) -> Floats:
        points = walkers.points
        values = self._values(points, self._root @ walkers.hidden)[0]
        pulls, weights, _ = found = Derivatives.at(
            self.model,
            values,
            self._step,
            self.threads,
            lambda rows: (self._x[rows] @ values.relation, 1.0),
        )
        mean = values.relation.mean(axis=1)
        slopes = pulls - weights * (self._x @ mean)
        root = inverse_root((self._x.T * weights) @ self._x + np.diag(self._prior_precisions[:, 0]))
        of_prior = self._prior_slopes - self._prior_precisions * (mean[:, None] - self._centre)
        self._approximate(mean + root @ (root.T @ (slopes @ self._x + of_prior[:, 0])), root)
        self._noise.learn(values, found)
        hidden = np.linalg.solve(root, values.relation - self._centre) / self._widths(values)
        before, rng = self.log_density_given(points, hidden, 0), np.random.default_rng(self._kicks)
        for kicks in _KICKS[max(_KICKS.index(self._kicks) - 2, 0) :]:
            self._kicks, (_, after, lost) = kicks, self._trajectory(points, hidden, kicks, rng)
            if np.nan_to_num(np.exp(np.minimum(after - before + lost, 0.0))).mean() > _ACCEPTANCE:
                break
        return np.asarray(hidden)

    def guessed(self, chains: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal((len(self._centre), chains))

    def log_guess(self, hidden: Floats) -> Floats:
        return np.asarray(-((hidden**2).sum(axis=0) + len(hidden) * math.log(2 * math.pi)) / 2)

    def kept_draws(self, draws: int) -> int:
        return draws

    def report_given(self, points: Floats, hidden: Floats) -> tuple[Floats, int]:
        return self.model.draws_of(self._values(points, self._root @ hidden)[0]), len(hidden)

    def values_of(self, sample: ConditionalSample, kept: Ints) -> tuple[Values, Values]:
        values = self._values(sample.points, self._root @ sample.hidden)[0]
        return values, values
