"""`GroupFits`: the result of `fit_groups`."""

from __future__ import annotations

import shutil
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from inlier.arrays import Floats, Ints, usual_errors
from inlier.data.cells import as_text
from inlier.data.limits import check_limit
from inlier.data.names import resolve
from inlier.errors import FitWarning, InputError
from inlier.fits import Fit, result_of
from inlier.groups.chunks import Chunk, Job, Role, results_of
from inlier.groups.keys import key_texts
from inlier.groups.wide import order_of, screen_of, sorted_name, wide_frame
from inlier.outputs import PathName, replacing
from inlier.progress import Progress
from inlier.results.derived import Derivations
from inlier.results.result import Result
from inlier.text import encodable, printable, quoted
from inlier.views.layout import wrap
from inlier.views.progress import shown_progress
from inlier.views.screen import Screen, screen_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from inlier.views.plots.grid import GridStyle, Tile

MOST_PANELS, MOST_REPORTED = 384, 2000
_MOST_PRINTED = 20
_SMALL = 4000  # rows, and draws
_COMMON_RANGE = 1.5  # panels share the response's range if that is at most so many times the widest


class GroupRows(Protocol):
    """The data, from which any group can be fitted again. That is cheaper than keeping draws."""

    @property
    def job(self) -> Job: ...

    @property
    def path(self) -> str | None:
        """Of the file that they were read from."""

    def chunk(self, groups: Ints, keys: pd.DataFrame) -> Chunk:
        """Of these groups in this order. `keys` has a row for every group."""

    def fitted(self, job: Job, progress: Progress) -> GroupFits: ...


@dataclass(frozen=True)
class Provenance:
    rows: GroupRows
    keys: pd.DataFrame
    owners: Ints  # of each row of `parameters`: the position of its group,
    roles: Ints  # and its `Role`
    # Small groups that have been drawn, by position, since a second picture often follows.
    drawn: dict[int, Fit] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits:
    """One fit for each group, as tidy frames in the order of the keys. Print it for a table.

    Attributes
    ----------
    parameters
        A row for each group and parameter or derived value: `group`, `parameter`, the columns of
        `Fit.summary`, `converged`, `reason` and `unbounded`. An unbounded value has no mean or
        median, and an infinite end. A group that could not be fitted has one row, with the reason.
    points
        A row for each input row, in order: `group` and the columns of `Fit.points`. For a Dask
        DataFrame it is one too.
    groups
        A row for each group: `n`, `converged`, `solutions`, `log_evidence`, `reason`, `warnings`
        and the number of `outliers`.
    draws
        With `keep_draws`, `{key: {parameter: array (chain, draw)}}`; else empty.
    warnings
        What needs attention, summed up by kind.
    """

    parameters: pd.DataFrame
    points: Any
    groups: pd.DataFrame
    draws: dict[Any, dict[str, Floats]]
    warnings: list[str]
    _origin: Provenance

    @property
    def converged(self) -> bool:
        """Whether every group that could be fitted converged."""
        return bool((self.groups["converged"] | self.groups["reason"].notna()).all())

    @property
    def headline(self) -> str:
        return f"Fitted {self.groups['reason'].isna().sum():,} of {len(self.groups):,} groups."

    def __repr__(self) -> str:
        told = [line for message in self.warnings for line in wrap(f"Warning: {message}")]
        return "\n\n".join([self.table(most=_MOST_PRINTED), *["\n".join(told)] * bool(told)])

    def table(
        self,
        sort: str | None = None,
        parameters: Sequence[str] | None = None,
        most: int | None = None,
    ) -> str:
        """`wide()` as text for a terminal, with at `most` so many groups."""
        screen = self._screen(parameters, sort)
        shown = screen.take(order_of(screen, sort)[:most])
        lines = [f"{self.headline} Medians, with 95% intervals:", ""]
        lines += [screen_text(shown, shutil.get_terminal_size((120, 0)).columns)]
        if rest := len(screen) - len(shown):
            lines.append(f"  and {rest:,} more, in table() or wide()")
        return encodable("\n".join(lines))

    def wide(
        self, sort: str | None = None, parameters: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """A row for each group, with each value's median and its `_lower` and `_upper` ends.

        Parameters
        ----------
        sort
            The value to sort by, after a minus sign for the largest first. A group in which it is
            unbounded has no median, and comes last.
        parameters
            The values to give. By default, the relation's parameters and any derived values.
        """
        screen = self._screen(parameters, sort)
        return wide_frame(screen.take(order_of(screen, sort))).reset_index(drop=True)

    def fit(self, group: Any) -> Fit:
        """One group's whole `Fit`, made again with the same result. Its rows are sorted."""
        (position,) = positions = self._positions([group])
        (result,) = results_of(self._job, self._origin.rows.chunk(positions, self._origin.keys))
        if result is None:
            reason = self.groups["reason"].iloc[position]
            raise InputError(f"Group {quoted(group)} could not be fitted. {reason}")
        return Fit(result, self._origin.rows.path)

    def derive(self, /, **formulas: str) -> pd.DataFrame:
        """`Fit.derive` for each group, as rows like those of `parameters`.

        It fits the groups again, which `fit_groups(derive=...)` saves.
        """
        return self._derived(Derivations.asked_for(formulas, None))

    def contrasts(self, category: str, *, reference: Any = None) -> pd.DataFrame:
        """`Fit.contrasts` for each group, as `derive` gives its values."""
        return self._derived(Derivations.asked_for(None, {category: reference}))

    def plot(
        self,
        groups: Sequence[Any] | None = None,
        *,
        sort: str | None = None,
        columns: int | None = None,
        figure: Figure | None = None,
        xscale: str | None = None,
        yscale: str | None = None,
    ) -> Figure:
        """A grid with a panel for each of `groups`, or for each of the first 384.

        `sort` is as for `wide`, and puts that value in each panel's title.
        """
        from inlier.views.plots.grid import draw_grid

        screen = self._screen(None, sort)
        positions = np.arange(len(screen)) if groups is None else self._positions(groups)
        if groups is not None:
            check_limit(len(positions), MOST_PANELS, "The grid", "panels")
        if not (columns is None or (isinstance(columns, int) and columns > 0)):
            raise InputError(f"columns must be a whole number of at least 1, not {columns!r}.")
        positions = positions[order_of(screen.take(positions), sort)][:MOST_PANELS]
        if groups is None and len(positions) < len(screen):
            message = f"The grid has the first {MOST_PANELS} of {len(screen):,} groups."
            warnings.warn(message, FitWarning, stacklevel=2)
        with shown_progress(self._job.spec.progress) as progress:
            tiles = self._tiles(screen, positions, sort, progress)
            style = self._style(xscale, yscale)
            return usual_errors(draw_grid)(figure, tiles, len(positions), columns, style)

    @usual_errors
    def report(self, path: PathName, *, sort: str | None = None) -> None:
        """Write one self-contained HTML file: a table that sorts, with each group's picture."""
        from inlier.views.report import groups_html
        from inlier.views.report.groups import group_rows

        screen, job = self._screen(None, sort), self._job
        positions = order_of(screen, sort)[:MOST_REPORTED]
        column = sort and screen.names.index(sorted_name(screen.names, sort))
        with replacing(path, self._origin.rows.path) as partial:
            with shown_progress(job.spec.progress) as progress:
                tiles = self._tiles(screen, positions, None, progress)
                rows = list(group_rows(screen.take(positions), tiles, self._style(None, None)))
            values = {
                "title": job.spec.formula.removesuffix(" + 0" * bool(job.spec.function)),
                "model": job.spec.model,
                "headline": self.headline.rstrip("."),
                "warnings": self.warnings,
                "formulas": job.wanted.formulas,
                "heading": ["group", "fit", *screen.names, "rows", "outliers", "notes"],
                "sorted_column": column + 2 if isinstance(column, int) else 0,
                "order": "descending" if sort and sort.startswith("-") else "ascending",
                "rows": rows,
                "total": len(screen),
            }
            partial.write_text(groups_html(values), encoding="utf-8")

    @property
    def _job(self) -> Job:
        return self._origin.rows.job

    def _screen(self, parameters: Sequence[str] | None, sort: str | None) -> Screen:
        column, roles = self.parameters["parameter"], self._origin.roles
        known = column.dropna().unique().tolist()
        asked = [parameters] if isinstance(parameters, str) else parameters
        if asked is None:
            asked = column[roles[column.index] != Role.NOISE].unique().tolist()
        names = [resolve(name, known, noun="parameter") for name in asked]
        names += [] if sort is None else [sorted_name(known, sort)]
        owners = self._origin.owners[column.index]  # which holds if the user has sorted it
        return screen_of(self.groups.sort_index(), self.parameters, [*dict.fromkeys(names)], owners)

    def _positions(self, groups: Sequence[Any]) -> Ints:
        """A key of several columns is a tuple, or its text in `group`."""
        texts = key_texts(self._origin.keys)
        known = {form: at for at, key in enumerate(texts) for form in (key, (", ".join(key),))}
        positions = []
        for group in [groups] if isinstance(groups, str) else groups:
            key = tuple(map(as_text, group if isinstance(group, tuple) else [group]))
            if key not in known:
                key = (resolve(", ".join(key), [*map(", ".join, texts)], noun="group"),)
            positions.append(known[key])
        if not positions:
            raise InputError("No group is named.")
        return np.array(positions)

    def _derived(self, wanted: Derivations) -> pd.DataFrame:
        job = replace(self._job, keep_draws=False, wanted=wanted)
        with shown_progress(job.spec.progress) as progress:
            again = self._origin.rows.fitted(job, progress)
        for message in (each for each in again.warnings if each not in self.warnings):
            warnings.warn(message, FitWarning, stacklevel=3)
        derived: pd.DataFrame = again.parameters[again._origin.roles == Role.DERIVED]
        return derived.reset_index(drop=True)

    def _tiles(
        self, screen: Screen, positions: Ints, sort: str | None, progress: Progress
    ) -> Iterator[Tile]:
        from inlier.views.plots.grid import Tile

        shown = screen.take(positions)
        captions = shown.notes
        if sort is not None:
            name = sorted_name(screen.names, sort)
            values = (f"{name} {row[screen.names.index(name)]}" for row in shown.cells)
            captions = [note or value for note, value in zip(captions, values, strict=True)]
        progress.begin(f"Drawing {len(shown):,} groups", len(shown))
        results = self._results(positions)
        for title, caption, result in zip(shown.titles, captions, results, strict=True):
            yield Tile(printable(title), caption if result else "", result)
            progress.advance(1)

    def _results(self, positions: Ints) -> Iterator[Result | None]:
        origin = self._origin
        is_new = ~np.isin(positions, [*origin.drawn])
        fresh: Iterator[Result | None] = iter(())
        if is_new.any():
            fresh = results_of(self._job, origin.rows.chunk(positions[is_new], origin.keys))
        for position, new in zip(positions.tolist(), is_new, strict=True):
            result = next(fresh) if new else result_of(origin.drawn[position])
            if (
                result
                and max(result.n, result.values.size) <= _SMALL
                and len(origin.drawn) < MOST_PANELS
            ):
                origin.drawn[position] = Fit(result)
            yield result

    def _style(self, xscale: str | None, yscale: str | None) -> GridStyle:
        """On a common range, a compound that does nothing looks flat and not noisy."""
        from inlier.views.plots.framing import Framing
        from inlier.views.plots.grid import GridStyle

        heights = None
        if isinstance(self.points, pd.DataFrame) and not self._job.spec.size_option:
            good = self.points[self.points["verdict"] == "inlier"]
            y = (good["fitted"] + good["residual"]).groupby(good["group"].to_numpy())
            low, high = y.min().min(), y.max().max()
            if high - low < _COMMON_RANGE * (y.max() - y.min()).max():
                heights = low, high
                yscale = yscale or "linear"
        return GridStyle(self._job.threshold, Framing(xscale, yscale), heights)
