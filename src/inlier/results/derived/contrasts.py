"""Differences between the levels of a category."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from inlier.arrays import Floats
from inlier.data.design import with_first
from inlier.data.expression import evaluate, names_in
from inlier.data.names import matches
from inlier.data.observations import Observations
from inlier.errors import InputError
from inlier.results.derived.values import DerivedValue, ParameterDraws
from inlier.results.result import Result
from inlier.text import listing, quoted

MAX_CONTRASTS = 20_000


def contrast_values(
    result: Result,
    category: str,
    solution: int | None = None,
    *,
    reference: object = None,
    by: str | None = None,
) -> list[DerivedValue]:
    """Each later level less each earlier one, or each level less the `reference`."""
    categories = result.observations.design.categories
    pooled = matches(str(category), [*result.observations.group_levels])
    if pooled and not matches(str(category), [*categories]):
        raise InputError(
            f"{quoted(category)} is pooled, so levels() gives its effects. For contrasts, make it "
            "a term of the formula."
        )
    category = _category(category, categories)
    pairs = _pairs(category, categories[category], reference)
    draws = ParameterDraws(result, solution)
    if not result.model.relation.linear:
        if by is not None:
            raise InputError("by is for the contrasts of a linear formula, not of a curve.")
        return list(_of_curve(result, draws, category, pairs))
    if by is None:
        return list(_of_formula(result, draws, category, pairs, {}))
    if (by := _category(by, categories)) == category:
        raise InputError(f"by must be another category than {quoted(category)}.")
    return [
        each
        for level in categories[by]
        for each in _of_formula(result, draws, category, pairs, {by: level})
    ]


def _category(name: str, categories: Mapping[str, object]) -> str:
    if len(found := matches(str(name), list(categories))) == 1:
        return found[0]
    known = f"Its categories are {listing(list(categories))}." if categories else "It has none."
    raise InputError(
        f"{quoted(name)} is not a category of this fit. {known} "
        "A formula takes a column of numbers as categories if it is written as C(column)."
    )


def _pairs(category: str, levels: tuple[str, ...], reference: object) -> list[tuple[str, str]]:
    if reference is not None:
        first, *others = with_first(str(reference), levels, category)
        return [(first, other) for other in others]
    if (count := math.comb(len(levels), 2)) > MAX_CONTRASTS:
        raise InputError(
            f"{quoted(category)} has {count:,} pairs of levels; the limit is {MAX_CONTRASTS:,}. "
            "Choose a reference level to compare the others with."
        )
    return list(combinations(levels, 2))


def _of_formula(
    result: Result,
    draws: ParameterDraws,
    category: str,
    pairs: list[tuple[str, str]],
    held: dict[str, str],
) -> Iterator[DerivedValue]:
    observations, names = result.observations, np.array(result.model.relation.names)
    means = _numeric_means(observations)
    rows = {
        level: means * _level_shares(observations, held | {category: level})
        for level in observations.design.categories[category]
    }
    where = "".join(f" | {level}" for level in held.values())
    for first, second in pairs:
        weights = rows[second] - rows[first]
        used = np.flatnonzero(weights)
        values = weights[used] @ draws.table[used]
        yield draws.summarised(f"{second} - {first}{where}", values, names[used].tolist())


def _numeric_means(observations: Observations) -> Floats:
    """For each column of the design, the mean of its numeric factors' product over the rows."""
    columns = observations.design.columns
    used = {name for column in columns for factor in column.numeric for name in names_in(factor)}
    stored = {name: observations.table.numbers(name)[observations.kept] for name in used}
    return np.array(
        [np.mean(math.prod(evaluate(each, stored) for each in c.numeric)) for c in columns]
    )


def _level_shares(observations: Observations, held: Mapping[str, str]) -> Floats:
    """For each column, the mean of its indicators where the other categories' levels are even."""
    design = observations.design

    def share(name: str, level: str) -> float:
        return float(held[name] == level) if name in held else 1 / len(design.categories[name])

    return np.array([math.prod(share(*each) for each in c.levels) for c in design.columns])


def _of_curve(
    result: Result, draws: ParameterDraws, category: str, pairs: list[tuple[str, str]]
) -> Iterator[DerivedValue]:
    """Of each parameter that has a value in each level."""
    relation = result.model.relation
    (block,) = (each for each in relation.level_blocks if each.category == category)
    for positions in block.positions.tolist():
        names = {
            level: relation.names[at] for level, at in zip(block.levels, positions, strict=True)
        }
        for pair in pairs:
            first, second = (names[level] for level in pair)
            values = draws.by_name[second] - draws.by_name[first]
            yield draws.summarised(f"{second} - {first}", values, (first, second))
