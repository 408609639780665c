"""Searching a curve with levels: once on all rows, then on some levels alone, then on each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.errors import InputError
from inlier.model.relations.curves.angles import in_one_turn
from inlier.model.relations.curves.function import Curve, rows_by_cell
from inlier.model.relations.curves.levels.expansion import SHARED, Expansion, LevelCells
from inlier.model.relations.curves.levels.search import LevelFits, LevelSearch, PilotFit
from inlier.model.relations.curves.location import NOT_FINITE, CurveOptima
from inlier.model.relations.curves.parametrisation import Parametrisation, turned
from inlier.model.relations.curves.projection import Projection
from inlier.model.relations.curves.samples import order_along, running_median
from inlier.model.relations.curves.search import MOST_KEPT
from inlier.model.relations.curves.trials import LOCATION

_LEVELS_ALONE = 2  # the clearest, unless each has a period of its own to scan
_ALIASES = 4  # of a shared period, that are followed from each pilot
_CLEARLY_BETTER, _HOPELESS = 4.0, 30.0  # in χ²


@dataclass(frozen=True)
class LevelOptima:
    location: CurveOptima  # of all positions
    fits: LevelFits  # the best


def locate_levels(
    projection: Projection,
    curve: Curve,
    expansion: Expansion,
    search: Callable[[Ints], CurveOptima],
) -> LevelOptima:
    """`projection` is of the levelled `curve`. `search` fits one curve to some of its rows."""
    x, codes = expansion.split(projection.x)

    def pilot_on(rows: Ints) -> PilotFit:
        own = replace(projection, curve=curve, x=x).on_rows(rows)
        return PilotFit(search(rows), own)

    pilots: list[PilotFit] = []
    alone: dict[tuple[int, ...], PilotFit] = {}
    if curve.row_by_row:
        with suppress(InputError):  # levels that differ may cancel, and leave no curve to find
            pilots.append(pilot_on(np.arange(len(projection))))
    for rows in _clearest_first(x, projection.y, codes, len(expansion.own_names), curve):
        if len(alone) >= _LEVELS_ALONE and not any(_periods_differ(s, expansion) for s in pilots):
            break
        with suppress(InputError):
            alone[tuple(codes[:, rows[0]].tolist())] = pilot = pilot_on(rows)
            pilots += [pilot] * (len(alone) <= _LEVELS_ALONE)
    if not pilots:
        search(np.arange(len(projection)))  # for its own account of the fault
    known = {cell: pilot.parameters() for cell, pilot in alone.items()}
    found = [
        LevelSearch(projection, expansion, pilot).run(fit, known)
        for pilot in pilots
        for fit in range(min(pilot.location.fits.shape[1], _aliases(pilot, expansion)))
    ]
    found = [each for each in found if np.isfinite(each.score)]
    if not found:
        raise InputError(NOT_FINITE)
    least = min(each.score for each in found)
    best = next(each for each in found if each.score < least + _CLEARLY_BETTER)
    rivals = sorted((each for each in found if each.score < least + _HOPELESS), key=_by_score)
    location = _location(best, rivals, expansion, projection.limits)
    no_better = all(pilot.location.no_better_than_constant for pilot in pilots)
    return LevelOptima(replace(location, no_better_than_constant=no_better), best)


def _by_score(fits: LevelFits) -> float:
    return fits.score


def _clearest_first(x: Floats, y: Floats, codes: Ints, size: int, curve: Curve) -> Iterator[Ints]:
    """The rows of each cell that has enough of them, by how much its y varies smoothly."""
    cells = rows_by_cell(LevelCells.of(codes).of_row)
    least = size + 1 if curve.row_by_row else min(size + 1, max(map(len, cells)))
    cells = [rows for rows in cells if len(rows) >= least]
    signals = [running_median(y[rows], order_along(x[:, rows])).var() * len(rows) for rows in cells]
    return (cells[number] for number in np.argsort(signals)[::-1])


def _periods_differ(pilot: PilotFit, expansion: Expansion) -> bool:
    return any(expansion.category_of[f.index] != SHARED for f in pilot.location.form.frequencies)


def _aliases(pilot: PilotFit, expansion: Expansion) -> int:
    shared = pilot.location.form.frequencies and not _periods_differ(pilot, expansion)
    return _ALIASES if shared else 1


def _location(
    best: LevelFits, rivals: list[LevelFits], expansion: Expansion, bounds: Floats
) -> CurveOptima:
    """Rivals are kept where their shared periods are aliases of the best one's."""
    pilot = best.pilot.location
    form, parametrisation = expansion.form(pilot.form), _parametrisation(best, expansion)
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
    spans = [pilot.form.trials.roles.get(j) == LOCATION for j in expansion.index_at.tolist()]
    loose = best.errors > np.where(spans, pilot.form.trials.spans[0], sizes)
    loose[form.linear], loose[form.phases] = False, False
    ascending, none = expansion.ascending(pilot.ascending), np.empty(0, dtype=np.int64)
    return CurveOptima(
        form, parametrisation, values, limits, ascending, np.flatnonzero(loose), False, False, none
    )


def _parametrisation(fits: LevelFits, expansion: Expansion) -> Parametrisation:
    return Parametrisation(expansion.shears(fits.shears))
