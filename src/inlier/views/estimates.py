"""The values that are quoted for each parameter, in text, pages and LaTeX alike."""

from __future__ import annotations

import math
from dataclasses import dataclass

from inlier.model.robust import INTERVAL, ONE_SIGMA, quantiles
from inlier.results.checks import unbounded
from inlier.results.derived import Derivations, DerivedValue
from inlier.results.result import Result
from inlier.views.numbers import Precision, lopsided, plus_minus

_LOPSIDED = 1.5  # one error over the other; chance alone stays well below this
# A scatter's 2.5% point over its median. It is 0.05 for a half-normal, and 0.2 for a peak that
# lies two standard deviations above zero.
_REACHES_ZERO = 0.12


@dataclass(frozen=True)
class Estimate:
    """The median, its distances to the central 68% interval's ends, and the 95% interval.

    Unlike the mean and sd, these stand up to the long tails of scales and of small samples.
    """

    name: str
    median: float
    below: float
    above: float
    lower: float
    upper: float
    unit: str
    unbounded: str | None  # "from above", "from below" or "on either side"
    limit: float | None  # the 95% point, of a scatter that is consistent with zero

    @property
    def error(self) -> float:
        return (self.below + self.above) / 2

    @property
    def is_lopsided(self) -> bool:
        return max(self.below, self.above) > _LOPSIDED * min(self.below, self.above) > 0

    @property
    def spans_decades(self) -> bool:
        """Whether no one precision would show both ends of the interval."""
        nearer, further = sorted([abs(self.lower), abs(self.upper)])
        return self.is_lopsided and (self.lower > 0) == (self.upper > 0) and further > 1e3 * nearer

    @property
    def precision(self) -> Precision:
        smaller = min(self.below, self.above)
        return Precision.of(self.median, smaller if self.is_lopsided else self.error)

    @property
    def text(self) -> str:
        if self.unbounded:
            return "unbounded"
        if math.isnan(self.median):
            return "undefined"
        if self.limit is not None:
            return f"< {self.limit:.2g}"
        if not self.is_lopsided:
            return plus_minus(self.median, self.error)
        value, above, below, power = lopsided(self.median, self.below, self.above)
        text = f"{value} +{above} −{below}"
        return f"({text})e{power}" if power else text

    @property
    def interval(self) -> str:
        if self.unbounded == "from above":
            return f"above {self.lower:.3g}"
        if self.unbounded == "from below":
            return f"below {self.upper:.3g}"
        if self.unbounded:
            return "set by the prior"
        if math.isnan(self.median):
            return ""
        if self.limit is not None:
            return f"0 to {self.limit:.2g}"
        if self.spans_decades:
            return f"{self.lower:.2g} to {self.upper:.2g}"
        return f"{self.precision(self.lower)} to {self.precision(self.upper)}"


def estimates(result: Result, solution: int | None = None) -> list[Estimate]:
    """The relation's parameters first; over all draws, or over one solution's."""
    model, draws = result.model, result.flat_draws
    if solution is not None:
        draws = draws[:, result.solutions[solution].positions]
    levels = quantiles(draws, (0.5, *ONE_SIGMA, *INTERVAL, 0.95)).T.tolist()
    loose, units = unbounded(result), _units(result)
    scatters = {
        model.public_name(each.name)
        for each in model.scatter.parameters
        if each.prior.support[0] >= 0
    } | set(map(model.public_name, model.dependence.spreads))
    found = []
    for name, (middle, low, high, lower, upper, most) in zip(model.names, levels, strict=True):
        limit = most if name in scatters and lower < _REACHES_ZERO * middle else None
        ends = middle - low, high - middle, lower, upper
        found.append(Estimate(name, middle, *ends, units.get(name, ""), loose.get(name), limit))
    return found


def quoted_estimates(result: Result, solution: int | None = None) -> list[Estimate]:
    """Less those of the outliers' population, which `summary()` has."""
    values = estimates(result, solution)
    name, medians = result.model.public_name, {each.name: each.median for each in values}
    own = {each.name: medians[name(each.name)] for each in result.model.noise}
    hidden = set(map(name, result.model.contamination.unquoted(own)))
    hidden.update(result.model.relation.unreported_names)
    return [each for each in values if each.name not in hidden]


def derived_estimates(
    result: Result, solution: int, wanted: Derivations
) -> dict[str | None, list[Estimate]]:
    """The derived values under None, and the contrasts under their category."""
    values = wanted.of(result, solution)
    blocks: dict[str | None, list[DerivedValue]] = {None: values.derived}
    blocks.update(values.contrasts.items())
    return {key: [*map(_of_derived, found)] for key, found in blocks.items() if found}


def _of_derived(value: DerivedValue) -> Estimate:
    (middle, lower, upper), (low, high) = value.posterior[2:5].tolist(), value.one_sigma
    ends = middle - low, high - middle, lower, upper
    return Estimate(value.name, middle, *ends, "", value.unbounded, None)


def _units(result: Result) -> dict[str, str]:
    model, y_unit = result.model, result.observations.response.unit or ""
    noise = {model.public_name(each.name): y_unit for each in model.noise if each.in_y_units}
    of_relation = model.relation.units(result.observations, y_unit)
    shared = model.dependence.units(result.observations, of_relation)
    return noise | {model.public_name(name): unit for name, unit in shared.items()} | of_relation
