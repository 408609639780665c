"""What a distribution supplies."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

from inlier.arrays import Floats
from inlier.data.covariates import Covariates
from inlier.data.measurements import Response
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.layout import Values
from inlier.model.part import Part
from inlier.model.scaling import Scaling


class Law(Protocol):
    """The distribution of some good rows' responses. Arrays are (row, draw), in data units."""

    @property
    def mean(self) -> Floats: ...

    @property
    def sd(self) -> Floats:
        """Its width, on the scale of the relation."""

    def quantile(self, levels: Floats) -> Floats: ...

    def residuals(self, y: Floats) -> Floats:
        """How far off each response is, in standard deviations."""

    def normal_scores(self, y: Floats) -> Floats:
        """Residuals that are standard Normal if the law is right."""


@dataclass(frozen=True)
class RowSetting:
    """Some observed rows, and what the other parts imply for a distribution's kernel."""

    observations: Observations
    scaling: Scaling
    predict: Callable[[Values], Floats]  # the relation (row, vector), in the data's units
    independent: Floats  # the share of each error bar's variance that is not tied to errors in x
    has_scatter: bool
    fixed_variance: bool  # whether the error bars are all that there is, as they stand


@dataclass(frozen=True)
class Distribution(Part, ABC):
    summary: ClassVar[str]  # as a methods paragraph has it
    cost: ClassVar[float]  # rough nanoseconds for a row and a parameter vector
    heavy_tails: ClassVar[bool] = False  # whether good rows may lie far from the relation
    takes_scatter: ClassVar[bool] = True  # or sets its own width
    has_quantiles: ClassVar[bool] = True
    tabulated: ClassVar[bool] = False  # whether NumPy evaluates it, on every row at once

    @classmethod
    def asked_for(cls, spec: Spec, observations: Observations) -> Self:
        """It refuses options and data that have no meaning with it."""
        return cls()

    def variance_formula(self, of_scatter_and_errors: str) -> str:
        """What v stands for in the formulas."""
        return of_scatter_and_errors

    def working_response(self, observations: Observations) -> Response:
        """The response on the scale of the relation, as least squares can take it."""
        return observations.response

    @property
    @abstractmethod
    def formula(self) -> str:
        """The law of a good row, for people to read."""

    @abstractmethod
    def kernel_for(self, rows: RowSetting) -> Callable[[Values], Any]:
        """From values to a kernel with `density_at(contamination, centre, spread, row, at)`.

        That gives the row's `Term`, from `contamination.mix`.
        """

    @abstractmethod
    def log_jacobians(self, rows: RowSetting) -> Floats:
        """What turns the kernel's log density of each row into that of the stored column."""

    @abstractmethod
    def law(self, values: Values, covariates: Covariates, relation: Floats, sd: Floats) -> Law:
        """Of good rows, given the relation there and the sd of scatter and error bars together."""
