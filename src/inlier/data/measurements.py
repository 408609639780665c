"""The response with its error bars and limits, in the space where the formula fits it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.expression import Expression, Name, names_in, to_text
from inlier.data.outcomes import Outcomes, events, outcomes_in
from inlier.data.spec import Spec, as_pair, as_share
from inlier.data.table import Table
from inlier.data.transforms import Transform, carried_bars
from inlier.data.truncation import Bound, Window, read_thresholds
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
    unit: Floats  # that error bar

    @property
    def faint(self) -> bool:
        """Whether the error bars are too large to be symmetric in the logarithm."""
        return bool(np.mean(self.value < 5 * self.upper) > 0.1)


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
    window: Window | None = None  # outside which a row would not be in the table
    share: float | None = None  # of the true y that its error bar is, if it was stated so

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

    def moved_to(self, bound: Bound) -> Response:
        """As if each row had been measured at a bound, where that is finite."""
        finite, flux = np.isfinite(bound.y), self.flux
        if flux:
            flux = replace(flux, value=np.where(finite, bound.stored / flux.unit, flux.value))
        return replace(self, y=np.where(finite, bound.y, self.y), flux=flux)

    def censored_window(self) -> Window:
        """Where each limit says that its row lies, given that the row is in the table."""
        assert self.window is not None
        own = Bound(self.y, self.flux.value * self.flux.unit if self.flux else self.y)
        low, high = self.window.low, self.window.high
        return Window(low.where(self.side < 0, own), high.where(self.side > 0, own))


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
    thresholds: tuple[Floats, Floats] | None
    share: float | None  # of the value, that its error bar is
    first_order: bool  # whether error bars pass through a logarithm as through any function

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
        bars = read_error_bars(table, spec.yerr, "yerr", name, values)
        lower, upper = (np.where(np.isnan(end) & (side != 0), 0.0, end) for end in bars)
        upper = lower if bars[0] is bars[1] else upper  # a limit needs no error bar
        columns = {name: values} | {other: table.numbers(other) for other in others}
        size, size_name = None, ""
        if option := spec.size_option:
            given = getattr(spec, option)
            size = read_sizes(table, given, option)
            size_name = given if isinstance(given, str) else option
            fault = f"{option} is 0, and yet '{name}' is {{:g}}"
            refuse_first((size == 0) & (values > 0) & (side <= 0), table, fault, values)
        if thresholds := read_thresholds(table, spec, name):
            _check_thresholds(table, name, values, side, *thresholds, discrete=spec.of_counts)
        share = as_share(spec.yerr, table.names)
        # A share is even in the logarithm, and a symmetric fit must treat y as it does x.
        first_order = share is not None or spec.orthogonal
        measured = expression, columns, lower, upper, side
        return StoredResponse(*measured, size, size_name, outcomes, thresholds, share, first_order)

    @property
    def present(self) -> Mask:
        total = sum(self.columns.values(), self.lower + self.upper)
        # A row of no trials, or of no exposure, has observed nothing.
        return ~np.isnan(total) if self.size is None else ~np.isnan(total) & (self.size > 0)

    def transformed(self, rows: Ints | slice, table: Table, notes: list[str]) -> Response:
        """The response at `rows`, which `table` holds."""
        size = None if self.size is None else self.size[rows]
        response = self._measured(rows, table, notes)
        window = self._window(rows, table, response)
        return replace(
            response, size=size, size_name=self.size_name, outcomes=self.outcomes, window=window
        )

    def _window(self, rows: Ints | slice, table: Table, response: Response) -> Window | None:
        """The thresholds take the same way as the values. One with no image there is no bound."""
        if self.thresholds is None:
            return None
        name, falling = next(iter(self.columns)), response.slope < 0
        columns = {key: values[rows] for key, values in self.columns.items()}
        transform, ends = Transform(self.expression, columns, name), []
        logarithm = transform.as_logarithm() if response.flux else None
        for stored, direction in zip(self.thresholds, (-1.0, 1.0), strict=True):
            at = stored[rows]
            with np.errstate(all="ignore"):
                if logarithm:
                    y = _logarithm(at, self.lower[rows], self.upper[rows], *logarithm)[0]
                else:
                    y = transform(at)
            absent = np.where(falling, -direction, direction) * np.inf
            ends.append(Bound(np.where(np.isfinite(at) & np.isfinite(y), y, absent), at))
        window = Window(ends[0].where(falling, ends[1]), ends[1].where(falling, ends[0]))
        fault = f"{response.name} turns back between the row and its threshold"
        refuse_first((response.y < window.low.y) | (response.y > window.high.y), table, fault)
        return window if window.bounded.any() else None

    def _measured(self, rows: Ints | slice, table: Table, notes: list[str]) -> Response:
        name, text = next(iter(self.columns)), to_text(self.expression)
        columns = {key: values[rows] for key, values in self.columns.items()}
        stored, side, lower = columns[name], self.side[rows], self.lower[rows]
        upper = lower if self.lower is self.upper else self.upper[rows]
        if isinstance(self.expression, Name):
            ones = np.broadcast_to(1.0, stored.shape)
            return Response(
                name, table.unit(name), stored, lower, upper, side, ones, share=self.share
            )

        transform, sd = Transform(self.expression, columns, name), (lower + upper) / 2
        flux = None
        if sd.any() and not self.first_order and (logarithm := transform.as_logarithm()):
            y, slope, flux = _logarithm(stored, lower, upper, *logarithm)
        else:
            y, slope = np.array(transform(stored)), transform.slope(sd)
            if transform.bent_share(sd) > 0.1:
                notes.append(too_bent(name, text))
        slope = np.where(sd > 0, slope, np.where(slope < 0, -1.0, 1.0))
        refuse_first(
            ~np.isfinite(y + slope), table, f"{text} is not finite, as '{name}' is {{:g}}", stored
        )
        if self.first_order:
            lower, upper = carried_bars(transform, stored, slope, lower, upper)
        else:
            lower, upper = np.abs(slope) * np.where(slope < 0, [upper, lower], [lower, upper])
        return Response(text, None, y, lower, upper, side * np.sign(slope), slope, flux)


def read_sizes(table: Table, given: Any, option: str) -> Floats:
    """Each row's `trials` or `exposure`."""
    size = table.per_row(given, option)
    refuse_first(size < 0, table, f"{option} is {{:g}}, but it cannot be negative", size)
    return np.array(size, dtype=float)


def _check_thresholds(
    table: Table,
    name: str,
    values: Floats,
    side: Floats,
    low: Floats,
    high: Floats,
    *,
    discrete: bool,
) -> None:
    refuse_first(low >= high, table, "truncated_below is {:g}, and not under truncated_above", low)
    for word, threshold, direction in ("below", low, -1.0), ("above", high, 1.0):
        excess = direction * (values - threshold)
        # A limit that points outwards from the very threshold leaves the row nowhere to be.
        beyond = (excess > 0) | ((excess == 0) & (side == -direction) & (not discrete))
        if beyond.any():
            at = float(threshold[beyond.argmax()])
            fault = (
                f"'{name}' is {'a limit at ' * bool(side[beyond.argmax()])}{{:g}}, but "
                f"truncated_{word} says that no row {word} {at:.12g} is in the table"
            )
            refuse_first(beyond, table, fault, values)
    if discrete and (low == 0).all() and not (values == 0).any():
        raise InputError(
            "truncated_below=0 leaves out no count, as the threshold itself is kept. For counts "
            "that cannot be zero, give truncated_below=1."
        )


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
    shift = -offset / gain - np.log(unit)
    flux = Flux(stored / unit, lower / unit, upper / unit, 1 / gain, shift, unit)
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


def read_error_bars(
    table: Table, given: Any, what: str, name: str, values: Floats
) -> tuple[Floats, Floats]:
    """The lower and upper ones of the column `name`. They are one array if they are symmetric."""

    def read(option: Any) -> Floats:
        share = as_share(option, table.names)
        return table.error_bars(option, what, name) if share is None else share * np.abs(values)

    pair = as_pair(given)
    if pair is None:
        sd = np.zeros(len(table)) if given is None else read(given)
        refuse_negative(sd, table, what, given)
        return sd, sd
    ends = [(read(option), option) for option in pair]
    signed = [bool((bars < 0).any() and not (bars > 0).any()) for bars, _ in ends]
    if signed[0] != signed[1]:  # a catalogue's "+0.3 −0.2": the signs say which is which
        (minus, minus_option), plus = ends if signed[0] else ends[::-1]
        ends = [(np.abs(minus), minus_option), plus]
    for bars, option in ends:
        refuse_negative(bars, table, what, option)
    lower, upper = ends[0][0], ends[1][0]
    return lower, lower if np.array_equal(lower, upper, equal_nan=True) else upper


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
