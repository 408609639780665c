"""From a formula's terms to the columns of a design matrix."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.expression import Expression, Name, evaluate, names_in, operand_text, to_text
from inlier.data.formula import Category, Factor, Formula, LevelCode, Term
from inlier.data.limits import (
    MAX_COEFFICIENTS,
    MAX_CURVE_LEVELS,
    MAX_LEVELS,
    MAX_MATRIX_CELLS,
    check_limit,
)
from inlier.data.names import matches
from inlier.data.numerals import read_number
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.text import listing, printable, quoted, unused_name

# For each category in a block of columns, whether it has all its levels or lacks the reference.
_Coding = dict[str, bool]


@dataclass(frozen=True)
class DesignColumn:
    """The product of some numeric factors and some (column, level) indicators."""

    name: str
    numeric: tuple[Expression, ...] = ()
    levels: tuple[tuple[str, str], ...] = ()
    code: LevelCode | None = None  # in place of both


@dataclass(frozen=True)
class Design:
    """The columns that a formula has on some data, to be built on those data or on new ones."""

    columns: tuple[DesignColumn, ...]
    variables: tuple[str, ...]
    categories: dict[str, tuple[str, ...]]
    intercept: bool

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def columns_using(self, variable: str) -> list[int]:
        """The positions of the columns that the variable enters as a number."""
        return [
            position
            for position, column in enumerate(self.columns)
            if any(variable in names_in(factor) for factor in column.numeric)
        ]

    @classmethod
    def learn(cls, formula: Formula, table: Table, rows: Mask) -> Design:
        """Code each category against its first level, among those that `rows` have."""
        terms = [tuple(_typed(factor, table) for factor in term) for term in formula.terms]
        named = {f.name: f for term in terms for f in term if isinstance(f, Category)}
        categories = {name: _levels(table, each, rows) for name, each in named.items()}
        for name, level in dict(formula.references).items():
            if name in categories:
                categories[name] = with_first(level, categories[name], name)
        columns = [DesignColumn("Intercept")] if formula.intercept else []
        spanned: set[tuple[frozenset[Factor], frozenset[str]]] = set()
        if formula.intercept:
            spanned.add((frozenset(), frozenset()))
        for term in terms:
            if isinstance(code := term[0], LevelCode):
                columns.append(DesignColumn(code.name, code=code))
                continue
            for coding in _codings(term, categories, spanned):
                columns += _columns(term, coding, categories)
            check_limit(len(columns), MAX_COEFFICIENTS, "The formula", "coefficients")
        return cls(_uniquely_named(columns), formula.variables, categories, formula.intercept)

    def matrix(self, table: Table) -> Floats:
        """The matrix of shape (rows, columns). A row that lacks a needed value is all NaN."""
        shape = len(table), len(self.columns)
        check_limit(math.prod(shape), MAX_MATRIX_CELLS, "The design matrix", "cells")
        factors = [factor for column in self.columns for factor in column.numeric]
        values = {name: table.numbers(name) for factor in factors for name in names_in(factor)}
        lenient = {each.code.name for each in self.columns if each.code and each.code.takes_new}
        codes = {
            name: _codes(table, name, levels, takes_new=name in lenient)
            for name, levels in self.categories.items()
        }
        missing = np.zeros(len(table), np.bool_)
        for stored in values.values():
            missing |= np.isnan(stored)
        for code in codes.values():
            missing |= code < 0

        matrix = np.empty(shape)
        for position, column in enumerate(self.columns):
            parts = [evaluate(factor, values) for factor in column.numeric]
            parts += [codes[c] == self.categories[c].index(level) for c, level in column.levels]
            if column.code:
                parts = [codes[column.code.name].astype(float)]
            if len(parts) > 1:
                with np.errstate(all="ignore"):
                    parts = [math.prod(parts[1:], start=parts[0])]
            matrix[:, position] = parts[0] if parts else 1.0
            if column.numeric and not _is_plain(column):
                _check_finite(column, ~(np.isfinite(parts[0]) | missing), table, values)
        if missing.any():
            matrix[missing] = np.nan
        return matrix


def with_first(level: str, levels: tuple[str, ...], category: str) -> tuple[str, ...]:
    """The levels, with the one that `level` names moved to the front."""
    number = read_number(level)
    found = matches(level, levels) or [
        each for each in levels if number is not None and read_number(each) == number
    ]
    if len(found) != 1:
        raise InputError(
            f"The usable rows of {quoted(category)} have no level {quoted(level)}. "
            f"The levels are {listing(levels)}."
        )
    return (found[0], *(each for each in levels if each != found[0]))


def _typed(factor: Factor, table: Table) -> Factor:
    if isinstance(factor, Name) and table.column(factor.name).kind == "category":
        return Category(factor.name)
    return factor


def _levels(table: Table, category: Category, rows: Mask) -> tuple[str, ...]:
    name, is_code = category.name, isinstance(category, LevelCode)
    seen = sorted_levels(table, name, rows)
    subject = f"Column {quoted(name)}, taken as categories,"
    check_limit(len(seen), MAX_CURVE_LEVELS if is_code else MAX_LEVELS, subject, "levels")
    if len(seen) < 2:
        found = f"only the level {quoted(seen[0])}" if seen else "no level"
        where = "per and pool" if is_code else "the formula"
        raise InputError(f"{subject} has {found} in the usable rows. Leave it out of {where}.")
    return seen


def sorted_levels(table: Table, name: str, rows: Mask) -> tuple[str, ...]:
    """Those that `rows` have: in the user's order, or else as numbers or as text."""
    column = table.categories(name)
    seen = set(column.values[rows].tolist()) - {None}
    if column.levels is not None:
        return tuple(level for level in column.levels if level in seen)
    if all(read_number(level) is not None for level in seen):
        return tuple(sorted(seen, key=lambda level: (read_number(level), level)))
    return tuple(sorted(seen))


def _codings(
    term: Term,
    categories: dict[str, tuple[str, ...]],
    spanned: set[tuple[frozenset[Factor], frozenset[str]]],
) -> list[_Coding]:
    """The blocks of columns that a term adds to what is `spanned`, which is brought up to date.

    A term spans a block of contrasts for each subset of its categories. Where a new block and the
    same block times one more category are both needed, they merge, and that one has all its levels.
    """
    names = [factor.name for factor in term if isinstance(factor, Category)]
    numeric = frozenset(factor for factor in term if not isinstance(factor, Category))
    cells = math.prod(len(categories[name]) for name in names)
    check_limit(cells, MAX_COEFFICIENTS, "An interaction", "combinations of levels")
    blocks: list[_Coding] = []
    for size in range(len(names) + 1):
        for subset in combinations(names, size):
            if (numeric, frozenset(subset)) not in spanned:
                spanned.add((numeric, frozenset(subset)))
                blocks.append(dict.fromkeys(subset, False))
    while pair := next(_mergeable(blocks), None):
        short, long = pair
        blocks.remove(short)
        long.update(dict.fromkeys(long.keys() - short.keys(), True))
    return blocks


def _mergeable(blocks: list[_Coding]) -> Iterator[tuple[_Coding, _Coding]]:
    for short, long in combinations(blocks, 2):
        extra = long.items() - short.items()
        if len(long) == len(short) + 1 and len(extra) == 1 and not extra.pop()[1]:
            yield short, long


def _columns(
    term: Term, coding: _Coding, categories: dict[str, tuple[str, ...]]
) -> Iterator[DesignColumn]:
    numeric = tuple(factor for factor in term if not isinstance(factor, Category))
    choices = [categories[name][0 if full else 1 :] for name, full in coding.items()]
    for choice in product(*choices):
        levels = dict(zip(coding, choice, strict=True))
        parts = []
        for factor in term:
            if isinstance(factor, Name):
                parts.append(factor.name)
            elif not isinstance(factor, Category):
                parts.append(to_text(factor) if len(term) == 1 else operand_text(factor, ":"))
            elif factor.name in levels:
                parts.append(f"{factor.name}[{levels[factor.name]}]")
        yield DesignColumn(":".join(parts), numeric, tuple(levels.items()))


def _is_plain(column: DesignColumn) -> bool:
    return not column.levels and len(column.numeric) == 1 and isinstance(column.numeric[0], Name)


def _uniquely_named(columns: list[DesignColumn]) -> tuple[DesignColumn, ...]:
    """A stored column keeps its name, even ``Intercept``; a name that we made gives way."""
    taken = {column.name for column in columns if _is_plain(column)}
    for position, column in enumerate(columns):
        if not _is_plain(column):
            columns[position] = replace(column, name=unused_name(column.name, taken))
            taken.add(columns[position].name)
    return tuple(columns)


def _codes(table: Table, name: str, levels: tuple[str, ...], *, takes_new: bool = False) -> Ints:
    """Each row's position among the levels, or -1 for missing."""
    if takes_new and not matches(name, table.names):
        return np.full(len(table), len(levels))
    labels = table.categories(name).values.tolist()
    positions = {None: -1} | {level: position for position, level in enumerate(levels)}
    if takes_new:
        positions = dict.fromkeys(labels, len(levels)) | positions
    try:
        return np.fromiter(map(positions.__getitem__, labels), np.int64, len(labels))
    except KeyError as error:
        (label,) = error.args
        raise InputError(
            f"In {table.row_name(labels.index(label))} of column {quoted(name)}, {quoted(label)} "
            f"is a category that the fit has not seen. It knows {listing(levels)}."
        ) from None


def _check_finite(column: DesignColumn, bad: Mask, table: Table, values: dict[str, Floats]) -> None:
    if bad.any():
        row, count = int(bad.argmax()), int(bad.sum())
        names = {name: None for factor in column.numeric for name in names_in(factor)}
        given = ", ".join(f"{printable(name)} is {values[name][row]:g}" for name in names)
        more = f" The same goes for {count - 1:,} more." if count > 1 else ""
        raise InputError(
            f"The term {quoted(column.name)} is not finite in {table.row_name(row)}, "
            f"where {given}.{more}"
        )
