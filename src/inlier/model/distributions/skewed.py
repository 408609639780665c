"""Good rows with one long tail: Johnson's (1949) unbounded law, with the relation as its mean.

A standardised residual is sinh(κ + `skew` v), centred and scaled. For a standard Normal v, that is
nearly a shifted lognormal whose log sd is `skew`, and it is Normal where `skew` is zero. Most real
tails are shorter, so on the long side it is v + `taper` v² that is standard Normal.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from inlier.arrays import Floats
from inlier.data.observations import Observations
from inlier.model.constants import SKEW_OFFSET, SKEW_RANGE, TAPER_RANGE
from inlier.model.distributions.location_scale import LocationScale
from inlier.model.initial_fits import InitialFits
from inlier.model.layout import Values
from inlier.model.parameters import Parameter
from inlier.model.part import Naming, saved_part
from inlier.model.priors import LogUniform
from inlier.model.readings import Reading
from inlier.model.scaling import Scaling
from inlier.model.schema import floats
from inlier.model.terms import Density, Residual
from inlier.simd.jit import method
from inlier.simd.lanes import absolute, as_lanes, at_least, if_less, load, sqrt
from inlier.simd.special import log

_MEAN, _SD, _INVERSE_SKEW, _TAPER = range(4)
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(20)
_WEIGHTS /= _WEIGHTS.sum()
_AS_GOOD_AS_NORMAL = 1e-3
NO_HEAPS = np.empty(0)


class SkewedShape(NamedTuple):
    table: Floats  # of sinh(κ + skew v): its mean and sd; then 1 / skew, and the taper
    side: float  # +1 if the long tail is the upper one
    offset: float  # κ
    heaps: Floats  # standardised values of y

    @staticmethod
    def of(
        skew: Floats, taper: Floats, side: float, offset: float, heaps: Floats = NO_HEAPS
    ) -> SkewedShape:
        skew = np.maximum(skew, _AS_GOOD_AS_NORMAL)
        at_nodes = _unscaled(_NODES[:, None], skew, taper, offset)
        mean = _WEIGHTS @ at_nodes
        sd = np.sqrt(_WEIGHTS @ (at_nodes - mean) ** 2)
        return SkewedShape(as_lanes(mean, sd, 1 / skew, taper), side, offset, heaps)

    @method
    def normalised(self, residual: Residual, at: int) -> Residual:
        """The Normal score, and its slope along y."""
        sd, inverse_skew = load(self.table, _SD, at), load(self.table, _INVERSE_SKEW, at)
        t = load(self.table, _MEAN, at) + sd * (self.side * residual[0])
        root = sqrt(1.0 + t * t)
        size = log(absolute(t) + root)
        v = (if_less(t, 0.0, -size, size) - self.offset) * inverse_skew
        tapering = load(self.table, _TAPER, at) * at_least(v, 0.0)
        slope = residual[1] * sd * inverse_skew / root
        return self.side * (v + v * tapering), slope + 2.0 * slope * tapering

    @method
    def inlier(self, reading: Reading, residual: Residual, at: int) -> Density:
        for heap in range(len(self.heaps)):
            if reading.y == self.heaps[heap]:  # the law's peak would collapse onto it
                return reading.normal(residual[0], residual[1])
        score, slope = self.normalised(residual, at)
        return reading.normal(score, slope)

    def from_score(self, score: Floats, count: int) -> Floats:
        mean, sd, inverse_skew, taper = self.table[:, :count]
        unscaled = _unscaled(self.side * score, 1 / inverse_skew, taper, self.offset)
        return np.asarray(self.side * (unscaled - mean) / sd)


def _unscaled(score: Floats, skew: Floats, taper: Floats, offset: float) -> Floats:
    v = score / (0.5 + np.sqrt(0.25 + taper * np.maximum(score, 0)))
    return np.asarray(np.sinh(offset + skew * v))


@saved_part("skewed", side=float, offset=float, heaps=floats)
@dataclass(frozen=True)
class Skewed(LocationScale):
    side: float
    offset: float = SKEW_OFFSET
    heaps: Floats = field(default_factory=lambda: NO_HEAPS)  # rows at these are scored as Gaussian
    first_skew: float = 0.5  # where the sampler starts

    formula = "Skewed(relation, √v, skew)"
    summary = "errors that may be skewed"
    cost = 1.0
    symmetric = False

    def suited_to(self, initial: InitialFits) -> Self:
        start = self.first_skew, min(len(initial.y) ** -0.5, 0.3 * self.first_skew)
        scaling, prior = Scaling(0.0, self.side), LogUniform(*SKEW_RANGE)
        skew = Parameter("skew", prior, scaling, start=start)
        taper = Parameter("taper", LogUniform(*TAPER_RANGE), latent=True, start=(0.06, 0.06))
        return replace(self, heaps=initial.heaps, parameters=(skew, taper))

    def neutral(self, name: str, simpler: Values) -> Floats:
        return np.zeros(simpler.size)

    def shape(self, values: Values) -> SkewedShape:
        skew, taper = values.of("skew"), values.of("taper")
        return SkewedShape.of(skew, taper, self.side, self.offset, self.heaps)

    def unit_quantile(self, values: Values, levels: Floats) -> Floats:
        return self.shape(values).from_score(ndtri(levels), values.size)

    def unit_cdf(self, values: Values, z: Floats) -> Floats:
        at: int = np.arange(values.size)  # type: ignore[assignment]
        return np.asarray(ndtr(self.shape(values).normalised((z, 1.0), at)[0]))

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        yield (
            f"Skewed is Johnson's unbounded law with that mean and sd, nearly a shifted lognormal "
            f"whose log sd is {name('skew')}. Its long tail is tapered as far as the data ask."
        )
        yield from super().sentences(observations, name)
