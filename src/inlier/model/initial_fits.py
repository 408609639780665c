"""What a rough search of the data found. Parts scale their priors by it, and start from it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.constants import BACKGROUND_RATIO, ROWS_BEYOND_A_LIMIT
from inlier.model.scaling import Scaling


class Fitter(Protocol):
    """Weighted least squares for many starts at once. Arrays have a row for each start."""

    def first_fits(self, weights: Floats, ordinary: Mask) -> Floats:
        """Varied starts. The first is least squares, and the first few need no luck."""

    def residuals(self, fits: Floats) -> Floats: ...

    def refit(self, fits: Floats, weights: Floats) -> Floats: ...

    def information(self, fits: Floats, weights: Floats) -> Floats: ...

    def slopes(self, fit: Floats) -> Floats:
        """(row, parameter), found without leaving the parameters' bounds."""

    def penalty(self, fits: Floats) -> Floats:
        """A small handicap, in log density, that settles ties between fits."""

    def relabelled(self, fit: Floats, like: Floats, weights: Floats) -> Floats:
        """The same relation as `fit`, with any swaps and signs as they are in `like`."""

    def relabellings(self, fits: Floats, weights: Floats) -> Mask:
        """Which of `fits` repeat an earlier one's relation with values swapped or signs changed."""

    def same_relation(self, fit: Floats, others: Floats, weights: Floats) -> Mask:
        """Which of `others` are within the noise of `fit`, given each row's inverse variance."""

    def relation_at(self, fit: Floats, x: Floats) -> Floats:
        """The standardised relation at any rows of the design."""


@dataclass(frozen=True)
class RoughFit:
    fit: Floats  # in the fitter's coordinates
    root: Floats  # a square root of its covariance, given only the rows searched
    scatter: float  # of a typical row
    inliers: Mask

    def is_exact(self, floor: float) -> bool:
        return self.scatter < 1e-6 + 100 * floor  # float32 data are exact to about 1e-7


@dataclass(frozen=True)
class InitialFits:
    """Lengths are standardised, and on the scale of the relation."""

    spec: Spec
    observations: Observations
    scaling: Scaling
    y: Floats  # of every row
    sd: Floats  # its error bar
    typical_error: float
    fitter: Fitter
    rows: Ints  # that were searched
    fits: list[RoughFit]  # the most promising first
    precisions: Floats  # of those rows about the best fit; zero for its outliers
    shrinkage: float  # how much smaller errors are given every row than given these
    scatter_floor: float
    floor_cause: Literal["arithmetic", "rounding", "heaps", "single rows"] = "arithmetic"
    heaps: Floats = field(default_factory=lambda: np.empty(0))  # values of y that many rows share
    # Where the form fails, and rows are no outliers: a column, its range there, and that of y.
    stretches: Floats = field(default_factory=lambda: np.empty((0, 5)))
    profile: Floats | None = None  # each row's scatter over a typical row's, if they differ
    # In rough scatters. A narrower background would only mend the shape of the good rows' law.
    background_ratio: float = BACKGROUND_RATIO
    # From the fitter's scale to that of these lengths, where a link lies between them.
    carried: Callable[[Floats], Floats] | None = None
    in_y_units: bool = True  # or in those of a logarithm or a logit

    @property
    def best(self) -> RoughFit:
        return self.fits[0]

    @property
    def least_background(self) -> float:
        return self.background_ratio * self.best.scatter

    @cached_property
    def fitted(self) -> Floats:
        """The best fit's relation at every row."""
        with np.errstate(all="ignore"):
            fitted = self.fitter.relation_at(self.best.fit, self.observations.x)
            return self.carried(fitted) if self.carried else fitted

    def scatter_at(self, rows: Ints) -> Floats:
        """The sd of some rows' scatter about the best fit."""
        return self.best.scatter * (
            np.ones(len(rows)) if self.profile is None else self.profile[rows]
        )

    def outliers(self, rough: RoughFit) -> Floats:
        """y of the rows searched that miss a fit."""
        return self.y[self.rows[~rough.inliers]]

    def passed_sides(self) -> Floats:
        """The sides whose every limit some measured outliers lie beyond, so it censors none."""
        side, rows = self.observations.response.side, self.rows
        outliers = self.y[rows[~self.best.inliers & (side[rows] == 0)]]
        limits = {each: each * self.y[side == each] for each in (1.0, -1.0)}
        return np.array(
            [
                each
                for each, values in limits.items()
                if len(values) and np.sum(each * outliers < values.min()) >= ROWS_BEYOND_A_LIMIT
            ]
        )
