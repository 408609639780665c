"""Powers of a predictor that lies far from zero, such as a Julian date.

In floating point such powers all but lose what tells them apart. So they are taken about an origin
among the data, and only the reported coefficients are expanded into those of the raw powers.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats
from inlier.data.design import Design, DesignColumn
from inlier.data.expression import Call, Name, Number, names_in
from inlier.model.robust import median_and_spread
from inlier.model.schema import floats, saved_as, tuple_of

_DIGITS_TO_SPARE = 6  # a raw power that loses fewer digits is left as it is


@saved_as("centred powers", bases=tuple_of(int), origins=floats, ladders=tuple_of(tuple_of(int)))
@dataclass(frozen=True)
class CentredPowers:
    """Each ladder has the columns z, z x, z x², ... for some z: the intercept or a term."""

    bases: tuple[int, ...]  # for each ladder, the column that is x
    origins: Floats
    ladders: tuple[tuple[int, ...], ...]

    @staticmethod
    def of(design: Design, x: Floats) -> CentredPowers:
        bases, origins = [], []
        ladders: list[tuple[int, ...]] = []
        factors = (factor for column in design.columns for factor in column.numeric)
        raised = {each.arguments[0] for each in factors if isinstance(each, Call)}
        for base, column in enumerate(design.columns):
            if column.levels or len(column.numeric) != 1 or not isinstance(column.numeric[0], Name):
                continue
            if column.numeric[0] not in raised:
                continue
            for ladder in _ladders(design, column.numeric[0]):
                origin, spread = median_and_spread(x[:, base])
                far = spread and abs(origin) > spread * 10 ** (_DIGITS_TO_SPARE / (len(ladder) - 1))
                # A column is rewritten once, and only from columns that stand as they are.
                taken = any(set(ladder) & set(other[2:]) for other in ladders)
                taken |= any(set(ladder[2:]) & set(other) for other in ladders)
                if far and not taken:
                    bases.append(base)
                    origins.append(origin)
                    ladders.append(ladder)
        return CentredPowers(tuple(bases), np.array(origins), tuple(ladders))

    def centred(self, x: Floats) -> Floats:
        """The design with z (x − origin)ᵏ in place of z xᵏ, from the square up."""
        x = x.copy() if self.ladders else x
        for base, origin, ladder in zip(self.bases, self.origins, self.ladders, strict=True):
            for power, column in enumerate(ladder[2:], 2):
                x[:, column] = x[:, ladder[0]] * (x[:, base] - origin) ** power
        return x

    def expanded(self, coefficients: Floats, *, inverse: bool = False) -> Floats:
        """From coefficients of the centred design to those of the raw one, or back."""
        coefficients = coefficients.copy() if self.ladders else coefficients
        for origin, ladder in zip(self.origins, self.ladders, strict=True):
            rows, matrix = list(ladder), np.eye(len(ladder))
            for power in range(2, len(ladder)):
                for lower in range(power):
                    matrix[lower, power] = math.comb(power, lower) * (-origin) ** (power - lower)
            old = coefficients[rows]
            coefficients[rows] = np.linalg.solve(matrix, old) if inverse else matrix @ old
        return coefficients


def _ladders(design: Design, variable: Name) -> list[tuple[int, ...]]:
    """Those that reach a square with no rung missing."""
    rungs: dict[object, dict[int, int]] = {}
    for position, column in enumerate(design.columns):
        if split := _split(column, variable):
            rungs.setdefault(split[0], {})[split[1]] = position
    ladders = []
    for columns in rungs.values():
        height = next(power for power in range(len(columns) + 1) if power not in columns)
        if height > 2:
            ladders.append(tuple(columns[power] for power in range(height)))
    return ladders


def _split(column: DesignColumn, variable: Name) -> tuple[object, int] | None:
    """A column as (its other factors, its whole power of the variable), if it is such."""
    power, others = 0, []
    for factor in column.numeric:
        match factor:
            case Name() if factor == variable:
                power += 1
            case Call("^", (base, Number(value))) if base == variable and value % 1 == 0 < value:
                power += int(value)
            case _ if variable.name in names_in(factor):
                return None
            case _:
                others.append(factor)
    return (frozenset(others), frozenset(column.levels)), power
