"""Robust Gauss–Newton steps for all levels at once, in time that is linear in the rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # which imports its parts when they are first used

from inlier.arrays import Floats, Ints, Mask
from inlier.model.relations.curves.least_squares import inner_limits
from inlier.model.relations.curves.levels.expansion import SHARED, Expansion
from inlier.model.relations.curves.projection import Projection
from inlier.model.robust import spread_about

_LENGTHS = np.array([1.0, 0.4, 0.1, 0.015])  # of a step, which are all tried
_LONGEST = 1.5  # step, in the pull's widths
_LEAST_VARIANCE = 1e-24
_RIDGE = 1e-11
_APART = 3.5  # standard deviations, of a level from the others
PULL_AT_CENTRE = 1.5  # the precision there of Student's t on two degrees of freedom


@dataclass(frozen=True)
class LevelDescent:
    """Its *points* are (position, vector): the values, or for some their logarithms.

    A weak, heavy-tailed pull towards `centres` holds what the rows leave open. Losses are like χ².
    """

    projection: Projection  # of the levelled curve
    expansion: Expansion
    ascending: Ints  # (pair, 2) of positions
    logged: Mask  # for each position, as are the next four
    centres: Floats
    widths: Floats
    nudges: Floats
    firmness: Floats  # how many times narrower than its width the pull is
    variance: float = 1.0  # of a typical row

    def values(self, points: Floats) -> Floats:
        values = points.copy()
        values[self.logged] = np.exp(points[self.logged])
        return values

    def points(self, values: Floats) -> Floats:
        """Brought within the limits."""
        points = values.clip(*inner_limits(self.projection.limits)[:, :, None])
        points[self.logged] = np.log(np.abs(points[self.logged]))
        return points

    @cached_property
    def _limits(self) -> Floats:
        low, high = inner_limits(self.projection.limits)
        return self.points(np.column_stack([np.where(self.logged, low.clip(1e-300), low), high])).T

    @cached_property
    def codes(self) -> Ints:
        return self.expansion.split(self.projection.x)[1]

    @cached_property
    def _members(self) -> list[scipy.sparse.csr_array]:
        """(level, row) for each category."""
        rows = np.arange(len(self.projection))
        return [
            scipy.sparse.csr_array((np.ones(len(rows)), (codes, rows)), (len(levels), len(rows)))
            for codes, levels in zip(self.codes, self.expansion.levels, strict=True)
        ]

    def _by_level(self, category: int, array: Floats) -> Floats:
        """Sums over each level's rows, which are the first axis."""
        sums = self._members[category] @ array.reshape(len(array), -1)
        return np.asarray(sums.reshape(-1, *array.shape[1:]))

    # Judging

    def residuals(self, points: Floats) -> Floats:
        """(row, vector), in the units of a typical row. One that is not finite is infinite."""
        projection = self.projection
        misses = projection.y - projection.curve(self.values(points), projection.x)
        misses *= projection.inverse_sd / projection.scaling.scale
        return np.where(np.isfinite(misses), misses, np.inf).T

    def row_losses(self, residuals: Floats) -> Floats:
        tail, squares = self.projection.tail, residuals**2 / self.variance
        return (1 + 1 / tail) * np.log1p(tail * squares) if tail else squares

    def _weights(self, residuals: Floats, variance: float) -> Floats:
        tail = self.projection.tail
        return np.nan_to_num((1 + tail) / (variance + tail * residuals**2))

    def _pulls(self, points: Floats) -> tuple[Floats, Floats]:
        """The loss at each position, infinite if it is out of order, and its weight in a step."""
        firmness = self.firmness[:, None]
        excess = 1 + ((points - self.centres[:, None]) / self.widths[:, None] * firmness) ** 2 / 2
        losses, values = 3 * np.log(excess), self.values(points)
        first, second = self.ascending.T
        np.add.at(losses, first, np.where(values[first] < values[second], 0.0, np.inf))
        return losses, PULL_AT_CENTRE * firmness**2 / excess

    def level_losses(self, points: Floats, category: int) -> Floats:
        """(level, vector)"""
        own = self.expansion.block(self.expansion.indices(category))
        losses = self._by_level(category, self.row_losses(self.residuals(points)))
        return np.asarray(np.fmin(losses + self._pulls(points)[0][own].sum(axis=0), np.inf))

    def total_losses(self, points: Floats) -> Floats:
        losses = self.row_losses(self.residuals(points)).sum(axis=0)
        return np.asarray(np.fmin(losses + self._pulls(points)[0].sum(axis=0), np.inf))

    def variance_at(self, point: Floats, fitted: float) -> float:
        """The likeliest, allowing for so many values that were fitted."""
        residuals = self.residuals(point)
        squares = residuals[np.isfinite(residuals)] ** 2
        spare = max(len(squares) - fitted, len(squares) / 8, 1.0)
        variance = float(np.quantile(np.append(squares, 0.0), 0.75)) + _LEAST_VARIANCE
        for _ in range(12):
            shares = self._weights(np.sqrt(squares), variance) @ squares
            variance = float(variance * shares / spare) + _LEAST_VARIANCE
        return variance

    # Stepping

    def _linearised(self, points: Floats, indices: Ints) -> tuple[Floats, Floats]:
        """Residuals, and slopes (row, vector, index) for a width. Both are weighted."""
        size, count = points.shape
        moved = np.repeat(points[:, :, None], len(indices) + 1, axis=2)
        up = points + self.nudges[:, None] < self._limits[1, :, None]
        nudges = np.where(up, 1.0, -1.0) * self.nudges[:, None]
        for column, j in enumerate(indices, 1):
            moved[self.expansion.positions[j], :, column] += nudges[self.expansion.positions[j]]
        found = self.residuals(moved.reshape(size, -1)).reshape(-1, count, len(indices) + 1)
        own = self.expansion.positions_at(self.codes)[indices]
        steps = (nudges / self.widths[:, None])[own].transpose(1, 2, 0)
        roots = np.sqrt(self._weights(found[:, :, 0], self.variance))
        slopes = (found[:, :, :1] - found[:, :, 1:]) / steps * roots[:, :, None]
        residuals = found[:, :, 0] * roots
        return _tame(residuals), _tame(slopes)

    def _information(self, slopes: Floats, category: int) -> Floats:
        """(level, vector, index, index)"""
        information = self._by_level(category, slopes[..., None] * slopes[..., None, :])
        size = slopes.shape[-1]
        return information * (1 + _RIDGE * np.eye(size)) + _RIDGE * np.eye(size)

    def level_steps(self, points: Floats, category: int, indices: Ints) -> Floats:
        """(index, level, vector): for some of a category's indices, with all else held."""
        residuals, slopes = self._linearised(points, indices)
        own, pulls = self.expansion.block(indices), self._pulls(points)[1]
        offsets = (points - self.centres[:, None]) / self.widths[:, None]
        pull, pulled = (_tame(each[own]).transpose(1, 2, 0) for each in (pulls, pulls * offsets))
        information = self._information(slopes, category) + pull[..., None] * np.eye(len(indices))
        downhill = self._by_level(category, slopes * residuals[..., None]) - pulled
        steps = np.linalg.solve(information, downhill[..., None])[..., 0].transpose(2, 0, 1)
        return np.asarray(steps * self.widths[own][..., None])

    def moved(self, points: Floats, positions: Ints, steps: Floats) -> Floats:
        """A step that would pass a limit goes most of the way to it."""
        here, (low, high) = points[positions], self._limits[:, positions, None]
        moved = points.copy()
        moved[positions] = np.fmin(
            np.fmax(here + steps, low + 0.02 * (here - low)), high - 0.02 * (high - here)
        )
        return moved

    def levels_stepped(self, points: Floats, category: int) -> Floats:
        """Each level of each vector takes the length of its step that suits it, or none."""
        indices, count = self.expansion.indices(category), points.shape[1]
        own, steps = self.expansion.block(indices), self.level_steps(points, category, indices)
        curved = ~np.isin(own, self.projection.linear)[..., None]
        sizes = (np.abs(steps) / self.widths[own][..., None] * curved).max(axis=0)
        steps = steps / np.maximum(sizes / _LONGEST, 1.0)
        lengths = np.append(0.0, _LENGTHS).repeat(count)
        tiles = len(_LENGTHS) + 1
        tried = self.moved(np.tile(points, tiles), own, np.tile(steps, tiles) * lengths)
        best = self.level_losses(tried, category).reshape(-1, tiles, count).argmin(axis=1)
        stepped = points.copy()
        stepped[own] = np.take_along_axis(tried[own], (best * count + np.arange(count))[None], 2)
        return stepped

    def _joint(self, point: Floats, pulls: Floats) -> tuple[scipy.sparse.linalg.SuperLU, Floats]:
        """The factors of all positions' information, and the rows' gradient; both for a width."""
        indices = np.arange(len(self.expansion.own_names))
        residuals, slopes = self._linearised(point, indices)
        rows, columns = np.arange(len(residuals)), self.expansion.positions_at(self.codes).T
        entries = slopes.ravel(), (rows.repeat(len(indices)), columns.ravel())
        jacobian = scipy.sparse.csc_array(entries, (len(rows), len(point)))
        information = jacobian.T @ jacobian
        added = scipy.sparse.diags_array(pulls + _RIDGE * (1 + information.diagonal()))
        factors = scipy.sparse.linalg.splu(
            scipy.sparse.csc_array(information + added), "MMD_AT_PLUS_A", 0.0
        )
        return factors, np.asarray(jacobian.T @ residuals[:, 0])

    def jointly_stepped(self, point: Floats) -> Floats:
        """The levels settle after each length of the step, so that it follows a bent valley."""
        pulls = self._pulls(point)[1][:, 0]
        factors, downhill = self._joint(point, pulls)
        step = factors.solve(downhill - pulls * (point[:, 0] - self.centres) / self.widths)
        curved = np.setdiff1d(self._shared, self.projection.linear)
        step *= self.widths / max(np.abs(step[curved]).max(initial=0.0) / _LONGEST, 1.0)
        steps = step[:, None] * np.append(0.0, _LENGTHS)
        tried = self.moved(point.repeat(steps.shape[1], axis=1), np.arange(len(point)), steps)
        for category in range(len(self.expansion.categories)):
            # A level that the step has spoilt keeps its own values.
            own = self.expansion.block(self.expansion.indices(category))
            kept = tried.copy()
            kept[own] = point[own]
            spoilt = self.level_losses(kept, category) < self.level_losses(tried, category)
            tried[own] = np.where(spoilt, kept[own], tried[own])
            tried = self.levels_stepped(tried, category)
        return tried[:, [self.total_losses(tried).argmin()]]

    @property
    def _shared(self) -> Ints:
        return self.expansion.head.searchsorted(self.expansion.indices(SHARED))

    def level_doubts(self, point: Floats, *, pulled: bool) -> tuple[Floats, Floats, Floats]:
        """With all else held: each level's sd in widths, the share of its precision that the rows
        give, and each row's leverage."""
        pulls = self._pulls(point)[1][:, 0] * pulled
        variances, leverages = np.zeros(len(point)), np.zeros(len(self.projection))
        for category, codes in enumerate(self.codes):
            indices = self.expansion.indices(category)
            own, slopes = self.expansion.block(indices), self._linearised(point, indices)[1]
            information = self._information(slopes, category)[:, 0]
            inverse = np.linalg.inv(information + pulls[own].T[:, None] * np.eye(len(indices)))
            variances[own] = np.abs(np.einsum("ljj->jl", inverse))
            leverages += np.einsum("ni,nij,nj->n", slopes[:, 0], inverse[codes], slopes[:, 0])
        return np.sqrt(variances), (1 - pulls * variances).clip(1e-9), leverages.clip(0, 1)

    def errors(self, point: Floats) -> Floats:
        """In widths, from the rows alone. A level's takes the shared values as known."""
        errors, shared = self.level_doubts(point, pulled=False)[0], self._shared
        pulls = self._pulls(point)[1][:, 0]
        pulls[shared] = 0.0
        if len(shared):
            solved = self._joint(point, pulls)[0].solve(np.eye(len(point), shared.max() + 1))
            errors[shared] = np.sqrt(np.abs(solved[shared, shared]))
        return errors

    def value_widths(self, point: Floats) -> Floats:
        """The change in each value that is one width."""
        return np.asarray(self.widths * np.where(self.logged, self.values(point)[:, 0], 1.0))


def standing_apart(effects: Floats, noise: float) -> Mask:
    """Which are far beyond both the others' spread and the `noise` of a level's own estimate."""
    return np.asarray(np.abs(effects) > _APART * max(spread_about(effects, 0.0), noise))


def _tame(array: Floats) -> Floats:
    """Zero in place of what is not finite, or could not be squared."""
    return np.where(np.abs(array) < 1e100, array, 0.0)
