"""Prior distributions of one standardised value."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainc, betaln

from inlier.arrays import Floats
from inlier.model.scaling import Scaling
from inlier.model.schema import saved_as

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class Pearson(NamedTuple):
    """The form that most priors share, and that is compiled. With z = (value − centre) / scale:

    log density = log_factor − gaussian z² + exponent log(constant + linear z + square z²)
    """

    log_factor: float = 0.0
    centre: float = 0.0
    scale: float = 1.0
    gaussian: float = 0.0
    exponent: float = 0.0
    constant: float = 1.0
    linear: float = 0.0
    square: float = 0.0


class Prior:
    """It has either a `pearson` form or a `log_density`."""

    @property
    def support(self) -> tuple[float, float]:
        return -math.inf, math.inf

    def pearson(self) -> Pearson | None:
        return None

    def log_density(self, value: Floats) -> Floats:
        """Called only inside the support."""
        raise NotImplementedError

    def open_ends(self, lower: float, upper: float) -> tuple[bool, bool]:
        """Whether each end of a posterior interval is this prior's doing, as far as it can tell."""
        return False, False

    def describe(self, scaling: Scaling) -> str:
        """The distribution in the data's units."""
        raise NotImplementedError


@saved_as("normal", sd=float)
@dataclass(frozen=True)
class Normal(Prior):
    sd: float

    def pearson(self) -> Pearson:
        return Pearson(-_LOG_SQRT_2PI - math.log(self.sd), scale=self.sd, gaussian=0.5)

    def describe(self, scaling: Scaling) -> str:
        return f"Normal({scaling.centre:.6g}, {self.sd * scaling.scale:.4g})"


@saved_as("half normal", sd=float, floor=float)
@dataclass(frozen=True)
class HalfNormal(Prior):
    sd: float
    floor: float = 0.0

    @property
    def support(self) -> tuple[float, float]:
        return self.floor, math.inf

    def pearson(self) -> Pearson:
        return Pearson(math.log(2 / self.sd) - _LOG_SQRT_2PI, self.floor, self.sd, gaussian=0.5)

    def describe(self, scaling: Scaling) -> str:
        return f"HalfNormal({self.sd * scaling.scale:.4g})" + _cut("from", self.floor, scaling)


@saved_as("student 4", scale=float)
@dataclass(frozen=True)
class Student4(Prior):
    """Flat near the data, and heavy enough to give way where the scale was misjudged."""

    scale: float

    def pearson(self) -> Pearson:
        return Pearson(math.log(0.375 / self.scale), scale=self.scale, exponent=-2.5, square=0.25)

    def describe(self, scaling: Scaling) -> str:
        return f"StudentT(4, {scaling.centre:.6g}, {self.scale * scaling.scale:.4g})"


@saved_as("cauchy")
@dataclass(frozen=True)
class Cauchy(Prior):
    """That of a slope whose angle is uniform."""

    def pearson(self) -> Pearson:
        return Pearson(-math.log(math.pi), exponent=-1.0, square=1.0)

    def describe(self, scaling: Scaling) -> str:
        return f"Cauchy({scaling.centre:.6g}, {scaling.scale:.4g})"


@saved_as("student 2", centre=float, scale=float, low=float, high=float)
@dataclass(frozen=True)
class Student2(Prior):
    """Cut to an interval that holds its centre."""

    centre: float
    scale: float
    low: float
    high: float

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def pearson(self) -> Pearson:
        low, high = (math.atan2(end - self.centre, self.scale * 2**0.5) for end in self.support)
        area = self.scale * (math.sin(high) - math.sin(low)) / 2
        return Pearson(-math.log(area * 8**0.5), self.centre, self.scale, exponent=-1.5, square=0.5)

    def open_ends(self, lower: float, upper: float) -> tuple[bool, bool]:
        return lower < self.centre - self.scale, upper > self.centre + self.scale

    def describe(self, scaling: Scaling) -> str:
        cut = math.isfinite(self.low) or math.isfinite(self.high)
        digits = 6 + int(math.log10(1 + abs(self.centre) / self.scale))  # as a Julian date needs
        text = f"StudentT(2, {self.centre:.{digits}g}, {self.scale:.4g})"
        return text + f" on [{self.low:.{digits}g}, {self.high:.{digits}g}]" * cut


@saved_as("half cauchy", scale=float, floor=float)
@dataclass(frozen=True)
class HalfCauchy(Prior):
    scale: float
    floor: float = 0.0

    @property
    def support(self) -> tuple[float, float]:
        return self.floor, math.inf

    def pearson(self) -> Pearson:
        area = self.scale * math.atan2(self.scale, self.floor)
        return Pearson(-math.log(area), scale=self.scale, exponent=-1.0, square=1.0)

    def describe(self, scaling: Scaling) -> str:
        return f"HalfCauchy({self.scale * scaling.scale:.4g})" + _cut("above", self.floor, scaling)


@saved_as("beta", a=float, b=float, high=float)
@dataclass(frozen=True)
class Beta(Prior):
    """Cut at `high`. Either `a` is 1, or the two shapes are equal."""

    a: float
    b: float
    high: float = 1.0

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, self.high

    def pearson(self) -> Pearson:
        peak = -float(betaln(self.a, self.b)) - math.log(betainc(self.a, self.b, self.high))
        if self.a == 1:
            return Pearson(peak, exponent=self.b - 1, linear=-1.0)
        return Pearson(peak, exponent=self.a - 1, constant=0.0, linear=1.0, square=-1.0)

    def describe(self, scaling: Scaling) -> str:
        if self.a == self.b == 1:
            return f"Uniform(0, {self.high:g})"
        return f"Beta({self.a:g}, {self.b:g})" + f" below {self.high:g}" * (self.high < 1)


@saved_as("correlation", shape=float)
@dataclass(frozen=True)
class Correlation(Prior):
    """A partial correlation under the prior of Lewandowski, Kurowicka & Joe (2009)."""

    shape: float

    @property
    def support(self) -> tuple[float, float]:
        return -1.0, 1.0

    def pearson(self) -> Pearson:
        return Pearson(-float(betaln(0.5, self.shape)), exponent=self.shape - 1, square=-1.0)

    def describe(self, scaling: Scaling) -> str:
        return f"Beta({self.shape:g}, {self.shape:g}) on [−1, 1]"


@saved_as("log uniform", low=float, high=float)
@dataclass(frozen=True)
class LogUniform(Prior):
    low: float
    high: float

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def pearson(self) -> Pearson:
        peak = -math.log(math.log(self.high / self.low))
        return Pearson(peak, exponent=-1.0, constant=0.0, linear=1.0)

    def describe(self, scaling: Scaling) -> str:
        low, high = sorted(map(scaling.to_data, self.support))
        return f"LogUniform({low:.3g}, {high:.3g})"


@saved_as("power law", power=float, low=float, high=float)
@dataclass(frozen=True)
class PowerLaw(Prior):
    """With a density in proportion to the value to this power, which is not −1."""

    power: float
    low: float
    high: float

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def pearson(self) -> Pearson:
        area = self.low * ((self.high / self.low) ** (self.power + 1) - 1) / (self.power + 1)
        return Pearson(
            -math.log(area), 0.0, self.low, exponent=self.power, constant=0.0, linear=1.0
        )

    def describe(self, scaling: Scaling) -> str:
        low, high = map(scaling.to_data, self.support)
        return f"density ∝ value^{self.power:g} on [{low:.3g}, {high:.3g}]"


@saved_as("uniform", low=float, high=float)
@dataclass(frozen=True)
class Uniform(Prior):
    low: float
    high: float

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def pearson(self) -> Pearson:
        return Pearson(-math.log(self.high - self.low))

    def describe(self, scaling: Scaling) -> str:
        return f"Uniform({scaling.to_data(self.low):.10g}, {scaling.to_data(self.high):.10g})"


@saved_as("lomax", a=float)
@dataclass(frozen=True)
class Lomax(Prior):
    """A fraction with density ∝ (f + a)⁻²: usually about `a`, yet nowhere less likely than that."""

    a: float

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def pearson(self) -> Pearson:
        return Pearson(math.log(self.a * (1 + self.a)), exponent=-2.0, constant=self.a, linear=1.0)

    def describe(self, scaling: Scaling) -> str:
        return f"density ∝ 1 / (f + {self.a:g})² on [0, 1]"


@saved_as("log normal", median=float, sd=float, floor=float, low=float, high=float)
@dataclass(frozen=True)
class LogNormal(Prior):
    """Of the excess over `floor`, which is cut to an interval that holds its median."""

    median: float
    sd: float
    floor: float = 0.0
    low: float = 0.0
    high: float = math.inf

    @property
    def support(self) -> tuple[float, float]:
        return self.floor + self.low, self.floor + self.high

    def log_density(self, value: Floats) -> Floats:
        logarithm = np.log(value - self.floor)
        z = (logarithm - math.log(self.median)) / self.sd
        low, high = (
            math.erf(math.log(end / self.median) / self.sd / 2**0.5) if end else -1.0
            for end in (self.low, self.high)
        )
        area = self.sd * (high - low) / 2
        density: Floats = -_LOG_SQRT_2PI - math.log(area) - 0.5 * z**2 - logarithm
        return density

    def describe(self, scaling: Scaling) -> str:
        text = f"LogNormal(log {self.median * scaling.scale:.4g}, {self.sd:g})"
        cut = f" on [{self.low:g}, {self.high:g}]" * ((self.low, self.high) != (0, math.inf))
        return text + _cut("from", self.floor, scaling) + cut


@saved_as("inverse gamma")
@dataclass(frozen=True)
class InverseGamma(Prior):
    @property
    def support(self) -> tuple[float, float]:
        return 0.0, math.inf

    def log_density(self, value: Floats) -> Floats:
        density: Floats = -2 * np.log(value) - 1 / value
        return density

    def describe(self, scaling: Scaling) -> str:
        return "InverseGamma(1, 1)"


@dataclass(frozen=True)
class UserPrior(Prior):
    """A frozen SciPy distribution in the data's units, cut to [low, high] in those units."""

    distribution: Any
    scaling: Scaling
    low: float
    high: float
    mass: float  # of the distribution in that interval

    @property
    def support(self) -> tuple[float, float]:
        return self.scaling.from_data(self.low), self.scaling.from_data(self.high)

    def log_density(self, value: Floats) -> Floats:
        density: Floats = self.distribution.logpdf(self.scaling.to_data(value))
        return density + math.log(self.scaling.scale / self.mass)

    def describe(self, scaling: Scaling) -> str:
        frozen = self.distribution
        arguments = [f"{value:g}" for value in frozen.args]
        arguments += [f"{name}={value:g}" for name, value in frozen.kwds.items()]
        cut = f" on [{self.low:g}, {self.high:g}]" if self.mass < 1 else ""
        return f"{frozen.dist.name}({', '.join(arguments)}){cut}"


def _cut(word: str, floor: float, scaling: Scaling) -> str:
    return f" {word} {scaling.to_data(floor):.2g}" if scaling.to_data(floor) else ""
