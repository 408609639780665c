"""Measured responses whose x is sought."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inlier.arrays import Floats, Ints
from inlier.data.expression import evaluate, names_in
from inlier.data.measurements import StoredResponse, refuse_first
from inlier.data.names import matches
from inlier.data.observations import Observations
from inlier.data.spec import as_pair, as_share
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.results.prediction import new_sizes
from inlier.results.result import Result

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Readings:
    """In the formula's space. Those of one unknown are its replicates, and stand together."""

    unknown: Ints  # of each, rising from 0 with no gap
    y: Floats
    sd: Floats  # of the measurement, beside any scatter
    side: Floats  # +1 where the response is below y, −1 where it is above
    size: Floats | None  # trials or exposure
    others: Columns  # whatever else the model needs to know of a row
    averaged: Ints | None = None  # how many readings each is the mean of, if more than one

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.unknown)

    @cached_property
    def starts(self) -> Ints:
        return np.asarray(self.counts.cumsum() - self.counts)

    @property
    def sizes(self) -> Floats:
        return np.ones(len(self.y)) if self.size is None else self.size

    @property
    def replicates(self) -> Ints:
        """For each unknown, how many times it was read."""
        return self.counts if self.averaged is None else np.add.reduceat(self.averaged, self.starts)

    @cached_property
    def conditions(self) -> Ints:
        """A code for each, which those share that differ only in y."""
        columns = self.sd, self.side, self.sizes, 1 if self.averaged is None else self.averaged
        return codes_of(len(self.y), *columns, *self.others.values())

    def as_means(self) -> Readings:
        """With one reading, their mean, in place of replicates that differ only in y."""
        first = self.starts[self.unknown]
        alike = (self.means(1.0 * (self.conditions != self.conditions[first])) == 0)[self.unknown]
        means = replace(
            self,
            y=np.where(alike, self.means(self.y)[self.unknown], self.y),
            averaged=np.where(alike, self.counts[self.unknown], 1),
        )
        return means.take(np.flatnonzero(~alike | (first == np.arange(len(first)))))

    def take(self, rows: Ints, unknown: Ints | None = None) -> Readings:
        """By default they keep their unknowns, which are numbered anew."""
        if unknown is None:
            unknown = np.unique(self.unknown[rows], return_inverse=True)[1]
        y, sd, side = self.y[rows], self.sd[rows], self.side[rows]
        size = None if self.size is None else self.size[rows]
        averaged = None if self.averaged is None else self.averaged[rows]
        others = {name: values[rows] for name, values in self.others.items()}
        return Readings(unknown, y, sd, side, size, others, averaged)

    def of(self, unknowns: Ints) -> Readings:
        """One unknown for each of these, which may repeat."""
        anew = np.repeat(np.arange(len(unknowns)), self.counts[unknowns])
        return self.take(self.rows_of(unknowns), anew)

    def rows_of(self, unknowns: Ints) -> Ints:
        counts = self.counts[unknowns]
        shifts = np.repeat(self.starts[unknowns] - (counts.cumsum() - counts), counts)
        return np.asarray(np.arange(len(shifts)) + shifts)

    def means(self, values: Floats) -> Floats:
        """For each unknown, of values by reading along the first axis."""
        if len(self.counts) == len(values):
            return values
        return np.asarray((np.add.reduceat(values, self.starts).T / self.counts).T)

    def medians(self, values: Floats) -> Floats:
        """As `means`."""
        medians = np.empty((len(self.counts), *values.shape[1:]))
        for count in np.unique(self.counts):
            these = self.counts == count
            medians[these] = np.median(values[self.starts[these, None] + np.arange(count)], axis=1)
        return medians

    def batches(self, unknowns: Ints, size: int) -> Iterator[tuple[Ints, Readings]]:
        """Positions among `unknowns` that have about `size` readings in all, and those readings."""
        batch = self.counts[unknowns].cumsum() // max(size, 1)
        for some in np.split(np.arange(len(unknowns)), np.flatnonzero(np.diff(batch)) + 1):
            if len(some):
                yield some, self.of(unknowns[some])


def codes_of(rows: int, *columns: Any) -> Ints:
    """For each row a number, from 0, that it shares with the rows of the same values."""
    import pandas as pd

    codes = np.zeros(rows, dtype=np.int64)
    for column in columns:
        own = pd.factorize(np.broadcast_to(column, rows), use_na_sentinel=False)[0]
        codes = pd.factorize(codes * rows + own)[0]
    return codes


def other_variables(observations: Observations, variable: str) -> tuple[list[str], list[str]]:
    """Those that a row must have, and those of pooled groups, which it may lack."""
    needed = [name for name in observations.variables if name != variable]
    pooled = observations.formula.pooled_variables
    return needed, [name for name in pooled if name not in observations.variables]


def columns_of(table: Table, names: Iterable[str], observations: Observations) -> Columns:
    levelled = observations.categories.keys() | observations.group_levels.keys()
    return {
        name: table.categories(name).values if name in levelled else table.numbers(name)
        for name in names
    }


def standards(result: Result, variable: str) -> Readings:
    """The fitted rows, each as an unknown of its own."""
    observations, response = result.observations, result.observations.response
    needed, optional = other_variables(observations, variable)
    others = columns_of(observations.table.take(observations.kept), needed + optional, observations)
    each = np.arange(result.n)
    return Readings(each, response.y, response.sd, response.side, response.size, others)


def usual_errors_at(result: Result, y: Floats) -> Floats:
    """The error bar that the standards have at each response."""
    response = result.observations.response
    measured = response.side == 0
    fitted, sd = result.fitted[measured], response.sd[measured]
    order = fitted.argsort()
    chunks = np.array_split(order, max(1, min(len(np.unique(fitted)), 12)))
    places, sizes = np.transpose([(fitted[each].mean(), np.median(sd[each])) for each in chunks])
    return np.asarray(np.interp(y, places, sizes))


def read(
    result: Result, table: Table, variable: str, options: Mapping[str, Any], *, exact: bool
) -> tuple[Readings, Ints]:
    """The rows that can be used, each as an unknown of its own, and their positions."""
    observations = result.observations
    needed, optional = other_variables(observations, variable)
    names = needed + [name for name in optional if matches(name, table.names)]
    response = observations.formula.response
    table = table.in_units_of(observations.table, [*names_in(response), *names])
    yerr = _error_bars(result, table, options.get("yerr"))
    flags = {
        name: _if_applicable(getattr(result.spec, name), table)
        for name in ("upper_limit", "lower_limit")
    }
    # An unknown has been measured, whether or not it would have passed a sample's thresholds.
    unused: dict[str, Any] = dict.fromkeys(
        ("trials", "exposure", "truncated_below", "truncated_above")
    )
    spec = replace(result.spec, yerr=yerr, **unused, **flags)
    stored = _within_domain(StoredResponse.read(response, table, spec), observations)
    size = _sizes(result, table, options, exact=exact)
    usable = stored.present if size is None else stored.present & (size > 0)
    for name in needed:
        usable &= table.present(name)
    if result.model.distribution.discrete and not exact:
        y = np.where(usable, next(iter(stored.columns.values())), 0.0)
        most = np.inf if size is None or result.spec.family != "binomial" else size
        fault = "the reading is {:g}, which is not a possible count"
        refuse_first((y < 0) | (y % 1 > 0) | (y > most), table, fault, y)
    rows = np.flatnonzero(usable)
    if not len(rows):
        return standards(result, variable).take(rows), rows
    used = table.take(rows)
    found = stored.transformed(rows, used, [])
    sd = usual_errors_at(result, found.y) if yerr is None else found.sd
    size, others = None if size is None else size[rows], columns_of(used, names, observations)
    return Readings(np.arange(len(rows)), found.y, sd, found.side, size, others), rows


def _error_bars(result: Result, table: Table, asked: Any) -> Any:
    if asked is not None:
        return asked
    ends = as_pair(result.spec.yerr) or [result.spec.yerr]
    if all(_if_applicable(end, table) is not None for end in ends):
        return result.spec.yerr
    return table.written_errors(names_in(result.observations.formula.response)[0])


def _if_applicable(option: Any, table: Table) -> Any:
    """An array belongs to the fitted rows, and a column may be absent."""
    if isinstance(option, str):
        return option if matches(option, table.names) or as_share(option, table.names) else None
    return None if np.ndim(option) else option


def _sizes(
    result: Result, table: Table, options: Mapping[str, Any], *, exact: bool
) -> Floats | None:
    asked = {name: options.get(name) for name in ("trials", "exposure")}
    if exact and all(each is None for each in asked.values()):
        return None
    size = new_sizes(result, table, asked)
    if size is None and (option := result.spec.size_option):
        raise InputError(f"Each reading needs its {option}: give the fit's column, or {option}=.")
    return size


def _within_domain(stored: StoredResponse, observations: Observations) -> StoredResponse:
    """A reading that the response's transform cannot take, as a logarithm cannot take a negative
    one, is a limit at the nearest standard."""
    name, values = next(iter(stored.columns.items()))
    known = observations.table.censored(name)[0][observations.kept]
    outside = stored.present & ~np.isfinite(evaluate(stored.expression, stored.columns))
    if not outside.any():
        return stored
    nearest = np.where(outside, values.clip(known.min(), known.max()), values)
    side = np.where(outside, np.sign(nearest - values), stored.side)
    return replace(stored, columns=stored.columns | {name: nearest}, side=side)
