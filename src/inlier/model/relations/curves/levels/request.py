"""What the user said of a curve, carried over to every level."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.relations.curves.function import rows_by_cell
from inlier.model.relations.curves.levels.expansion import Expansion, LevelCells, LevelledCurve
from inlier.model.relations.curves.request import CurveRequest, fitted_names

_PLACES_TO_PROBE = 3


@dataclass(frozen=True)
class LevelRequest:
    expansion: Expansion
    one: CurveRequest  # of the curve's own parameters
    every: CurveRequest  # of all positions

    @staticmethod
    def of(spec: Spec, observations: Observations) -> LevelRequest:
        expansion = Expansion.of(spec, observations, fitted_names(spec, observations))
        x, codes = expansion.split(observations.x.T)
        # A function that integrates along x can take only one series at a time.
        rows = max(rows_by_cell(LevelCells.of(codes).of_row), key=len)
        varied = np.unique(x[:, rows], axis=1).shape[1] >= _PLACES_TO_PROBE
        one = CurveRequest.of(spec, observations, rows if varied else slice(None))

        at, priors = expansion.index_at, spec.user_priors
        parameters = tuple(
            replace(one.parameters[j], name=name)
            for j, name in zip(at.tolist(), expansion.names, strict=True)
        )
        limits, shaped = one.limits[:, at], set(one.with_priors)
        for position, each in enumerate(parameters):
            if each.name in priors and each.name not in one.names:
                limits[:, position] = each.with_prior(priors[each.name]).prior.support
                shaped.add(int(at[position]))
        every = replace(
            one,
            names=expansion.names,
            curve=LevelledCurve(one.curve, expansion),
            parameters=parameters,
            limits=limits,
        )
        return LevelRequest(expansion, replace(one, with_priors=frozenset(shaped)), every)

    def for_each_level(self, priors: Mapping[str, Any]) -> dict[str, Any]:
        """A prior on `ec50` is that of every `ec50[A]` that has none of its own."""
        common = {
            self.every.names[position]: priors[name]
            for j, name in enumerate(self.one.names)
            if name in priors and j not in self.expansion.pooled
            for position in self.expansion.positions[j]
        }
        return common | dict(priors)
