"""The columns that a fit uses, lifted out of the user's table, to be stored or sent elsewhere."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from inlier.arrays import Ints
from inlier.data.cells import Cells
from inlier.data.expression import names_in
from inlier.data.formula import parse_scatter
from inlier.data.frame_units import EditedColumn
from inlier.data.relation import parse_relation
from inlier.data.sources import Source
from inlier.data.spec import PAIRED, Spec, as_pair, as_share
from inlier.data.table import WRITTEN_ERRORS, Table, as_table
from inlier.errors import InputError
from inlier.options import PER_ROW_OPTIONS


@dataclass(frozen=True)
class Extract:
    """Cells as they were stored, so that a bad one is refused only by a fit that has its row."""

    columns: Mapping[str, Cells]
    index: Any  # the rows' labels, or a range
    rows: Ints | None = None  # positions in the user's table, for messages
    edits: Mapping[str, EditedColumn] = field(default_factory=dict)
    was_fitted: bool = True  # unless it comes from `of`, it comes from a saved fit

    @staticmethod
    def of(table: Table, names: Iterable[str]) -> Extract:
        columns = {name: table.cells(name) for name in names}
        for name in list(columns):
            # A saved fit keeps text as the numbers that it was read as, so these need a column.
            with suppress(InputError):
                if (errors := table.written_errors(name)) is not None:
                    columns[name + WRITTEN_ERRORS] = Cells(errors)
        edits = {
            name: edit for name in columns if name in table.names and (edit := table.edit(name))
        }
        return Extract(columns, table.index, None, edits, table.was_fitted)

    def take(self, rows: Ints) -> Extract:
        return replace(
            self,
            columns={name: cells.take(rows) for name, cells in self.columns.items()},
            index=range(len(rows)) if isinstance(self.index, range) else self.index[rows],
            rows=rows if self.rows is None else self.rows[rows],
        )

    def table(self) -> Table:
        fetch = list(self.columns.values()).__getitem__
        source = Source(tuple(self.columns), self.index, fetch, self.edits)
        return Table(replace(source, positions=self.rows, was_fitted=self.was_fitted))


def used_columns(spec: Spec, names: Sequence[str]) -> list[str]:
    """Which of `names` the formula and the options read: predictors, response, then options."""
    blank = Table(Source(tuple(names), range(0), lambda _: np.empty(0)))
    formula, _ = parse_relation(spec, blank)
    named = [*formula.variables, *formula.pooled_variables, *names_in(formula.response)]
    named += parse_scatter(spec.scatter_terms, formula, blank).variables
    for option in PER_ROW_OPTIONS:
        value = getattr(spec, option)
        parts = list(value.values()) if isinstance(value, Mapping) else [value]
        if option in PAIRED:
            ends = (end for part in parts for end in as_pair(part) or [part])
            parts = [end for end in ends if as_share(end, names) is None]
        named += [part for part in parts if isinstance(part, str)]
    used = list(dict.fromkeys(map(blank.resolve, named)))
    errors = [name + WRITTEN_ERRORS for name in used]
    return used + [name for name in errors if name in names and name not in used]


def made_up_table(names: Sequence[str]) -> Table:
    """Numbers that can serve as values, categories, error bars and correlations alike."""
    rng = np.random.default_rng(0)
    return as_table({name: rng.integers(1, 8, 256) / 8 for name in names})
