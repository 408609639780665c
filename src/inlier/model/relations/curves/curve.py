"""A curve as a relation."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.curve_formula import written_out
from inlier.data.expression import to_text
from inlier.data.measurements import Response
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.initial_fits import InitialFits
from inlier.model.parameters import UNBOUNDED
from inlier.model.part import Naming, saved_part
from inlier.model.priors import Student2
from inlier.model.relations.base import Chords, LinearPart, OpenEnds, Relation
from inlier.model.relations.curves import default_priors
from inlier.model.relations.curves.constants import SEARCH_TAIL
from inlier.model.relations.curves.fitter import CurveFitter
from inlier.model.relations.curves.function import Curve
from inlier.model.relations.curves.kernels import InterpretedKernel, TabulatedKernel
from inlier.model.relations.curves.labellings import in_order
from inlier.model.relations.curves.least_squares import standard_errors
from inlier.model.relations.curves.location import CurveOptima, locate
from inlier.model.relations.curves.open_ends import open_ends, vague
from inlier.model.relations.curves.parametrisation import Parametrisation, in_values
from inlier.model.relations.curves.projection import Projection
from inlier.model.relations.curves.request import CurveRequest
from inlier.model.relations.curves.samples import (
    extreme_rows,
    order_along,
    running_median,
    sample_of_rows,
)
from inlier.model.robust import median
from inlier.model.scaling import Scaling
from inlier.model.schema import Reader, from_data, tuple_of
from inlier.simd.lanes import lane_table

_MOST_ROWS = 2000  # that the search looks at
_ROWS_TO_FUSE = 500  # on fewer, a table of the curve stays in cache, and its kernel compiles sooner


SAVED_KEYS: dict[str, Reader] = {
    "names": tuple_of(str),
    "scaling": from_data,
    "unfelt": tuple_of(str),
    "parametrisation": from_data,
    "ascending": tuple_of(tuple_of(int)),
    "periods": tuple_of(tuple_of(float)),
    "curved": bool,
}


@saved_part("curve", **SAVED_KEYS)
@dataclass(frozen=True)
class CurveRelation(Relation):
    unfelt: tuple[str, ...] = ()  # parameters that the curve does not feel at its best fit
    parametrisation: Parametrisation = Parametrisation()  # noqa: RUF009 (it is frozen)
    ascending: tuple[tuple[int, int], ...] = ()  # pairs of values that must be in this order
    periods: tuple[tuple[float, ...], ...] = ()  # (index, power, factor): see `cycle_lengths`
    curved: bool = True  # or linear in all of its parameters, though written as a curve
    request: CurveRequest | None = None
    location: CurveOptima | None = None
    extremes: Ints | None = None  # the rows on its highest peak and in its deepest dip

    linear = False

    @staticmethod
    def asked_for(spec: Spec, observations: Observations, scaling: Scaling) -> CurveRelation:
        """Its priors are as yet only its bounds."""
        request = CurveRequest.of(spec, observations)
        return CurveRelation(request.names, scaling, request=request, parameters=request.parameters)

    def bound_to(self, spec: Spec, observations: Observations) -> Self:
        return self if self.request else replace(self, request=CurveRequest.of(spec, observations))

    def with_priors(self, priors: Mapping[str, Any], name: Naming) -> Self:
        """A uniform prior round a whole turn is the one that an angle has."""
        angles = {self.names[each.index] for each in self.parametrisation.wraps}
        return super().with_priors({k: v for k, v in priors.items() if k not in angles}, name)

    def located(
        self, observations: Observations, response: Response, sd: Floats, *, robust: bool
    ) -> Self:
        request, rows = self._request, np.flatnonzero(response.side == 0)
        if len(rows) < 2 * len(self.names) or not request.curve.row_by_row:
            rows = np.arange(len(observations))
        found, extremes = self._search(
            request, observations.x[rows], response.y[rows], sd[rows], robust=robust
        )
        return self._at(replace(found, missed_run=rows[found.missed_run]), rows[extremes])

    def _search(
        self, request: CurveRequest, x: Floats, y: Floats, sd: Floats, *, robust: bool
    ) -> tuple[CurveOptima, Ints]:
        """Also the extreme rows among these."""
        order, rows = order_along(x.T), np.arange(len(y))
        smooth = running_median(y, order)
        if request.curve.row_by_row:
            rows = sample_of_rows(order, smooth, _MOST_ROWS)
        projection = Projection(
            request.curve.forgiving(),
            np.ascontiguousarray(x[rows].T),
            y[rows],
            self.scaling,
            np.ones(len(rows)),
            np.empty(0, dtype=np.int64),
            request.limits,
            SEARCH_TAIL if robust else 0.0,
        )
        with np.errstate(all="ignore"):
            found = locate(
                projection,
                request.start,
                request.likely,
                request.with_priors,
                request.ascending,
                sd[rows],
            )
        return replace(found, missed_run=rows[found.missed_run]), extreme_rows(smooth)

    def _at(self, found: CurveOptima, extremes: Ints) -> Self:
        span = float(found.form.trials.spans[0])
        return replace(
            self,
            location=found,
            extremes=extremes,
            parametrisation=found.parametrisation,
            ascending=found.ascending,
            curved=len(found.form.linear) < len(found.fits),
            periods=tuple(
                (each.index, each.power, span * each.per_cycle) for each in found.form.frequencies
            ),
        )

    def suited_to(self, initial: InitialFits) -> Self:
        fitter, fit = initial.fitter, initial.best.fit
        assert isinstance(fitter, CurveFitter)
        with np.errstate(all="ignore"):
            slopes = fitter.slopes(fit)
            errors = standard_errors(slopes, initial.precisions) * initial.shrinkage
            best = default_priors.BestFit(fitter.projection, fit, slopes, errors)
            parameters, sizes = default_priors.suited_parameters(
                self.parameters, self._location, best, initial.spec.prior_scale
            )
        unfelt = default_priors.unfelt_names(self.names, errors, sizes)
        return replace(self, parameters=parameters, unfelt=unfelt)

    @property
    def _request(self) -> CurveRequest:
        assert self.request is not None
        return self.request

    @property
    def _location(self) -> CurveOptima:
        assert self.location is not None
        return self.location

    @cached_property
    def _curve(self) -> Curve:
        return in_values(self._request.curve, self.parametrisation)

    @property
    def cost(self) -> float:
        return self._curve.cost if self._curve.batched else 2000.0

    @property
    def thread_safe(self) -> bool:
        return self._curve.batched

    @property
    def row_by_row(self) -> bool:
        return self._curve.row_by_row

    def kernel_for(
        self, observations: Observations, x_scale: Floats, chords: Chords | None = None
    ) -> Callable[[Floats], TabulatedKernel | InterpretedKernel]:
        x, rows = np.ascontiguousarray(observations.x.T), len(observations)
        program, units = self._request.curve.program, (self.scaling.centre, 1 / self.scaling.scale)
        if program and rows >= _ROWS_TO_FUSE and not observations.x_errors:
            by_row = program.by_row(x)

            def interpreted(values: Floats) -> InterpretedKernel:
                parameters = self.parametrisation.parameters(values)
                parameters[:, ~in_order(values, self.ascending)] = np.nan
                return InterpretedKernel(program.interpreter(parameters, by_row), *units)

            return interpreted
        nudged = []
        if errors := observations.x_errors:
            for column, sd, scale in zip(errors.columns, errors.sd.T, x_scale, strict=True):
                step = 1e-4 * np.where(sd > 0, sd, 1.0) + 1e-12 * np.abs(x[column])
                moved = x.copy()
                moved[column] += np.where(sd > 0, step, 0.0)
                nudged.append((moved, (scale / step)[:, None]))
            for offsets in chords.offsets if chords else ():
                assert chords is not None
                moved, step = x.copy(), np.where(offsets, offsets, np.inf)
                moved[errors.columns[chords.axis]] += offsets
                nudged.append((moved, (x_scale[chords.axis] / step)[:, None]))

        def kernel(values: Floats) -> TabulatedKernel:
            count = values.shape[1]
            table = lane_table((1 + len(nudged)) * rows, count)
            self._curve.tabulate(values, x, table[:rows])
            for axis, (moved, per_step) in enumerate(nudged, 1):
                slopes = table[axis * rows : (axis + 1) * rows]
                self._curve.tabulate(values, moved, slopes)
                slopes -= table[:rows]
                slopes *= per_step
            if self.ascending:  # one row with no density leaves the vector none
                table[0, :count][~in_order(values, self.ascending)] = np.nan
            return TabulatedKernel(table, rows, *units)

        return kernel

    def predict(self, values: Floats, x: Floats) -> Floats:
        return self._curve(values, np.ascontiguousarray(x.T)).T

    def allows(self, values: Floats) -> Mask:
        """An amplitude at a far origin can pass the range of a float."""
        sizes = np.abs(self.parametrisation.parameters(values))
        kept = np.isfinite(sizes) & ((sizes > 1e-300) | (np.abs(values) < 1e-290))
        return np.asarray(kept.all(axis=0) & in_order(values, self.ascending))

    def to_data(self, values: Floats) -> Floats:
        return self.parametrisation.parameters(values, wrapped=True)

    def from_data(self, draws: Floats) -> Floats:
        return self.parametrisation.values(draws)

    def standardised(self, values: Floats) -> Floats:
        return self.to_data(values)

    @property
    def resolution(self) -> float:
        return 1e-14 * (1 + abs(self.scaling.centre) / self.scaling.scale)

    @property
    def telling_rows(self) -> Ints:
        return super().telling_rows if self.extremes is None else self.extremes

    def fitter(self, x: Floats, y: Floats, *, robust: bool) -> CurveFitter:
        location = self._location
        projection = Projection(
            in_values(self._request.curve.forgiving(), self.parametrisation),
            np.ascontiguousarray(x.T),
            self.scaling.to_data(y),
            self.scaling,
            np.ones(len(y)),
            location.form.linear,
            location.limits,
        )
        return CurveFitter(projection, location, robust=robust)

    def linear_part(self, initial: InitialFits) -> LinearPart | None:
        assert isinstance(initial.fitter, CurveFitter)
        free = [
            j
            for j in self._location.form.linear.tolist()
            if isinstance(prior := self.parameters[j].prior, Student2)
            and prior.support == UNBOUNDED
        ]
        if not free:
            return None
        inverse_sd = np.sqrt(initial.precisions) / initial.shrinkage
        projection = replace(
            initial.fitter.projection, linear=np.array(free), inverse_sd=inverse_sd
        )
        # A weak pull keeps the solution finite where the curve ignores a parameter.
        ridge = np.array([1 / (30 * (self.parameters[j].log_beyond or 1.0)) for j in free])
        anchors = np.array([self.parameters[j].anchor for j in free])
        weights = np.ones((len(projection), 1))
        return LinearPart(
            projection.linear, lambda values: projection.factors(values, weights, anchors, ridge)
        )

    def open_ends(self, draws: Floats, observations: Observations) -> Iterator[OpenEnds]:
        values = self.from_data(draws)
        values = values[:, np.isfinite(values).all(axis=0)]
        ends = {name: [below, above] for name, below, above in self._open_values(values)}
        for shear in self.parametrisation.shears:
            source, target = (ends.get(self.names[j]) for j in (shear.source, shear.target))
            if shear.power == 0 and source and target and source[int(shear.slope < 0)]:
                target[int(median(draws[shear.target]) > 0)] = True  # it follows along the ridge
        return ((name, below, above) for name, (below, above) in ends.items())

    def vague(self, draws: Floats) -> list[str]:
        if not self.curved:  # it has no feature that noise could have placed
            return []
        values = self.from_data(draws)
        return vague(self.parameters, values[:, np.isfinite(values).all(axis=0)])

    def _open_values(self, values: Floats) -> Iterator[OpenEnds]:
        return open_ends(self.parameters, self.unfelt, values)

    def doubts(self, flagged: Mask) -> Iterator[str]:
        advice = (
            "Check the curve's form and the units of x, and try a start or bounds near the "
            "values that you expect."
        )
        location = self._location
        if location.no_better_than_constant:
            yield (
                "No curve fits clearly better than a constant. The data may hold no such signal, "
                f"or the search may have missed it. {advice}"
            )
        elif location.unconfirmed or flagged[location.missed_run].sum() > 2:
            yield (
                "The search may have failed: neighbouring rows miss the best curve that it found "
                f"together, and may be the feature that it should fit. {advice}"
            )

    def cycle_lengths(self, draws: Floats) -> list[float]:
        return [
            abs(factor) / abs(float(median(draws[int(index)]))) ** power
            for index, power, factor in self.periods
        ]

    def equation(self, observations: Observations, values: Sequence[str]) -> str | None:
        if observations.curve is None:
            return None
        return to_text(written_out(observations.curve, self._request.fixed))

    def prior_rows(self) -> list[list[str]]:
        return [
            [self.parametrisation.value_name(j, self.names), each.describe()]
            for j, each in enumerate(self.parameters)
        ]
