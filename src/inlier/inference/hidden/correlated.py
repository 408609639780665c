"""Good rows that are jointly Gaussian, given which rows are outliers.

Hidden values are lane tables whose first rows are the flags.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.inference.hidden.derivatives import columns_of
from inlier.inference.hidden.flag_kernels import (
    FlagJudge,
    SerialRows,
    filter_series,
    sweep_covariance,
    sweep_series,
)
from inlier.model.flag_terms import FlagTerms
from inlier.model.layout import Values
from inlier.model.model import Model
from inlier.model.robust import median_filter, spread_about
from inlier.simd import WIDTH
from inlier.simd.lanes import as_lanes, lane_table

_NOTHING = np.empty((0, 0))
_SWEEPS_TO_FORGET = 3
# A row stands out if it is so many usual steps from the median of so many rows about it.
_STANDS_OUT, _NEIGHBOURS = 3.0, 11


class CorrelatedRows(ABC):
    cost: float  # rough nanoseconds for a density

    def __init__(self, model: Model) -> None:
        self.model, self.size = model, len(model.observations)
        self.y = model.scaling.from_data(model.observations.response.y)
        counted = model.likelihood.counted
        self.counted = counted if len(counted) else np.zeros(self.size)

    @staticmethod
    def of(model: Model) -> CorrelatedRows:
        return _Series(model) if model.observations.series else _KnownCovariance(model)

    def hidden_of(self, flags: Floats, completed: Floats) -> Floats:
        """`completed` (row, chain) is where the flagged rows would be if they were good."""
        return flags

    def log_density_of_completion(self, hidden: Floats, means: Floats, sds: Floats) -> Floats:
        """If that was drawn from these Normals."""
        return np.zeros(hidden.shape[1])

    def suspects(self, residuals: Floats) -> tuple[Mask, list[Ints]]:
        """Rows that stand out from their neighbours, and the runs of several among them."""
        return np.zeros(self.size, dtype=bool), []

    def room(self, hidden: Floats) -> Floats:
        """How many more rows the majority rule lets each chain flag."""
        return np.asarray(
            self.model.contamination.max_clear_outliers - self.counted @ hidden[: self.size]
        )

    @abstractmethod
    def log_likelihood(
        self, values: Values, terms: FlagTerms, hidden: Floats, first: int
    ) -> Floats:
        """Vectors take the columns of `hidden` in turn, from `first`."""

    def sweep(
        self,
        values: Values,
        terms: FlagTerms,
        hidden: Floats,
        rng: np.random.Generator,
        pointwise: Floats = _NOTHING,
    ) -> Floats:
        """Draw each flag anew. Gives each row's probability, summed over the chains."""
        flags, sums = hidden[: self.size], np.zeros(self.size)
        room = as_lanes(self.room(hidden))
        judge = FlagJudge(
            terms, flags, rng.random(flags.shape), self.counted, room, sums, pointwise
        )
        self._sweep(values, judge, hidden, rng)
        return sums

    @abstractmethod
    def _sweep(
        self, values: Values, judge: FlagJudge, hidden: Floats, rng: np.random.Generator
    ) -> None: ...

    def pointwise(self, values: Values, flagged: Mask) -> tuple[Floats, Floats]:
        """(row, vector) twice: each row's log density given the others, and its responsibility.

        Flags are not kept with the draws, so a few sweeps from `flagged` draw them again.
        """
        count, rng = values.size, np.random.default_rng([self.model.spec.seed, 6])
        values = values.take(np.arange(-(-count // WIDTH) * WIDTH) % count)
        terms, out = self.model.likelihood.flag_terms(values), lane_table(2 * self.size, count)
        flags = np.repeat(flagged[:, None].astype(float), values.size, axis=1)
        hidden = self.hidden_of(flags, terms.centres[:, : values.size])
        for _ in range(_SWEEPS_TO_FORGET if self.model.contamination.has_outliers else 1):
            self.sweep(values, terms, hidden, rng, out)
        log_jacobians = self.model.likelihood.log_jacobians[:, None]
        return out[: self.size, :count] + log_jacobians, out[self.size :, :count]


class _Series(CorrelatedRows):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        assert model.observations.series is not None
        self._series, self.cost = model.observations.series, model.likelihood.cost + 2.0 * self.size

    def suspects(self, residuals: Floats) -> tuple[Mask, list[Ints]]:
        order = self._series.order
        misses = residuals[order] - median_filter(residuals[order], _NEIGHBOURS, "reflect")
        far = np.abs(misses) > _STANDS_OUT * spread_about(np.diff(residuals[order]), 0.0)
        edges = np.flatnonzero(np.diff(far, prepend=False, append=False)).reshape(-1, 2)
        runs = [order[first:last] for first, last in edges.tolist() if last - first > 1]
        return far[order.argsort()], runs

    def _rows(self, values: Values) -> SerialRows:
        dependence = self.model.dependence
        variance = dependence.shared_variance(values)
        assert variance is not None
        table = as_lanes(variance, dependence.decay_rate(values))
        return SerialRows(self.y, self._series.order, self._series.gaps, table)

    def log_likelihood(
        self, values: Values, terms: FlagTerms, hidden: Floats, first: int
    ) -> Floats:
        out = lane_table(1, values.size)
        filter_series(self._rows(values), terms, hidden, first, values.size, out)
        return out[0, : values.size]

    def _sweep(
        self, values: Values, judge: FlagJudge, hidden: Floats, rng: np.random.Generator
    ) -> None:
        sweep_series(self._rows(values), judge, lane_table(3 * self.size, WIDTH, zeroed=False))


class _KnownCovariance(CorrelatedRows):
    """An outlier has a second, hidden value, so that one diagonal form serves any flags.

    After the flags come the completed y, and then the same along the covariance's axes.
    """

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        covariance, scale = model.observations.covariance, model.scaling.scale
        assert covariance is not None
        if model.scatter.adds_variance:
            variances, self._axes = covariance.axes
            self._variances, self._log_units = variances / scale**2, 0.0
        else:
            (self._variances, axes), sd = (
                covariance.correlation_axes,
                model.observations.response.sd,
            )
            self._axes, self._log_units = axes * (scale / sd)[:, None], np.log(sd / scale).sum()
        self._first_row = model.observations.covariates.take(slice(1))
        relation = model.relation
        self._along_axes = self._axes.T @ columns_of(model) if relation.linear else None
        self.cost = model.likelihood.cost + self.size * (
            8 + 0.03 * self.size * (not relation.linear)
        )

    @cached_property
    def _squared_axes(self) -> Floats:
        return self._axes**2

    def hidden_of(self, flags: Floats, completed: Floats) -> Floats:
        completed = np.where(flags > 0, completed, self.y[:, None])
        return np.vstack([flags, completed, self._axes.T @ completed])

    def log_density_of_completion(self, hidden: Floats, means: Floats, sds: Floats) -> Floats:
        flags, completed, _ = np.split(hidden, 3)
        z = np.where(flags > 0, completed - means[:, None], 0.0) / sds[:, None]
        return np.asarray(-np.log(sds * math.sqrt(2 * math.pi)) @ flags - (z * z).sum(axis=0) / 2)

    def _diagonal_form(self, values: Values, terms: FlagTerms) -> tuple[Floats, Floats]:
        """(axis, vector) twice: the relation along the axes, and the variance."""
        added, inflation = self.model.scatter.variances(
            values, self._first_row, self.model.relation, np.zeros((1, 1))
        )
        variances = self._variances[:, None] * inflation + (added + np.zeros(values.size))
        if self._along_axes is None:
            return self._axes.T @ terms.centres[:, : values.size], variances
        return self._along_axes @ values.relation, variances

    def log_likelihood(
        self, values: Values, terms: FlagTerms, hidden: Floats, first: int
    ) -> Floats:
        count, (centres, variances) = values.size, self._diagonal_form(values, terms)
        flags, _, along = (
            each.take(np.arange(first, first + count), axis=1, mode="wrap") if used else each
            for each, used in zip(np.split(hidden, 3), (True, False, True), strict=True)
        )
        total = np.where(flags > 0, terms.log_outlier[:, :count], terms.log_good[:, :count])
        total -= ((along - centres) ** 2 / variances + np.log(2 * math.pi * variances)) / 2
        return np.asarray(total.sum(axis=0) - self._log_units)

    def _sweep(
        self, values: Values, judge: FlagJudge, hidden: Floats, rng: np.random.Generator
    ) -> None:
        (centres, variances), (_, completed, along) = (
            self._diagonal_form(values, judge.terms),
            np.split(hidden, 3),
        )
        precisions, pulls = as_lanes(1 / variances), as_lanes((along - centres) / variances)
        diagonal = self._squared_axes @ precisions[:, : values.size]
        normals = rng.standard_normal(completed.shape)
        sweep_covariance(self._axes, precisions, diagonal, pulls, self.y, completed, normals, judge)
        along[:] = centres + pulls[:, : values.size] * variances
