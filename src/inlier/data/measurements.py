"""The response with its error bars and limits, in the space where the formula fits it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.expression import Expression, Name, names_in, to_text
from inlier.data.outcomes import Outcomes, events, outcomes_in
from inlier.data.spec import Spec, as_pair
from inlier.data.table import Table
from inlier.data.transforms import Transform
from inlier.errors import InputError
from inlier.text import counted, printable


@dataclass(frozen=True)
class Flux:
    """A stored value whose logarithm is fitted, in units of its own mean error bar.

    Its true value is exp(gain * y + offset). Rows with no error bar have zeros here.
    """

    value: Floats
    lower: Floats
    upper: Floats
    gain: float
    offset: Floats


@dataclass(frozen=True)
class Response:
    name: str
    unit: str | None
    y: Floats
    lower: Floats  # error bars; zero where there are none
    upper: Floats
    side: Floats  # +1 where the response is below y, −1 where it is above, 0 for a value
    slope: Floats  # of y against the stored column, where that has error bars; else ±1
    flux: Flux | None = None
    size: Floats | None = None  # each row's trials or exposure
    size_name: str = ""  # its column, or else the option
    outcomes: Outcomes | None = None  # where the column holds two words

    @property
    def sizes(self) -> Floats:
        return np.ones(len(self.y)) if self.size is None else self.size

    @property
    def per_unit(self) -> Floats:
        """y as a proportion or a rate, where it has trials or an exposure."""
        return self.y if self.size is None else self.y / self.size

    @property
    def sd(self) -> Floats:
        return self.lower if self.lower is self.upper else (self.lower + self.upper) / 2


@dataclass(frozen=True)
class StoredResponse:
    """The response's columns, error bars and limits as the table has them, missing values too."""

    expression: Expression
    columns: dict[str, Floats]  # the first is the one that the error bars and limits describe
    lower: Floats
    upper: Floats
    side: Floats
    size: Floats | None
    size_name: str
    outcomes: Outcomes | None

    @staticmethod
    def read(
        expression: Expression, table: Table, spec: Spec, like: Response | None = None
    ) -> StoredResponse:
        name, *others = names_in(expression)
        outcomes = like.outcomes if like else None
        if like is None and isinstance(expression, Name):
            outcomes = outcomes_in(table, name)
        if outcomes:
            values, marked = events(table, name, outcomes), np.zeros(len(table), np.int8)
        else:
            values, marked = table.censored(name)
        if spec.of_counts and marked.any():
            values = values - marked * _are_strict(table.raw(name), marked)
        side = _limit_sides(table, spec, marked)
        lower, upper = _error_bars(table, spec.yerr, name, side)
        columns = {name: values} | {other: table.numbers(other) for other in others}
        size, size_name = None, ""
        if option := spec.size_option:
            given = getattr(spec, option)
            size = read_sizes(table, given, option)
            size_name = given if isinstance(given, str) else option
            fault = f"{option} is 0, and yet '{name}' is {{:g}}"
            refuse_first((size == 0) & (values > 0) & (side <= 0), table, fault, values)
        return StoredResponse(expression, columns, lower, upper, side, size, size_name, outcomes)

    @property
    def present(self) -> Mask:
        total = sum(self.columns.values(), self.lower + self.upper)
        # A row of no trials, or of no exposure, has observed nothing.
        return ~np.isnan(total) if self.size is None else ~np.isnan(total) & (self.size > 0)

    def transformed(self, rows: Ints | slice, table: Table, notes: list[str]) -> Response:
        """The response at `rows`, which `table` holds."""
        size = None if self.size is None else self.size[rows]
        response = self._measured(rows, table, notes)
        return replace(response, size=size, size_name=self.size_name, outcomes=self.outcomes)

    def _measured(self, rows: Ints | slice, table: Table, notes: list[str]) -> Response:
        name, text = next(iter(self.columns)), to_text(self.expression)
        columns = {key: values[rows] for key, values in self.columns.items()}
        stored, side, lower = columns[name], self.side[rows], self.lower[rows]
        upper = lower if self.lower is self.upper else self.upper[rows]
        if isinstance(self.expression, Name):
            ones = np.broadcast_to(1.0, stored.shape)
            return Response(name, table.unit(name), stored, lower, upper, side, ones)

        transform, sd = Transform(self.expression, columns, name), (lower + upper) / 2
        flux = None
        if sd.any() and (logarithm := transform.as_logarithm()):
            y, slope, flux = _logarithm(stored, lower, upper, *logarithm)
        else:
            y, slope = np.array(transform(stored)), transform.slope(sd)
            if transform.bent_share(sd) > 0.1:
                notes.append(too_bent(name, text))
        slope = np.where(sd > 0, slope, np.where(slope < 0, -1.0, 1.0))
        refuse_first(
            ~np.isfinite(y + slope), table, f"{text} is not finite, as '{name}' is {{:g}}", stored
        )
        lower, upper = np.abs(slope) * np.where(slope < 0, [upper, lower], [lower, upper])
        return Response(text, None, y, lower, upper, side * np.sign(slope), slope, flux)


def read_sizes(table: Table, given: Any, option: str) -> Floats:
    """Each row's `trials` or `exposure`."""
    size = table.per_row(given, option)
    refuse_first(size < 0, table, f"{option} is {{:g}}, but it cannot be negative", size)
    return np.array(size, dtype=float)


def _are_strict(cells: Any, marked: Any) -> Mask:
    """Which limits leave out their own value: a count of ``<5`` is at most 4."""
    strict: Mask = marked != 0
    strict[strict] = [not set(str(cell)) & set("=≤≥⩽⩾≦≧") for cell in cells[strict]]
    return strict


def _logarithm(
    stored: Floats, lower: Floats, upper: Floats, gain: float, offset: Floats
) -> tuple[Floats, Floats, Flux]:
    """y is an asinh magnitude: the logarithm where the flux is bright, and finite where not."""
    sd = (lower + upper) / 2
    unit = np.where(sd > 0, sd, 1.0)
    with np.errstate(all="ignore"):
        softened = np.where(sd > 0, np.arcsinh(stored / unit / 2) + np.log(unit), np.log(stored))
        slope = gain / np.hypot(stored, 2 * sd)
    flux = Flux(stored / unit, lower / unit, upper / unit, 1 / gain, -offset / gain - np.log(unit))
    return gain * softened + offset, slope, flux


def _limit_sides(table: Table, spec: Spec, marked: Any) -> Floats:
    upper, lower = marked > 0, marked < 0
    of_upper, of_lower = spec.upper_limit, spec.lower_limit
    if isinstance(of_upper, str) and isinstance(of_lower, str) and of_upper == of_lower:
        # One column for both sides: as in catalogues, 1 is an upper limit and −1 a lower one.
        of_lower = None if table.limit_flags(of_upper, "upper", opposite=True).any() else of_lower
    if of_upper is not None:
        upper |= table.limit_flags(of_upper, "upper")
        lower |= table.limit_flags(of_upper, "upper", opposite=True)
    if of_lower is not None:
        lower |= table.limit_flags(of_lower, "lower")
        upper |= table.limit_flags(of_lower, "lower", opposite=True)
    refuse_first(upper & lower, table, "it is marked as both an upper and a lower limit")
    sides: Floats = upper - lower.astype(float)
    return sides


def _error_bars(table: Table, yerr: Any, name: str, side: Floats) -> tuple[Floats, Floats]:
    def read(option: Any, what: str) -> Floats:
        values = table.error_bars(option, what, name)
        return np.where(np.isnan(values) & (side != 0), 0.0, values)  # a limit needs none

    pair = as_pair(yerr)
    if pair is None:
        sd = np.zeros(len(table)) if yerr is None else read(yerr, "yerr")
        refuse_negative(sd, table, "yerr", yerr)
        return sd, sd
    ends = [(read(option, "yerr"), option) for option in pair]
    signed = [bool((values < 0).any() and not (values > 0).any()) for values, _ in ends]
    if signed[0] != signed[1]:  # a catalogue's "+0.3 −0.2": the signs say which is which
        (minus, minus_option), plus = ends if signed[0] else ends[::-1]
        ends = [(np.abs(minus), minus_option), plus]
    for values, option in ends:
        refuse_negative(values, table, "yerr", option)
    return ends[0][0], ends[1][0]


def refuse_negative(sd: Floats, table: Table, what: str, option: Any) -> None:
    source = f"{what} (column '{option}')" if isinstance(option, str) else what
    refuse_first(sd < 0, table, f"{source} is {{:g}}, but an error bar cannot be negative", sd)


def refuse_first(faulty: Mask, table: Table, fault: str, values: Floats | None = None) -> None:
    """Raise for the first faulty row; its value goes in place of `{:g}`."""
    if faulty.any():
        row, others = int(faulty.argmax()), int(faulty.sum()) - 1
        if values is not None:
            fault = fault.replace("{:g}", f"{values[row]:g}")
        more = f" The same goes for {counted(others, 'more row')}." if others else ""
        raise InputError(printable(f"In {table.row_name(row)}, {fault}.{more}"))


def too_bent(name: str, text: str) -> str:
    return (
        f"The error bars of '{name}' are carried through {text} to first order, but on many rows "
        "they are too large for that to be accurate."
    )
