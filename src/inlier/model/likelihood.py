"""A model's parts and some observed rows, joined and handed to the compiled loop."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.observations import Observations
from inlier.model.choices import Choices
from inlier.model.constants import MAX_OUTLIER_FRACTION
from inlier.model.dependence.base import NoEffects, ShiftedRelation, WithSharedVariance
from inlier.model.distributions.base import RowSetting
from inlier.model.flag_terms import FlagTerms, tabulate_terms
from inlier.model.layout import Values
from inlier.model.rows import MOMENTS, POINTWISE, TOTALS, scan_rows
from inlier.model.scaling import Scaling
from inlier.model.truncation import AnyResponse, TruncatedKernel
from inlier.parallel import thread_map
from inlier.simd import WIDTH
from inlier.simd.lanes import as_lanes, lane_table

_NS_FOR_A_THREAD = 5e5


class _Subject(Enum):
    """What a pass over the rows gives the density of. All include that of any x with errors."""

    ROW = auto()
    X = auto()  # among the rows of the table
    WINDOW = auto()  # before selection
    ANY_Y = auto()  # likewise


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
        observations = predictors.levelled(observations, relation)
        response, covariates = observations.response, observations.covariates
        self._given_x = bool(predictors.parameters)
        scaling = Scaling(parts.scaling.centre + shift, parts.scaling.scale)
        self._predictors, independent = predictors.kernel_for(observations, relation, scaling.scale)
        fixed = not (
            scatter.parameters or observations.x_errors or parts.dependence.correlates_noise
        )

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
        chords = predictors.chords(observations)
        self._relation = relation.kernel_for(observations, predictors.x_scale, chords)
        self._effects = parts.dependence.kernel_for(covariates)
        self._shared_variance = parts.dependence.shared_variance
        self._response, self._scaling = response, scaling
        self._scatter = scatter.kernel_for(covariates, parts.natural_relation)
        self._distribution = parts.distribution.kernel_for(rows)
        self._windows = response.window and parts.distribution.window_kernel_for(
            rows, response.window
        )
        self._contamination = parts.contamination.kernel_for(observations)
        self.counted = parts.contamination.counted(observations)
        self.max_clear_outliers = parts.contamination.max_clear_outliers
        if response.window and parts.contamination.has_outliers and not len(self.counted):
            # The outlier fraction is that before selection, so its bound no longer limits them.
            self.counted = np.ones(len(observations))
            self.max_clear_outliers = MAX_OUTLIER_FRACTION * len(observations)
        self.log_jacobians = parts.distribution.log_jacobians(rows)
        self.all_rows = np.arange(len(observations))
        # Whether NumPy evaluates a part on every row, however few are asked for.
        self.tabulated = not relation.linear or parts.distribution.tabulates(response)

        of_response = parts.distribution.cost + parts.contamination.cost
        tails = np.count_nonzero(response.side) / len(observations) + bool(response.window)
        of_response *= 1 + 2 * tails
        of_response += 100 * tails * parts.distribution.tabulates(response)
        of_response += 4 if response.flux else 0
        of_relation = relation.cost * (1 + len(chords.offsets) if chords else 1)
        self.cost = float(
            len(observations) * (of_relation + parts.dependence.cost + predictors.cost(of_response))
        )

    def portions(self, count: int) -> int:
        """Among how many threads the rows are worth sharing, where the vectors cannot be."""
        worth = 0.0 if self.tabulated else count * self.cost / _NS_FOR_A_THREAD
        return 8 if worth > 8 else 4 if worth > 4 else 2 if worth > 2 else 1

    def totals(self, values: Values, threads: int = 1, *, with_response: bool = True) -> Floats:
        """The log likelihood, and the number of clear outliers among the rows that count."""
        count, subject = values.size, _Subject.ROW if with_response else _Subject.X

        def over(rows: Ints) -> Floats:
            return self._scan(values, rows, TOTALS, lane_table(2, count), subject)[:, :count]

        if count > WIDTH or (portions := self.portions(WIDTH)) == 1:
            return over(self.all_rows)
        shares = thread_map(over, np.array_split(self.all_rows, portions), threads)
        return np.asarray(np.sum(shares, axis=0))

    def totals_by_run(self, values: Values, rows: Ints, ends: Ints) -> tuple[Floats, Floats]:
        """`totals`, with the log likelihood of each run of `rows` apart: (run, vector)."""
        out = lane_table(len(ends) + 1, values.size)
        out = self._scan(values, rows, TOTALS, out, ends=ends)[:, : values.size]
        return out[:-1], out[-1]

    def derivatives(self, values: Values, rows: Ints, step: float, order: int) -> list[Floats]:
        """(row, vector): the slope of each row's log density as the relation moves, by steps on
        its standardised scale, and if `order` is two its curvature too."""
        count = values.size

        def moved(offset: float) -> Floats:
            out = lane_table(2 * len(rows), count)
            return self._scan(values, rows, POINTWISE, out, offset=offset)[: len(rows), :count]

        below, above = moved(-step), moved(step)
        slope = (above - below) / (2 * step)
        return [slope, (above + below - 2 * moved(0.0)) / step**2] if order == 2 else [slope]

    def flag_terms(self, values: Values) -> FlagTerms:
        response, scaling, shared = self._response, self._scaling, self._shared_variance(values)
        out = FlagTerms(*np.split(lane_table(4 * len(response.y), values.size), 4))
        tabulate_terms(
            self._relation(values.relation),
            self._scatter(values),
            self._contamination(values),
            scaling.from_data(response.y),
            (response.sd / scaling.scale) ** 2,
            lane_table(1, values.size) if shared is None else as_lanes(shared),
            values.size,
            out,
        )
        return out

    def responsibility_sums(self, values: Values, rows: Ints) -> Floats:
        """(row, 2): sums of the outlier responsibility and its square, over whole blocks."""
        return self._scan(values, rows, MOMENTS, np.zeros((len(rows), 2)))

    def pointwise(self, values: Values, rows: Ints) -> tuple[Floats, Floats]:
        """(row, vector) twice: the log density of the stored y given x, and the responsibility."""
        log_density, responsibility = self._each(values, rows, _Subject.ROW)
        log_density = log_density + self.log_jacobians[rows, None]
        if self._given_x:
            log_density -= self._each(values, rows, _Subject.X)[0]
        return log_density, responsibility

    def selection(self, values: Values, rows: Ints) -> tuple[Floats, Floats]:
        """As `pointwise`, of passing the thresholds: its log probability, and outliers' share."""
        if not self._windows:
            return np.zeros((len(rows), values.size)), np.zeros((len(rows), values.size))
        log_probability, share = self._each(values, rows, _Subject.WINDOW)
        if self._given_x:
            log_probability = log_probability - self._each(values, rows, _Subject.ANY_Y)[0]
        return log_probability, share

    def _each(self, values: Values, rows: Ints, subject: _Subject) -> tuple[Floats, Floats]:
        out = self._scan(values, rows, POINTWISE, lane_table(2 * len(rows), values.size), subject)
        return out[: len(rows), : values.size], out[len(rows) :, : values.size]

    def _scan(
        self,
        values: Values,
        rows: Ints,
        mode: int,
        out: Floats,
        subject: _Subject = _Subject.ROW,
        *,
        ends: Ints | None = None,
        offset: float | None = None,
    ) -> Floats:
        relation = values.centres or self._relation(values.relation)
        scatter = self._scatter(values)
        if self._effects or values.centres or offset is not None:
            effects = self._effects(values) if self._effects else NoEffects()
            relation = ShiftedRelation(relation, effects, offset or 0.0)
        if (shared := self._shared_variance(values)) is not None:
            scatter = WithSharedVariance(scatter, as_lanes(shared))
        relation = self._link.kernel_around(relation, self._link_scaling)
        distribution = self._distribution(values)
        predictors = self._predictors(values, scatter, subject is not _Subject.X)
        if self._windows and subject is _Subject.ROW:
            of_x = self._predictors(values, scatter, False)
            predictors = TruncatedKernel(predictors, self._windows(values), of_x)
        elif self._windows and subject is _Subject.WINDOW:
            distribution = self._windows(values)
        elif subject is _Subject.ANY_Y:
            distribution = AnyResponse()
        noise = distribution, self._contamination(values)
        ends = np.array([len(rows)]) if ends is None else ends
        scan_rows(predictors, relation, *noise, rows, ends, self.counted, values.size, mode, out)
        return out
