"""The populations that a curve's pooled parameters are drawn from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from inlier.data.observations import Observations
from inlier.model.dependence.base import Dependence
from inlier.model.dependence.population import LevelPopulation
from inlier.model.part import Naming, saved_part
from inlier.model.schema import from_data, tuple_of
from inlier.text import quoted


@saved_part("pooled parameters", groups=tuple_of(from_data))
@dataclass(frozen=True)
class PooledParameters(Dependence):
    """It holds their spreads. The levels' own values are the curve's."""

    groups: tuple[LevelPopulation, ...]

    summary = "parameters of the curve for each level, drawn from a Normal population"

    @property
    def spreads(self) -> tuple[str, ...]:
        return tuple(name for group in self.groups for name in group.sd_names)

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        for group in self.groups:
            terms = ", ".join(group.terms)
            text = f"Each of the {group.size:,} levels of {quoted(group.group)} has its own "
            yield f"{text}{terms}, from a Normal population.{group.outlying_sentence(1.0, name)}"
