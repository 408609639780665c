"""The variance of the scatter at a row."""

from __future__ import annotations

from typing import NamedTuple

from inlier.arrays import Floats
from inlier.models.kernels.means import Linear
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, load


class Even(NamedTuple):
    table: Floats  # lane table: the variance

    @method
    def variance_at(self, row: int, at: int) -> Lanes:
        return load(self.table, 0, at)


class Uneven(NamedTuple):
    scatter: Linear

    @method
    def variance_at(self, row: int, at: int) -> Lanes:
        scatter = self.scatter.centre(row, at)
        return scatter * scatter
