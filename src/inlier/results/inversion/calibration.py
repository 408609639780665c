"""A fitted relation along one predictor, and how well each value of it explains some readings."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from inlier.arrays import Floats, Ints, Mask, evenly
from inlier.data.covariates import Covariates
from inlier.data.expression import evaluate, names_in
from inlier.data.names import matches, resolve
from inlier.data.table import Table, as_table
from inlier.errors import InputError
from inlier.model.distributions.base import Law
from inlier.model.layout import Values
from inlier.model.robust import INTERVAL
from inlier.results.inversion.readings import Readings, standards
from inlier.results.inversion.shared_error import variance_parts
from inlier.results.result import BLOCK_FLOATS, Result
from inlier.text import listing, quoted

_DRAWS, _FEW_DRAWS, _DRAWS_OF_A_FUNCTION = 2000, 64, 500
_STEPS, _FINE_STEPS, _MOST_TURNS = 33, 4001, 200
_BEYOND = np.geomspace(0.02, 100, 14)  # in spans of the standards
_CERTAIN = 1e-9
_SETTLED = 0.08  # an sd of a score over the draws, with which a few give it to within 0.01


def sought_variable(result: Result, asked: str | None, table: Table | None = None) -> str:
    """The only predictor that is a number, or the only one that the table leaves open."""
    observations = result.observations
    names = [each for each in observations.design.variables if each not in observations.categories]
    if not names:
        raise InputError("This fit has no predictor that is a number, so there is no x to read.")
    if asked is not None:
        return resolve(asked, names, noun="numeric predictor")
    if table is not None and len(names) > 1:
        lacking = [n for n in names if not (matches(n, table.names) and table.present(n).any())]
        names = lacking or names
    if len(names) > 1:
        raise InputError(
            f"Any of {listing(names)} could be the one to read. Name it with x= (--x), and give "
            "the others as columns."
        )
    return names[0]


class Calibration:
    """With `exact`, a reading is a level of the relation itself, and has no noise."""

    def __init__(
        self, result: Result, variable: str, within: Any = None, *, exact: bool = False
    ) -> None:
        model = result.model
        if not model.relation.row_by_row:
            # A saved fit that lacks its function says so here.
            model.relation.predict(result.values.relation[:, :1], result.observations.x)
            raise InputError("This function needs all of its own x at once, so cannot be inverted.")
        if not exact and (model.distribution.two_valued or not model.distribution.has_quantiles):
            noise = "A yes or no" if model.distribution.two_valued else "A family of your own"
            raise InputError(
                f"{noise} gives no interval for one reading. exact=True (--exact) finds where the "
                "relation itself has a given value."
            )
        self.result, self.variable, self.exact = result, variable, exact
        observations = result.observations
        self.known: Floats = observations.table.numbers(variable)[observations.kept]
        self.low, self.high = _range(within, self.known)
        values = result.joint.values
        most = _DRAWS if model.relation.thread_safe else _DRAWS_OF_A_FUNCTION
        self.values, self.few_values = (
            values.take(evenly(min(count, values.size), values.size))
            for count in (most, _FEW_DRAWS)
        )

    @property
    def starts_at_blank(self) -> bool:
        """If so, x is an amount, and no less is possible."""
        return self.low == 0

    @cached_property
    def grid(self) -> Floats:
        """Values of x that show the relation's shape in the range, and lead away from it."""
        low, high = self.low, self.high
        least = self.known[self.known > 0].min(initial=high) / 100 if low == 0 else low

        def across(count: int) -> Floats:
            by_factors = np.geomspace(least, high, count) if 0 < least < high else np.empty(0)
            return np.union1d(np.linspace(low, high, count), by_factors).clip(low, high)

        own = np.quantile(self.known, np.linspace(0, 1, _STEPS), method="nearest").clip(low, high)
        below = [*(low - (high - low) * _BEYOND), *(max(low, 0.0) * np.geomspace(1e-9, 0.7, 16))]
        below = [each for each in below if each < low and not self.starts_at_blank]
        parts = across(_STEPS), own, self._turns(across(_FINE_STEPS)), high + (high - low) * _BEYOND
        return np.unique(np.concatenate([below, *parts]))

    def _turns(self, x: Floats) -> Floats:
        """The peaks and dips of a typical row's relation."""
        one = standards(self.result, self.variable).of(np.array([self.result.n // 2]))
        steps = np.diff(self.mean(one.of(np.zeros(len(x), int)), x))
        moving = np.flatnonzero(np.abs(steps) > 1e-12 * np.nansum(np.abs(steps)))
        turns = x[moving[1:][np.diff(np.sign(steps[moving])) != 0]]
        if len(turns) > _MOST_TURNS:
            raise InputError(
                f"The relation turns over {_MOST_TURNS} times along {quoted(self.variable)}. "
                "Choose a stretch of it with within= (--within)."
            )
        return np.asarray(turns)

    def law(
        self, readings: Readings, x: Floats, values: Values, unit_mean: Floats | None = None
    ) -> Law:
        """Of the readings, were each unknown at its x. The relation may be given."""
        model, at = self.result.model, x[readings.unknown]
        defined = self._is_defined(readings, at)
        covariates = self._covariates(readings, np.where(defined, at, self.known[0]))
        if unit_mean is None:
            levels = covariates if self.exact else covariates.as_measured()
            unit_mean = np.where(defined[:, None], model.relation_at(values, levels), np.nan)
        return model.law(values, covariates, unit_mean, (readings.sd / model.scaling.scale) ** 2)

    def mean(self, readings: Readings, x: Floats) -> Floats:
        """For each unknown, the typical response at its x, for one trial or unit of exposure."""

        def block(these: Readings, x: Floats) -> Floats:
            means = np.median(self.law(these, x, self.few_values).mean, axis=1)
            return these.means(means / these.sizes)

        return _in_blocks(block, readings, np.arange(len(x)), x, self.few_values.size)

    def surely_rises(self, readings: Readings, start: Floats, end: Floats) -> Mask:
        """For each unknown, whether the relation is surely higher at its `end` than its `start`."""
        with np.errstate(all="ignore"):
            first, last = (self.law(readings, x, self.few_values).mean for x in (start, end))
        return np.asarray(readings.means((last <= first).mean(axis=1)) < INTERVAL[0])

    def scores(
        self, readings: Readings, unknowns: Ints, x: Floats, *, rough: bool = False
    ) -> Floats:
        """How high each of these unknowns reads for its x: standard Normal at the true one.

        It is the Normal deviate of the chance that new readings there would come out lower, over
        the posterior's draws. Replicates are joined by the sum of their Normal scores, which has
        that same law whatever the kind of noise.
        """

        def block(these: Readings, x: Floats) -> Floats:
            z, shares = self._drawn_scores(these, x, few=True)
            centre = np.vecdot(shares, z)
            variance = np.vecdot(shares, (z - centre[:, None]) ** 2)
            scores = np.asarray(centre / np.sqrt(variance + (1e-300 if self.exact else 1)))
            if not rough:
                unsettled = np.flatnonzero(self.exact | ~(variance < _SETTLED**2))
                scores[unsettled] = _in_blocks(
                    closely, these, unsettled, x[unsettled], self.values.size
                )
            return scores

        def closely(these: Readings, x: Floats) -> Floats:
            z, shares = self._drawn_scores(these, x, few=False)
            chances = np.vecdot(shares, (1 + np.sign(z)) / 2 if self.exact else ndtr(z))
            return np.asarray(ndtri(chances.clip(_CERTAIN, 1 - _CERTAIN)))

        return _in_blocks(block, readings, unknowns, x, self.few_values.size)

    def _drawn_scores(self, readings: Readings, x: Floats, *, few: bool) -> tuple[Floats, Floats]:
        """(unknown, draw), and each draw's weight: zero where the relation has no value."""
        law, y = self.law(readings, x, self.few_values if few else self.values), readings.y[:, None]
        own, shared = self._variance_parts[few]
        z = readings.means(y - law.mean if self.exact else law.normal_scores(y))
        z = z / np.sqrt(own / readings.counts[:, None] + shared)
        if (finite := np.isfinite(z)).all():
            return z, np.full(z.shape[1], 1 / z.shape[1])
        counts = np.where(finite.mean(axis=1) > 0.5, finite.sum(axis=1), 0)
        return np.where(finite, z, 0.0), finite / counts[:, None]

    @cached_property
    def _variance_parts(self) -> list[tuple[Floats, Floats]]:
        return [variance_parts(self.result, each.size) for each in (self.values, self.few_values)]

    def _covariates(self, readings: Readings, x: Floats) -> Covariates:
        table = as_table(readings.others | {self.variable: x})
        return replace(self.result.observations.covariates_of(table), size=readings.size)

    def _is_defined(self, readings: Readings, x: Floats) -> Any:
        """Where the formula's terms have a value, as log(x) has none at zero."""
        observations, columns = self.result.observations, readings.others | {self.variable: x}
        defined = np.ones(len(x), dtype=bool)
        for column in (*observations.design.columns, *observations.scatter_design.columns):
            for factor in (each for each in column.numeric if self.variable in names_in(each)):
                defined &= np.isfinite(evaluate(factor, columns))
        return defined


def _in_blocks(
    work: Callable[[Readings, Floats], Floats],
    readings: Readings,
    unknowns: Ints,
    x: Floats,
    draws: int,
) -> Floats:
    ends = (readings.counts[unknowns] * draws).cumsum() // (BLOCK_FLOATS // 16)
    blocks = np.split(np.arange(len(x)), np.flatnonzero(np.diff(ends)) + 1)
    with np.errstate(all="ignore"):
        found = [work(readings.of(unknowns[each]), x[each]) for each in blocks if len(each)]
    return np.concatenate([np.empty(0), *found])


def _range(within: Any, known: Floats) -> tuple[float, float]:
    ends = (None, None) if within is None else within
    if not (isinstance(ends, tuple | list) and len(ends) == 2):
        raise InputError(f"within must be (low, high), not {within!r}.")
    own = known.min(), known.max()
    low, high = (mine if end is None else end for end, mine in zip(ends, own, strict=True))
    if not (
        all(isinstance(e, numbers.Real) and math.isfinite(e) for e in (low, high)) and low < high
    ):
        raise InputError(f"The range to read x in must run upwards, unlike {low} to {high}.")
    return float(low), float(high)
