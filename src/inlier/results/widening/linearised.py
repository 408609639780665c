"""A fit as weighted least squares on its good rows, near its likeliest solution."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints, Mask, evenly, finite
from inlier.model.constants import MAX_WEIGHT_RATIO
from inlier.model.layout import Layout
from inlier.model.relations.base import LinearPart, back_substituted
from inlier.model.robust import median
from inlier.results.outliers import OUTLIER
from inlier.results.residuals import (
    is_indirect,
    measurement_variance,
    score_residuals,
    standardised_residuals,
)
from inlier.results.result import Result
from inlier.results.widening.stand_ins import stand_ins

_PROBABLE_OUTLIER = 0.7
_LEAST_SHARPNESS = 0.3  # of a row among limits, beside a measured one
_STEP = 1e-3  # of a curve's difference quotient, in its posterior's widths
_LEAST_LENGTH = 1e-7
_LEAST_FELT = 1.2  # a level's posterior width, over that which its rows' slopes alone would give
_GAUSS_NEWTON_STEPS = 4
_DRAWS_FOR_A_CENTRE = 512
_DRAWS_TO_TEST, _ROWS_TO_TEST = 64, 100


class Centring(Enum):
    """Where the estimate comes from."""

    POSTERIOR = auto()
    WEIGHTED = auto()  # least squares, with a bound on the weights
    ORDINARY = auto()  # least squares, with all rows alike


class DoubtfulRows(NamedTuple):
    chances: Floats  # that each is good
    pulls: Floats  # (k, row): what it would then add to the score

    def scores(self, rng: np.random.Generator, count: int) -> Floats:
        """(k, draw). A row counts in its share of the draws, by a Bayesian bootstrap's weight."""
        scores = np.zeros((len(self.pulls), count))
        for chance, pull in zip(self.chances, self.pulls.T, strict=True):
            some = rng.choice(count, round(chance * count), replace=False, shuffle=False)
            scores[:, some] += pull[:, None] * rng.standard_exponential(len(some))
        return scores


@dataclass(frozen=True)
class Linearised:
    rows: Ints  # that are probably good
    basis: Floats  # (row, k): orthonormal columns that span the weighted Jacobian
    residuals: Floats  # weighted, and clear of the basis
    response: Floats  # (parameter, k): how the estimate moves with the score along each column
    layout: Layout  # of the relation; its coordinates keep a moved draw within its bounds
    coordinates: Floats  # of the draws, or (parameter, 1) if they are to be made afresh
    recentred: bool
    stated: Floats  # the share of each row's variance that error bars account for
    columns: Floats  # (k, parameter): the Jacobian in the basis, each column on a scale of its own
    sds: Floats  # of the rows, as they are weighted
    modelled: Floats  # the model's variance of each weighted residual, with a mean of one
    doubtful: DoubtfulRows | None  # that least squares has left out, though they are not flagged
    least_variance: Floats | None  # of the score: the posterior's, where stand-ins look too sure

    @staticmethod
    def of(result: Result, centring: Centring) -> Linearised | None:
        """Rows that need a likelihood to be read leave it centred on the posterior."""
        observations, relation = result.observations, result.model.relation
        p_outlier, indirect, standing = result.record.p_outlier, is_indirect(observations), None
        if indirect and not result.model.distribution.symmetric:
            standing = stand_ins(result, p_outlier < _PROBABLE_OUTLIER)
            indirect = standing is None
        x, y = standing or (observations.x, observations.response.y)
        recentred = centring is not Centring.POSTERIOR and not indirect
        # Beside heaps a symmetric law is too short in the tails, and doubts many good rows.
        lenient = recentred and result.model.distribution.symmetric
        cut = OUTLIER if lenient else _PROBABLE_OUTLIER
        rows = np.flatnonzero(p_outlier < cut)
        z, sd = standardised_residuals(result)
        left_out = np.flatnonzero((p_outlier >= cut) & (p_outlier < OUTLIER))
        their_sd = sd[left_out]
        stated = np.fmin(measurement_variance(result) * (result.model.scaling.scale / sd) ** 2, 1.0)
        if indirect:
            scored, width = score_residuals(result, rows, sd)
            telling = np.isfinite(width) & (
                _LEAST_SHARPNESS * width < np.maximum(sd[rows], median(sd))
            )
            rows, z, sd = rows[telling], scored[telling], width[telling]
        else:
            z, sd = z[rows], sd[rows]
        if len(rows) <= len(relation.names):
            return None
        modelled = sd
        if recentred:
            usual, even = float(median(sd)), centring is Centring.ORDINARY
            bounds = (usual, usual) if even else (usual / MAX_WEIGHT_RATIO**0.5, np.inf)
            sd, their_sd = sd.clip(*bounds), their_sd.clip(*bounds)

        layout = Layout((), relation.parameters)
        draws = layout.coordinates_of(result.values.relation)
        own = draws[:, np.flatnonzero(result.record.solution == 0)[:_DRAWS_FOR_A_CENTRE]]
        centre = own.mean(axis=1) if relation.linear else _central(own)
        steps = np.diag(own.std(axis=1) * (1.0 if layout.is_plain else _STEP))
        loose = _open_levels(result)
        for _ in range(_GAUSS_NEWTON_STEPS if recentred and not relation.linear else 1):
            points = centre[:, None] + np.concatenate([0 * steps[:, :1], steps, -steps], axis=1)
            values, log_prior = layout.values_at(points)
            at = values.relation[:, : len(steps) + 1]
            everywhere = relation.predict(at, x)
            curves = everywhere[rows]
            jacobian = (curves[:, 1:] - curves[:, :1]) / sd[:, None]
            for level in loose:  # a straight step would carry it past the limit that its rows set
                jacobian[:, level] *= np.linalg.norm(jacobian[:, level]) > _LEAST_FELT * _STEP
            if not (np.isfinite(jacobian).all() and jacobian.any()):
                return None
            basis, lengths, axes = np.linalg.svd(jacobian, full_matrices=False)
            # A level may have lost all of its rows.
            felt = np.count_nonzero(lengths > _LEAST_LENGTH * lengths[0])
            basis, lengths, axes = basis[:, :felt], lengths[:felt], axes[:felt]
            up, down = log_prior[1:].reshape(2, -1)
            # Where the prior or a bound holds a parameter, the rows cannot move it.
            held = np.fmin(np.fmax(2 * log_prior[0] - up - down, 0.0), 1e300)
            held += 1e-2 * (1.0 if layout.is_plain else _STEP) ** 2 * (not relation.linear)
            pull = axes.T * lengths
            response = steps @ np.linalg.lstsq(pull @ pull.T + np.diag(held), pull, 1e-15)[0]
            if recentred:
                z = (y[rows] - curves[:, 0]) / sd
                centre = centre + response @ (basis.T @ z)
        recentred &= felt == len(steps)
        doubtful = None
        if recentred and len(left_out):
            theirs = everywhere[left_out] / their_sd[:, None]
            along = axes @ (theirs[:, 1:] - theirs[:, :1]).T / lengths[:, None]
            misses = y[left_out] / their_sd - theirs[:, 0] - z @ basis @ along
            pulls = along * misses / (1 + (along**2).sum(axis=0))
            doubtful = DoubtfulRows(1 - p_outlier[left_out], finite(pulls))
        # The far end of a long tail is always a little in doubt, and yet counts in its mean.
        residuals = z if recentred else z * np.sqrt(1 - p_outlier[rows])
        residuals -= basis @ (basis.T @ residuals)
        coordinates = centre[:, None] if recentred else draws
        ratios = (modelled / sd) ** 2
        return Linearised(
            rows,
            basis,
            residuals,
            response,
            layout,
            coordinates,
            recentred,
            stated[rows],
            pull.T,
            sd,
            ratios * (len(ratios) / ratios.sum()),
            doubtful,
            np.atleast_2d(np.cov(np.linalg.lstsq(response, own)[0]))
            if standing and recentred
            else None,
        )

    @property
    def spare_rows(self) -> int:
        return len(self.rows) - int(self.basis.shape[1])

    @cached_property
    def model_variance(self) -> float:
        """Of the score along each column, as the draws already have it."""
        found = float(self.residuals @ self.residuals) / self.spare_rows
        return found if self.recentred else max(found, 1.0)

    def moved(self, scores: Floats) -> Floats:
        """The relation's values (parameter, draw), given what each draw adds to the score."""
        return self.layout.values_at(self.coordinates + self.response @ scores)[0].relation

    def overshoots(self, result: Result, moved: Floats, scores: Floats) -> Mask:
        """The draws whose curve has moved far more than their scores ask, as off a bent ridge."""
        some = evenly(min(_ROWS_TO_TEST, len(self.rows)), len(self.rows))
        x, relation = result.observations.x[self.rows[some]], result.model.relation
        start = self.layout.values_at(self.coordinates)[0].relation
        changes = (relation.predict(moved, x) - relation.predict(start, x)) / self.sds[some, None]
        distances = np.sqrt(len(self.rows) * np.mean(changes**2, axis=0))
        return np.asarray(~(distances < 2 * np.linalg.norm(scores, axis=0) + 1))

    def along_ridges(self, moved: Floats, scores: Floats, part: LinearPart) -> Floats:
        """`moved`, with the linear parameters following the others where a straight step would not.

        The amplitudes of a sine and a cosine, for one, go round a circle as the period changes.
        """
        start = self.layout.values_at(np.broadcast_to(self.coordinates, moved.shape))[0].relation
        directions, triangle = np.linalg.qr(self.columns[:, part.positions])
        if len(triangle) < len(part.positions):
            return moved
        added = np.sign(triangle.diagonal())[:, None] * directions.T @ scores

        def offsets(values: Floats) -> Floats:
            solved, root = part.solve(values)
            return np.asarray(np.einsum("ijs,js->is", root, values[part.positions] - solved))

        few = slice(_DRAWS_TO_TEST)
        if np.mean((offsets(moved[:, few]) - offsets(start[:, few]) - added[:, few]) ** 2) < 1:
            return moved
        solved, root = part.solve(moved)
        bent = moved.copy()
        bent[part.positions] = solved + back_substituted(root, offsets(start) + added)
        return bent


def _open_levels(result: Result) -> list[int]:
    """The positions of the levels' values that the data do not bound."""
    relation = result.model.relation
    if not relation.level_blocks:
        return []
    ends = relation.open_ends(result.relation_draws(solution=0), result.observations)
    loose = {name for name, below, above in ends if below or above}
    positions = (
        each for block in relation.level_blocks for each in block.positions.ravel().tolist()
    )
    return [position for position in positions if relation.names[position] in loose]


def _central(draws: Floats) -> Floats:
    """A draw near the middle. On a bent ridge, the mean of the draws fits nothing."""
    offsets = np.abs(draws - median(draws.T)[:, None])
    return draws[:, (offsets / (median(offsets.T)[:, None] + 1e-300)).sum(axis=0).argmin()]
