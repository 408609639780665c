"""The groups of a formula's pooled terms: their levels, and each row's level."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.covariates import ANY_LEVEL, NEW_LEVEL, LevelRows
from inlier.data.design import Design, sorted_levels
from inlier.data.formula import PooledTerm
from inlier.data.limits import MAX_POOLED_LEVELS, MAX_POOLED_TERMS, check_limit
from inlier.data.names import matches
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.text import quoted


@dataclass(frozen=True)
class PooledGroup:
    """All the pooled terms that have one group."""

    by_column: dict[str, tuple[str, ...]]  # the levels of each of its columns
    cells: Ints  # (level, column): positions among those, in sorted order
    designs: tuple[Design, ...]
    blocks: tuple[int, ...]  # of each effect; those that share one are correlated

    @property
    def name(self) -> str:
        return ":".join(self.by_column)

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(name for design in self.designs for name in design.names)

    @property
    def variables(self) -> tuple[str, ...]:
        """The stored columns that its effects multiply."""
        return tuple(dict.fromkeys(name for each in self.designs for name in each.variables))

    @cached_property
    def levels(self) -> tuple[str, ...]:
        columns = zip(self.by_column.values(), self.cells.T, strict=True)
        parts = [np.array(levels, dtype=object)[places] for levels, places in columns]
        return tuple(map(":".join, zip(*parts, strict=True)))

    @staticmethod
    def learn(terms: list[PooledTerm], table: Table, rows: Mask) -> PooledGroup:
        by_column = {name: sorted_levels(table, name, rows) for name in terms[0].columns}
        places = _places(by_column, table)[rows]
        cells = places[np.unique(_keys(places), return_index=True)[1]]
        designs = tuple(Design.learn(each.effects, table, rows) for each in terms)
        blocks: list[int] = []
        for term, design in zip(terms, designs, strict=True):
            first = len(blocks)
            blocks += [first + j * (not term.correlated) for j in range(len(design.columns))]
        grouping = PooledGroup(by_column, cells, designs, tuple(blocks))
        subject = f"The group {quoted(grouping.name)}"
        check_limit(len(cells), MAX_POOLED_LEVELS, subject, "levels")
        check_limit(len(blocks), MAX_POOLED_TERMS, subject, "pooled terms")
        if len(cells) < 2:
            raise InputError(f"{subject} has one level in the usable rows, so nothing is pooled.")
        for twice in (each for each in grouping.terms if grouping.terms.count(each) > 1):
            raise InputError(
                f"{subject} has the term {quoted(twice)} twice. A pooled term has an intercept "
                "unless it begins with 0, as in (0 + x | g)."
            )
        return grouping

    def rows_of(self, table: Table) -> LevelRows:
        """A row whose level is blank, or a table without the group, stands for any level."""
        if all(matches(name, table.names) for name in self.variables):
            z: Floats = np.hstack([design.matrix(table) for design in self.designs])
        else:
            z = np.full((len(table), len(self.blocks)), np.nan)
        if not all(matches(name, table.names) for name in self.by_column):
            return LevelRows(np.full(len(table), ANY_LEVEL), z)
        places = _places(self.by_column, table)
        known, asked = np.split(_keys(np.vstack([self.cells, places])), [len(self.cells)])
        codes = known.searchsorted(asked).clip(max=len(known) - 1)
        codes[known[codes] != asked] = NEW_LEVEL
        codes[(places == ANY_LEVEL).any(axis=1)] = ANY_LEVEL
        return LevelRows(codes, z)


def learn_groupings(terms: tuple[PooledTerm, ...], table: Table, rows: Mask) -> list[PooledGroup]:
    by_group: dict[frozenset[str], list[PooledTerm]] = {}
    for term in terms:
        by_group.setdefault(frozenset(term.columns), []).append(term)
    return [PooledGroup.learn(each, table, rows) for each in by_group.values()]


def _places(by_column: dict[str, tuple[str, ...]], table: Table) -> Ints:
    """(row, column): the position of each cell among its column's levels."""
    places = np.empty((len(table), len(by_column)), dtype=np.int64)
    for column, (name, levels) in enumerate(by_column.items()):
        known = {None: ANY_LEVEL} | {level: place for place, level in enumerate(levels)}
        labels = table.categories(name).values.tolist()
        places[:, column] = [known.get(label, NEW_LEVEL) for label in labels]
    return places


def _keys(places: Ints) -> Ints:
    """One number for each row, in the order of its columns."""
    keys = places[:, 0]
    for column in places.T[1:] - ANY_LEVEL:
        keys = np.unique(keys, return_inverse=True)[1] * (column.max() + 1) + column
    return keys
