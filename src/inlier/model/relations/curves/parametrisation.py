"""The values that are searched and sampled, and the curve's own parameters.

An amplitude or a phase refers to x = 0, which may be far from the data, as with calendar years.
It is then tied so tightly to a rate or a period that a prior on it would bias them. Its *value* is
the same quantity at a row of the data, so that no result depends on the origin of x.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.model.relations.curves.function import Curve, WrappedCurve
from inlier.model.schema import from_data, saved_as, tuple_of


@saved_as("shear", target=int, source=int, power=int, slope=float, multiplies=bool)
@dataclass(frozen=True)
class Shear:
    """A change of coordinates that unties one parameter, the target, from another, the source.

    The target's value is its parameter plus, or times the exp of, slope × source^power.
    """

    target: int
    source: int  # which is never a target
    power: int  # 1, −1, or 0 for the source's logarithm
    slope: float
    multiplies: bool

    def apply(self, vectors: Floats, direction: float) -> None:
        self.apply_between(vectors, direction, self.target, self.source)

    def apply_between(
        self, vectors: Floats, direction: float, target: int | Ints, of: int | Ints
    ) -> None:
        """To other parameters than its own, as to those of every level at once."""
        source = vectors[of]
        amount = direction * self.slope * (source**self.power if self.power else np.log(source))
        if self.multiplies:
            vectors[target] *= np.exp(amount)
        else:
            vectors[target] += amount

    def text(self, names: Sequence[str]) -> str:
        if not self.power:
            return f" × {names[self.source]}^{self.slope:g}"
        term = f"{abs(self.slope):.10g}{' ' if self.power > 0 else ' / '}{names[self.source]}"
        if self.multiplies:
            return f" × exp({'-' if self.slope < 0 else ''}{term})"
        return f" {'-' if self.slope < 0 else '+'} {term}"


@saved_as("wrap", index=int, turn=float, least_value=float, least_parameter=float)
@dataclass(frozen=True)
class Wrap:
    """An angle, and where the one turn begins that its value and its parameter each lie in."""

    index: int
    turn: float
    least_value: float
    least_parameter: float


@saved_as("parametrisation", shears=tuple_of(from_data), wraps=tuple_of(from_data))
@dataclass(frozen=True)
class Parametrisation:
    """Arrays are (parameter, vector)."""

    shears: tuple[Shear, ...] = ()
    wraps: tuple[Wrap, ...] = ()

    def parameters(self, values: Floats, *, wrapped: bool = False) -> Floats:
        parameters = self._sheared(values, -1.0)
        for each in self.wraps if wrapped else ():
            parameters[each.index] = turned(parameters[each.index], each.least_parameter, each.turn)
        return parameters

    def values(self, parameters: Floats) -> Floats:
        values = self._sheared(parameters, 1.0)
        for each in self.wraps:
            values[each.index] = turned(values[each.index], each.least_value, each.turn)
        return values

    def _sheared(self, vectors: Floats, direction: float) -> Floats:
        vectors = vectors.copy()
        with np.errstate(all="ignore"):
            for shear, targets, sources in self._runs:
                shear.apply_between(vectors, direction, targets, sources)
        return vectors

    @cached_property
    def _runs(self) -> list[tuple[Shear, int | Ints, int | Ints]]:
        """Shears of one form on successive targets are applied together."""
        runs: list[tuple[Shear, int | Ints, int | Ints]] = []
        for _, members in groupby(
            enumerate(self.shears), lambda at: replace(at[1], target=at[1].target - at[0], source=0)
        ):
            first, *others = shears = [shear for _, shear in members]
            targets, sources = np.array([(each.target, each.source) for each in shears]).T
            runs.append(
                (first, targets, sources) if others else (first, first.target, first.source)
            )
        return runs

    def value_name(self, index: int, names: Sequence[str]) -> str:
        terms = (shear.text(names) for shear in self.shears if shear.target == index)
        return names[index] + "".join(terms)


def turned(angles: Floats, least: float | Floats, turn: float | Floats) -> Floats:
    return least + (angles - least) % turn


class ShearedCurve(WrappedCurve):
    """A curve that takes values in place of its parameters."""

    def __init__(self, curve: Curve, parametrisation: Parametrisation) -> None:
        self._curve, self._parameters = curve, parametrisation.parameters
        self.cost = curve.cost

    def __call__(self, parameters: Floats, x: Floats) -> Floats:
        return self._curve(self._parameters(parameters), x)

    def tabulate(self, parameters: Floats, x: Floats, table: Floats) -> None:
        self._curve.tabulate(self._parameters(parameters), x, table)


def in_values(curve: Curve, parametrisation: Parametrisation) -> Curve:
    return ShearedCurve(curve, parametrisation) if parametrisation.shears else curve
