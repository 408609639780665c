"""What a scatter supplies."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from inlier.arrays import Floats
from inlier.data.covariates import Covariates
from inlier.data.measurements import refuse_first
from inlier.data.observations import Observations
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Values
from inlier.model.parameters import Estimate, Parameter
from inlier.model.part import Naming, Part
from inlier.model.priors import HalfCauchy, HalfNormal, Prior
from inlier.model.relations import Relation
from inlier.model.scaling import Scaling


@dataclass(frozen=True)
class Scatter(Part, ABC):
    adds_variance: ClassVar[bool] = True
    trusts_error_bars: ClassVar[bool] = True  # or takes only their ratios

    @abstractmethod
    def kernel_for(self, covariates: Covariates, relation: Relation) -> Callable[[Values], Any]:
        """From values to a kernel with `variance_at(centre, row, at)`.

        That gives the standardised variance that it adds, and its factor on the error bars' own.
        """

    def variances(
        self, values: Values, covariates: Covariates, relation: Relation, centre: Floats
    ) -> tuple[Floats, Floats]:
        """What the kernel gives, as arrays that broadcast to (row, vector)."""
        rows, vectors = np.arange(len(covariates))[:, None], np.arange(values.size)[None]
        kernel = self.kernel_for(covariates, relation)(values)
        added, inflation = kernel.variance_at(centre, rows, vectors)
        return np.atleast_2d(added), np.atleast_2d(inflation)

    def even_variance(self) -> Callable[[Values], Floats] | None:
        """From values to the variance that it adds, if that is the same for all rows."""
        return None

    def profile(self, observations: Observations, relation: Relation) -> Floats | None:
        """Each row's scatter over a typical row's, roughly, for the search; None if it is even."""
        return None

    def refined(self, initial: InitialFits) -> Self | None:
        """With a better `profile`, where that depends on the fit."""
        return None

    def log_width(self, first: Floats, typical_error: float) -> Floats:
        """Roughly the log of a typical row's sd, given the value of the first parameter."""
        return np.log(np.minimum(first**2, 1.0) + typical_error**2) / 2

    def variance_formula(self, of_y: list[str], of_x: list[str]) -> str:
        """A row's variance, given any terms that its error bars add."""
        return " + ".join([*of_y, "scatter²", *of_x])

    def follows(self, category: str) -> bool:
        """Whether every large level of a category has a scatter of its own."""
        return False

    def exported(self, name: Naming) -> dict[str, Any] | None:
        """The JSON's `uneven_scatter`."""
        return None


def scatter_parameter(name: str, initial: InitialFits, prior: Prior | None = None) -> Parameter:
    """A scatter in y's units, by default under the usual prior."""
    spec = initial.spec
    usual = (HalfNormal if spec.gelman else HalfCauchy)(spec.prior_scale, initial.scatter_floor)
    scaling = Scaling(0.0, initial.scaling.scale)
    return Parameter(
        name, prior or usual, scaling, in_y_units=initial.in_y_units, knee=hidden_scatter(initial)
    )


def hidden_scatter(initial: InitialFits) -> float:
    """The scatter that the error bars could hide."""
    return float(initial.typical_error * len(initial.y) ** -0.25 / 2)


def scatter_guess(
    initial: InitialFits, rough: RoughFit, ratio: float = 1.0, doubt: float = 1.0
) -> Estimate:
    """`ratio` times a rough fit's scatter. Its error is `doubt` times that of an even one."""
    noise = float(initial.sd[initial.rows].mean())
    relative = doubt * (1 + (noise / rough.scatter) ** 2) / math.sqrt(2 * len(initial.y))
    return ratio * rough.scatter, ratio * rough.scatter * min(relative, 0.7)


def require_error_bars(observations: Observations, fault: str) -> None:
    """Refuse a measured row that has none."""
    response = observations.response
    exact = (np.minimum(response.lower, response.upper) == 0) & (response.side == 0)
    if observations.x_errors:
        exact &= ~observations.x_errors.sd.any(axis=1)
    refuse_first(observations.for_every_input_row(exact) > 0, observations.table, fault)
