"""Rounding a value to the precision that its uncertainty allows."""

from __future__ import annotations

import math
from dataclasses import dataclass

from inlier.views.layout import NONE

_FAR_APART = 100  # the ratio of two errors beyond which they cannot share a precision


@dataclass(frozen=True)
class Precision:
    """Digits down to the uncertainty's second, and a shared power of ten if that reads better."""

    place: int  # the power of ten of the last digit
    power: int

    @staticmethod
    def of(value: float, error: float) -> Precision:
        size = max(abs(value), error) if math.isfinite(value + error) else 1.0
        magnitude = math.floor(math.log10(size)) if size else 0
        place = int(f"{error:.1e}".split("e")[1]) - 1 if 0 < error < math.inf else magnitude - 5
        plain = (-4 <= magnitude < 6 and place < 4) or (magnitude >= 6 and place <= 0)
        return Precision(max(place, magnitude - 15), 0 if plain else magnitude)

    def digits(self, value: float) -> str:
        decimals = self.power - self.place
        return f"{round(value / 10.0**self.power, decimals):z.{max(decimals, 0)}f}"

    def __call__(self, value: float) -> str:
        return self.digits(value) + self.suffix

    @property
    def suffix(self) -> str:
        return f"e{self.power}" if self.power else ""


def plus_minus(value: float, error: float) -> str:
    precision = Precision.of(value, error)
    text = f"{precision.digits(value)} ± {precision.digits(error)}"
    return f"({text}){precision.suffix}" if precision.power else text


def lopsided(value: float, below: float, above: float) -> tuple[str, str, str, int]:
    """The digits of a value and of its errors above and below, and their shared power of ten."""
    if max(below, above) > _FAR_APART * min(below, above):
        return f"{value:.2g}", f"{above:.2g}", f"{below:.2g}", 0
    precision = Precision.of(value, min(below, above))
    return (
        precision.digits(value),
        precision.digits(above),
        precision.digits(below),
        precision.power,
    )


def value_text(median: float, lower: float, upper: float, digits: int = 3) -> str:
    """A median with its interval, or a limit to so many `digits`."""
    if math.isnan(lower):
        return NONE
    if math.isnan(median):
        if math.isinf(lower) and math.isinf(upper):
            return "unbounded"
        return f"< {rounded(upper, digits)}" if math.isinf(lower) else f"> {rounded(lower, digits)}"
    if lower * upper > 0 and not 0.2 < lower / upper < 5:  # no one precision suits both ends
        return f"{_two_digits(median)} ({_two_digits(lower)} to {_two_digits(upper)})"
    precision = Precision.of(median, (upper - lower) / 2)
    return f"{precision(median)} ({precision(lower)} to {precision(upper)})"


def rounded(value: float, digits: int = 3) -> str:
    """To so many digits, with no exponent for a number of ordinary size."""
    return f"{float(f'{value:.{digits}g}'):.{max(digits, 6)}g}"


def _two_digits(value: float) -> str:
    return Precision.of(value, abs(value))(value)


def probability(value: float) -> str:
    """Never rounded up to certainty."""
    return ">0.999" if value > 0.9995 else f"{value:.3f}"
