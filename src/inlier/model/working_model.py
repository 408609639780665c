"""A Gaussian stand-in for the likelihood of a relation with pooled effects.

Each row's log density is taken as pull × centre − weight × centre² / 2. That gives rough fits, and
shapes the sampler's proposals and coordinates. It is never part of the posterior.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.observations import Observations
from inlier.model.dependence import Dependence, LevelPopulation

_TOLERANCE, _MOST_STEPS = 1e-10, 300  # of conjugate gradients
_FEW_EFFECTS = 400  # for so many, a dense solution is quicker
_RIDGE = 1e-13  # keeps a level's precision regular where its rows are very exact, but too few


class GroupSlots(NamedTuple):
    """Where one group stands among the effects, the levels and the terms of all groups."""

    effects: slice
    levels: slice
    terms: slice

    @staticmethod
    def of(populations: tuple[LevelPopulation, ...]) -> list[GroupSlots]:
        sizes = [(each.size * len(each.terms), each.size, len(each.terms)) for each in populations]
        ends = np.cumsum([(0, 0, 0), *sizes], axis=0).tolist()
        return [GroupSlots(*map(slice, *pair)) for pair in pairwise(ends)]

    @property
    def width(self) -> int:
        """How many effects a level has."""
        return int(self.terms.stop - self.terms.start)

    def by_level(self, table: Any) -> Any:
        """A view (level, term, …) of its rows of a table of effects."""
        return table[self.effects].reshape(-1, self.width, *table.shape[1:])


@dataclass(frozen=True)
class PooledDesign:
    """How the rows' centres follow the relation's values, and the effects."""

    x: Floats  # (row, value)
    places: Ints  # (row, term): which effects a row has
    z: Floats  # (row, term): what they multiply
    slots: list[GroupSlots]

    @staticmethod
    def of(dependence: Dependence, x: Floats, observations: Observations) -> PooledDesign:
        places, z = dependence.sparse_design(observations.levels)
        return PooledDesign(x, places, z, GroupSlots.of(dependence.populations))

    def _sparse(self, z: Floats) -> Any:
        from scipy.sparse import csr_array

        starts = np.arange(0, z.size + 1, z.shape[1])
        shape = len(z), self.slots[-1].effects.stop
        return csr_array((z.ravel(), self.places.ravel(), starts), shape=shape)

    @cached_property
    def matrix(self) -> Any:
        """Sparse (row, effect)."""
        return self._sparse(self.z)

    def centres(self, fit: Floats, effects: Floats) -> Floats:
        return np.asarray(self.x @ fit + np.vecdot(self.z, effects[self.places]))

    def codes(self, slots: GroupSlots) -> Ints:
        """Each row's level in a group."""
        return np.asarray((self.places[:, slots.terms.start] - slots.effects.start) // slots.width)

    def working_model(self, pulls: Floats, weights: Floats, *further: Floats) -> WorkingModel:
        """`further` is what each of some more values adds to the rows' pulls."""
        weighted, terms = self.z * weights[:, None], self.z.shape[1]
        columns = weighted, pulls, self.x * -weights[:, None], *further
        sums = self.matrix.T @ np.column_stack(columns)
        precisions = [
            each.by_level(sums)[:, :, each.terms] * (1 + _RIDGE * np.eye(each.width))
            for each in self.slots
        ]
        coupling = None
        if len(self.slots) > 1:
            coupling = (self.matrix.T @ self._sparse(weighted)).tocoo()
            ends = [each.effects.stop for each in self.slots]
            groups = np.searchsorted(ends, coupling.coords, "right")
            coupling.data[groups[0] == groups[1]] = 0.0
            coupling.eliminate_zeros()
            coupling = coupling.tocsr()
        return WorkingModel(self, pulls, weights, precisions, sums[:, terms:].copy(), coupling)


@dataclass(frozen=True)
class WorkingModel:
    design: PooledDesign
    row_pulls: Floats
    weights: Floats
    precisions: list[Floats]  # for each group (level, term, term): what a level's rows say of it
    pulls: Floats  # (effect, 1 + value): on effects of zero, and what each value adds to that
    coupling: Any  # sparse, between the effects of different groups; None for one group

    def modes(self, priors: list[Floats]) -> Floats:
        """Like `pulls`, the likeliest effects under Normal priors of these precisions."""
        totals = [own + prior for own, prior in zip(self.precisions, priors, strict=True)]
        if self.coupling is not None and len(self.pulls) <= _FEW_EFFECTS:
            matrix = self.coupling.toarray()
            for slots, blocks in zip(self.design.slots, totals, strict=True):
                places = slots.by_level(np.arange(len(matrix)))
                matrix[places[:, :, None], places[:, None]] = blocks
            return np.asarray(np.linalg.solve(matrix, self.pulls), float)
        inverses: list[Any] = [
            1 / each if each.shape[1] == 1 else np.linalg.inv(each) for each in totals
        ]
        if self.coupling is None:
            solved = inverses[0] @ self.design.slots[0].by_level(self.pulls)
            return np.asarray(solved.reshape(self.pulls.shape))
        from scipy.sparse.linalg import cg

        matrix, guide = self.coupling + _block_diagonal(totals), _block_diagonal(inverses)
        options: dict[str, Any] = {"rtol": _TOLERANCE, "maxiter": _MOST_STEPS, "M": guide}
        return np.column_stack([cg(matrix, each, **options)[0] for each in self.pulls.T])

    def pulls_beside(self, effects: Floats) -> Floats:
        """`pulls`, with the other groups at `effects`, which have their shape."""
        return self.pulls if self.coupling is None else self.pulls - self.coupling @ effects

    def of_relation(self, modes: Floats, priors: list[Floats]) -> tuple[Floats, Floats]:
        """The information about the values, and the pull on them, with the effects summed out.

        As sums of squares, since a difference would lose all digits where levels lie far apart.
        """
        design = self.design
        moves = design.matrix @ modes
        moves[:, 1:] += design.x
        products = (moves.T * self.weights) @ moves
        for slots, prior in zip(design.slots, priors, strict=True):
            products += modes[slots.effects].T @ (prior @ slots.by_level(modes)).reshape(
                -1, len(products)
            )
        return products[1:, 1:], self.row_pulls @ moves[:, 1:] - products[1:, 0]


def _block_diagonal(groups: list[Floats]) -> Any:
    from scipy.sparse import block_diag, bsr_array

    parts = [bsr_array((each, np.arange(len(each)), np.arange(len(each) + 1))) for each in groups]
    return block_diag(parts, format="csr")
