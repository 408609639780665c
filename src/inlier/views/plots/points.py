"""Drawing measurements: marks, error bars, ellipses, limits, and rows that are off the scale."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.path import Path

from inlier.arrays import Floats, Ints, Mask
from inlier.data.observations import Observations
from inlier.model.links import LINKS
from inlier.results.outliers import INVESTIGATE, OUTLIER
from inlier.views.plots.canvas import DENSE, GREY, PROBABILITY, ink, plain, with_unit
from inlier.views.plots.cuts import cut_style, draw_cuts
from inlier.views.plots.labels import add_labels
from inlier.views.plots.predictors import Predictor
from inlier.views.plots.scales import AxisScale

MOST_LABELS = 24
_REACH = 8  # how many spans of the trusted rows another may lie from them and still set the scale
_SHADES = 20
_CROWD = 100_000  # rows; with more, they are thinned on a grid
_CELLS = 200  # along each axis of that grid
_POINTS_IN_A_CELL = 32  # that are kept
_MARKERS = "osD"  # inlier, investigate, outlier
_ARROW = np.array([(0, 0), (0, -1), (-0.2, -0.7), (0, -1), (0.2, -0.7)])
_ARROW_STEPS = [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO]
_POINTING = {(0, -1): "<", (0, 1): ">", (1, -1): "v", (1, 1): "^"}


@dataclass(frozen=True)
class Points:
    """Arrays have a row for each point, and a last axis for x and y."""

    at: Floats
    below: Floats  # error bars
    above: Floats
    arrows: Floats  # the direction in which the truth lies from a limit; zero for a value
    rho: Floats
    p: Floats  # of being an outlier; NaN where there is none
    threshold: float = OUTLIER
    cuts: Floats | None = None  # (row, 2): where the response is truncated; infinite where not
    response_axis: int = 1
    scales: tuple[AxisScale, AxisScale] = AxisScale(), AxisScale()

    @staticmethod
    def of(observations: Observations, predictor: Predictor) -> Points:
        response, errors = observations.response, observations.x_errors
        left = right = rho = zeros = np.zeros(len(observations))
        if errors and predictor.column in errors.columns.tolist():
            which = errors.columns.tolist().index(predictor.column)
            left, right = errors.lower[:, which], errors.upper[:, which]
            rho = errors.correlation[:, which, -1]
        measured, cuts = response.side == 0, None
        if window := response.window:
            cuts = np.column_stack([window.low.y, window.high.y]) / response.sizes[:, None]
        return Points(
            pairs(predictor.x, response.per_unit),
            pairs(left, response.lower * measured),
            pairs(right, response.upper * measured),
            pairs(zeros, -response.side),
            rho * measured,
            zeros + np.nan,
            cuts=cuts,
            scales=(predictor.scale, AxisScale()),
        )

    def at_heights(self, y: Floats, natural: str = "identity") -> Points:
        """Each row's thresholds move with it, by as much on the `natural` scale."""
        cuts, link = self.cuts, LINKS[natural]
        if cuts is not None and not np.array_equal(y, self.at[:, 1]):
            with np.errstate(all="ignore"):
                move = link.of_mean(y) - link.of_mean(self.at[:, 1])
                moved = link.inverse(link.of_mean(cuts) + move[:, None])
            cuts = np.where(np.isfinite(cuts) & np.isfinite(moved), moved, [-np.inf, np.inf])
        return replace(self, at=pairs(self.at[:, 0], y), cuts=cuts)

    def without_bars(self) -> Points:
        zeros = 0 * self.below
        return replace(self, below=zeros, above=zeros, rho=0 * self.rho, cuts=None)

    def sideways(self) -> Points:
        at, below, above, arrows = (
            each[:, ::-1] for each in (self.at, self.below, self.above, self.arrows)
        )
        return replace(
            self,
            at=at,
            below=below,
            above=above,
            arrows=arrows,
            scales=self.scales[::-1],
            response_axis=0,
        )

    @property
    def verdicts(self) -> Ints:
        return np.where(self.p >= self.threshold, 2, self.p >= INVESTIGATE)

    def view(self, trusted: Mask) -> Floats:
        """(axis, end): limits that hold the `trusted` rows, and all others that are not far off."""
        ends = []
        for scale, at, *bars in zip(
            self.scales, self.at.T, self.below.T, self.above.T, strict=True
        ):
            values = scale.position(at)
            core = values[trusted] if trusted.any() else values
            span = np.ptp(core) or np.ptp(values) or abs(core[0]) or 1.0
            near = (values >= core.min() - _REACH * span) & (values <= core.max() + _REACH * span)
            if len(values) > DENSE:  # a long tail must not squeeze the rest
                low, high = np.quantile(values[near][:: 1 + len(values) // _CROWD], [0.01, 0.99])
                near &= np.abs(values - (low + high) / 2) <= 1.25 * (high - low)
                low, high = values[near].min(), values[near].max()
                low, high = min(low, core.min()), max(high, core.max())
            else:
                low = np.maximum(scale.position(at - bars[0]), values - span / 2)[near].min()
                high = np.minimum(scale.position(at + bars[1]), values + span / 2)[near].max()
            margin = 0.06 * (high - low or span)
            ends.append(scale.value([low - margin, high + margin]))
        return np.array(ends)

    @property
    def _size(self) -> float:
        return float(np.clip(13 * len(self.at) ** -0.25, 0.9, 5.5))

    def ring(self, ax: Axes, rows: Ints, colour: Any) -> None:
        """Outline some points in the colour of their level. Their own is their probability."""
        dense, verdicts = len(self.at) > DENSE, self.verdicts[rows]
        style = {"ms": 1.6 * self._size, "mec": "none", "mfc": colour, "rasterized": dense}
        for verdict in np.unique(verdicts).tolist():
            at = self.at[rows[verdicts == verdict]]
            _marks(ax, at, marker=_MARKERS[verdict], zorder=2.4 if dense else 3.5, **style)

    def draw(self, ax: Axes, view: Floats) -> None:
        self._uncrowded(view)._draw(ax, view, self._size)

    def _uncrowded(self, view: Floats) -> Points:
        """Without most of the points that would be hidden under others of their kind."""
        if len(self.at) <= _CROWD:
            return self
        cells = self.verdicts
        for scale, at, ends in zip(self.scales, self.at.T, view, strict=True):
            low, high = scale.position(ends)
            places = ((scale.position(at) - low) * (_CELLS / (high - low)) + 1).clip(0, _CELLS + 1)
            cells = cells * (_CELLS + 2) + places.astype(np.int64)
        chances = np.random.default_rng(0).random(len(cells))
        rows = np.flatnonzero(chances * np.bincount(cells)[cells] < _POINTS_IN_A_CELL)
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **{name: each[rows] for name, each in arrays.items()})  # type: ignore[arg-type]

    def _draw(self, ax: Axes, view: Floats, size: float) -> None:
        at, dense = self._within(view, self.at), len(self.at) > DENSE
        outside = (at != self.at).any(axis=1)
        if self.cuts is not None:
            draw_cuts(ax, self.at[:, 1 - self.response_axis], self.cuts, self.response_axis)
        if not dense:
            lines = LineCollection(list(self._bars(~outside)), colors=GREY, zorder=3)
            ax.add_collection(lines, autolim=False).set_linewidth(min(0.8, size / 6))
        for direction in ((0, 1), (0, -1), (1, 0), (-1, 0)):
            if (rows := (self.arrows == direction).all(axis=1) & ~outside).any():
                turn = np.array([(-direction[1], direction[0]), np.negative(direction)])
                arrow = Path(_ARROW @ turn, _ARROW_STEPS)
                style = {"mfc": "none", "mec": GREY, "mew": 0.8, "ms": 4 * size + 4}
                _marks(ax, at[rows], marker=arrow, zorder=3, rasterized=dense, **style)

        # One line of marks for each look draws many times faster than a scatter.
        axis = (at[:, 1] != self.at[:, 1]).astype(int)
        beyond = np.sign(self.at - at)[np.arange(len(at)), axis].astype(int)
        shapes = np.where(outside, 3 + 2 * axis + (beyond > 0), self.verdicts)
        looks = shapes * (_SHADES + 1) + np.rint(np.nan_to_num(self.p) * _SHADES).astype(int)
        edge_size = 7 if outside.sum() <= MOST_LABELS else 3
        for look in np.unique(looks).tolist():
            shape, shade = divmod(look, _SHADES + 1)
            _marks(
                ax,
                at[looks == look],
                marker=(*_MARKERS, *_POINTING.values())[shape],
                ms=size * (1.4 if dense and shape else 1) if shape < 3 else edge_size,
                mfc=PROBABILITY(shade / _SHADES),
                mec=ink(),
                mew=0.0 if dense and shape < 3 else size / 11,
                alpha=0.5 if dense and shape < 3 else 1.0,
                zorder=2.5 if dense else 4,
                rasterized=dense,
            )
        for scale, name in zip(self.scales, "xy", strict=True):
            scale.apply(ax, name)
        ax.set(xlim=view[0], ylim=view[1])

    def notable(self, view: Floats) -> Ints:
        """The rows to label, most pressing first. Where there is a crowd, names would not help."""
        slack = np.ptp(view, axis=1) if len(self.at) > DENSE else 0  # a long tail needs no names
        low, high = view.min(axis=1) - slack, view.max(axis=1) + slack
        outside = ((self.at < low) | (self.at > high)).any(axis=1)
        ranks = 3 * outside + self.verdicts
        least = next(rank for rank in range(1, 7) if (ranks >= rank).sum() <= MOST_LABELS)
        rows = np.flatnonzero(ranks >= least)
        return np.asarray(rows[np.argsort(-ranks[rows], kind="stable")])

    def label(self, ax: Axes, view: Floats, rows: Ints, names: list[str]) -> None:
        at, others = self._within(view, self.at[rows]), self.at[:: 1 + len(self.at) // DENSE]
        texts = [
            name + "".join(f" ({value:.4g})" for value in true[true != shown])
            for name, true, shown in zip(names, self.at[rows], at, strict=True)
        ]
        add_labels(ax, texts, at, self._within(view, others))

    def legend(self) -> list[Line2D]:
        """A key to any truncation, and to the verdicts that occur."""
        keys = {
            2: (f"outlier (p ≥ {self.threshold:g})", 1.0),
            1: (f"investigate (p ≥ {INVESTIGATE:g})", 0.4),
        }
        style: dict[str, Any] = {"ls": "", "ms": 5.5, "mec": ink(), "mew": 0.5}
        cut = [] if self.cuts is None else [Line2D([], [], label="truncation", **cut_style())]
        return cut + [
            Line2D([], [], marker=_MARKERS[kind], mfc=PROBABILITY(p), label=plain(text), **style)
            for kind, (text, p) in keys.items()
            if (self.verdicts == kind).any()
        ]

    def _within(self, view: Floats, at: Floats) -> Floats:
        """The points, with those that are off the scale brought to just inside its edge."""
        low, high = view.min(axis=1), view.max(axis=1)
        least, most = np.transpose(
            [
                scale.value([[0.98, 0.02], [0.02, 0.98]] @ scale.position(ends))
                for scale, ends in zip(self.scales, np.sort(view), strict=True)
            ]
        )
        return np.where(at < low, least, np.where(at > high, most, at))

    def _bars(self, shown: Mask) -> Iterator[Floats]:
        """Error bars, or for correlated errors the ellipse that has them as its shadows."""
        tilted = bool(self.rho.any()) & (self.below > 0).all(axis=1)
        for axis in np.eye(2):
            rows = shown & ~tilted & ((self.below + self.above) @ axis > 0)
            ends = self.at - self.below * axis, self.at + self.above * axis
            yield from np.stack(ends, axis=1)[rows]
        angles = np.linspace(0, 2 * np.pi, 49)
        for row in np.flatnonzero(shown & tilted):
            ring = np.column_stack([np.cos(angles), np.cos(angles - np.arccos(self.rho[row]))])
            yield self.at[row] + ring * np.where(ring < 0, self.below[row], self.above[row])


def response_label(observations: Observations, prefix: str = "", title: str | None = None) -> str:
    """Of the axis on which `Points` has the response."""
    response = observations.response
    if response.outcomes:
        return plain(f"{prefix}P({response.name} = {response.outcomes[1]})")
    if response.size is not None:
        return plain(f"{prefix}{response.name} / {response.size_name}")
    return with_unit(prefix + (title or response.name), response.unit)


def pairs(x: Floats, y: Floats) -> Floats:
    """(row, axis). Arithmetic on many rows is several times faster if each axis is contiguous."""
    return np.array([x, y], dtype=float).T


def _marks(ax: Axes, at: Floats, **style: Any) -> None:
    ax.plot(at[:, 0], at[:, 1], linestyle="", color=GREY, **style)
