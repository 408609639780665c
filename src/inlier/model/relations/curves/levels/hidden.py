"""A curve whose levels are pooled or many, so that the sampler moves them level by level."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.measurements import Response
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.model.curve_levels import CurveLevels, LevelColumn, LevelStarts, PooledCurveTerm
from inlier.model.dependence import Dependence, LevelPopulation
from inlier.model.dependence.pooled_parameters import PooledParameters
from inlier.model.initial_fits import InitialFits
from inlier.model.level_scales import LOG, LevelScale, LevelScales
from inlier.model.part import Naming, saved_part
from inlier.model.relations.base import Chords, OpenEnds
from inlier.model.relations.curves.curve import SAVED_KEYS
from inlier.model.relations.curves.default_priors import length_prior
from inlier.model.relations.curves.fitter import CurveFitter
from inlier.model.relations.curves.function import Curve
from inlier.model.relations.curves.levels.pooling import RoughPopulation, free_width, pooled
from inlier.model.relations.curves.levels.relation import LevelledRelation
from inlier.model.robust import INTERVAL, quantiles
from inlier.model.schema import floats, from_data, tuple_of
from inlier.text import quoted

_MOST_LEVERAGE = 0.9
_PRIORS_LISTED = 3  # of a parameter's levels


@saved_part(
    "curve with hidden levels",
    **SAVED_KEYS,
    rough=floats,
    terms=tuple_of(from_data),
    populations=tuple_of(from_data),
)
@dataclass(frozen=True)
class HiddenLevelRelation(LevelledRelation):
    """The rough fits of its noise hold the curve where the search left it, but for an offset."""

    rough: Floats | None = None  # those values
    terms: tuple[PooledCurveTerm, ...] = ()
    populations: tuple[LevelPopulation, ...] = ()  # of each column
    rough_populations: tuple[RoughPopulation, ...] = ()

    @property
    def free_count(self) -> int:
        return self._asked.expansion.free_count

    def with_priors(self, priors: Mapping[str, Any], name: Naming) -> Self:
        expansion = self._asked.expansion
        for j in expansion.pooled:
            for own in (self.names[at] for at in (*expansion.positions[j], expansion.new(j))):
                if own in priors:
                    raise InputError(
                        f"{quoted(own)} is pooled, so its population is its prior. Give a prior "
                        f"to that population's median, {quoted(expansion.own_names[j])}."
                    )
        return super().with_priors(priors, name)

    def located(
        self, observations: Observations, response: Response, sd: Floats, *, robust: bool
    ) -> Self:
        located = super().located(observations, response, sd, robust=robust)
        with np.errstate(all="ignore"):
            found, populations = pooled(located._found, self._asked.expansion, robust=robust)
        return replace(
            located,
            location=found.location,
            found=found,
            rough=found.location.fits[:, 0],
            terms=tuple(term for each in populations for term in each.terms),
            populations=tuple(each.population for each in populations),
            rough_populations=populations,
        )

    def dependence(self, spec: Spec) -> Dependence | None:
        groups = [each for each in self.rough_populations if each.terms]
        parameters = tuple(own for each in groups for own in each.parameters(spec.prior_scale))
        populations = tuple(each.population for each in groups)
        return PooledParameters(populations, parameters=parameters) if groups else None

    def with_full_noise(self, observations: Observations, response: Response) -> Response:
        assert self.searched is not None
        rows, y = self.searched, response.y.copy()
        fitted = self.predict(self._rough[:, None], observations.x[rows])[:, 0]
        shares = np.sqrt(1 - self._found.fits.leverages.clip(0, _MOST_LEVERAGE))
        y[rows] = np.where(response.side[rows], y[rows], fitted + (y[rows] - fitted) / shares)
        return replace(response, y=y)

    @property
    def _rough(self) -> Floats:
        assert self.rough is not None
        return self.rough

    def values_of_fits(self, fits: Floats) -> Floats:
        return self._rough[:, None].repeat(fits.shape[1], axis=1)

    def fitter(self, x: Floats, y: Floats, *, robust: bool) -> CurveFitter:
        whole, none = super().fitter(x, y, robust=robust).projection, np.empty(0, dtype=np.int64)
        limits, curve = np.array([[-np.inf], [np.inf]]), OffsetCurve(whole.curve, self._rough)
        projection = replace(whole, curve=curve, linear=np.zeros(1, np.int64), limits=limits)
        location = replace(self._location, fits=np.zeros((1, 1)), ascending=(), held=none)
        return CurveFitter(projection, location, robust=robust)

    def suited_to(self, initial: InitialFits) -> Self:
        """What is pooled by its logarithm is known by it too."""
        suited, expansion = super().suited_to(initial), self._asked.expansion
        parameters = list(suited.parameters)
        for term in (each for each in self.terms if each.scale == LevelScale(LOG)):
            slots = expansion.index_at == expansion.own_names.index(term.name)
            for position in np.flatnonzero(slots).tolist():
                value = float(self._rough[position])
                prior = length_prior(value, initial.spec.prior_scale, 0.0, math.inf)
                parameters[position] = replace(parameters[position], prior=prior, log_beyond=value)
        return replace(suited, parameters=tuple(parameters))

    def _best_values(self, initial: InitialFits) -> Floats:
        return self._rough

    def linear_part(self, initial: InitialFits) -> None:
        return None

    def kernel_for(
        self, observations: Observations, x_scale: Floats, chords: Chords | None = None
    ) -> Callable[[Floats], Any]:
        """Values out of order leave only their own level's rows without a density."""
        if not self.ascending:
            return super().kernel_for(observations, x_scale, chords)
        kernel = replace(self, ascending=()).kernel_for(observations, x_scale, chords)
        first, second = np.array(self.ascending).T

        def ordered(values: Floats) -> Any:
            values = values.copy()
            pairs, vectors = np.nonzero(~(values[first] < values[second]))
            values[first[pairs], vectors] = np.nan
            return kernel(values)

        return ordered

    @cached_property
    def hidden_levels(self) -> CurveLevels:
        expansion, columns = self._asked.expansion, []
        terms = {expansion.own_names.index(term.name): term for term in self.terms}
        for category, population in enumerate(self.populations):
            indices = expansion.indices(category).tolist()
            pooled = [j for j in indices if j in terms]
            order: Ints = np.array([*pooled, *(j for j in indices if j not in terms)])
            columns.append(
                LevelColumn(
                    category - len(self.populations),
                    expansion.block(order).T,
                    tuple(terms[j] for j in pooled),
                    np.array([expansion.centre(j) for j in pooled], dtype=np.int64),
                    np.array([expansion.new(j) for j in pooled], dtype=np.int64),
                    population,
                )
            )
        starts = (
            None
            if self.found is None
            else LevelStarts(
                self.found.fits.errors,
                [each.apart for each in self.rough_populations],
                self.found.fits.row_sd,
            )
        )
        return CurveLevels(columns, self.parameters, self._rough, starts)

    def _open_values(self, values: Floats) -> Iterator[OpenEnds]:
        """A pooled level is unbounded where its population leaves it a default prior's width."""
        yield from super()._open_values(values)
        expansion = self._asked.expansion
        angles = {wrap.index for wrap in self.parametrisation.wraps}
        for term in self.terms:
            own = expansion.positions[expansion.own_names.index(term.name)]
            if own[0] in angles:
                continue
            ends = LevelScales([term.scale]).coordinates(quantiles(values[own], (0.5, *INTERVAL)))
            width = free_width(term) * term.unit
            for position, loose in zip(own, (np.abs(ends[1:] - ends[0]) > width).T, strict=True):
                yield self.names[position], bool(loose[0]), bool(loose[1])

    def prior_rows(self) -> list[list[str]]:
        expansion, rows = self._asked.expansion, super().prior_rows()
        listed = rows[: len(expansion.head)]
        for j, own in enumerate(expansion.positions):
            if len(own) > 1 and j not in expansion.pooled:
                listed += [rows[position] for position in own[:_PRIORS_LISTED]]
                others = f"{expansion.own_names[j]} in {len(own) - _PRIORS_LISTED:,} more levels"
                listed += [[others, "likewise"]] * (len(own) > _PRIORS_LISTED)
        return listed


class OffsetCurve(Curve):
    """A curve at fixed values. Its one parameter is added to it."""

    def __init__(self, curve: Curve, values: Floats) -> None:
        self._curve, self._values = curve, values[:, None]

    def __call__(self, parameters: Floats, x: Floats) -> Floats:
        return np.asarray(self._curve(self._values, x) + parameters[0][:, None])
