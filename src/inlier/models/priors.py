"""Prior distributions of one standardised value."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from inlier.arrays import Floats

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


@dataclass(frozen=True)
class Unit:
    """A value in the data's units is `centre + scale * standardised`."""

    centre: float = 0.0
    scale: float = 1.0

    def to_data(self, value: Any) -> Any:
        return self.centre + self.scale * value

    def from_data(self, value: Any) -> Any:
        return (value - self.centre) / self.scale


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

    def describe(self, unit: Unit) -> str:
        """The distribution in the data's units."""
        raise NotImplementedError


@dataclass(frozen=True)
class Normal(Prior):
    sd: float

    def pearson(self) -> Pearson:
        return Pearson(-_LOG_SQRT_2PI - math.log(self.sd), scale=self.sd, gaussian=0.5)

    def describe(self, unit: Unit) -> str:
        return f"Normal({unit.centre:.6g}, {self.sd * unit.scale:.4g})"


@dataclass(frozen=True)
class HalfNormal(Prior):
    sd: float
    floor: float = 0.0

    @property
    def support(self) -> tuple[float, float]:
        return self.floor, math.inf

    def pearson(self) -> Pearson:
        return Pearson(math.log(2 / self.sd) - _LOG_SQRT_2PI, self.floor, self.sd, gaussian=0.5)

    def describe(self, unit: Unit) -> str:
        return f"HalfNormal({self.sd * unit.scale:.4g})" + _cut("from", self.floor, unit)


@dataclass(frozen=True)
class Student4(Prior):
    """Flat near the data, and heavy enough to give way where the scale was misjudged."""

    scale: float

    def pearson(self) -> Pearson:
        return Pearson(math.log(0.375 / self.scale), scale=self.scale, exponent=-2.5, square=0.25)

    def describe(self, unit: Unit) -> str:
        return f"StudentT(4, {unit.centre:.6g}, {self.scale * unit.scale:.4g})"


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

    def describe(self, unit: Unit) -> str:
        cut = math.isfinite(self.low) or math.isfinite(self.high)
        text = f"StudentT(2, {self.centre:.6g}, {self.scale:.4g})"
        return text + f" on [{self.low:g}, {self.high:g}]" * cut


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

    def describe(self, unit: Unit) -> str:
        return f"HalfCauchy({self.scale * unit.scale:.4g})" + _cut("above", self.floor, unit)


@dataclass(frozen=True)
class Fraction(Prior):
    """Beta(1, b), cut at `high`."""

    b: float
    high: float

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, self.high

    def pearson(self) -> Pearson:
        peak = math.log(self.b / (1 - (1 - self.high) ** self.b))
        return Pearson(peak, exponent=self.b - 1, linear=-1.0)

    def describe(self, unit: Unit) -> str:
        if self.b == 1:
            return f"Uniform(0, {self.high:g})"
        return f"Beta(1, {self.b:g})" + (f" below {self.high:g}" if self.high < 1 else "")


@dataclass(frozen=True)
class AboutHalf(Prior):
    """Beta(a, a)."""

    a: float

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def pearson(self) -> Pearson:
        peak = math.lgamma(2 * self.a) - 2 * math.lgamma(self.a)
        return Pearson(peak, exponent=self.a - 1, constant=0.0, linear=1.0, square=-1.0)

    def describe(self, unit: Unit) -> str:
        return f"Beta({self.a:g}, {self.a:g})"


@dataclass(frozen=True)
class RarelyLarge(Prior):
    """A fraction with density ∝ (f + a)⁻²: usually about `a`, yet nowhere less likely than that."""

    a: float

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def pearson(self) -> Pearson:
        return Pearson(math.log(self.a * (1 + self.a)), exponent=-2.0, constant=self.a, linear=1.0)

    def describe(self, unit: Unit) -> str:
        return f"density ∝ 1 / (f + {self.a:g})² on [0, 1]"


@dataclass(frozen=True)
class LogNormal(Prior):
    median: float
    sd: float

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, math.inf

    def log_density(self, value: Floats) -> Floats:
        logarithm = np.log(value)
        z = (logarithm - math.log(self.median)) / self.sd
        density: Floats = -_LOG_SQRT_2PI - math.log(self.sd) - 0.5 * z**2 - logarithm
        return density

    def describe(self, unit: Unit) -> str:
        return f"LogNormal(log {self.median * unit.scale:.4g}, {self.sd:g})"


@dataclass(frozen=True)
class UnitInverseGamma(Prior):
    @property
    def support(self) -> tuple[float, float]:
        return 0.0, math.inf

    def log_density(self, value: Floats) -> Floats:
        density: Floats = -2 * np.log(value) - 1 / value
        return density

    def describe(self, unit: Unit) -> str:
        return "InverseGamma(1, 1)"


@dataclass(frozen=True)
class UserPrior(Prior):
    """A frozen SciPy distribution in the data's units, cut to [low, high] in those units."""

    distribution: Any
    unit: Unit
    low: float
    high: float
    mass: float  # of the distribution in that interval

    @property
    def support(self) -> tuple[float, float]:
        return self.unit.from_data(self.low), self.unit.from_data(self.high)

    def log_density(self, value: Floats) -> Floats:
        density: Floats = self.distribution.logpdf(self.unit.to_data(value))
        return density + math.log(self.unit.scale / self.mass)

    def describe(self, unit: Unit) -> str:
        frozen = self.distribution
        arguments = [f"{value:g}" for value in frozen.args]
        arguments += [f"{name}={value:g}" for name, value in frozen.kwds.items()]
        cut = f" on [{self.low:g}, {self.high:g}]" if self.mass < 1 else ""
        return f"{frozen.dist.name}({', '.join(arguments)}){cut}"


def _cut(word: str, floor: float, unit: Unit) -> str:
    return f" {word} {unit.to_data(floor):.2g}" if unit.to_data(floor) else ""
