"""How a formula's expression moves with one of its columns, for carrying error bars through it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats
from inlier.data.expression import Call, Expression, Name, evaluate, names_in


@dataclass(frozen=True)
class Transform:
    expression: Expression
    columns: Mapping[str, Floats]
    name: str  # the column that varies

    def __call__(self, values: Floats | float) -> Floats:
        result = evaluate(self.expression, {**self.columns, self.name: values})
        return np.broadcast_to(result, self.columns[self.name].shape)

    def slope(self, sd: Floats) -> Floats:
        """The derivative at each row."""
        values = self.columns[self.name]
        if isinstance(self.expression, Name):
            return np.ones(len(values))
        size = np.where(values == 0, np.where(sd > 0, sd, 1.0), np.abs(values))
        # Small beside the value and its error bar, and large beside the value's rounding.
        step = np.clip(1e-3 * np.where(sd > 0, sd, size), 1e-10 * size, 1e-5 * size)
        with np.errstate(all="ignore"):
            return (self(values + step) - self(values - step)) / (2 * step)

    def bent_share(self, sd: Floats) -> float:
        """The share of rows for which the transform is far from straight across the error bar."""
        values = self.columns[self.name]
        with np.errstate(all="ignore"):
            above, below = self(values + sd) - self(values), self(values) - self(values - sd)
            straight = np.abs(above - below) <= 0.15 * np.abs(above + below)
        return float(np.mean(~straight & (sd > 0)))

    def as_logarithm(self) -> tuple[float, Floats] | None:
        """(a, b) if the expression is a log(value) + b, with b free to differ between rows."""
        if isinstance(self.expression, Name):
            return None
        with np.errstate(all="ignore"):
            at_one = self(1.0)
            gains = np.array([(self(np.exp(k)) - at_one) / k for k in (-40.0, 1.0, 40.0)])
        gain = float(gains[1, 0])
        return (gain, at_one) if gain and np.allclose(gains, gain, rtol=1e-8, atol=0) else None


def carried_bars(
    function: Callable[[Floats], Floats],
    values: Floats,
    slope: Floats,
    lower: Floats,
    upper: Floats,
) -> tuple[Floats, Floats]:
    """Symmetric error bars pass to first order, and asymmetric ones by their ends.

    So a pair that was made from an error in dex is symmetric again in the logarithm.
    """
    if lower is upper:
        sd = np.where(lower > 0, np.abs(slope) * lower, 0.0)
        return sd, sd
    ends = []
    for bar, direction in (lower, -1.0), (upper, 1.0):
        with np.errstate(all="ignore"):
            moved = (
                direction * np.sign(slope) * (function(values + direction * bar) - function(values))
            )
            usable = np.isfinite(moved) & (moved > 0)
            ends.append(np.where(usable, moved, np.where(bar > 0, np.abs(slope) * bar, 0.0)))
    return np.where(slope < 0, ends[1], ends[0]), np.where(slope < 0, ends[0], ends[1])


def raises_to_power(expression: Expression, name: str) -> bool:
    if not isinstance(expression, Call):
        return False
    if expression.function == "^" and name in names_in(expression.arguments[0]):
        return True
    return any(raises_to_power(argument, name) for argument in expression.arguments)
