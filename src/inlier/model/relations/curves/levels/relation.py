"""A curve with levels as a relation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.measurements import Response
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.initial_fits import InitialFits
from inlier.model.part import Naming, saved_part
from inlier.model.relations.base import LevelBlock, OpenEnds
from inlier.model.relations.curves.constants import SEARCH_TAIL
from inlier.model.relations.curves.curve import SAVED_KEYS, CurveRelation
from inlier.model.relations.curves.function import rows_by_cell
from inlier.model.relations.curves.levels.expansion import LevelCells
from inlier.model.relations.curves.levels.location import LevelOptima, locate_levels
from inlier.model.relations.curves.levels.priors import level_parameters
from inlier.model.relations.curves.levels.request import LevelRequest
from inlier.model.relations.curves.location import CurveOptima, inverse_noise
from inlier.model.relations.curves.open_ends import open_ends
from inlier.model.relations.curves.projection import Projection
from inlier.model.relations.curves.samples import order_along, running_median, sample_of_rows
from inlier.model.scaling import Scaling

_MOST_ROWS, _ROWS_OF_A_CELL = 4000, 100  # that the search looks at, whichever is more
_ROWS_ALWAYS_KEPT = 24  # rows of each cell


@saved_part("curve with levels", **SAVED_KEYS)
@dataclass(frozen=True)
class LevelledRelation(CurveRelation):
    asked: LevelRequest | None = None
    found: LevelOptima | None = None
    searched: Ints | None = None  # the rows

    @classmethod
    def of(cls, asked: LevelRequest, scaling: Scaling) -> Self:
        every = asked.every
        return cls(every.names, scaling, request=every, asked=asked, parameters=every.parameters)

    def bound_to(self, spec: Spec, observations: Observations) -> Self:
        asked = self.asked or LevelRequest.of(spec, observations)
        return replace(self, request=asked.every, asked=asked)

    @property
    def _asked(self) -> LevelRequest:
        assert self.asked is not None
        return self.asked

    @property
    def _found(self) -> LevelOptima:
        assert self.found is not None
        return self.found

    @property
    def unreported_names(self) -> tuple[str, ...]:
        expansion = self._asked.expansion
        return tuple(self.names[expansion.new(j)] for j in expansion.pooled)

    @property
    def common_names(self) -> tuple[str, ...]:
        return self._asked.one.names

    @property
    def level_blocks(self) -> tuple[LevelBlock, ...]:
        expansion, blocks = self._asked.expansion, []
        for number, (name, levels) in enumerate(
            zip(expansion.categories, expansion.levels, strict=True)
        ):
            indices, column = expansion.indices(number), number - len(expansion.categories)
            terms = tuple(expansion.own_names[j] for j in indices)
            blocks.append(LevelBlock(name, column, levels, terms, expansion.block(indices)))
        return tuple(blocks)

    def with_priors(self, priors: Mapping[str, Any], name: Naming) -> Self:
        return super().with_priors(self._asked.for_each_level(priors), name)

    def located(
        self, observations: Observations, response: Response, sd: Floats, *, robust: bool
    ) -> Self:
        one, expansion = self._asked.one, self._asked.expansion
        rows, telling = self._rows_to_search(observations, response)
        x, y, sd = observations.x[rows], response.y[rows], sd[rows]

        def search(some: Ints) -> CurveOptima:
            own = x[some, : -len(expansion.categories)]
            return self._search(one, own, y[some], sd[some], robust=robust)[0]

        projection = Projection(
            self._request.curve.forgiving(),
            np.ascontiguousarray(x.T),
            y,
            self.scaling,
            inverse_noise(sd, 1.0),
            np.empty(0, dtype=np.int64),
            self._request.limits,
            SEARCH_TAIL * robust,
        )
        with np.errstate(all="ignore"):
            found = locate_levels(projection, one.curve.forgiving(), expansion, search)
        return replace(self._at(found.location, telling), found=found, searched=rows)

    def _rows_to_search(self, observations: Observations, response: Response) -> tuple[Ints, Ints]:
        """Some of every cell's, and a few of those that any later sample must include."""
        x, codes = self._asked.expansion.split(observations.x.T)
        cells, searched, telling = rows_by_cell(LevelCells.of(codes).of_row), [], []
        if not self.row_by_row:
            return np.arange(len(observations)), np.empty(0, dtype=np.int64)
        for rows in cells:
            measured = rows[response.side[rows] == 0]
            rows = measured if len(measured) >= len(self.common_names) else rows
            order = order_along(x[:, rows])
            smooth = running_median(response.y[rows], order)
            most = max(_MOST_ROWS // len(cells), _ROWS_OF_A_CELL)
            searched.append(rows[sample_of_rows(order, smooth, most)])
            telling.append(rows[sample_of_rows(order, smooth, _ROWS_ALWAYS_KEPT)])
        return np.sort(np.concatenate(searched)), np.concatenate(telling)

    def suited_to(self, initial: InitialFits) -> Self:
        projection = (
            super()
            .fitter(initial.observations.x[initial.rows], initial.y[initial.rows], robust=False)
            .projection
        )
        with np.errstate(all="ignore"):
            parameters, unfelt = level_parameters(
                self.parameters,
                self._asked.expansion,
                self._found,
                projection,
                self._best_values(initial),
                initial.spec.prior_scale,
            )
        return replace(self, parameters=parameters, unfelt=unfelt)

    def _best_values(self, initial: InitialFits) -> Floats:
        return initial.best.fit

    def _open_values(self, values: Floats) -> Iterator[OpenEnds]:
        """Each free level is judged as one curve is, beside the shared values."""
        expansion, unfelt = self._asked.expansion, frozenset(self.unfelt)
        head = np.arange(len(expansion.head))
        blocks = [head[:0, None]]
        for category in reversed(range(len(expansion.categories))):
            if len(free := np.setdiff1d(expansion.indices(category), expansion.pooled)):
                blocks.insert(0, expansion.block(free))
        told: set[str] = set()
        for own in (own for block in blocks for own in block.T):
            positions = np.concatenate([head, own])
            parameters = [self.parameters[position] for position in positions]
            for ends in open_ends(parameters, unfelt, values[positions]):
                if ends[0] not in told:
                    told.add(ends[0])
                    yield ends
