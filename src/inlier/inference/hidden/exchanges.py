"""Moves that pass an effect from the levels of one group to those of another.

What is added to all plates and taken from all samples changes no row, nor does what is added to a
school and taken from its classes. Only the priors judge such a move, and the moves of one group's
levels make it slowly.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.inference.hidden.level_kernels import LevelState, WorkingLevels
from inlier.model.working_model import PooledDesign
from inlier.simd import WIDTH
from inlier.simd.jit import kernel, method
from inlier.simd.lanes import if_less, load, sqrt, store
from inlier.simd.special import log

_PULL, _PRECISION, _SHIFT, _MARGIN, _ROWS = range(5)  # of a work table, for each part


class ExchangeSide(NamedTuple):
    levels: WorkingLevels
    state: LevelState  # the chains', and beside it room for a proposal
    parts: Ints  # of each level: the connected part of the design that it is in
    term: int
    sign: float

    @method
    def add_pulls(self, work: Floats, at: int) -> None:
        k, table = len(self.levels.prior.axes), self.levels.prior.table
        for level in range(len(self.parts)):
            base, ordinary = _ROWS * self.parts[level], 1.0 - load(self.state.strays, level, at)
            pull = load(work, base + _PULL, at)
            for j in range(k):
                effect = load(self.state.effects, level * k + j, at)
                pull -= self.sign * ordinary * effect * load(table, self.term * k + j, at)
            store(work, base + _PULL, at, pull)
            precision = ordinary * load(table, self.term * k + self.term, at)
            store(work, base + _PRECISION, at, load(work, base + _PRECISION, at) + precision)

    @method
    def add_objections(self, work: Floats, at: int) -> None:
        """From all that the priors have beyond the ordinary levels' Gaussians."""
        levels, (effects, strays), then = self.levels, self.state, work.shape[1] + at
        k = len(levels.prior.axes)
        for level in range(len(self.parts)):
            base, stray = _ROWS * self.parts[level], load(strays, level, at)
            for j in range(k):
                shift = (self.sign if j == self.term else 0.0) * load(work, base + _SHIFT, at)
                store(effects, level * k + j, then, load(effects, level * k + j, at) + shift)
            margin = load(work, base + _MARGIN, at)
            for column in (at, then):
                terms = levels.prior_terms(level, effects, column, at)
                yes, no = levels.stray_share(terms, at)
                rest = log((terms[1] + terms[2]) * if_less(0.5, stray, yes, no / terms[1]))
                rest += if_less(0.5, stray, terms[0], 0.0)
                margin += rest if column == then else -rest
            store(work, base + _MARGIN, at, margin)

    @method
    def shift(self, work: Floats, at: int) -> None:
        for level in range(len(self.parts)):
            base, row = _ROWS * self.parts[level], level * len(self.levels.prior.axes) + self.term
            shift = if_less(0.0, load(work, base + _MARGIN, at), load(work, base + _SHIFT, at), 0.0)
            store(
                self.state.effects, row, at, load(self.state.effects, row, at) + self.sign * shift
            )


@kernel
def _exchange(one: ExchangeSide, other: ExchangeSide, work: Floats) -> None:
    """`work` comes with Normal numbers as its shifts, and exponential ones as its margins."""
    for at in range(0, work.shape[1], WIDTH):
        one.add_pulls(work, at)
        other.add_pulls(work, at)
        for base in range(0, len(work), _ROWS):
            precision = load(work, base + _PRECISION, at)
            shift = load(work, base + _PULL, at) + sqrt(precision) * load(work, base + _SHIFT, at)
            store(work, base + _SHIFT, at, if_less(0.0, precision, shift / precision, 0.0))
        one.add_objections(work, at)
        other.add_objections(work, at)
        one.shift(work, at)
        other.shift(work, at)


@dataclass(frozen=True)
class Exchange:
    groups: tuple[int, int]
    terms: tuple[int, int]
    parts: tuple[Ints, Ints]
    count: int  # of the parts

    def move(
        self,
        levels: list[WorkingLevels],
        states: list[LevelState],
        chains: int,
        rng: np.random.Generator,
    ) -> None:
        """Draw each part's shift as its ordinary levels would have it. Others may refuse it."""
        work = np.zeros((self.count, _ROWS, chains))
        work[:, _SHIFT] = rng.standard_normal((self.count, chains))
        work[:, _MARGIN] = rng.standard_exponential((self.count, chains))
        one, other = (
            ExchangeSide(levels[group], states[group], self.parts[side], self.terms[side], sign)
            for side, group, sign in zip((0, 1), self.groups, (1.0, -1.0), strict=True)
        )
        _exchange(one, other, work.reshape(-1, chains))


def exchanges_in(design: PooledDesign) -> list[Exchange]:
    """One for each term that two groups have in common."""
    found: list[Exchange] = []
    for (i, one), (j, other) in combinations(enumerate(design.slots), 2):
        parts, count = _connected_parts(design.codes(one), design.codes(other))
        first, second = design.z[:, one.terms], design.z[:, other.terms]
        for terms in product(range(one.width), range(other.width)):
            if np.array_equal(first[:, terms[0]], second[:, terms[1]]):
                found.append(Exchange((i, j), terms, parts, count))
    return found


def _connected_parts(one: Ints, other: Ints) -> tuple[tuple[Ints, Ints], int]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first = int(one.max()) + 1
    size = first + int(other.max()) + 1
    links = coo_array((np.ones(len(one)), (one, first + other)), shape=(size, size))
    count, parts = connected_components(links, directed=False)
    return (parts[:first].astype(np.int64), parts[first:].astype(np.int64)), count
