"""Fewer draws, for work that grows as draws × rows."""

from __future__ import annotations

from inlier.results.result import Result


def thinned(result: Result, most: int) -> Result:
    """The result with at most `most` draws, evenly spread, and at least one in each chain."""
    record = result.record.thinned(most)
    return result if record is result.record else Result(result.model, record)
