"""Observations, a relation and a family, joined and handed to the compiled loop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.measurements import Response
from inlier.data.observations import Observations
from inlier.models.families import Family
from inlier.models.kernels import readings, responses
from inlier.models.kernels.means import Linear
from inlier.models.kernels.predictors import Exact
from inlier.models.kernels.rows import MOMENTS, POINTWISE, TOTALS, scan_rows
from inlier.models.kernels.scatters import Even, Uneven
from inlier.models.linear import LinearMean
from inlier.models.mean import Mean
from inlier.models.population import Population
from inlier.models.priors import Unit
from inlier.models.robust import median
from inlier.models.row_kinds import Kind
from inlier.models.scatter import UnevenScatter
from inlier.parallel import thread_map
from inlier.simd import WIDTH
from inlier.simd.lanes import as_lanes, lane_table

_NS_FOR_A_THREAD = 1.5e5


@dataclass(frozen=True)
class Values:
    """A batch of standardised parameter values, each array with a column for each vector."""

    noise: dict[str, Floats]  # scatter and the family's parameters
    population: Floats
    relation: Floats


class Likelihood:
    def __init__(
        self,
        observations: Observations,
        mean: Mean,
        family: Family,
        population: Population | None,
        kinds: Ints,
        uneven: UnevenScatter | None,
        *,
        scatter: bool,
    ) -> None:
        self.family, self.kinds = family, kinds
        response, unit = observations.response, mean.y_unit
        y, sd = unit.from_data(response.y), response.sd / unit.scale
        self._mean = mean.kernel_for(observations, population.scale if population else np.empty(0))
        self._scatter_names = uneven.names if uneven else ()
        self._scatter_weights = uneven.weights(observations.x, mean) if uneven else np.empty((0, 0))
        self._uncertain, independent = None, np.ones(1)
        if population:
            self._uncertain, independent = population.kernel_for(observations, sd)
        fixed = not scatter and not population
        # With no scatter, a limit with no error bar would be a wall. It takes the typical one.
        typical = 0.0 if scatter else float(median(sd[sd > 0])) if sd.any() else 1e-6
        self._response = _response_kernel(response, unit, independent, typical, fixed=fixed)
        self._readings: Any = readings.Values(y, sd**2)
        if response.side.any():
            self._readings = readings.ValuesAndLimits(self._readings, response.side)
        self._all_rows = np.arange(len(y))
        self._counted = (kinds != Kind.FAR).astype(float) if family.guarded else np.empty(0)
        # What turns the density of standardised y into that of the stored column.
        self.log_jacobians = np.where(
            response.side, 0.0, np.log(np.abs(response.slope) / unit.scale)
        )

        nodes = population.size if population else 1
        noise = family.cost * (1 + 2 * np.mean(response.side != 0)) + (8 if response.flux else 0)
        extra = 0.5 * population.axes**2 if population else 0
        self.cost = float(len(y) * (mean.cost + nodes * (noise + extra)))
        # A single block of vectors cannot be shared among threads, but its rows can. A curve is
        # evaluated on all of them at once.
        shared = [count for count in (8, 4, 2) if WIDTH * self.cost > count * _NS_FOR_A_THREAD]
        linear = isinstance(mean, LinearMean)
        self._portions = np.array_split(self._all_rows, shared[0]) if shared and linear else []

    def totals(self, values: Values, threads: int = 1, *, with_response: bool = True) -> Floats:
        """The log likelihood, and the number of clear outliers among rows not far out in x."""
        count = values.relation.shape[1]

        def over(rows: Ints) -> Floats:
            return self._scan(values, rows, TOTALS, lane_table(2, count), with_response)[:, :count]

        if count > WIDTH or not self._portions:
            return over(self._all_rows)
        totals: Floats = np.sum(thread_map(over, self._portions, threads), axis=0)
        return totals

    def responsibility_sums(self, values: Values, rows: Ints) -> Floats:
        """(row, 2): sums of the outlier responsibility and its square, over whole blocks."""
        return self._scan(values, rows, MOMENTS, np.zeros((len(rows), 2)))

    def pointwise(self, values: Values, rows: Ints) -> tuple[Floats, Floats]:
        """(row, vector) twice: the log density of the stored y given x, and the responsibility."""
        count = values.relation.shape[1]
        out = self._scan(values, rows, POINTWISE, lane_table(2 * len(rows), count))[:, :count]
        log_density = out[: len(rows)] + self.log_jacobians[rows, None]
        if self._uncertain:
            of_x = self._scan(values, rows, POINTWISE, lane_table(2 * len(rows), count), False)
            log_density -= of_x[: len(rows), :count]
        return log_density, out[len(rows) :]

    def _scan(
        self, values: Values, rows: Ints, mode: int, out: Floats, with_response: bool = True
    ) -> Floats:
        count = values.relation.shape[1]
        scatter = self._scatter(values.noise, count)
        predictors: Any = Exact(scatter)
        if self._uncertain:
            predictors = self._uncertain(values.population, scatter, with_response)
        parts = self._mean(values.relation), self._response, self._readings
        family = self.family.kernel(values.noise, self.kinds)
        scan_rows(predictors, *parts, family, rows, self._counted, count, mode, out)
        return out

    def _scatter(self, noise: dict[str, Floats], count: int) -> Even | Uneven:
        if self._scatter_names:
            scatters = as_lanes(*(noise[name] for name in self._scatter_names))
            return Uneven(Linear(self._scatter_weights, scatters))
        return Even(as_lanes(noise["scatter"] ** 2) if "scatter" in noise else lane_table(1, count))


def _response_kernel(
    response: Response, unit: Unit, independent: Floats, typical: float, *, fixed: bool
) -> Any:
    y = unit.from_data(response.y)
    if flux := response.flux:
        lower, upper = (independent * end**2 for end in (flux.lower, flux.upper))
        offset = flux.offset + flux.gain * unit.centre
        return responses.Logarithmic(
            y, flux.value, lower, upper, offset, flux.gain * unit.scale, typical**2
        )
    lower, upper = (
        np.where(end > 0, independent * (end / unit.scale) ** 2, (typical * response.side) ** 2)
        for end in (response.lower, response.upper)
    )
    if not np.array_equal(lower, upper):
        return responses.Asymmetric(y, lower, upper)
    return responses.Trusted(y, 1 / np.sqrt(lower)) if fixed else responses.Symmetric(y, lower)
