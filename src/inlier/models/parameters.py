"""Parameters, and the map to their values from the sampler's unbounded coordinates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from inlier.arrays import Floats
from inlier.errors import InputError
from inlier.models.kernels.coordinates import KNEE, LOGARITHM, LOGIT, PLAIN, RECIPE, SINH, to_values
from inlier.models.priors import Pearson, Prior, Unit, UserPrior
from inlier.simd.lanes import lane_table

UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Parameter:
    """`size` standardised values under one prior."""

    name: str
    prior: Prior
    unit: Unit = field(default_factory=Unit)
    size: int = 1
    knee: float = 0.0  # how far from its lower bound a value must be for the data to feel it
    # An unbounded value gets a logarithmic coordinate beyond this, which straightens ridges.
    log_beyond: float | None = None
    # The coordinate is asinh((value − anchor) / √(1 + other²)), which undoes a funnel.
    spreads_with: str | None = None
    anchor: float = 0.0
    prior_spreads: bool = False  # whether the prior's scale has that factor too

    def with_prior(self, distribution: Any, limits: tuple[float, float] = UNBOUNDED) -> Parameter:
        """This parameter under the user's SciPy distribution, within `limits` in data units."""
        frozen = hasattr(distribution, "logpdf") and hasattr(distribution, "dist")
        if not frozen or np.ndim(distribution.support()[0]):
            raise InputError(
                f"The prior of '{self.name}' must be one frozen continuous SciPy distribution, "
                "such as scipy.stats.norm(0, 1)."
            )
        start, end = distribution.support()
        low, high = max(float(start), limits[0]), min(float(end), limits[1])
        mass = float(distribution.cdf(high) - distribution.cdf(low))
        if not mass > 0:
            raise InputError(
                f"The prior of '{self.name}' has no probability between {limits[0]:g} and "
                f"{limits[1]:g}, where the parameter must lie."
            )
        prior = UserPrior(distribution, self.unit, low, high, mass)
        return replace(self, prior=prior, prior_spreads=False)

    def describe(self) -> str:
        text = self.prior.describe(self.unit)
        if self.prior_spreads:
            text += f", its scale times √(1 + ({self.spreads_with} / {self.unit.scale:.4g})²)"
        return text


class ParameterSet:
    """Parameters in order. Coordinates and values are arrays with a row for each scalar."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        recipes: list[tuple[Any, ...]] = []
        self._uncompiled: list[tuple[Prior, slice]] = []
        first_rows: dict[str | None, int] = {None: -1}
        for each in parameters:
            rows, pearson = slice(len(recipes), len(recipes) + each.size), each.prior.pearson()
            first_rows.setdefault(each.name, rows.start)
            if pearson is None:
                self._uncompiled.append((each.prior, rows))
            power, *place = _map_of(each)
            spread = first_rows[each.spreads_with if power == SINH else None], each.prior_spreads
            recipes += [(power, *place, *spread, *(pearson or Pearson()))] * each.size
        self._recipes, self.size = np.array(recipes, RECIPE), len(recipes)

    def values_at(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """The values, and the log prior density of the coordinates."""
        count = coordinates.shape[1]
        table = lane_table(self.size + 1, count)
        values, log_prior = table[:-1, :count], table[-1, :count]
        values[:] = coordinates
        to_values(self._recipes, table, count)
        for prior, rows in self._uncompiled:
            log_prior += prior.log_density(values[rows]).sum(axis=0)
        return values, log_prior

    def coordinates_of(self, values: Floats) -> Floats:
        """The inverse of `values_at`; a value outside its support is brought just inside."""
        coordinates = values.copy()
        for row, (power, end, span, _, other, *_) in enumerate(self._recipes.tolist()):
            if power == SINH:
                span = span if other < 0 else np.hypot(1, values[other])
                coordinates[row] = np.arcsinh((values[row] - end) / span)
        bounded = self._recipes["power"] <= LOGARITHM
        coordinates[bounded] = _unbound(values[bounded], self._recipes[bounded, None])
        return coordinates


def _map_of(parameter: Parameter) -> tuple[float, float, float, float]:
    """The power, end, span and pivot of `kernels.coordinates`."""
    (low, high), knee = parameter.prior.support, parameter.knee
    if (low, high) == UNBOUNDED:
        curved = parameter.spreads_with or parameter.log_beyond
        return SINH if curved else PLAIN, parameter.anchor, parameter.log_beyond or 1.0, 0.0
    if math.isfinite(high - low):
        return LOGIT, low, high - low, math.log(knee / (high - low)) if knee else 0.0
    end, direction = (low, 1.0) if math.isfinite(low) else (high, -1.0)
    return KNEE if knee else LOGARITHM, end, direction * (knee or 1.0), 0.0


def _unbound(values: Floats, recipes: Any) -> Floats:
    power, end, span = recipes["power"], recipes["end"], recipes["span"]
    share, two_sided = (values - end) / span, power == LOGIT
    margin = 1e-3 * np.where(two_sided | (end == 0), 1.0, np.abs(end / span))
    share = np.where(share > 0, np.where(two_sided & (share >= 1), 1 - margin, share), margin)
    t = np.log(np.expm1(np.log1p(power * share) / power)) - recipes["pivot"]
    coordinates: Floats = t * np.sqrt(2 / (1 + np.sqrt(1 + t * t / 2)))
    return coordinates
