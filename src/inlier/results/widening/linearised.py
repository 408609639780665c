"""A fit as weighted least squares on its good rows, near its likeliest solution."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints, Mask, evenly, finite
from inlier.model.layout import Layout
from inlier.model.relations.base import LinearPart, back_substituted
from inlier.model.robust import median
from inlier.results.residuals import (
    is_indirect,
)
from inlier.results.result import Result
from inlier.results.widening.good_rows import GoodRows

_STEP = 1e-3  # of a curve's difference quotient, in its posterior's widths
_LEAST_LENGTH = 1e-7
_LEAST_FELT = 1.2  # a level's posterior width, over that which its rows' slopes alone would give
_DRAWS_FOR_A_CENTRE = 512
_DRAWS_TO_TEST, _ROWS_TO_TEST = 64, 100


class _Tangent(NamedTuple):
    """The relation near one point, in steps of its coordinates."""

    curves: Floats  # (row, 1 + parameter) at every row: at the point, and one step along each
    basis: Floats  # with the next two, the singular value decomposition of the weighted Jacobian
    lengths: Floats
    axes: Floats
    response: Floats


class DoubtfulRows(NamedTuple):
    chances: Floats  # that each is good
    pulls: Floats  # (k, row): what it would then add to the score

    @staticmethod
    def of(good: GoodRows, tangent: _Tangent, z: Floats, p_outlier: Floats) -> DoubtfulRows:
        """`z` are the good rows' residuals about the tangent's point."""
        rows, sd = good.left_out, good.sd[good.left_out]
        curves = tangent.curves[rows] / sd[:, None]
        along = tangent.axes @ (curves[:, 1:] - curves[:, :1]).T / tangent.lengths[:, None]
        misses = good.y[rows] / sd - curves[:, 0] - z @ tangent.basis @ along
        pulls = along * misses / (1 + (along**2).sum(axis=0))
        return DoubtfulRows(1 - p_outlier[rows], finite(pulls))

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
    def of(result: Result, good: GoodRows, refitted: Result | None) -> Linearised | None:
        """A curve is recentred only by the draws of a `refitted` one."""
        relation, source = result.model.relation, refitted or result
        rows, p_outlier = good.rows, result.record.p_outlier
        layout, z, sd = Layout((), relation.parameters), good.z[rows], good.sd[rows]
        draws = layout.coordinates_of(source.values.relation)
        own = draws[:, np.flatnonzero(source.record.solution == 0)[:_DRAWS_FOR_A_CENTRE]]
        centre, widths = own.mean(axis=1) if relation.linear else _central(own), own.std(axis=1)
        if (tangent := _tangent(result, good, layout, centre, widths)) is None:
            return None
        if good.recentred:
            z = (good.y[rows] - tangent.curves[rows, 0]) / sd
            centre = centre + tangent.response @ (tangent.basis.T @ z)
        afresh = good.recentred and relation.linear and len(tangent.lengths) == len(centre)
        recentred = afresh or refitted is not None
        doubtful = least_variance = None
        if recentred and len(good.left_out):
            doubtful = DoubtfulRows.of(good, tangent, z, p_outlier)
        if afresh and is_indirect(result.observations):
            least_variance = np.atleast_2d(np.cov(np.linalg.lstsq(tangent.response, own)[0]))
        # The far end of a long tail is always a little in doubt, and yet counts in its mean.
        residuals = z if recentred else z * np.sqrt(1 - p_outlier[rows])
        ratios = (good.modelled_sd[rows] / sd) ** 2
        return Linearised(
            rows=rows,
            basis=tangent.basis,
            residuals=residuals - tangent.basis @ (tangent.basis.T @ residuals),
            response=tangent.response,
            layout=layout,
            coordinates=centre[:, None] if afresh else draws,
            recentred=recentred,
            stated=good.stated[rows],
            columns=tangent.lengths[:, None] * tangent.axes,
            sds=sd,
            modelled=ratios * (len(ratios) / ratios.sum()),
            doubtful=doubtful,
            least_variance=least_variance,
        )

    @property
    def afresh(self) -> bool:
        return bool(self.coordinates.shape[1] == 1)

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


def _tangent(
    result: Result, good: GoodRows, layout: Layout, centre: Floats, widths: Floats
) -> _Tangent | None:
    """`widths` are the posterior's. None if the relation cannot be differentiated there."""
    relation, share = result.model.relation, 1.0 if layout.is_plain else _STEP
    steps = np.diag(widths * share)
    points = centre[:, None] + np.concatenate([0 * steps[:, :1], steps, -steps], axis=1)
    values, log_prior = layout.values_at(points)
    curves = relation.predict(values.relation[:, : len(steps) + 1], good.x)
    jacobian = (curves[good.rows, 1:] - curves[good.rows, :1]) / good.sd[good.rows, None]
    # A straight step would carry an open level past the limit that its rows set.
    for level in _open_levels(result):
        jacobian[:, level] *= np.linalg.norm(jacobian[:, level]) > _LEAST_FELT * _STEP
    if not (np.isfinite(jacobian).all() and jacobian.any()):
        return None
    basis, lengths, axes = np.linalg.svd(jacobian, full_matrices=False)
    felt = np.count_nonzero(lengths > _LEAST_LENGTH * lengths[0])  # a level may have lost its rows
    basis, lengths, axes = basis[:, :felt], lengths[:felt], axes[:felt]
    up, down = log_prior[1:].reshape(2, -1)
    # Where the prior or a bound holds a parameter, the rows cannot move it.
    held = np.fmin(np.fmax(2 * log_prior[0] - up - down, 0.0), 1e300)
    held += 1e-2 * share**2 * (not relation.linear)
    pull = axes.T * lengths
    response = steps @ np.linalg.lstsq(pull @ pull.T + np.diag(held), pull, 1e-15)[0]
    return _Tangent(curves, basis, lengths, axes, response)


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
