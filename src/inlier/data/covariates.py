"""What is known of rows before their response is measured."""

from __future__ import annotations

from dataclasses import dataclass

from inlier.arrays import Floats, Ints


@dataclass(frozen=True)
class Covariates:
    x: Floats  # (row, column of the relation's design)
    scatter_x: Floats  # (row, column of the scatter's design); no columns if it has none

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Ints | slice) -> Covariates:
        return Covariates(self.x[rows], self.scatter_x[rows])
