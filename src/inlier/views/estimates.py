"""The values that are quoted for each parameter, in text, pages and LaTeX alike."""

from __future__ import annotations

from dataclasses import dataclass

from inlier.model.robust import INTERVAL, ONE_SIGMA, quantiles
from inlier.results.checks import unbounded
from inlier.results.result import Result
from inlier.views.numbers import Precision, plus_minus


@dataclass(frozen=True)
class Estimate:
    """The median, half the width of the central 68% interval, and the central 95% interval.

    Unlike the mean and sd, these stand up to the long tails of scales and of small samples.
    """

    name: str
    median: float
    error: float
    lower: float
    upper: float
    unit: str
    unbounded: str | None  # "from above", "from below" or "on either side"

    @property
    def precision(self) -> Precision:
        return Precision.of(self.median, self.error)

    @property
    def text(self) -> str:
        return "unbounded" if self.unbounded else plus_minus(self.median, self.error)

    @property
    def interval(self) -> str:
        if self.unbounded == "from above":
            return f"above {self.lower:.3g}"
        if self.unbounded == "from below":
            return f"below {self.upper:.3g}"
        if self.unbounded:
            return "set by the prior"
        return f"{self.precision(self.lower)} to {self.precision(self.upper)}"


def estimates(result: Result, solution: int | None = None) -> list[Estimate]:
    """The relation's parameters first; over all draws, or over one solution's."""
    draws = result.flat_draws
    if solution is not None:
        draws = draws[:, result.solutions[solution].positions]
    levels = quantiles(draws, (0.5, *ONE_SIGMA, *INTERVAL)).T.tolist()
    loose, units = unbounded(result), _units(result)
    return [
        Estimate(name, middle, (high - low) / 2, lower, upper, units.get(name, ""), loose.get(name))
        for name, (middle, low, high, lower, upper) in zip(result.model.names, levels, strict=True)
    ]


def _units(result: Result) -> dict[str, str]:
    model, y_unit = result.model, result.observations.response.unit or ""
    noise = {model.public_name(each.name): y_unit for each in model.noise if each.in_y_units}
    return noise | model.relation.units(result.observations, y_unit)
