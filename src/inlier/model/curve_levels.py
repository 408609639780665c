"""The values of a curve's levels as effects, which a sampler moves level by level.

A level's coordinate is an origin plus a unit times its effect. For a pooled parameter the origin is
that of the population, whose law the effect has. For a free one it is the middle of its own prior.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.model.dependence.population import LevelPopulation
from inlier.model.layout import Values
from inlier.model.level_scales import PLAIN, SINH, LevelPriors, LevelScale, LevelScales
from inlier.model.parameters import UNBOUNDED, Parameter
from inlier.model.priors import UserPrior
from inlier.model.robust import ONE_SIGMA
from inlier.model.schema import from_data, saved_as
from inlier.model.working_model import GroupSlots

_FREE_UNIT = 2.0  # about the sd of a default prior, in a level's coordinate


@saved_as("pooled curve term", name=str, scale=from_data, unit=float, furthest=float)
@dataclass(frozen=True)
class PooledCurveTerm:
    name: str  # of the curve's parameter
    scale: LevelScale
    unit: float  # a large change in its coordinate
    furthest: float  # that an effect may be


class LevelColumn(NamedTuple):
    """The parameters that follow one column of the design. The pooled ones stand first."""

    column: int
    positions: Ints  # (level, term) among the relation's values
    pooled: tuple[PooledCurveTerm, ...]
    centres: Ints  # the position of each pooled term's population
    new: Ints  # and that of a level which the fit has not seen
    population: LevelPopulation  # of the pooled terms


@dataclass(frozen=True)
class WithFreeTerms(LevelPopulation):
    """For the working model, which takes each free term's effects to be standard Normal."""

    pooled: LevelPopulation

    @staticmethod
    def beside(pooled: LevelPopulation, count: int) -> WithFreeTerms:
        own = {each.name: getattr(pooled, each.name) for each in fields(pooled)}
        own["terms"] += ("",) * count
        if pooled.has_outliers:
            own["outlying_width"] = np.append(pooled.outlying_width, np.ones(count))
        return WithFreeTerms(**own, pooled=pooled)

    def root(self, values: Values) -> Floats:
        root, k = np.eye(len(self.terms))[:, :, None].repeat(values.size, 2), len(self.pooled.terms)
        root[:k, :k] = self.pooled.root(values)
        return root


class ColumnEffects:
    """Arrays of effects are (level × term, vector)."""

    def __init__(self, column: LevelColumn, parameters: Sequence[Parameter], rough: Floats) -> None:
        self.column, (self.size, self.width) = column, column.positions.shape
        self._pooled = pooled = len(column.pooled)
        self.population = WithFreeTerms.beside(column.population, self.width - pooled)
        self._of_pooled = LevelScales([term.scale for term in column.pooled])
        at = column.positions[:, pooled:].ravel()
        free = [parameters[position] for position in at.tolist()]
        self._of_free = LevelScales([*map(_free_scale, free)])
        self._scales = LevelScales(
            [
                column.pooled[term].scale if term < pooled else _free_scale(parameters[position])
                for positions in column.positions
                for term, position in enumerate(positions)
            ]
        )
        self._priors = LevelPriors([each.prior for each in free])
        self._origins, self._units = np.zeros((2, self.size, self.width, 1))
        self._units[:, :pooled, 0] = [term.unit for term in column.pooled]
        if free:
            middles = self._of_free.coordinates(np.array([*map(_middle, free, rough[at])]))
            stated = np.array([isinstance(each.prior, UserPrior) for each in free])
            units = np.where(stated, np.abs(middles[:, 2] - middles[:, 0]) / 2, _FREE_UNIT)
            self._origins[:, pooled:, 0] = middles[:, 1].reshape(self.size, -1)
            self._units[:, pooled:, 0] = units.reshape(self.size, -1)
        self._furthest = np.array([term.furthest for term in column.pooled])[:, None]

    def centres(self, relation: Floats) -> Floats:
        """(pooled term, vector): each population's coordinate."""
        return self._of_pooled.coordinates(relation[self.column.centres])

    def fill(self, relation: Floats, effects: Floats) -> None:
        """Put the levels' values among the relation's, given those of the populations."""
        coordinates = self._origins + self._units * effects.reshape(self.size, self.width, -1)
        coordinates[:, : self._pooled] += self.centres(relation)
        values = self._scales.values(coordinates.reshape(effects.shape))
        relation[self.column.positions.ravel()] = values
        relation[self.column.new] = relation[self.column.centres]

    def fill_new(self, values: Values, normal: Floats) -> None:
        """An ordinary level for each vector, from standard Normal numbers (pooled term, vector)."""
        effects = np.einsum("ijv,jv->iv", self.column.population.root(values), normal)
        offsets = self._units[0, : self._pooled] * effects.clip(-self._furthest, self._furthest)
        centres = self.centres(values.relation)
        values.relation[self.column.new] = self._of_pooled.values(centres + offsets)

    def effects(self, relation: Floats) -> Floats:
        """The inverse of `fill`."""
        coordinates = self._scales.coordinates(relation[self.column.positions.ravel()])
        coordinates = coordinates.reshape(self.size, self.width, -1) - self._origins
        coordinates[:, : self._pooled] -= self.centres(relation)
        return np.asarray(coordinates / self._units).reshape(self.size * self.width, -1)

    def pooled_effects(self, effects: Floats) -> Floats:
        by_level = effects.reshape(self.size, self.width, -1)
        return by_level[:, : self._pooled].reshape(-1, effects.shape[1])

    def log_prior(self, values: Values, effects: Floats, may_stray: Mask) -> Floats:
        """(level, vector), up to a constant where a level cannot be outlying. `values` have been
        filled from the effects."""
        rest = self._log_rest(values, effects)
        if not self._pooled:
            return rest
        own = self.pooled_effects(effects)
        return rest + _log_mixture(self.column.population, values, own, may_stray)

    def log_correction(self, values: Values, effects: Floats, may_stray: Mask) -> Floats:
        """(level, vector): what that has beyond the density under `population`."""
        if self._pooled == self.width:
            return self._log_rest(values, effects)
        working = _log_mixture(self.population, values, effects, may_stray)
        return self.log_prior(values, effects, may_stray) - working

    def _log_rest(self, values: Values, effects: Floats) -> Floats:
        """The free terms' own priors, and the limits of the pooled ones."""
        pooled, by_level = self._pooled, effects.reshape(self.size, self.width, -1)
        rest = np.where((np.abs(by_level[:, :pooled]) < self._furthest).all(axis=1), 0.0, -np.inf)
        if pooled < self.width:
            free = values.relation[self.column.positions[:, pooled:].ravel()]
            densities = self._priors.log_densities(free) + self._of_free.log_slopes(free)
            rest += densities.reshape(self.size, -1, values.size).sum(axis=1)
            rest += np.log(self._units[:, pooled:]).sum(axis=1)
        return np.where(rest < np.inf, rest, -np.inf)  # a value may overflow


def _log_mixture(
    population: LevelPopulation, values: Values, effects: Floats, may_stray: Mask
) -> Floats:
    ordinary, outlying = population.log_terms(values, effects)
    if not may_stray.any():
        return ordinary
    outlying[~may_stray] = -np.inf
    # NumPy's logaddexp takes several times as long.
    return np.asarray(
        np.maximum(ordinary, outlying) + np.log1p(np.exp(-np.abs(ordinary - outlying)))
    )


class LevelStarts(NamedTuple):
    """Hints for the sampler, which are not saved."""

    errors: Floats  # of the rough values
    apart: list[Mask]  # for each column, the levels that stand apart from its population
    row_sd: float  # standardised


class CurveLevels:
    """All the columns. The relation's first `head` values are not those of any level."""

    def __init__(
        self,
        columns: Sequence[LevelColumn],
        parameters: Sequence[Parameter],
        rough: Floats,
        starts: LevelStarts | None,
    ) -> None:
        self.columns = [ColumnEffects(each, parameters, rough) for each in columns]
        self.rough, self.starts = rough, starts
        self.head = min(int(each.positions.min()) for each in columns)
        self.slots = GroupSlots.of(tuple(each.population for each in self.columns))
        scales = [_free_scale(each) for each in parameters[: self.head]]
        for column in columns:
            for position, term in zip(column.centres, column.pooled, strict=True):
                scales[position] = (
                    replace(term.scale, span=term.unit) if term.scale.form == PLAIN else term.scale
                )
        # On these a population's centre moves its levels' coordinates in exact proportion.
        self.head_scales = LevelScales(scales)

    def filled(self, values: Values) -> Values:
        """From its `effects`, in place."""
        assert values.effects is not None
        for column, slots in zip(self.columns, self.slots, strict=True):
            column.fill(values.relation, values.effects[slots.effects, : values.size])
        return values

    def effects(self, relation: Floats) -> Floats:
        return np.vstack([column.effects(relation) for column in self.columns])


def _free_scale(parameter: Parameter) -> LevelScale:
    if parameter.prior.support == UNBOUNDED:
        return LevelScale(SINH, parameter.anchor, parameter.log_beyond or 1.0)
    return LevelScale.within(*parameter.prior.support)


def _middle(parameter: Parameter, rough: float) -> Floats:
    """A user's prior's median between its points of 1σ; otherwise the rough fit, three times."""
    if isinstance(prior := parameter.prior, UserPrior):
        levels = np.array([ONE_SIGMA[0], 0.5, ONE_SIGMA[1]])
        below = prior.distribution.cdf(prior.low)
        return np.asarray(prior.distribution.ppf(below + prior.mass * levels))
    return np.full(3, rough)
