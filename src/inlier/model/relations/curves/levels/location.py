"""Searching a curve with levels: once on all rows, then on some levels alone, then on each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.errors import InputError
from inlier.model.relations.curves.function import Curve, rows_by_cell
from inlier.model.relations.curves.levels.expansion import SHARED, Expansion, LevelCells
from inlier.model.relations.curves.levels.search import LevelFits, LevelSearch, Seed
from inlier.model.relations.curves.location import NOT_FINITE, Location, in_one_turn
from inlier.model.relations.curves.parametrisation import Parametrisation, turned
from inlier.model.relations.curves.projection import Projection
from inlier.model.relations.curves.samples import order_along, running_median
from inlier.model.relations.curves.search import MOST_KEPT
from inlier.model.relations.curves.trials import LOCATION

_LEVELS_ALONE = 2  # the clearest, unless each has a period of its own to scan
_ALIASES = 4  # of a shared period, that are followed from each seed
_CLEARLY_BETTER, _HOPELESS = 4.0, 30.0  # in χ²


@dataclass(frozen=True)
class LevelLocation:
    location: Location  # of all positions
    fits: LevelFits  # the best


def locate_levels(
    projection: Projection, curve: Curve, expansion: Expansion, search: Callable[[Ints], Location]
) -> LevelLocation:
    """`projection` is of the levelled `curve`. `search` fits one curve to some of its rows."""
    x, codes = expansion.split(projection.x)

    def seed_on(rows: Ints) -> Seed:
        own = replace(projection, curve=curve, x=x).on_rows(rows)
        return Seed(search(rows), own)

    seeds: list[Seed] = []
    alone: dict[tuple[int, ...], Seed] = {}
    if curve.row_by_row:
        with suppress(InputError):  # levels that differ may cancel, and leave no curve to find
            seeds.append(seed_on(np.arange(len(projection))))
    for rows in _clearest_first(x, projection.y, codes, len(expansion.own_names), curve):
        if len(alone) >= _LEVELS_ALONE and not any(_periods_differ(s, expansion) for s in seeds):
            break
        with suppress(InputError):
            alone[tuple(codes[:, rows[0]].tolist())] = seed = seed_on(rows)
            seeds += [seed] * (len(alone) <= _LEVELS_ALONE)
    if not seeds:
        search(np.arange(len(projection)))  # for its own account of the fault
    known = {cell: seed.parameters() for cell, seed in alone.items()}
    found = [
        LevelSearch(projection, expansion, seed).run(fit, known)
        for seed in seeds
        for fit in range(min(seed.location.fits.shape[1], _aliases(seed, expansion)))
    ]
    found = [each for each in found if np.isfinite(each.score)]
    if not found:
        raise InputError(NOT_FINITE)
    least = min(each.score for each in found)
    best = next(each for each in found if each.score < least + _CLEARLY_BETTER)
    rivals = sorted((each for each in found if each.score < least + _HOPELESS), key=_by_score)
    location = _location(best, rivals, expansion, projection.limits)
    no_better = all(seed.location.no_better_than_constant for seed in seeds)
    return LevelLocation(replace(location, no_better_than_constant=no_better), best)


def _by_score(fits: LevelFits) -> float:
    return fits.score


def _clearest_first(x: Floats, y: Floats, codes: Ints, size: int, curve: Curve) -> Iterator[Ints]:
    """The rows of each cell that has enough of them, by how much its y varies smoothly."""
    cells = rows_by_cell(LevelCells.of(codes).of_row)
    least = size + 1 if curve.row_by_row else min(size + 1, max(map(len, cells)))
    cells = [rows for rows in cells if len(rows) >= least]
    signals = [running_median(y[rows], order_along(x[:, rows])).var() * len(rows) for rows in cells]
    return (cells[number] for number in np.argsort(signals)[::-1])


def _periods_differ(seed: Seed, expansion: Expansion) -> bool:
    return any(expansion.category_of[f.index] != SHARED for f in seed.location.form.frequencies)


def _aliases(seed: Seed, expansion: Expansion) -> int:
    shared = seed.location.form.frequencies and not _periods_differ(seed, expansion)
    return _ALIASES if shared else 1


def _location(
    best: LevelFits, rivals: list[LevelFits], expansion: Expansion, bounds: Floats
) -> Location:
    """Rivals are kept where their shared periods are aliases of the best one's."""
    seed = best.seed.location
    form, parametrisation = expansion.form(seed.form), _parametrisation(best, expansion)
    shared = [each for each in form.frequencies if each.index < len(expansion.head)]
    values = best.values
    for rival in rivals:
        other = parametrisation.values(_parametrisation(rival, expansion).parameters(rival.values))
        apart = np.zeros(values.shape[1], dtype=bool)
        for each in shared:
            apart |= np.abs(each.cycles(values[each.index]) - each.cycles(other[each.index])) > 0.5
        if apart.all() and values.shape[1] < MOST_KEPT:
            values = np.hstack([values, other])
    parametrisation, values, limits = in_one_turn(
        form, parametrisation, values, best.limits, bounds
    )
    wraps = {wrap.index: wrap for wrap in parametrisation.wraps}
    for position, j in enumerate(expansion.index_at.tolist()):
        if j in expansion.pooled and position in wraps:  # its levels share their population's turn
            least = wraps[expansion.centre(j)].least_value
            wraps[position] = replace(wraps[position], least_value=least)
            limits[:, position] = limits[:, expansion.centre(j)]
            values[position] = turned(values[position], limits[0, position], wraps[position].turn)
    parametrisation = replace(parametrisation, wraps=tuple(wraps.values()))
    sizes = np.abs(best.values[:, 0])
    spans = [seed.form.trials.roles.get(j) == LOCATION for j in expansion.index_at.tolist()]
    loose = best.errors > np.where(spans, seed.form.trials.spans[0], sizes)
    loose[form.linear], loose[form.phases] = False, False
    ascending, none = expansion.ascending(seed.ascending), np.empty(0, dtype=np.int64)
    return Location(
        form, parametrisation, values, limits, ascending, np.flatnonzero(loose), False, False, none
    )


def _parametrisation(fits: LevelFits, expansion: Expansion) -> Parametrisation:
    return Parametrisation(expansion.shears(fits.shears))
