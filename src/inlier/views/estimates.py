"""The values that are quoted for each parameter, in text, pages and LaTeX alike."""

from __future__ import annotations

from dataclasses import dataclass

from inlier.results.checks import unbounded
from inlier.results.result import Result
from inlier.results.summary import INTERVAL, ONE_SIGMA, quantiles
from inlier.views.numbers import Precision, plus_minus

_IN_Y_UNITS = ("Intercept", "scatter", "outlier_mean", "outlier_sd")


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
        for name, (middle, low, high, lower, upper) in zip(
            result.posterior.names, levels, strict=True
        )
    ]


def _units(result: Result) -> dict[str, str]:
    observations, posterior = result.observations, result.posterior
    y_unit, table = observations.response.unit or "", observations.table
    names = (*_IN_Y_UNITS, *(posterior.uneven.names if posterior.uneven else ()))
    units = {posterior.public_name(name): y_unit for name in names}
    for column in () if result.spec.start else observations.design.columns:
        if not column.numeric:
            units[column.name] = y_unit
        elif column.name in observations.design.variables:
            x_unit = "day" if table.column(column.name).kind == "date" else table.unit(column.name)
            if table.column(column.name).kind == "date" and observations.design.intercept:
                units["Intercept"] = f"{y_unit} at 1970-01-01".strip()
            if x_unit:
                per = x_unit if x_unit.isalnum() else f"({x_unit})"
                units[column.name] = f"{y_unit} per {per}".strip()
            else:
                units[column.name] = y_unit
    return units
