"""From one curve's parameters to those of all levels, and back to each row's own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.observations import Observations
from inlier.data.relation import level_columns
from inlier.data.spec import Spec
from inlier.model.relations.curves.form import CurveForm
from inlier.model.relations.curves.function import Curve, WrappedCurve
from inlier.model.relations.curves.parametrisation import Shear
from inlier.simd.lanes import lane_table

SHARED = -1  # in place of a category


class LevelCells(NamedTuple):
    """The combinations of levels that some rows have. Within one, the curve is the same."""

    codes: Ints  # (category, cell)
    of_row: Ints

    @staticmethod
    def of(codes: Ints) -> LevelCells:
        key = np.ravel_multi_index(tuple(codes), codes.max(axis=1, initial=0) + 1)
        _, first, of_row = np.unique(key, return_index=True, return_inverse=True)
        return LevelCells(codes[:, first], of_row)


@dataclass(frozen=True)
class Expansion:
    """An *index* is one of the curve's own parameters, and a *position* one of all the levels'.

    The shared parameters and the pooled ones' centres stand first, and then each other parameter's
    levels. A pooled one has one more after them, for a level that the fit has not seen.
    """

    own_names: tuple[str, ...]
    category_of: tuple[int, ...]  # for each index
    categories: tuple[str, ...]  # the last columns of the design
    levels: tuple[tuple[str, ...], ...]
    pooled: tuple[int, ...]  # indices

    @staticmethod
    def of(spec: Spec, observations: Observations, names: tuple[str, ...]) -> Expansion:
        levels, resolve = observations.design.categories, observations.table.resolve
        number = {
            name: list(levels).index(resolve(column))
            for name, column in level_columns(spec).items()
        }
        category_of = tuple(number.get(name, SHARED) for name in names)
        pooled = tuple(j for j, name in enumerate(names) if name in (spec.pool or ()))
        return Expansion(names, category_of, tuple(levels), tuple(levels.values()), pooled)

    def indices(self, category: int) -> Ints:
        """Those that a category gives a value in each level, or the `SHARED` ones."""
        return np.flatnonzero(np.array(self.category_of) == category)

    @cached_property
    def head(self) -> Ints:
        """The indices at the first positions."""
        return np.union1d(self.indices(SHARED), self.pooled).astype(np.int64)

    @cached_property
    def index_at(self) -> Ints:
        """For each position."""
        varying = [j for j, category in enumerate(self.category_of) if category != SHARED]
        counts = [len(self.levels[self.category_of[j]]) + (j in self.pooled) for j in varying]
        return np.concatenate([self.head, np.repeat(varying, counts)])

    @cached_property
    def positions(self) -> list[Ints]:
        """For each index, those that the rows use."""
        slots = (np.flatnonzero(self.index_at == j) for j in range(len(self.own_names)))
        return [own[1:-1] if j in self.pooled else own for j, own in enumerate(slots)]

    def centre(self, index: int) -> int:
        """The position of a shared parameter, or of a pooled one's population."""
        return int(self.head.searchsorted(index))

    def new(self, index: int) -> int:
        """The position of a pooled parameter's unseen level."""
        return int(self.positions[index][-1]) + 1

    @property
    def free_count(self) -> int:
        """How many values the rows alone must settle."""
        return sum(1 if j in self.pooled else len(own) for j, own in enumerate(self.positions))

    def block(self, indices: Ints) -> Ints:
        """(index, level): the positions of some indices of one category."""
        return np.array([self.positions[j] for j in indices])

    @cached_property
    def names(self) -> tuple[str, ...]:
        names = [self.own_names[j] for j in self.head]
        for j, (name, category) in enumerate(zip(self.own_names, self.category_of, strict=True)):
            if category != SHARED:
                names += [f"{name}[{level}]" for level in self.levels[category]]
                names += [f"new({name} | {self.categories[category]})"] * (j in self.pooled)
        return tuple(names)

    def split(self, x: Floats) -> tuple[Floats, Ints]:
        """From (column of the design, row) to the curve's own predictors and the levels' codes."""
        return x[: -len(self.categories)], x[-len(self.categories) :].astype(np.int64)

    def positions_at(self, codes: Ints) -> Ints:
        """(index, row), from codes (category, row)."""
        offsets = np.vstack([codes, np.zeros_like(codes[:1])])[list(self.category_of)]
        return np.asarray(np.array([each[0] for each in self.positions])[:, None] + offsets)

    def pairs(self, first: int, second: int) -> Iterator[tuple[int, int]]:
        """Each position of `first` with its `second`, if every one has just one."""
        if self.category_of[second] in (SHARED, self.category_of[first]):
            both = np.broadcast_arrays(self.positions[first], self.positions[second])
            yield from zip(both[0].tolist(), both[1].tolist(), strict=True)

    def _all_pairs(self, first: int, second: int) -> Iterator[tuple[int, int]]:
        """Those of a population and of its new level too, as far as `second` has them."""
        if first in self.pooled and second in self.head:
            yield self.centre(first), self.centre(second)
        yield from self.pairs(first, second)
        if first in self.pooled and second in self.head:
            yield (
                self.new(first),
                self.new(second) if second in self.pooled else self.centre(second),
            )

    def ascending(self, pairs: Sequence[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
        """A shared value and a level's cannot change places, so they need no order."""
        alike = (pair for pair in pairs if len({self.category_of[j] for j in pair}) == 1)
        return tuple(each for pair in alike for each in self.pairs(*pair))

    def shears(self, shears: Sequence[Shear]) -> tuple[Shear, ...]:
        return tuple(
            replace(shear, target=target, source=source)
            for shear in shears
            for target, source in self._all_pairs(shear.target, shear.source)
        )

    def form(self, form: CurveForm) -> CurveForm:
        """Without the ranges to try, which only a search of one curve reads."""
        angles = [
            replace(angle, index=own, of=angle.of and replace(angle.of, index=frequency))
            for angle in form.angles
            for own, frequency in self._all_pairs(angle.index, (angle.of or angle).index)
        ]
        return CurveForm(
            np.flatnonzero(np.isin(self.index_at, form.linear)),
            {
                replace(each, index=position): cycles
                for each, cycles in form.frequencies.items()
                for position in self.positions[each.index].tolist()
            },
            angles,
            np.flatnonzero(np.isin(self.index_at, form.phases)),
            self.shears(form.shears),
            replace(form.trials, start=form.trials.start[self.index_at]),
        )


class LevelledCurve(WrappedCurve):
    """It takes every level's parameters, and each row's codes after its predictors."""

    def __init__(self, curve: Curve, expansion: Expansion) -> None:
        self._curve, self._expansion, self.cost = curve, expansion, curve.cost + 1
        self._last: tuple[Floats, Floats, Ints, Ints] | None = None

    def forgiving(self) -> Curve:
        return LevelledCurve(self._curve.forgiving(), self._expansion)

    def __call__(self, parameters: Floats, x: Floats) -> Floats:
        table = lane_table(x.shape[1], parameters.shape[1])
        self.tabulate(parameters, x, table)
        return table[:, : parameters.shape[1]].T

    def tabulate(self, parameters: Floats, x: Floats, table: Floats) -> None:
        last = self._last  # a sampler asks for the same rows again and again
        if last is None or last[0] is not x:
            own, codes = self._expansion.split(x)
            cells = LevelCells.of(codes)
            last = self._last = x, own, self._expansion.positions_at(cells.codes), cells.of_row
        _, own, positions, of_row = last
        self._curve.tabulate_cells(parameters[positions], own, of_row, table)
