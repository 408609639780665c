"""What a distribution supplies."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.covariates import Covariates
from inlier.data.measurements import Response
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.data.truncation import Window
from inlier.model.layout import Values
from inlier.model.part import Part
from inlier.model.scaling import Scaling


class Law(Protocol):
    """The distribution of some good rows' responses. Arrays are (row, draw), in data units."""

    @property
    def mean(self) -> Floats: ...

    @property
    def sd(self) -> Floats:
        """Its width, on the natural scale."""

    def sample(self, levels: Floats) -> Floats:
        """New responses, from uniform numbers that broadcast to them."""

    def quantiles(self, levels: Floats) -> Floats:
        """At levels that broadcast to the rows."""

    def residuals(self, y: Floats) -> Floats:
        """How far off each response is, in standard deviations."""

    def normal_scores(self, y: Floats) -> Floats:
        """Residuals that are standard Normal if the law is right."""


@dataclass(frozen=True)
class RowSetting:
    """Some observed rows, and what the other parts imply for a distribution's kernel."""

    observations: Observations
    scaling: Scaling  # of the natural scale
    predict: Callable[[Values], Floats]  # the mean (row, vector), in the data's units
    independent: Floats  # the share of each error bar's variance that is not tied to errors in x
    has_scatter: bool
    fixed_variance: bool  # whether the error bars are all that there is, as they stand
    # At some rows: the mean, and the standardised variance that the scatter adds.
    mean_and_scatter: Callable[[Values, Ints], tuple[Floats, Floats]]
    even_variance: Callable[[Values], Floats] | None  # that variance, where all rows share it


@dataclass(frozen=True)
class Distribution(Part, ABC):
    summary: ClassVar[str]  # as a methods paragraph has it
    cost: ClassVar[float]  # rough nanoseconds for a row and a parameter vector
    family_name: ClassVar[str] = ""  # for a heading, where it is not the usual one
    heavy_tails: ClassVar[bool] = False  # whether good rows may lie far from the relation
    symmetric: ClassVar[bool] = True
    takes_scatter: ClassVar[bool] = True  # or sets its own width
    has_quantiles: ClassVar[bool] = True
    natural: ClassVar[str] = "identity"  # the link to the scale of its scatter and outliers
    links: ClassVar[tuple[str, ...]] = ("identity", "log", "logit", "probit")  # the usual first
    size_option: ClassVar[str | None] = None  # "trials" or "exposure", if it takes one
    ratios: ClassVar[dict[str, str]] = {"log": "ratio", "logit": "odds ratio"}  # by link
    discrete: ClassVar[bool] = False
    two_valued: ClassVar[bool] = False

    @classmethod
    def asked_for(cls, spec: Spec, observations: Observations) -> Self:
        """It refuses options and data that have no meaning with it."""
        return cls()

    def check(self, observations: Observations) -> None:
        """Refuse a response that the law cannot give."""

    def variance_formula(self, of_scatter_and_errors: str) -> str:
        """What v stands for in the formulas."""
        return of_scatter_and_errors

    def tabulates(self, response: Response) -> bool:
        """Whether NumPy evaluates it, on all of its rows at once."""
        return False

    def row_formula(self, response: Response, *, has_scatter: bool) -> str:
        """`formula`, where it depends on the options."""
        return self.formula

    # For the rough search under a link. Means are for one trial, or one unit of exposure.

    def rough_mean(self, response: Response) -> Floats:
        """Each row's own estimate of its mean, finite on the natural scale."""
        return response.y

    def variance_terms(self, mean: Floats, size: Floats) -> tuple[Floats, Floats]:
        """(a, b): beyond any error bar, a row's observed mean has the variance a + b scatter²."""
        return np.zeros(mean.shape), np.ones(mean.shape)

    def deviance(self, observed: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        """About χ² on one degree of freedom for a good row, whose scatter² is `dispersion`."""
        return (observed - mean) ** 2 / dispersion

    # For simulating outliers

    def outlier_widths(
        self, covariates: Covariates, mean: Floats, error_bar: Floats, scatter: Floats
    ) -> tuple[Floats, Floats]:
        """The two variances that the kernel hands to the contamination."""
        return error_bar, scatter

    def response_at(self, natural: Floats, covariates: Covariates) -> Floats:
        """What is recorded of a row that lies there on the natural scale."""
        return natural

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
    def window_kernel_for(self, rows: RowSetting, window: Window) -> Callable[[Values], Any]:
        """As `kernel_for`, but of the probability that each row lies in its window."""

    @abstractmethod
    def log_jacobians(self, rows: RowSetting) -> Floats:
        """What turns the kernel's log density of each row into that of the stored column."""

    @abstractmethod
    def law(self, values: Values, covariates: Covariates, relation: Floats, sd: Floats) -> Law:
        """Of good rows, given the mean there and the sd of scatter and error bars together."""
