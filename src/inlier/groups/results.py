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
from inlier.groups.workers import refitted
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
    """The result of `inlier.fit_groups`. Printing it shows the first 20 groups.

    Groups are in the order of their keys. The result keeps the data and not the posterior draws, so
    `fit`, `plot` and `report` fit the groups that they show again, with identical results.

    Attributes
    ----------
    parameters : pandas.DataFrame
        One row for each group and parameter or derived value. The columns are `group`, `parameter`,
        those of `Fit.summary`, `converged`, `reason` and `unbounded`. A value that the data do not
        bound has no mean, sd or median, and the open end of its interval is infinite. A group that
        could not be fitted has a single row, which gives the `reason`.
    points : pandas.DataFrame or Dask DataFrame
        One row for each input row, with its index. The columns are `group` and those of
        `Fit.points`. It is a Dask DataFrame if the input was one.
    groups : pandas.DataFrame
        One row for each group. The columns are `group`, `n`, `converged`, `solutions` (their
        number), `log_evidence`, `reason`, `warnings` and `outliers` (their number). The log
        evidence is NaN where predictors have error bars.
    draws : dict
        With `keep_draws=True`, this is `{key: {parameter: array}}`, and each array has the shape
        `(chains, draws)`. A key of several columns is a tuple. Otherwise it is empty.
    warnings : list of str
        One message for each kind of problem that was found among the groups.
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
        """A sentence that says how many of the groups were fitted."""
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
        """Format the groups' medians and 95% intervals as text for a terminal.

        Parameters
        ----------
        sort : str, optional
            The name of the value by which to order the groups. A minus sign before it puts the
            largest first.
        parameters : list of str, optional
            The values to show. The default is the parameters of the relation and any derived
            values.
        most : int, optional
            The largest number of groups to show. The default is all of them.

        Returns
        -------
        str
        """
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
        """Tabulate the results with one row for each group.

        Parameters
        ----------
        sort : str, optional
            The name of the value by which to order the groups. A minus sign before it puts the
            largest first. Groups that have only a limit on the value follow the measured ones, and
            groups without even a limit come last.
        parameters : list of str, optional
            The values to show. The default is the parameters of the relation and any derived
            values.

        Returns
        -------
        pandas.DataFrame
            The group's key, and for a value such as `ec50` its median as `ec50` and its 95%
            interval as `ec50_lower` and `ec50_upper`. The column `unbounded` names the values that
            the data do not bound. The columns `n`, `outliers`, `converged`, `solutions`, `reason`
            and `warnings` are those of `groups`.
        """
        screen = self._screen(parameters, sort)
        return wide_frame(screen.take(order_of(screen, sort))).reset_index(drop=True)

    def fit(self, group: Any) -> Fit:
        """Return the full `Fit` of one group, by fitting it again with the same result.

        Parameters
        ----------
        group : scalar or tuple
            The group's key. A key of several columns is a tuple.

        Returns
        -------
        Fit
            Its rows are sorted by value, and keep their labels.
        """
        (position,) = positions = self._positions([group])
        (result,) = results_of(self._job, self._origin.rows.chunk(positions, self._origin.keys))
        if result is None:
            reason = self.groups["reason"].iloc[position]
            raise InputError(f"Group {quoted(group)} could not be fitted. {reason}")
        return Fit(result, self._origin.rows.path)

    def derive(self, /, **formulas: str) -> pd.DataFrame:
        """Compute functions of the parameters for every group, as `Fit.derive` does for one fit.

        This fits every group again. Passing `derive=` to `fit_groups` avoids that cost.

        Parameters
        ----------
        **formulas : str
            Each keyword names a value, and gives its expression in the parameters.

        Returns
        -------
        pandas.DataFrame
            One row for each group and value, with the columns of `parameters`.
        """
        return self._derived(Derivations.asked_for(formulas, None))

    def contrasts(self, category: str, *, reference: Any = None) -> pd.DataFrame:
        """Compare the levels of a category in every group, as `Fit.contrasts` does for one fit.

        This fits every group again. Passing `contrasts=` to `fit_groups` avoids that cost.

        Parameters
        ----------
        category : str
            The categorical column whose levels to compare.
        reference : optional
            A level with which to compare each of the others. The default is to compare all pairs.

        Returns
        -------
        pandas.DataFrame
            One row for each group and contrast, with the columns of `parameters`.
        """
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
        """Draw a grid with one panel for each group.

        Groups whose responses have similar ranges share one range, so that a group with no effect
        looks flat.

        Parameters
        ----------
        groups : list, optional
            The keys of the groups to draw, at most 384. The default is the first 384 groups.
        sort : str, optional
            The name of the value by which to order the groups. A minus sign before it puts the
            largest first. The value is shown in each panel's title.
        columns : int, optional
            The number of panels in each row of the grid.
        figure : matplotlib.figure.Figure, optional
            The figure to draw on. By default a new one is made.
        xscale, yscale : {"linear", "log"}, optional
            The scales of the axes. By default they are chosen to suit the data.

        Returns
        -------
        matplotlib.figure.Figure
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
        """Write a self-contained HTML page with a sortable table and a picture of each group.

        The page holds the first 2,000 groups.

        Parameters
        ----------
        path : str or path
            The file to write.
        sort : str, optional
            The name of the value by which to order the groups. A minus sign before it puts the
            largest first.
        """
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
        fresh: Iterator[Fit | None] = iter(())
        if is_new.any():
            fresh = refitted(self._job, origin.rows.chunk(positions[is_new], origin.keys))
        for position, new in zip(positions.tolist(), is_new, strict=True):
            fit = next(fresh) if new else origin.drawn[position]
            result = result_of(fit) if fit else None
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
