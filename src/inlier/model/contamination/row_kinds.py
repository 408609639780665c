"""How the predictors sort rows, old and new, for the default model."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.observations import Observations
from inlier.model.constants import MIN_LEVEL_ROWS
from inlier.model.leverage import EVERYWHERE, LeverageEllipsoid
from inlier.model.schema import floats, from_data, ints, matrix, saved_as, tuple_of


class RowKind(IntEnum):
    ORDINARY = 0
    FAR = 1  # far out in x: these have an outlier fraction of their own
    SPARSE = 2  # in a small category, which must not be lost whole to the background
    PIVOTAL = 3  # alone in setting a coefficient, so nothing can contradict it
    TRUSTED = 4  # no outlier: its y is a score or a heap, or it lies where the form fails
    PASSED = 5  # a limit that measured outliers lie beyond, so that it hides none of the background


@saved_as(
    "row sorter",
    ellipsoid=from_data,
    rare_columns=ints,
    rare_references=tuple_of(str),
    pivots=matrix,
    trusted=matrix,
    stretches=matrix,
    passed_sides=floats,
)
@dataclass(frozen=True)
class RowSorter:
    ellipsoid: LeverageEllipsoid
    rare_columns: Ints  # of the design, which few rows have
    rare_references: tuple[str, ...]  # the categories whose reference level few rows have
    # [y, x] of each pivotal row. Another measurement at its x can contradict it, so is not pivotal.
    pivots: Floats
    trusted: Floats = field(default_factory=lambda: np.empty((0, 2)))  # ranges of y
    stretches: Floats = field(default_factory=lambda: np.empty((0, 5)))  # as `InitialFits` has them
    passed_sides: Floats = field(default_factory=lambda: np.empty(0))  # of limits

    @staticmethod
    def learn(observations: Observations, ellipsoid: LeverageEllipsoid, pivotal: Mask) -> RowSorter:
        x, least = observations.x, min(MIN_LEVEL_ROWS, len(observations) / 2)
        references = tuple(
            name
            for name in observations.design.categories
            if _in_reference_level(observations, name).sum() < least
        )
        pivots = np.column_stack([observations.response.y[pivotal], x[pivotal]])
        rare = np.flatnonzero(np.count_nonzero(x, axis=0) < least)
        return RowSorter(ellipsoid, rare, references, pivots)

    def kinds(self, observations: Observations) -> Ints:
        x, y = observations.x, observations.response.y
        kinds = np.where(self.ellipsoid.is_far(x), RowKind.FAR.value, RowKind.ORDINARY.value)
        for side in self.passed_sides:
            kinds[(observations.response.side == side) & (kinds != RowKind.FAR)] = RowKind.PASSED
        for column in self.rare_columns:
            kinds[x[:, column] != 0] = RowKind.SPARSE
        for name in self.rare_references:
            kinds[_in_reference_level(observations, name)] = RowKind.SPARSE
        for low, high in self.trusted:
            kinds[(y >= low) & (y <= high)] = RowKind.TRUSTED
        if len(self.stretches):
            kinds[in_stretches(self.stretches, x, y)] = RowKind.TRUSTED
        for pivot in self.pivots:
            same = np.flatnonzero(y == pivot[0])
            kinds[same[(x[same] == pivot[1:]).all(axis=1)]] = RowKind.PIVOTAL
        return kinds


ALL_ORDINARY = RowSorter(EVERYWHERE, np.empty(0, dtype=np.int64), (), np.empty((0, 0)))


def in_stretches(stretches: Floats, x: Floats, y: Floats) -> Mask:
    inside = np.zeros(len(y), dtype=bool)
    for column, start, end, low, high in stretches:
        along = x[:, int(column)]
        inside |= (along >= start) & (along <= end) & (y >= low) & (y <= high)
    return inside


def pivotal_rows(basis: Floats) -> Mask:
    """Those without which well-conditioned columns would lack full rank."""
    # Scaling a row cannot change whether it is needed, but hides its distance.
    lengths = np.sqrt(np.einsum("ij,ij->i", basis, basis))
    directions = basis / np.where(lengths > 0, lengths, 1.0)[:, None]
    inverse = np.linalg.inv(directions.T @ directions)
    pivotal: Mask = np.einsum("ij,ij->i", directions @ inverse, directions) > 1 - 1e-9
    return pivotal


def _in_reference_level(observations: Observations, name: str) -> Mask:
    levels = observations.table.categories(name).values[observations.kept]
    return np.asarray(levels == observations.design.categories[name][0])
