"""Posterior summaries."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from inlier.arrays import Floats
from inlier.model.robust import INTERVAL, quantiles
from inlier.sampling.diagnostics import Diagnostics, diagnose

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("mean", "sd", "median", "lower", "upper", "ess_bulk", "ess_tail", "rhat")
# Whether the lower and the upper end are open, by how `checks.unbounded` words it.
OPEN_SIDES = {
    "from below": (True, False),
    "from above": (False, True),
    "on either side": (True, True),
}


def summarise(draws: Floats, diagnostics: Diagnostics) -> Floats:
    """(parameter, column), with `COLUMNS`."""
    flat = draws.reshape(len(draws), -1)
    middle, lower, upper = quantiles(flat, (0.5, *INTERVAL))
    unit = np.where(upper > lower, upper - lower, 1.0)  # squares of the data's units may underflow
    with np.errstate(over="ignore"):  # an unbounded one may span hundreds of decades
        sd = unit * ((flat - middle[:, None]) / unit[:, None]).std(axis=1, ddof=1)
    health = diagnostics.ess_bulk, diagnostics.ess_tail, diagnostics.rhat
    return np.column_stack([flat.mean(axis=1), sd, middle, lower, upper, *health])


def without_open_ends(row: Floats, unbounded: str | None) -> Floats:
    """A row of `COLUMNS`, less what is the prior's doing: its centre, and each open end."""
    if unbounded is None:
        return row
    ends = np.where(OPEN_SIDES[unbounded], [-np.inf, np.inf], row[3:5])
    return np.concatenate([np.full(3, np.nan), ends, row[5:]])


def is_unbounded(row: Floats) -> bool:
    return bool(np.isinf(row[3:5]).any())


def as_frame(rows: Mapping[str, Floats]) -> pd.DataFrame:
    """It has the column `unbounded` only if a row is, and is otherwise all numbers."""
    import pandas as pd

    table = np.reshape([*rows.values()], (-1, len(COLUMNS)))
    frame = pd.DataFrame(table, pd.Index(list(rows), name="parameter"), list(COLUMNS))
    loose = [*map(is_unbounded, table)]
    return frame.assign(unbounded=loose) if any(loose) else frame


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

    def __repr__(self) -> str:
        medians = self.table[:, COLUMNS.index("median")]
        values = ", ".join(f"{n}={m:.4g}" for n, m in zip(self.names, medians, strict=True))
        return f"Solution(probability={self.probability:.3f}, {values})"
