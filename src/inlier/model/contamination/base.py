"""What a contamination supplies, and the one that has no outliers."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.data.observations import Observations
from inlier.model.constants import FAR_CROWD
from inlier.model.initial_fits import InitialFits
from inlier.model.layout import Values
from inlier.model.leverage import LeverageEllipsoid
from inlier.model.part import Part, saved_part
from inlier.model.readings import Reading
from inlier.model.relations import Relation
from inlier.model.terms import Density, Residual, Term
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, splat


class Widths(NamedTuple):
    """Standardised variances (row, draw) of what a good row would have."""

    error_bar: Floats
    scatter: Floats


@dataclass(frozen=True)
class Contamination(Part, ABC):
    summary: ClassVar[str]  # as a methods paragraph has it
    cost: ClassVar[float]  # rough nanoseconds for a row and a parameter vector
    has_outliers: ClassVar[bool] = True  # whether rows have outlier probabilities
    uses_leverage: ClassVar[bool] = False
    fractions: ClassVar[tuple[str, ...]] = ()  # the parameters that give a row's prior odds

    @property
    def max_clear_outliers(self) -> float:
        """Past so many of the `counted` rows, the density is zero."""
        return math.inf

    def on_rows(
        self,
        observations: Observations,
        relation: Relation,
        ellipsoid: LeverageEllipsoid,
        trusted: Floats,
    ) -> Self:
        """With whatever it takes from the rows before any search. `trusted` has ranges of y."""
        return self

    def following(self, initial: InitialFits) -> Self:
        """With any background centred on the relation, as heavy tails are."""
        return self

    @property
    def follows(self) -> bool:
        return False

    def sparse_rows(self, observations: Observations) -> Mask:
        """Those of small categories, where either of two rows that disagree may be wrong."""
        return np.zeros(len(observations), dtype=bool)

    def pivotal_rows(self, observations: Observations) -> Mask:
        """Those that it never doubts, since nothing can contradict them."""
        return np.zeros(len(observations), dtype=bool)

    def far_rows(self, observations: Observations) -> Mask:
        """Those of high leverage, which have an outlier fraction of their own."""
        return np.zeros(len(observations), dtype=bool)

    def far_cluster(self, observations: Observations) -> Mask:
        """The rows that stand apart in x, and so may all be off together."""
        return np.zeros(len(observations), dtype=bool)

    def far_crowd(self, observations: Observations) -> Mask:
        """That cluster, if it has so many rows that the background must be able to match it."""
        cluster = self.far_cluster(observations)
        return cluster & (np.count_nonzero(cluster) > FAR_CROWD)

    def counted(self, observations: Observations) -> Floats:
        """One for each row that counts towards `max_clear_outliers`; empty if none does."""
        return np.empty(0)

    @abstractmethod
    def kernel_for(self, observations: Observations) -> Callable[[Values], Any]:
        """From values to a kernel with a `mix` like that of `InliersOnly`."""

    @abstractmethod
    def simulate(
        self,
        values: Values,
        observations: Observations,
        centre: Floats,
        widths: Widths,
        rng: np.random.Generator,
    ) -> tuple[Mask, Floats]:
        """(row, draw) twice: which rows are outliers, and where each would be, standardised."""

    @abstractmethod
    def formula(self, inlier: str) -> str:
        """The density of a row, given that of a good one."""

    def unquoted(self, medians: Mapping[str, float]) -> set[str]:
        """The parameters that are of no interest to most readers."""
        return set()

    def flat_background(self, values: Values) -> tuple[float, float] | None:
        """The standardised mean and sd of the outliers, if one population holds them all."""
        return None


class InliersOnly(NamedTuple):
    outlier_density: float = 0.0

    @method
    def mix(
        self,
        reading: Reading,
        inlier: Density,
        centre: Lanes,
        residual: Residual,
        scatter: Lanes,
        row: int,
        at: int,
    ) -> Term:
        return inlier[0], inlier[1], splat(self.outlier_density)


@saved_part("no outliers")
@dataclass(frozen=True)
class NoOutliers(Contamination):
    summary = "no population of outliers"
    cost = 0.0
    has_outliers = False

    def kernel_for(self, observations: Observations) -> Callable[[Values], InliersOnly]:
        return lambda values: InliersOnly()

    def simulate(
        self,
        values: Values,
        observations: Observations,
        centre: Floats,
        widths: Widths,
        rng: np.random.Generator,
    ) -> tuple[Mask, Floats]:
        return np.zeros(centre.shape, dtype=bool), centre

    def formula(self, inlier: str) -> str:
        return inlier
