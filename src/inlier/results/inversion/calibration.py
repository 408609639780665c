"""A fitted relation along one predictor, and how well each value of it explains some readings."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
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
from inlier.results.inversion.readings import Readings, codes_of, standards
from inlier.results.inversion.shared_error import variance_parts
from inlier.results.result import BLOCK_FLOATS, Result
from inlier.text import listing, printable, quoted

_DRAWS = 2000
_DRAWS_OF_A_FUNCTION = 500  # which takes one call for each
_FEW = 8, 64, 256  # draws, which serve where a score varies little between them
MANY_STANDARDS = 1000  # with more, the relation and the noise are known closely
_SCORE_ERROR = 0.01  # the Monte Carlo error at which a score needs no more draws
_STEPS = 33  # of the grid across the range
_FINE_STEPS = 4001  # on which peaks and dips are sought
_MOST_TURNS = 200
_BEYOND = np.geomspace(0.02, 100, 14)  # the grid outside the range, in spans of the standards
_CERTAIN = 1e-9  # no probability is nearer to 0 or 1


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
        self.is_date = observations.table.column(variable).kind == "date"
        self.low, self.high = _range(within, self.known, is_date=self.is_date)
        values = result.joint.values
        most = _DRAWS if model.relation.thread_safe else _DRAWS_OF_A_FUNCTION
        # Ever larger sets of draws. A score takes the first that settles it.
        self._draws = [values.take(evenly(min(n, values.size), values.size)) for n in (*_FEW, most)]
        self.fewest_values, self.few_values, _, self.values = self._draws
        if result.n <= MANY_STANDARDS or exact:
            del self._draws[0]

    def as_stored(self, x: Floats) -> Any:
        """Dates, if x is in days."""
        if not self.is_date:
            return x
        return (np.where(np.isfinite(x), x, np.nan) * 86400).round().astype("M8[s]")

    @property
    def starts_at_blank(self) -> bool:
        """If so, x is an amount, and no less is possible."""
        return self.low == 0

    @cached_property
    def is_gaussian(self) -> bool:
        """If so, replicates tell no more than their mean does."""
        one = standards(self.result, self.variable).of(np.zeros(3, dtype=np.int64))
        with np.errstate(all="ignore"):
            law = self.law(one, self.known[[0, 0, 0]], self.few_values)
            z = np.array([[-3.0], [0.5], [4.0]])
            return np.allclose(law.normal_scores(law.mean + z * law.sd), z, rtol=0, atol=1e-4)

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

    def means_along(self, readings: Readings, x: Floats) -> Floats:
        """(reading, place): as `mean`, on each reading's own curve."""
        curves = codes_of(len(readings.y), *readings.others.values())
        rows = np.unique(curves, return_index=True)[1].repeat(len(x))
        means = self.mean(readings.take(rows, np.arange(len(rows))), np.resize(x, len(rows)))
        return means.reshape(-1, len(x))[curves]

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
        scores, needed = np.empty(len(x)), np.zeros(len(x))  # draws, or NaN once it is settled
        for values, parts in zip(self._draws, self._variance_parts, strict=True):
            due = np.flatnonzero(needed <= (np.inf if values is self.values else values.size))
            work = partial(self._scores, values=values, parts=parts)
            found = _in_blocks(work, readings, unknowns[due], x[due], values.size)
            scores[due], variance = found.reshape(-1, 2).T
            if rough:
                break
            wanted = np.inf if self.exact else np.fmin(variance / _SCORE_ERROR**2, np.inf)
            needed[due] = np.where(wanted < values.size, np.nan, wanted)
        return scores

    def _scores(
        self, readings: Readings, x: Floats, values: Values, parts: tuple[Floats, Floats]
    ) -> Floats:
        """(unknown, 2): its score from these draws, and the variance of the draws' own scores."""
        law, y, (own, shared) = self.law(readings, x, values), readings.y[:, None], parts
        z = readings.means(y - law.mean if self.exact else law.normal_scores(y))
        z = z / np.sqrt(own / readings.replicates[:, None] + shared)
        weights = np.full(values.size, 1 / values.size)
        if not (finite := np.isfinite(z)).all():  # where the relation has no value
            counts = np.where(finite.mean(axis=1) > 0.5, finite.sum(axis=1), 0)
            z, weights = np.where(finite, z, 0.0), finite / counts[:, None]
        centre = np.vecdot(weights, z)
        variance = np.vecdot(weights, (z - centre[:, None]) ** 2)
        if values is self.values:
            chances = np.vecdot(weights, (1 + np.sign(z)) / 2 if self.exact else ndtr(z))
            scores = ndtri(chances.clip(_CERTAIN, 1 - _CERTAIN))
        else:  # few draws give only their mean and variance
            scores = centre / np.sqrt(variance + (1e-300 if self.exact else 1))
        return np.column_stack([scores, variance])

    @cached_property
    def _variance_parts(self) -> list[tuple[Floats, Floats]]:
        return [variance_parts(self.result, each.size) for each in self._draws]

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
    with np.errstate(all="ignore"):
        blocks = readings.batches(unknowns, BLOCK_FLOATS // (16 * draws))
        found = [work(these, x[some]) for some, these in blocks]
    return np.concatenate(found) if found else np.empty(0)


def _range(within: Any, known: Floats, *, is_date: bool) -> tuple[float, float]:
    ends = (None, None) if within is None else within
    if not (isinstance(ends, tuple | list) and len(ends) == 2):
        raise InputError(f"within must be (low, high), not {within!r}.")
    if is_date:
        ends = [end and as_table({"within": [end]}).numbers("within")[0] for end in ends]
    own = known.min(), known.max()
    low, high = (mine if end is None else end for end, mine in zip(ends, own, strict=True))
    if not (
        all(isinstance(e, numbers.Real) and math.isfinite(e) for e in (low, high)) and low < high
    ):
        raise InputError(f"within must run from a lower x to a higher, not {printable(within)}.")
    return float(low), float(high)
