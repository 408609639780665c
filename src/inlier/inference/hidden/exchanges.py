"""Moves that pass an effect from the levels of one group to those of another.

What is added to all plates and taken from all samples changes no row, nor does what is added to a
school and taken from its classes. Only the priors judge such a move, and the moves of one group's
levels make it slowly.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.model.dependence import LevelPrior
from inlier.model.working_model import GroupSlots, PooledDesign


@dataclass(frozen=True)
class _Side:
    slots: GroupSlots
    term: int
    sign: float
    parts: Ints  # of each level: the connected part of the design that it is in
    members: Any  # sparse (part, level)


@dataclass(frozen=True)
class Exchange:
    groups: tuple[int, int]
    sides: tuple[_Side, ...]

    def move(
        self, priors: list[LevelPrior], effects: Floats, strays: Floats, rng: np.random.Generator
    ) -> None:
        """Draw each part's shift as its ordinary levels would have it. Others may refuse it."""
        chains, pull, precision = effects.shape[1], 0.0, 1e-300
        for side, prior in zip(self.sides, priors, strict=True):
            k, ordinary = side.slots.width, 1 - strays[side.slots.levels]
            row = prior.table[side.term * k : (side.term + 1) * k, :chains]
            pulls = np.einsum("ljc,jc->lc", side.slots.by_level(effects), row)
            pull = pull - side.sign * (side.members @ (ordinary * pulls))
            precision = precision + (side.members @ ordinary) * row[side.term]
        shifts = pull / precision + rng.standard_normal(np.shape(pull)) / np.sqrt(precision)
        log_ratios = np.where(np.asarray(precision) > 1e-200, 0.0, -np.inf)
        for side, prior in zip(self.sides, priors, strict=True):
            level, chain = np.nonzero(strays[side.slots.levels])
            before = side.slots.by_level(effects)[level, :, chain].T
            after = before.copy()
            after[side.term] += side.sign * shifts[side.parts[level], chain]
            places = np.arange(len(level))
            change = np.subtract(
                *(prior.log_terms(b, 0, places, chain, 1.0)[1] for b in (after, before))
            )
            np.add.at(log_ratios, (side.parts[level], chain), change)
        shifts[~(log_ratios > -rng.standard_exponential(shifts.shape))] = 0.0
        for side in self.sides:
            side.slots.by_level(effects)[:, side.term] += side.sign * shifts[side.parts]


def exchanges_in(design: PooledDesign) -> list[Exchange]:
    """One for each term that two groups have in common."""
    found: list[Exchange] = []
    for (i, one), (j, other) in combinations(enumerate(design.slots), 2):
        parts = _connected_parts(design.codes(one), design.codes(other))
        for terms in product(range(one.width), range(other.width)):
            if np.array_equal(
                design.z[:, one.terms][:, terms[0]], design.z[:, other.terms][:, terms[1]]
            ):
                sides = zip((one, other), terms, (1.0, -1.0), parts, strict=True)
                found.append(Exchange((i, j), tuple(_Side(*each[:3], *each[3]) for each in sides)))
    return found


def _connected_parts(one: Ints, other: Ints) -> list[tuple[Ints, Any]]:
    from scipy.sparse import coo_array, csr_array
    from scipy.sparse.csgraph import connected_components

    first = int(one.max()) + 1
    size = first + int(other.max()) + 1
    links = coo_array((np.ones(len(one)), (one, first + other)), shape=(size, size))
    count, parts = connected_components(links, directed=False)
    return [
        (own, csr_array((np.ones(len(own)), (own, np.arange(len(own)))), shape=(count, len(own))))
        for own in np.split(parts.astype(np.int64), [first])
    ]
