"""What is known of rows before their response is measured."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats, Ints


@dataclass(frozen=True)
class Covariates:
    x: Floats  # (row, column of the relation's design)
    scatter_x: Floats  # (row, column of the scatter's design); no columns if it has none
    size: Floats | None = None  # each row's trials or exposure

    @property
    def sizes(self) -> Floats:
        return np.ones(len(self)) if self.size is None else self.size

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Ints | slice) -> Covariates:
        size = None if self.size is None else self.size[rows]
        return Covariates(self.x[rows], self.scatter_x[rows], size)
