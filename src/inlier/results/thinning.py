"""Fewer draws, for work that grows as draws × rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from inlier.arrays import evenly
from inlier.results.result import Result


def thinned(result: Result, most: int) -> Result:
    """The result with at most `most` draws, evenly spread, and at least one in each chain."""
    record = result.record
    _, chains, length = record.draws.shape
    count = max(most // chains, 1)
    if count >= length:
        return result
    steps = evenly(count, length)
    flat = (np.arange(chains)[:, None] * length + steps).ravel()
    fewer = replace(
        record,
        draws=record.draws[:, :, steps],
        unreported={name: values[:, flat] for name, values in record.unreported.items()},
        solution=record.solution[flat],
    )
    return Result(result.model, fewer)
