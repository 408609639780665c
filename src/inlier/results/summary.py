"""Posterior summaries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from inlier.arrays import Floats
from inlier.model.robust import INTERVAL, quantiles
from inlier.sampling.diagnostics import Diagnostics, diagnose

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("mean", "sd", "median", "lower", "upper", "ess_bulk", "ess_tail", "rhat")


def summarise(draws: Floats, diagnostics: Diagnostics) -> Floats:
    """(parameter, column), with `COLUMNS`."""
    flat = draws.reshape(len(draws), -1)
    middle, lower, upper = quantiles(flat, (0.5, *INTERVAL))
    unit = np.where(upper > lower, upper - lower, 1.0)  # squares of the data's units may underflow
    sd = unit * ((flat - middle[:, None]) / unit[:, None]).std(axis=1, ddof=1)
    health = diagnostics.ess_bulk, diagnostics.ess_tail, diagnostics.rhat
    return np.column_stack([flat.mean(axis=1), sd, middle, lower, upper, *health])


def as_frame(names: Sequence[str], table: Floats) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(table.copy(), pd.Index(list(names), name="parameter"), list(COLUMNS))


@dataclass(frozen=True)
class Solution:
    """One of the distinct relations that the data support."""

    probability: float
    names: tuple[str, ...]
    table: Floats  # (parameter, column) of its summary
    positions: np.ndarray  # of its draws among all, chain after chain

    @staticmethod
    def among(names: tuple[str, ...], flat_draws: Floats, positions: np.ndarray) -> Solution:
        draws = flat_draws[:, None, positions]
        table = summarise(draws, diagnose(np.ascontiguousarray(draws)))
        return Solution(len(positions) / flat_draws.shape[1], names, table, positions)

    def summary(self) -> pd.DataFrame:
        """As `Fit.summary`, over this solution's draws."""
        return as_frame(self.names, self.table)

    def __repr__(self) -> str:
        medians = self.table[:, COLUMNS.index("median")]
        values = ", ".join(f"{n}={m:.4g}" for n, m in zip(self.names, medians, strict=True))
        return f"Solution(probability={self.probability:.3f}, {values})"
