"""The scale on which each parameter is pooled, and a rough fit of its population."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.model.constants import CURVE_PRIOR_SIZES
from inlier.model.curve_levels import PooledCurveTerm
from inlier.model.dependence.population import LevelPopulation
from inlier.model.level_scales import LOG, PLAIN, LevelScale, LevelScales
from inlier.model.parameters import Parameter
from inlier.model.priors import HalfCauchy
from inlier.model.relations.curves.constants import FURTHEST_POOLED, LENGTH_LOG_SD, POSITIVE_ERRORS
from inlier.model.relations.curves.default_priors import linear_origins, span_if_location
from inlier.model.relations.curves.least_squares import slopes_at
from inlier.model.relations.curves.levels.descent import standing_apart
from inlier.model.relations.curves.levels.expansion import SHARED, Expansion
from inlier.model.relations.curves.levels.location import LevelOptima
from inlier.model.relations.curves.parametrisation import Parametrisation
from inlier.model.robust import median_and_spread


@dataclass(frozen=True)
class RoughPopulation:
    """Of one column's pooled terms, of which there may be none. Lengths are in effects."""

    terms: tuple[PooledCurveTerm, ...]
    population: LevelPopulation
    spreads: Floats
    noises: Floats  # the error of a usual level's own estimate
    apart: Mask  # the levels that stand apart from it

    def parameters(self, prior_scale: float) -> list[Parameter]:
        noise = float(self.noises.min(initial=1.0))
        return self.population.parameters(self.spreads, noise, 1.0, HalfCauchy(prior_scale))


def pooled(
    found: LevelOptima, expansion: Expansion, *, robust: bool
) -> tuple[LevelOptima, tuple[RoughPopulation, ...]]:
    """With the limits of those scales, and the errors of the populations' centres."""
    limits, errors, populations = found.location.limits.copy(), found.fits.errors.copy(), []
    values = _off_limits(found)
    for category, (name, levels) in enumerate(
        zip(expansion.categories, expansion.levels, strict=True)
    ):
        indices = [j for j in expansion.indices(category).tolist() if j in expansion.pooled]
        terms = tuple(_term(j, found, expansion) for j in indices)
        spreads, noises = np.empty((2, len(terms)))
        apart = np.zeros(len(levels), dtype=bool)
        for number, (j, term) in enumerate(zip(indices, terms, strict=True)):
            own, scale = expansion.positions[j], LevelScales([term.scale])
            coordinates = scale.coordinates(values[None, own])[0] / term.unit
            per_effect = np.exp(scale.log_slopes(values[None, own]))[0] * term.unit
            effects, doubts = (
                coordinates - np.median(coordinates),
                found.fits.doubts[own] / per_effect,
            )
            noises[number] = noise = min(float(np.median(errors[own] / per_effect)), 1.0)
            far = standing_apart(effects, noise) & robust
            total = float(np.mean((effects**2 + np.minimum(doubts, noise) ** 2)[~far]))
            spreads[number], apart = math.sqrt(total), apart | far
            error = math.hypot(spreads[number], noise) / math.sqrt(len(levels))
            errors[expansion.centre(j)] = error * np.median(per_effect)
            if term.scale == LevelScale(LOG):
                limits[0, expansion.index_at == j] = 0.0
        population = LevelPopulation(
            name,
            tuple(
                _label(j, term, found, expansion) for j, term in zip(indices, terms, strict=True)
            ),
            tuple(range(len(terms))),
            len(levels),
            np.zeros(len(terms)),
            1 / np.array([term.unit for term in terms]),
            np.empty(0),
        )
        if robust and terms:
            # An outlying level is at least as free as one that is not pooled. A narrower law would
            # claim the levels at the edge of the population, and leave them unbounded.
            usual = population.with_outlying_levels(np.hypot(spreads, noises), 0.0).outlying_width
            free = [free_width(term) for term in terms]
            population = replace(population, outlying_width=np.maximum(usual, free))
        populations.append(RoughPopulation(terms, population, spreads, noises, apart))
    location = replace(found.location, limits=limits, fits=values[:, None])
    return LevelOptima(location, replace(found.fits, errors=errors)), tuple(populations)


def free_width(term: PooledCurveTerm) -> float:
    """The scale of a level's default prior where it is not pooled, in effects."""
    return CURVE_PRIOR_SIZES[0] if term.scale.form == PLAIN else LENGTH_LOG_SD


def _off_limits(found: LevelOptima) -> Floats:
    """A level's coordinate puts a limit infinitely far away."""
    low, high = found.location.limits
    values = found.location.fits[:, 0]
    margins = np.minimum(0.3 * found.fits.doubts, (high - low) / 10)
    return np.asarray(values.clip(low + margins, high - margins))


def _term(index: int, found: LevelOptima, expansion: Expansion) -> PooledCurveTerm:
    name, centre = expansion.own_names[index], expansion.centre(index)
    unit, form = float(found.fits.widths[centre]) / 2, found.fits.pilot.location.form
    low, high = found.location.limits[:, centre].tolist()
    if any(angle.index == index for angle in form.angles):  # a level keeps to the nearest turn
        return PooledCurveTerm(name, LevelScale(), (high - low) / 4, 2.0)
    scale = LevelScale.within(low, high)
    if scale.form == PLAIN and _is_a_size(index, found, expansion):
        scale = LevelScale(LOG)
    if scale.form == PLAIN:
        values = found.location.fits[expansion.positions[index], 0]
        return PooledCurveTerm(name, scale, max(unit, 2 * median_and_spread(values)[1]), math.inf)
    return PooledCurveTerm(name, scale, 1.0, FURTHEST_POOLED)


def _is_a_size(index: int, found: LevelOptima, expansion: Expansion) -> bool:
    """Whether it is clearly positive, and is no place, angle or offset, whose zero is arbitrary."""
    own, pilot = expansion.positions[index], found.fits.pilot
    values, form = found.location.fits[own, 0], pilot.location.form
    middle = float(np.median(values))
    if values.min() <= 0 or middle < POSITIVE_ERRORS * np.median(found.fits.doubts[own]):
        return False
    if index in form.phases or span_if_location(index, middle, form):
        return False
    slopes = slopes_at(pilot.one_curve(found.fits.shears), pilot.values(found.fits.shears)[:, 0])
    return not linear_origins(slopes, form.linear, 1.0, 1.0)[index]


def _label(index: int, term: PooledCurveTerm, found: LevelOptima, expansion: Expansion) -> str:
    """A shear is left out where it moves every level's coordinate alike."""
    shears = tuple(
        shear
        for shear in found.fits.shears
        if expansion.category_of[shear.source] != SHARED
        or term.scale != (LevelScale(LOG) if shear.multiplies else LevelScale())
    )
    return term.scale.text(Parametrisation(shears).value_name(index, expansion.own_names))
