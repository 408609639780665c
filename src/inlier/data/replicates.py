"""Replicates side by side, as in ``rep1, rep2, rep3 ~ dose``, stacked into one column.

The new column is named by the list itself, so the formula reads it like any other awkward name.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from inlier.arrays import Ints
from inlier.data.cells import Cells, as_text
from inlier.data.expression import FUNCTIONS, IDENTIFIER, arity
from inlier.data.limits import MAX_ROWS, check_limit
from inlier.data.names import fold, matches, resolve
from inlier.data.sources import Source
from inlier.data.spec import Spec
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.text import listing, quoted, unused_name

REPLICATE = "replicate"  # a further column, with the name of each reading's own
_STARRED = re.compile(rf"(`[^`]+`|{IDENTIFIER.pattern})\*(?=\s*($|[-/)]))")
_NUMBERING = r"[ _.#-]*(\(?\d+\)?)?|[ _.-]+[a-z]"


@dataclass(frozen=True)
class Replicates:
    name: str
    columns: tuple[str, ...]
    formula: str  # which has `name`

    @staticmethod
    def named_in(formula: str, names: Sequence[str]) -> Replicates | None:
        """None if the response lists no columns, or if they are stacked already."""
        left, tilde, right = formula.partition("~")
        found = _listed(left, names) or _starred(left, names)
        if not (tilde and found):
            stem = left.strip()
            if tilde and not matches(stem, names) and len(numbered := _numbered(stem, names)) > 1:
                raise InputError(
                    f"There is no column {quoted(stem)}. If {listing(numbered)} are replicates, "
                    f"write {quoted(stem + '*')} for them all."
                )
            return None
        (start, stop), columns = found
        name = left[start:stop].replace("`", "")
        return Replicates(name, columns, f"{left[:start]}{name}{left[stop:]}~{right}")

    @staticmethod
    def standing_for(name: str, names: Sequence[str]) -> Replicates | None:
        """The columns of new rows that hold a fit's response, if it has none of that name.

        Unknowns often have fewer replicates than the standards had.
        """
        if matches(name, names):
            return None
        listed = [found for each in name.split(",") for found in matches(each.strip(), names)]
        columns = tuple(listed) if "," in name else _numbered(name.removesuffix("*"), names)
        return Replicates(name, columns, "") if columns else None

    def source_rows(self, table: Table) -> Ints:
        """Of each stacked row."""
        return np.arange(len(table)).repeat(len(self.columns))

    def stack(self, table: Table, labels: Any = None, **more: Cells) -> Table:
        """`more` are further columns of the table's own length."""
        rows = self.source_rows(table)
        check_limit(len(rows), MAX_ROWS, "The table of stacked replicates", "rows")
        which = np.tile(np.array(self.columns, dtype=object), len(table))
        own = {name: cells.take(rows) for name, cells in more.items()}
        own[self.name] = _interleaved([table.cells(name) for name in self.columns], self.columns)
        if not matches(REPLICATE, table.names):
            own[REPLICATE] = Cells(which, levels=self.columns)
        names = (*table.names, *own)

        def fetch(position: int) -> Cells:
            name = names[position]
            return own[name] if name in own else table.cells(name).take(rows)

        texts = np.array([*map(as_text, table.index if labels is None else labels)], dtype=object)
        return Table(Source(names, texts[rows] + ":" + which, fetch, positions=rows), table.path)


def stacked(spec: Spec, table: Table) -> tuple[Spec, Table]:
    """Both as they are, unless the response lists replicates."""
    if (replicates := Replicates.named_in(spec.formula, table.names)) is None:
        return spec, table
    if spec.ycov is not None:
        raise InputError("ycov needs one column for the response, not replicates side by side.")
    arrays: dict[str, Cells] = {}

    def as_column(option: str, array: Any) -> str:
        arrays[name := unused_name(option, {*table.names, *arrays})] = table.option_cells(
            array, option
        )
        return name

    labels = None
    if (label := spec.label) is not None:
        labels = (
            table.raw(label)
            if isinstance(label, str)
            else table.option_cells(label, "label").native()
        )
    spec = replace(spec, formula=replicates.formula, label=None).map_arrays(as_column)
    return spec, replicates.stack(table, labels, **arrays)


_Found = tuple[tuple[int, int], tuple[str, ...]]  # where it is written, and the columns


def _listed(left: str, names: Sequence[str]) -> _Found | None:
    bare = left
    for name in sorted((n for n in names if "," in n), key=len, reverse=True):
        bare = re.sub(re.escape(name), "_" * len(name), bare, flags=re.IGNORECASE)
    bare = re.sub("`[^`]*`", lambda name: "_" * len(name[0]), bare)
    for comma in re.finditer(",", bare):
        start, stop = _enclosure(bare, comma.start())
        function = re.search(r"\w*$", bare[: max(start - 1, 0)].rstrip())
        if function and function[0] in FUNCTIONS and arity(function[0]) == 2:
            continue
        cuts = [start - 1, *(at for at in range(start, stop) if bare[at] == ","), stop]
        items = [left[a + 1 : b].strip().strip("`") for a, b in pairwise(cuts)]
        advice = " Commas list the columns of replicates, as in log(rep1, rep2) ~ x."
        columns = tuple(resolve(item, names, advice) for item in items)
        if len(set(columns)) < len(columns):
            raise InputError(f"The replicates {listing(columns)} name a column twice.")
        text = left[start:stop]
        return (stop - len(text.lstrip()), start + len(text.rstrip())), columns
    return None


def _enclosure(text: str, at: int) -> tuple[int, int]:
    """The innermost parentheses' contents about a place, or else the whole text."""
    depths = np.cumsum([0, *((each == "(") - (each == ")") for each in text)])
    outside = np.flatnonzero(depths < depths[at])
    return (
        int(outside[outside < at].max(initial=-1)) + 1,
        int(outside[outside > at].min(initial=len(text) + 1)) - 1,
    )


def _starred(left: str, names: Sequence[str]) -> _Found | None:
    match = _STARRED.search(left)
    stem = match[1].strip("`") if match else ""
    if not match or any(fold(name).endswith(f"{fold(stem)}*") for name in names):
        return None
    columns = _numbered(stem, names)
    if len(columns) > 1:
        return match.span(), columns
    if match[2] == "-" and columns:  # a product, as in y*-1
        return None
    raise InputError(
        f"{quoted(match[0])} stands for numbered columns such as {quoted(stem + '1')} and "
        f"{quoted(stem + '2')}, but the columns are {listing(list(names))}."
    )


def _numbered(stem: str, names: Sequence[str]) -> tuple[str, ...]:
    """For `rep`: rep1, rep_2, rep.3 and rep A, but not rep_mean."""
    pattern = re.compile(rf"{re.escape(fold(stem))}({_NUMBERING})")
    return tuple(name for name in names if pattern.fullmatch(fold(name)))


def _interleaved(columns: list[Cells], names: Sequence[str]) -> Cells:
    units = {each.unit for each in columns} - {None}
    if len(units) > 1:
        raise InputError(f"The replicates {listing(list(names))} are in different units.")
    values = [each.native() for each in columns]
    if any(each.dtype.kind not in "iuf" for each in values):
        values = [each.astype(object) for each in values]
    masks = [np.zeros(len(c.values), bool) if c.masked is None else c.masked for c in columns]
    masked = np.column_stack(masks).ravel()
    unit = units.pop() if units else None
    return Cells(np.column_stack(values).ravel(), masked if masked.any() else None, unit)
