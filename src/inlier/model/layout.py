"""Where each parameter stands, and the map to values from the sampler's unbounded coordinates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.model.coordinates import KNEE, LOGARITHM, LOGIT, PLAIN, RECIPE, SINH, to_values
from inlier.model.parameters import UNBOUNDED, Parameter
from inlier.model.priors import Pearson, Prior
from inlier.simd.lanes import as_lanes, in_lanes, lane_table


class Values(NamedTuple):
    """A batch of standardised parameter vectors, one in each column."""

    layout: Layout
    table: Floats
    effects: Floats | None = None  # (level × term, vector) of any pooled groups; it may be padded
    centres: Any = None  # a kernel that already holds the relation at the observed rows
    narrow: bool = False  # whether kernels may work in single precision, once they have residuals

    def of(self, name: str) -> Floats:
        """(vector,), or (size, vector) for a block."""
        return self.table[self.layout.rows[name]]

    @property
    def relation(self) -> Floats:
        return self.table[self.layout.relation]

    @property
    def size(self) -> int:
        return int(self.table.shape[1])

    def lanes(self, *rows: Floats) -> Floats:
        """A lane table in the precision that these values allow."""
        return as_lanes(*rows, narrow=self.narrow)

    def in_lanes(self) -> Values:
        """With effects that kernels can read as they are, for values that serve many blocks."""
        return self if self.effects is None else self._replace(effects=in_lanes(self.effects))

    def take(self, vectors: slice | Ints) -> Values:
        effects = None if self.effects is None else self.effects[:, : self.size][:, vectors]
        return Values(self.layout, self.table[:, vectors], effects, narrow=self.narrow)


class Layout:
    """The one order of a model's parameters. Arrays have a row for each scalar.

    The relation's stand last and apart, since their names are the user's and may be ours too.
    """

    def __init__(self, named: Sequence[Parameter], relation: Sequence[Parameter] = ()) -> None:
        self.rows: dict[str, int | slice] = {}
        self._uncompiled: list[tuple[Prior, slice]] = []
        recipes: list[tuple[Any, ...]] = []
        for each in named:
            rows = self._add(each, recipes)
            self.rows[each.name] = rows.start if each.size is None else rows
        self.relation = slice(len(recipes), None)
        for each in relation:
            self._add(each, recipes)
        self._recipes, self.size = np.array(recipes, RECIPE), len(recipes)

    @cached_property
    def is_plain(self) -> bool:
        """Whether every value is its own coordinate."""
        return self.is_plain_at(slice(None))

    def is_plain_at(self, rows: slice) -> bool:
        return bool((self._recipes["power"][rows] == PLAIN).all())

    def _add(self, parameter: Parameter, recipes: list[tuple[Any, ...]]) -> slice:
        size = 1 if parameter.size is None else parameter.size
        rows, pearson = slice(len(recipes), len(recipes) + size), parameter.prior.pearson()
        if pearson is None:
            self._uncompiled.append((parameter.prior, rows))
        power, *place = _map_of(parameter)
        other = parameter.spreads_with if power == SINH else None
        spread = self.rows[other] if other else -1, parameter.prior_spreads
        recipes += [(power, *place, *spread, *(pearson or Pearson()))] * size
        return rows

    def values_at(self, coordinates: Floats, *, narrow: bool = False) -> tuple[Values, Floats]:
        """The values, and the log prior density of the coordinates."""
        count = coordinates.shape[1]
        table = lane_table(self.size + 1, count)
        values, log_prior = table[:-1, :count], table[-1, :count]
        values[:] = coordinates
        to_values(self._recipes, table, count)
        for prior, rows in self._uncompiled:
            log_prior += prior.log_density(values[rows]).sum(axis=0)
        return Values(self, values, None, None, narrow), log_prior

    def coordinates_of(self, values: Floats) -> Floats:
        """The inverse of `values_at`; a value outside its support is brought just inside."""
        coordinates = values.copy()
        if self.is_plain:
            return coordinates
        for row, (power, end, span, _, other, *_) in enumerate(self._recipes.tolist()):
            if power == SINH:
                span = span if other < 0 else np.hypot(1, values[other])
                coordinates[row] = np.arcsinh((values[row] - end) / span)
        bounded = self._recipes["power"] <= LOGARITHM
        coordinates[bounded] = _unbound(values[bounded], self._recipes[bounded, None])
        return coordinates


def _map_of(parameter: Parameter) -> tuple[float, float, float, float]:
    """The power, end, span and pivot of `coordinates`."""
    (low, high), knee = parameter.prior.support, parameter.knee
    if (low, high) == UNBOUNDED:
        curved = parameter.spreads_with or parameter.log_beyond
        return SINH if curved else PLAIN, parameter.anchor, parameter.log_beyond or 1.0, 0.0
    if math.isfinite(high - low):
        return LOGIT, low, high - low, math.log(knee / (high - low)) if knee else 0.0
    end, direction = (low, 1.0) if math.isfinite(low) else (high, -1.0)
    span = knee or parameter.log_beyond or 1.0
    return KNEE if knee else LOGARITHM, end, direction * span, 0.0


def _unbound(values: Floats, recipes: Any) -> Floats:
    power, end, span = recipes["power"], recipes["end"], recipes["span"]
    share, two_sided = (values - end) / span, power == LOGIT
    margin = 1e-3 * np.where(two_sided | (end == 0), 1.0, np.abs(end / span))
    share = np.where(share > 0, np.where(two_sided & (share >= 1), 1 - margin, share), margin)
    t = np.log(np.expm1(np.log1p(power * share) / power)) - recipes["pivot"]
    coordinates: Floats = t * np.sqrt(2 / (1 + np.sqrt(1 + t * t / 2)))
    return coordinates
