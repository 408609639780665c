"""Errors in x and y that are known up to one factor, with no population of true x (Deming 1943).

A row counts by its distance from the relation in its own error bars, as in York's fit and in ODR.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from inlier.arrays import Floats
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.initial_fits import InitialFits
from inlier.model.layout import Values
from inlier.model.part import Naming, saved_part
from inlier.model.predictors.base import (
    CertainKernel,
    PredictorKernel,
    Predictors,
    carried_errors,
    carried_variance,
    errors_of,
    tied_to_x,
)
from inlier.model.predictors.carrying import CarriedErrors, bends, bent_names, first_order_warning
from inlier.model.relations.base import Relation
from inlier.model.robust import median, median_and_spread
from inlier.model.schema import floats
from inlier.model.terms import Term
from inlier.simd.jit import method
from inlier.simd.lanes import sqrt

_LEVELLINGS = 3
_LEAST_LEVEL = 0.3  # of a true value over the measured one, so that no row gets a vast weight


class DemingKernel(NamedTuple):
    scatter: Any
    errors: CarriedErrors
    y: Floats
    independent_variance: Floats  # of y's error bar
    per_reference_variance: Floats

    @method
    def density(
        self, relation: Any, distribution: Any, contamination: Any, row: int, at: int
    ) -> Term:
        centre = relation.centre(row, at)
        scatter, inflation = self.scatter.variance_at(centre, row, at)
        carried = self.errors.residual_variance(relation, self.y[row] - centre, row, at)
        spread = scatter + carried * inflation, scatter, inflation
        exponent, inlier, outlier = distribution.density_at(contamination, centre, spread, row, at)
        # A density in y would reward a shallow slope for its narrowness, as least squares does.
        width = sqrt((carried + self.independent_variance[row]) * self.per_reference_variance[row])
        return exponent, inlier * width, outlier


@saved_part("deming errors", scale=floats, reference=floats)
@dataclass(frozen=True)
class DemingErrors(Predictors):
    scale: Floats  # of each predictor with errors
    # A rough fit, in the data's units. Rows have the density in y that they would have there.
    reference: Floats = field(default_factory=lambda: np.empty(0))
    bent: tuple[str, ...] = ()

    @staticmethod
    def of(observations: Observations) -> DemingErrors:
        errors = errors_of(observations)
        spreads = np.array([median_and_spread(observations.x[:, j])[1] for j in errors.columns])
        return DemingErrors(np.where(spreads > 0, spreads, errors.sd.max(axis=0)))

    @property
    def x_scale(self) -> Floats:
        return self.scale

    @property
    def meaning(self) -> str:
        return "The relation is that between the true values, as in Deming regression."

    def cost(self, of_response: float) -> float:
        return of_response + 0.5 * len(self.scale) ** 2

    def with_fit(self, initial: InitialFits, relation: Relation) -> Self:
        observations, fit = initial.observations, initial.best.fit
        fitted = replace(
            self, reference=relation.to_data(relation.values_of_fits(fit[:, None]))[:, 0]
        )
        if relation.linear:
            return fitted
        errors, sd = errors_of(observations), observations.response.sd / initial.scaling.scale
        stated = carried_variance(observations, sd, lambda x: initial.fitter.relation_at(fit, x))

        def moved(axis: int, count: float) -> Floats:
            x = observations.x.copy()
            x[:, errors.columns[axis]] += count * errors.sd[:, axis]
            return x

        factor = initial.best.scatter / float(median(stated)) ** 0.5
        return replace(fitted, bent=bent_names(initial, bends(initial, moved, factor)))

    def levelled(self, observations: Observations, relation: Relation) -> Observations:
        """A share is of the true value, which both measurements estimate (Linnet 1990)."""
        response, errors = observations.response, errors_of(observations)
        relative = np.isfinite(errors.shares)
        if not (response.share or relative.any()):
            return observations
        rough = self._rough(relation)
        stated = np.column_stack([carried_errors(observations, rough), -response.sd])
        shares = np.r_[np.where(relative, errors.shares, 0.0), response.share or 0.0]
        shares = shares * np.sign(np.column_stack([observations.x[:, errors.columns], response.y]))
        residuals, growth = response.y - rough(observations.x), np.ones_like(stated)
        for _ in range(_LEVELLINGS):
            pulls = np.einsum("nij,nj->ni", errors.correlation, stated * growth)
            with np.errstate(all="ignore"):
                moves = growth * pulls * (residuals / np.vecdot(stated * growth, pulls))[:, None]
            growth = np.abs(1 + np.nan_to_num(shares * moves)).clip(1e-3, 1e3)
        growth = growth.clip(_LEAST_LEVEL)
        of_x, of_y = growth[:, :-1], growth[:, -1]
        return replace(
            observations,
            response=replace(
                response, lower=response.lower * of_y, upper=response.upper * of_y, share=None
            ),
            x_errors=replace(errors, lower=errors.lower * of_x, upper=errors.upper * of_x),
        )

    def kernel_for(
        self, observations: Observations, relation: Relation, y_scale: float
    ) -> tuple[PredictorKernel, Floats]:
        response, errors = observations.response, errors_of(observations)
        sd, rough = response.sd / y_scale, self._rough(relation)
        explains, independent = tied_to_x(errors)
        carried = CarriedErrors.of(
            errors.lower / self.scale,
            errors.upper / self.scale,
            explains * sd[:, None],
            errors.correlation[:, :-1, :-1],
        )
        reference = carried_variance(observations, sd, lambda x: rough(x) / y_scale)
        # A limit may have no error bars of its own, and then keeps its probability as it is.
        exact = ~(reference > 0)
        rows = independent * sd**2 + exact, 1 / np.where(exact, 1.0, reference)
        y = relation.scaling.from_data(response.y)

        def kernel(values: Values, scatter: Any, with_response: bool) -> Any:
            return DemingKernel(scatter, carried, y, *rows) if with_response else CertainKernel()

        return kernel, independent

    def _rough(self, relation: Relation) -> Any:
        values = relation.from_data(self.reference[:, None])
        return lambda x: relation.predict(values, x)[:, 0]

    def doubts(self) -> Iterator[str]:
        advice = "Give the error bars' real sizes, and leave out scatter='rescale'."
        return (first_order_warning(name, advice) for name in self.bent)

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        yield "True x is free: a good row's density keeps the √v of a rough fit as its divisor."

    def remark(self, spec: Spec, name: Naming) -> str:
        return "This is Deming's relation between true x and true y."
