"""The parameters as every table has them."""

from __future__ import annotations

from inlier.arrays import Floats
from inlier.results.checks import unbounded
from inlier.results.result import Result
from inlier.results.summary import without_open_ends


def reported_rows(result: Result, table: Floats | None = None) -> dict[str, Floats]:
    """The rows of a summary by name, with no number that is only the prior's."""
    model, loose = result.model, unbounded(result)
    rows = zip(model.names, result.summary_table if table is None else table, strict=True)
    hidden = model.relation.unreported_names
    return {
        name: without_open_ends(row, loose.get(name)) for name, row in rows if name not in hidden
    }
