"""A posterior with so many coefficients that they are hidden values, moved by gradients.

They are held as scores under a Gaussian approximation whose width follows the scatter. Hamiltonian
moves solve that Gaussian exactly, and need gradients only for the rest (Shahbaba et al. 2014).
Where the rest is slight, they need none.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.defaults.noise.candidate import Candidate
from inlier.defaults.search import inverse_root
from inlier.inference.hidden.base import HiddenPosterior
from inlier.inference.hidden.derivatives import (
    Derivatives,
    NoiseLevel,
    columns_of,
    difference_step,
    over_rows,
)
from inlier.inference.posterior import Posterior
from inlier.inference.starts import starts
from inlier.model.layout import Layout, Values
from inlier.model.model import Model
from inlier.sampling.conditional import ConditionalSample
from inlier.sampling.half_turn import half_turn
from inlier.sampling.hidden_target import Walkers
from inlier.sampling.modes import Ellipsoids
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, as_lanes, load, widened

_KICKS = (0, 2, 3, 4, 6, 8, 12, 16)  # in a move: the fewest that are accepted often enough
_NEWTON_STEPS = 8
_ACCEPTANCE, _LEAPFROG_KICKS = 0.8, 4
_RIVAL_VARIANCE = 0.4  # of the relation at a row, over the row's own; one other row gives 1
_BLOCK_FLOATS = 400_000  # of the design, which stay in cache between its two products
_NS_FOR_A_PRODUCT = 0.03  # of one entry of the design with one chain's score
_TURNS = 0.42, 0.58  # of π. After a half, a Gaussian has forgotten where it began.


class HeldCentres(NamedTuple):
    """A relation's kernel, from a product with the design that was made beforehand."""

    usual: Floats
    moves: Any  # (row, chain), of either precision
    widths: Floats  # lane table
    first_chain: int
    first_row: int

    @method
    def centre(self, row: int, at: int) -> Lanes:
        chain = (self.first_chain + at) % self.moves.shape[1]
        move = widened(load(self.moves, row - self.first_row, chain))
        return self.usual[row] + load(self.widths, 0, at) * move


def can_hide_coefficients(model: Model) -> bool:
    layout = model.layout
    plain = model.relation.linear and layout.is_plain_at(layout.relation)
    exact = not (model.observations.x_errors or model.predictors.parameters)
    return bool(plain and layout.relation.start and exact)


class CoefficientPosterior(HiddenPosterior):
    """Its points are the coordinates of the noise alone."""

    def __init__(self, model: Model, candidate: Candidate) -> None:
        super().__init__(model, candidate)
        relation, rows = model.relation, model.layout.relation
        whole = Posterior(model, self.initial.typical_error)
        found = starts(whole, self.initial)
        best = whole.log_density(found.centres.T).argmax()
        same = (found.centres[:, rows] == found.centres[best, rows]).all(axis=1)
        noise = slice(rows.start)
        self._starts = Ellipsoids(found.centres[same][:, noise], found.roots[same][:, noise, noise])
        self._x, self.loose = columns_of(model), rows.start
        self._prior, self._size = Layout((), relation.parameters), len(relation.names)
        self.layout = Layout([each for part in model.noise_parts for each in part.parameters])
        self._block = int(np.clip(_BLOCK_FLOATS // self._size, 512, 4096))
        self.cost -= self.rows * relation.cost
        self._approximate(found.centres[best, rows], found.roots[best, rows, rows])
        weights = self.initial.precisions[self.initial.precisions > 0]
        self._step, self._noise = difference_step(weights), NoiseLevel(model, self.initial)
        self._kicks, self._swaps = _KICKS[1], np.empty((self._size, 0))
        self.hold(np.zeros(2 * self._size + self.rows))

    def _approximate(self, centre: Floats, root: Floats) -> None:
        self._centre, self._root = centre[:, None], root
        self._log_volume = float(np.linalg.slogdet(root)[1])
        self._usual_centres, self._whitened = self._x @ centre, self._x @ root
        self._roughly_whitened = self._whitened.astype(np.float32)  # which is enough for a gradient
        # The prior, as a Gaussian along each coefficient.
        steps = np.linalg.norm(root, axis=1)
        points = self._centre + np.hstack([0 * self._centre, np.diag(steps), -np.diag(steps)])
        heights = self._prior.values_at(points)[1]
        up, down = (heights[1:] - heights[0]).reshape(2, -1)
        self._prior_slopes = ((up - down) / (2 * steps))[:, None]
        self._prior_precisions = np.maximum(-(up + down) / steps**2, 0.0)[:, None]

    def _hidden_of(self, scores: Floats) -> Floats:
        """The scores, then what they add to the coefficients, and to each row's centre."""
        hidden = np.empty((2 * self._size + self.rows, scores.shape[1]))
        hidden[: self._size], hidden[self._size : 2 * self._size] = scores, self._root @ scores

        # Single precision is ample for what moves a row by less than its noise.
        whitened: Any = self._roughly_whitened if self.precision.narrow else self._whitened
        factors = scores.astype(whitened.dtype)

        def fill(rows: Ints) -> None:
            block = slice(rows[0], rows[-1] + 1)
            hidden[2 * self._size :][block] = whitened[block] @ factors

        over_rows(fill, self.rows, self.threads, self._block)
        return hidden

    @property
    def move_cost(self) -> float:
        products = _NS_FOR_A_PRODUCT * self._whitened.size
        return (2 * self._kicks + 1) * products + (2 * self._kicks + 3) * self.cost

    def starts(self) -> Ellipsoids:
        return self._starts

    def derived(self, points: Floats, values: Values) -> list[Floats]:
        """The scores' widths."""
        return [self._noise.ratios(values) ** -0.5]

    def _values(self, prepared: Floats, offsets: Floats) -> tuple[Values, Floats, Floats]:
        values, log_prior, (widths,) = self.unpacked(prepared)
        values.relation[:] = self._centre + widths * offsets
        log_prior = log_prior + self._prior.values_at(values.relation)[1]
        return values, log_prior + self._log_volume + self._size * np.log(widths), widths

    def log_density_given(self, prepared: Floats, hidden: Floats, first: int) -> Floats:
        columns = np.arange(first, first + prepared.shape[1])
        offsets = hidden[self._size : 2 * self._size].take(columns, axis=1, mode="wrap")
        values, log_prior, widths = self._values(prepared, offsets)
        centres = HeldCentres(
            self._usual_centres, hidden[2 * self._size :], as_lanes(widths), first, 0
        )
        return self.model.log_density_of(values._replace(centres=centres), log_prior, self.threads)

    def _gradient(self, values: Values, widths: Floats, scores: Floats) -> Floats:
        """Of the log density, along the scores. An error in it only costs acceptances."""
        rough, in_lanes = scores.astype(np.float32), as_lanes(widths)

        def of(rows: Ints) -> Floats:
            x = self._roughly_whitened[rows[0] : rows[-1] + 1]
            centres = HeldCentres(self._usual_centres, x @ rough, in_lanes, 0, int(rows[0]))
            (slopes,) = self.model.likelihood.derivatives(
                values._replace(centres=centres), rows, self._step, 1
            )
            return np.asarray(x.T @ slopes.astype(np.float32))

        offsets = widths * (self._root @ scores)
        of_prior = self._root.T @ (self._prior_slopes - self._prior_precisions * offsets)
        total = sum(over_rows(of, self.rows, self.threads, self._block), of_prior)
        return np.asarray(widths * np.nan_to_num(total))

    def _along_trajectory(
        self, prepared: Floats, hidden: Floats, before: Floats, rng: np.random.Generator
    ) -> Walkers:
        """A Hamiltonian move, from where the log density is `before`."""
        (values, _, (widths,)), scores = self.unpacked(prepared), hidden[: self._size]
        momenta = rng.standard_normal(scores.shape)
        angles = math.pi * rng.uniform(*_TURNS, values.size) / self._kicks
        lost, cosine, sine = (momenta**2).sum(axis=0) / 2, np.cos(angles / 2), np.sin(angles / 2)
        # Far from Gaussian, as between two modes, a plain leapfrog does better.
        if not (pull := float(self._kicks < _LEAPFROG_KICKS)):
            cosine, sine = np.ones(values.size), angles / 2

        def drifted(scores: Floats, momenta: Floats) -> tuple[Floats, Floats]:
            return cosine * scores + sine * momenta, cosine * momenta - pull * sine * scores

        for _ in range(self._kicks):
            scores, momenta = drifted(scores, momenta)
            momenta += angles * (pull * scores + self._gradient(values, widths, scores))
            scores, momenta = drifted(scores, momenta)
        lost -= (momenta**2).sum(axis=0) / 2
        found = self._hidden_of(scores)
        after = self.log_density_given(prepared, found, 0)
        refused = ~(after - before + lost > -rng.standard_exponential(len(before)))
        found[:, refused], after[refused] = hidden[:, refused], before[refused]
        return Walkers(prepared[: self.layout.size], found, after)

    def _round_ellipse(
        self, prepared: Floats, hidden: Floats, before: Floats, rng: np.random.Generator
    ) -> Walkers:
        """A third of the way round the Gaussian's own orbit, in either direction.

        The three points sum to zero, so one product with the design serves both.
        """
        onward = self._hidden_of(rng.normal(0.0, math.sqrt(3), (self._size, len(before))))
        onward -= hidden
        onward *= 0.5
        backward = np.negative(onward)
        backward -= hidden
        heights = [before, *(self.log_density_given(prepared, e, 0) for e in (onward, backward))]
        guesses = [self.log_guess(each) for each in (hidden, onward, backward)]
        chosen = half_turn(np.subtract(heights, guesses), rng)
        np.copyto(onward, backward, where=chosen == 2)
        onward[:, chosen == 0] = hidden[:, chosen == 0]
        return Walkers(prepared[: self.layout.size], onward, np.choose(chosen, heights))

    def moved(
        self, prepared: Floats, hidden: Floats, turn: int, rng: np.random.Generator
    ) -> Walkers:
        move = self._along_trajectory if self._kicks else self._round_ellipse
        return move(prepared, hidden, self.log_density_given(prepared, hidden, 0), rng)

    def recentred(self, walkers: Walkers, rng: np.random.Generator) -> Floats:
        points, hidden = walkers.points, walkers.hidden
        for _ in range(_NEWTON_STEPS):  # a rough fit of many rows can be hundreds of sd off
            hidden, prepared = self._rescored(points, hidden), self.prepared(points)
            offset = hidden[: self._size].mean(axis=1, keepdims=True)
            if np.mean(offset**2) < 1:
                break
            trials = [
                hidden,
                *(self._hidden_of(hidden[: self._size] - s * offset) for s in (1, 0.3)),
            ]
            heights = [np.median(self.log_density_given(prepared, each, 0)) for each in trials]
            if not (best := int(np.argmax(heights))):
                break
            hidden = trials[best]
        fewest = _LEAPFROG_KICKS if self._swaps.size else self._kicks // 2 - 1
        for self._kicks in (each for each in _KICKS if each >= fewest):
            if np.mean(self.moved(prepared, hidden, 0, rng).hidden[0] != hidden[0]) > _ACCEPTANCE:
                break
        return hidden

    def _rescored(self, points: Floats, hidden: Floats) -> Floats:
        """The same coefficients, under a new approximation about these chains."""
        _, offsets, moves = np.split(hidden, [self._size, 2 * self._size])
        values, _, widths = self._values(self.prepared(points), offsets)
        centres = HeldCentres(self._usual_centres, moves, as_lanes(widths), 0, 0)
        values = values._replace(centres=centres)

        def states(rows: Ints) -> tuple[Floats, Floats]:
            centres = self._usual_centres[rows, None] + widths * moves[rows]
            return centres, np.full(values.size, 1 / values.size)

        pulls, weights, _ = found = Derivatives.at(
            self.model, values, self._step, self.threads, states
        )
        weighted, prior = self._x * np.sqrt(weights)[:, None], self._prior_precisions[:, 0]
        root = inverse_root(weighted.T @ weighted + np.diag(prior))
        pull = (pulls - weights * self._usual_centres) @ self._x + self._prior_slopes[:, 0]
        self._approximate(self._centre[:, 0] + root @ (root.T @ pull), root)
        self._noise.learn(values, found)
        self._swaps = self._rival_rows(values)
        if self._swaps.size:  # the way between two modes must not stretch with the scatter
            self._noise.ignore()
        scores = (
            np.linalg.solve(root, values.relation - self._centre) / self.derived(points, values)[0]
        )
        return self._hidden_of(np.asarray(scores))

    def _rival_rows(self, values: Values) -> Floats:
        """(score, row): steps that would fit each outlier which few other rows contradict."""
        model, rows = self.model, self.model.likelihood.all_rows
        chances = model.likelihood.responsibility_sums(values, rows)[:, 0] / values.size
        rows = np.flatnonzero(chances > 0.3)
        x, initial = self._whitened[rows], self.initial
        if not model.link.is_plain:  # whose rows give only a rough place for the relation
            return x.T[:, :0]
        variances, noise = np.vecdot(x, x), initial.sd[rows] ** 2 + initial.scatter_at(rows) ** 2
        misses = initial.y[rows] - initial.fitted[rows]  # the centre may lie between two modes
        rivals = (variances > _RIVAL_VARIANCE * noise) & (misses**2 > 9 * noise)
        return np.asarray(x.T * (misses / variances))[:, rivals]

    def switched(self, hidden: Floats, rng: np.random.Generator) -> Floats | None:
        """In a small category, either of two rows that disagree may be the outlier."""
        if not (count := self._swaps.shape[1]):
            return None
        chains = hidden.shape[1]
        steps = self._swaps[:, rng.choice(count, chains)] * rng.choice([-1.0, 1.0], chains)
        return self._hidden_of(hidden[: self._size] + steps)

    def guessed(self, chains: int, rng: np.random.Generator) -> Floats:
        return self._hidden_of(rng.standard_normal((self._size, chains)))

    def log_guess(self, hidden: Floats) -> Floats:
        squares = (hidden[: self._size] ** 2).sum(axis=0)
        return np.asarray(-(squares + self._size * math.log(2 * math.pi)) / 2)

    @property
    def kept_size(self) -> int:
        return self._size

    def kept_draws(self, draws: int) -> int:
        return draws

    def report_given(self, points: Floats, hidden: Floats) -> tuple[Floats, int]:
        return self.model.draws_of(
            self._values(self.prepared(points), self._root @ hidden)[0]
        ), len(hidden)

    def values_of(self, sample: ConditionalSample, kept: Ints) -> tuple[Values, Values]:
        values = self._values(self.prepared(sample.points), self._root @ sample.hidden)[0]
        return values, values
