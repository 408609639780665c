"""The report on many groups: one table that sorts, with each group's fit in its row."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

from matplotlib.figure import Figure

from inlier.views.plots.grid import GridStyle, Tile, draw_tile
from inlier.views.report.pictures import data_url
from inlier.views.screen import Screen

_INCHES = 2.9, 1.9  # of each group's picture
_PIXELS = 520  # across it
_PANEL = 0.2, 0.2, 0.77, 0.73  # the left, bottom, width and height of its axes


def group_rows(screen: Screen, tiles: Iterable[Tile], style: GridStyle) -> Iterator[dict[str, Any]]:
    groups = screen.groups[["n", "outliers", "reason", "warnings"]].itertuples(index=False)
    columns = tiles, screen.cells, screen.values[:, :, 0].tolist(), screen.notes, groups
    for tile, texts, medians, note, (n, outliers, *messages) in zip(*columns, strict=True):
        numbers = [None if math.isnan(each) else each for each in medians]
        yield {
            "title": tile.title,
            "picture": _picture(tile, style),
            "cells": [*zip(texts, numbers, strict=True), (str(n), n), (str(outliers), outliers)],
            "note": note,
            "details": " ".join(each for each in messages if isinstance(each, str)),
        }


def _picture(tile: Tile, style: GridStyle) -> str | None:
    if tile.result is None:
        return None
    figure = Figure(_INCHES)
    figure.set_layout_engine("none")
    ax = figure.add_axes(_PANEL)
    draw_tile(ax, Tile("", "", tile.result), style)
    for axis in ax.xaxis, ax.yaxis:
        axis.label.set_fontsize("x-small")
        axis.labelpad = 1
    return data_url(figure, _PIXELS)
