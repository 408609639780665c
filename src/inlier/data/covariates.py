"""What is known of rows before their response is measured."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints

NEW_LEVEL = -1  # one that the fit has not seen
ANY_LEVEL = -2  # none is named, so the relation is that of the population


class LevelRows(NamedTuple):
    """Some rows' place in one group."""

    codes: Ints  # of their levels
    z: Floats  # (row, term): what the level's effects multiply


@dataclass(frozen=True)
class Covariates:
    x: Floats  # (row, column of the relation's design)
    scatter_x: Floats  # (row, column of the scatter's design); no columns if it has none
    size: Floats | None = None  # each row's trials or exposure
    levels: tuple[LevelRows, ...] = ()  # for each pooled group

    @property
    def sizes(self) -> Floats:
        return np.ones(len(self)) if self.size is None else self.size

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Ints | slice) -> Covariates:
        size = None if self.size is None else self.size[rows]
        levels = tuple(LevelRows(codes[rows], z[rows]) for codes, z in self.levels)
        return Covariates(self.x[rows], self.scatter_x[rows], size, levels)

    def at_known_levels(self) -> Covariates:
        """With a new level taken as a typical one."""
        levels = (LevelRows(np.where(codes < 0, ANY_LEVEL, codes), z) for codes, z in self.levels)
        return replace(self, levels=tuple(levels))

    def as_measured(self) -> Covariates:
        """A measurement is of some level, so one that names none is of a new one."""
        levels = (LevelRows(np.maximum(codes, NEW_LEVEL), z) for codes, z in self.levels)
        return replace(self, levels=tuple(levels))
