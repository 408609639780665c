"""Links, which tie the relation to the mean, and the scale on which noise is measured.

There are three scales. The *mean* is in the response's units, for one trial or one unit of
exposure. The relation is the mean's *link*. Scatter and outliers live on the distribution's
*natural* scale, which is the mean itself, its logarithm or its logit, whatever the link.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from inlier.arrays import Floats
from inlier.data.observations import Observations
from inlier.model.part import Naming, Part, saved_part
from inlier.model.scaling import Scaling
from inlier.model.schema import from_data, optional
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, absolute, at_least, if_less, splat
from inlier.simd.special import EXACT, exp, log, normal_cdf

_LEAST_MEAN = 1e-100  # stands for zero, which a curve can reach and a logarithm cannot


class LinkFunction(NamedTuple):
    of_mean: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]  # against the mean
    low: float = -math.inf  # the range of the mean
    high: float = math.inf


def _probit_slope(mean: Floats) -> Floats:
    return np.asarray(math.sqrt(2 * math.pi) * np.exp(special.ndtri(mean) ** 2 / 2))


LINKS = {
    "identity": LinkFunction(np.asarray, np.asarray, np.ones_like),
    "log": LinkFunction(np.log, np.exp, np.reciprocal, 0.0),
    "logit": LinkFunction(special.logit, special.expit, lambda p: 1 / (p * (1 - p)), 0.0, 1.0),
    "probit": LinkFunction(special.ndtri, special.ndtr, _probit_slope, 0.0, 1.0),
}
_IDENTITY, _LOG, _LOGIT, _PROBIT = range(len(LINKS))


class LinkedRelation(NamedTuple):
    """A relation's kernel, carried to the natural scale. It is NaN where the mean is impossible."""

    relation: Any
    link: int
    natural: int
    link_centre: float
    link_scale: float
    natural_centre: float
    per_natural_scale: float

    @method
    def centre(self, row: int, at: int) -> Lanes:
        value = self.link_centre + self.link_scale * self.relation.centre(row, at)
        if self.link != self.natural:
            mean, rest = self.mean_and_complement(value)
            value = mean
            if self.natural != _IDENTITY:
                rest = rest if self.natural == _LOGIT else splat(1.0)
                value = log(at_least(mean, _LEAST_MEAN) / at_least(rest, _LEAST_MEAN))
                value = if_less(mean, 0.0, np.nan, if_less(rest, 0.0, np.nan, value))
        return (value - self.natural_centre) * self.per_natural_scale

    @method
    def mean_and_complement(self, value: Lanes) -> tuple[Lanes, Lanes]:
        if self.link == _IDENTITY:
            return value, 1.0 - value
        if self.link == _PROBIT:
            exponent, factor = normal_cdf(-absolute(value))
            tail = factor * exp(exponent)
            return if_less(value, 0.0, tail, 1.0 - tail), if_less(value, 0.0, 1.0 - tail, tail)
        grown = exp(value, EXACT)
        if self.link == _LOG:
            return grown, 1.0 - grown
        return grown / (1.0 + grown), 1.0 / (1.0 + grown)


@saved_part("link", name=str, natural=str, scaling=optional(from_data))
@dataclass(frozen=True)
class Link(Part):
    name: str = "identity"
    natural: str = "identity"
    scaling: Scaling | None = None  # of the natural scale, where that is not the relation's

    @property
    def is_plain(self) -> bool:
        """Whether the three scales are one."""
        return self.name == self.natural == "identity"

    @property
    def mean_range(self) -> tuple[float, float]:
        own, natural = LINKS[self.name], LINKS[self.natural]
        return max(own.low, natural.low), min(own.high, natural.high)

    def mean(self, relation: Floats) -> Floats:
        """Away from the data a relation may leave the mean's range, and is then held at its end."""
        if self.is_plain:
            return relation
        with np.errstate(over="ignore"):
            return np.clip(LINKS[self.name].inverse(relation), *self.mean_range)

    def average(self, means: Floats) -> Floats:
        """Over draws, which are columns. Under the log link it is geometric, as the exponential
        of a heavy tail has no mean."""
        if self.name == "log":
            return np.asarray(np.exp(np.log(self.inside(means)).mean(axis=1)))
        return np.asarray(means.mean(axis=1))

    def inside(self, mean: Floats) -> Floats:
        """A mean, off the very ends of its range."""
        low, high = self.mean_range
        return mean if self.is_plain else np.clip(mean, low + _LEAST_MEAN, high - 2e-16)

    def to_natural(self, mean: Floats) -> Floats:
        return LINKS[self.natural].of_mean(self.inside(mean))

    def from_natural(self, value: Floats) -> Floats:
        return LINKS[self.natural].inverse(value)

    def natural_slope(self, mean: Floats) -> Floats:
        """Of the natural scale against the relation."""
        mean = self.inside(mean)
        return LINKS[self.natural].slope(mean) / LINKS[self.name].slope(mean)

    def kernel_around(self, relation: Any, of_relation: Scaling) -> Any:
        """A relation's kernel, with its `centre` standardised on the natural scale."""
        if self.scaling is None:
            return relation
        link, natural = (list(LINKS).index(each) for each in (self.name, self.natural))
        own = float(of_relation.centre), float(of_relation.scale)
        return LinkedRelation(
            relation, link, natural, *own, self.scaling.centre, 1 / self.scaling.scale
        )

    def applied_to(self, mean: str) -> str:
        return mean if self.name == "identity" else f"{self.name}({mean})"

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        if not self.is_plain:
            yield f"The formula gives {self.applied_to('mean')}."
