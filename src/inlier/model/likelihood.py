"""A model's parts and some observed rows, joined and handed to the compiled loop."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.observations import Observations
from inlier.model.choices import Choices
from inlier.model.dependence.base import ShiftedRelation
from inlier.model.distributions.base import RowSetting
from inlier.model.layout import Values
from inlier.model.rows import MOMENTS, POINTWISE, TOTALS, scan_rows
from inlier.model.scaling import Scaling
from inlier.parallel import thread_map
from inlier.simd import WIDTH
from inlier.simd.lanes import lane_table

_NS_FOR_A_THREAD = 1.5e5


class Likelihood:
    def __init__(
        self,
        parts: Choices,
        observations: Observations,
        predict: Callable[[Values, Ints | None], Floats],
        shift: float,
    ) -> None:
        """`predict` gives the mean at some or all rows. `shift` moves it on the natural scale."""
        relation, scatter, predictors = parts.relation, parts.scatter, parts.predictors
        response, covariates = observations.response, observations.covariates
        self._given_x = bool(observations.x_errors)
        scaling = Scaling(parts.scaling.centre + shift, parts.scaling.scale)
        self._predictors, independent = predictors.kernel_for(
            observations, response.sd / scaling.scale
        )
        fixed = not (scatter.parameters or self._given_x)

        def mean_and_scatter(values: Values, rows: Ints) -> tuple[Floats, Floats]:
            mean, these = predict(values, rows), covariates.take(rows)
            centre = scaling.from_data(parts.link.to_natural(mean))
            return mean, scatter.variances(values, these, parts.natural_relation, centre)[0]

        rows = RowSetting(
            observations,
            scaling,
            lambda values: predict(values, None),
            independent,
            scatter.adds_variance,
            fixed,
            mean_and_scatter,
            scatter.even_variance(),
        )
        self._link, self._link_scaling = parts.link, relation.scaling
        self._relation = relation.kernel_for(observations, predictors.x_scale)
        self._effects = parts.dependence.kernel_for(covariates)
        self._scatter = scatter.kernel_for(covariates, parts.natural_relation)
        self._distribution = parts.distribution.kernel_for(rows)
        self._contamination = parts.contamination.kernel_for(observations)
        self._counted = parts.contamination.counted(observations)
        self.log_jacobians = parts.distribution.log_jacobians(rows)
        self.all_rows = np.arange(len(observations))
        # Whether NumPy evaluates a part on every row, however few are asked for.
        self.tabulated = not relation.linear or parts.distribution.tabulates(response)

        of_response = parts.distribution.cost + parts.contamination.cost
        of_response *= 1 + 2 * np.count_nonzero(response.side) / len(observations)
        of_response += 100 * np.mean(response.side != 0) * parts.distribution.tabulates(response)
        of_response += 8 if response.flux else 0
        self.cost = float(len(observations) * (relation.cost + predictors.cost(of_response)))
        # A single block of vectors cannot be shared among threads, but its rows can.
        shared = [count for count in (8, 4, 2) if WIDTH * self.cost > count * _NS_FOR_A_THREAD]
        self._portions = []
        if shared and not self.tabulated:
            self._portions = np.array_split(self.all_rows, shared[0])

    def totals(self, values: Values, threads: int = 1, *, with_response: bool = True) -> Floats:
        """The log likelihood, and the number of clear outliers among the rows that count."""
        count = values.size

        def over(rows: Ints) -> Floats:
            return self._scan(values, rows, TOTALS, lane_table(2, count), with_response)[:, :count]

        if count > WIDTH or not self._portions:
            return over(self.all_rows)
        totals: Floats = np.sum(thread_map(over, self._portions, threads), axis=0)
        return totals

    def responsibility_sums(self, values: Values, rows: Ints) -> Floats:
        """(row, 2): sums of the outlier responsibility and its square, over whole blocks."""
        return self._scan(values, rows, MOMENTS, np.zeros((len(rows), 2)))

    def pointwise(self, values: Values, rows: Ints) -> tuple[Floats, Floats]:
        """(row, vector) twice: the log density of the stored y given x, and the responsibility."""
        count = values.size
        out = self._scan(values, rows, POINTWISE, lane_table(2 * len(rows), count))[:, :count]
        log_density = out[: len(rows)] + self.log_jacobians[rows, None]
        if self._given_x:
            of_x = self._scan(values, rows, POINTWISE, lane_table(2 * len(rows), count), False)
            log_density -= of_x[: len(rows), :count]
        return log_density, out[len(rows) :]

    def _scan(
        self, values: Values, rows: Ints, mode: int, out: Floats, with_response: bool = True
    ) -> Floats:
        relation = self._relation(values.relation)
        if self._effects:
            relation = ShiftedRelation(relation, self._effects(values))
        relation = self._link.kernel_around(relation, self._link_scaling)
        predictors = self._predictors(values, self._scatter(values), with_response)
        noise = self._distribution(values), self._contamination(values)
        scan_rows(predictors, relation, *noise, rows, self._counted, values.size, mode, out)
        return out
