"""What every picture shares: figures, files, colours, and text that stays text."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patheffects import AbstractPathEffect, withStroke

from inlier.errors import InputError
from inlier.outputs import PathName
from inlier.text import printable, quoted, shortened
from inlier.views.latex import latex_text

SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
GREY = "#808080"
# It lightens steadily, so it survives greyscale and colour blindness.
PROBABILITY = LinearSegmentedColormap.from_list("p_outlier", ["#1c3f77", "#b0568c", "#ffa62b"])
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito
_DASHES = ("-", "--", "-.", ":")
_LEAST_DPI = 200
DENSE = 1000  # rows; with more, error bars and outlines would hide the points
# Opacities of the relation's interval, of one of several levels' intervals, and of new rows' range.
BAND, LEVEL_BAND, NEW_BAND = 0.25, 0.18, 0.1


def series_style(number: int) -> dict[str, Any]:
    """For one of several lines: the user's own colours if they chose any, and a dash for print."""
    cycle = mpl.rcParams["axes.prop_cycle"]
    chosen = cycle != mpl.rcParamsDefault["axes.prop_cycle"] and cycle.by_key().get("color")
    colours = chosen or _COLOURS
    return {"color": colours[number % len(colours)], "linestyle": _DASHES[number % len(_DASHES)]}


def ink() -> Any:
    return mpl.rcParams["text.color"]


def paper() -> Any:
    return mpl.rcParams["axes.facecolor"]


def halo(rows: float = math.inf) -> list[AbstractPathEffect]:
    """An outline that shows a line against a dense cloud. Few rows need none."""
    outline = withStroke(linewidth=mpl.rcParams["lines.linewidth"] + 1.2, foreground=paper())
    return [outline] if rows > DENSE else []


def plain(text: object, width: int = 70) -> str:
    """Text that matplotlib shows as it is, cut short if it is long."""
    shown = shortened(printable(text), width)
    if mpl.rcParams["text.usetex"]:
        return latex_text(shown)
    shown = shown.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else shown
    return f" {shown}" if shown.startswith("_") else shown  # which a legend would leave out


def with_unit(name: str, unit: str | None) -> str:
    stated = not unit or name.rstrip(")] ").endswith((f"({unit}", f"[{unit}"))
    return plain(name if stated else f"{name} [{unit}]")


def blank_figure() -> Figure:
    """A figure that needs no display, and that pyplot does not keep."""
    return Figure(layout="constrained")


def sized(figure: Figure | None, width: float = 1.0, height: float = 1.0) -> Figure:
    """The figure, or a new one from pyplot, at these multiples of the style's size.

    One that the user has given a size of its own keeps it.
    """
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    usual = mpl.rcParams["figure.figsize"]
    if tuple(figure.get_size_inches()) == tuple(usual):
        figure.set_size_inches(usual[0] * width, usual[1] * height)
    if figure.get_layout_engine() is None:
        figure.set_layout_engine("constrained")
    return figure


def axes_or_new(ax: Axes | None, width: float = 1.0, height: float = 1.0) -> Axes:
    return ax or sized(None, width, height).add_subplot()


def probability_bar(axes: Sequence[Axes], of_being: str = "an outlier") -> None:
    scale, label = ScalarMappable(Normalize(0, 1), PROBABILITY), f"probability of being {of_being}"
    axes[0].figure.colorbar(scale, ax=list(axes), label=label, aspect=40, pad=0.02, shrink=0.8)


def check_plot_suffix(path: PathName) -> None:
    suffix = Path(path).suffix
    if suffix.lower() not in SUFFIXES:
        given = f"not in {quoted(suffix)}" if suffix else "and this one has no suffix"
        raise InputError(f"A picture's name must end in one of {', '.join(SUFFIXES)}, {given}.")


def save_figure(figure: Figure, path: PathName) -> None:
    check_plot_suffix(path)
    dpi = mpl.rcParams["savefig.dpi"]
    figure.savefig(Path(path), dpi=max(figure.dpi, _LEAST_DPI) if dpi == "figure" else dpi)
