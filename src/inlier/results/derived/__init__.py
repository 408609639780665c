"""Values that follow from a fit's parameters: the user's arithmetic, and contrasts of levels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from inlier.errors import InputError
from inlier.results.derived.arithmetic import check_formulas, derived_values
from inlier.results.derived.contrasts import contrast_values
from inlier.results.derived.values import DerivedValue
from inlier.results.result import Result

__all__ = [
    "NOTHING",
    "Categories",
    "Derivations",
    "DerivedValue",
    "DerivedValues",
    "contrast_values",
    "derived_values",
]

Categories = str | Sequence[str] | Mapping[str, str | None]


@dataclass(frozen=True)
class DerivedValues:
    derived: list[DerivedValue]
    contrasts: dict[str, list[DerivedValue]]  # by category

    @property
    def every(self) -> list[DerivedValue]:
        return [*self.derived, *(each for found in self.contrasts.values() for each in found)]

    @property
    def warnings(self) -> list[str]:
        return [each.warning for each in self.every if each.warning]


@dataclass(frozen=True)
class Derivations:
    """What is wanted of a fit beside its parameters."""

    formulas: dict[str, str] = field(default_factory=dict)  # by name
    references: dict[str, str | None] = field(default_factory=dict)  # by category to contrast

    @staticmethod
    def asked_for(derive: Mapping[str, str] | None, contrasts: Categories | None) -> Derivations:
        check_formulas(derive or {})
        named = [contrasts] if isinstance(contrasts, str) else contrasts or ()
        if not (isinstance(named, Sequence | Mapping) and all(isinstance(c, str) for c in named)):
            raise InputError("contrasts takes a column's name, a list, or {column: reference}.")
        references = dict(named) if isinstance(named, Mapping) else dict.fromkeys(named)
        return Derivations(dict(derive or {}), references)

    def of(self, result: Result, solution: int | None = None) -> DerivedValues:
        """Over all draws, or over one solution's."""
        contrasts = {
            category: contrast_values(result, category, solution, reference=reference)
            for category, reference in self.references.items()
        }
        return DerivedValues(derived_values(result, self.formulas, solution), contrasts)


NOTHING = Derivations()
