"""Drawing the thresholds of a truncated sample."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from inlier.arrays import Floats

_MOST_TRAVEL = 2.5  # in its own range; a threshold that wanders more is no line along x
_MOST_TICKS = 1000
_COLOUR = "#b2182b"  # unlike any that a relation or a point has


def cut_style() -> dict[str, Any]:
    return {"color": _COLOUR, "linestyle": "--", "linewidth": 1.2}


def draw_cuts(ax: Axes, along: Floats, cuts: Floats, response_axis: int) -> None:
    """A line where a threshold is one value or follows the axis, and else a tick for each row."""
    order, style = along.argsort(), cut_style() | {"zorder": 2.9}
    for cut in cuts[order].T:
        finite = np.isfinite(cut)
        places, heights = along[order][finite], cut[finite]
        if not len(heights):
            continue
        if finite.all() and np.ptp(heights) == 0:
            (ax.axhline if response_axis else ax.axvline)(heights[0], **style)
            continue
        own: dict[str, Any] = dict(style)
        if not finite.all() or np.abs(np.diff(heights)).sum() > _MOST_TRAVEL * np.ptp(heights):
            few = slice(None, None, 1 + len(places) // _MOST_TICKS)
            places, heights = places[few], heights[few]
            own |= {"linestyle": "", "marker": "|_"[response_axis], "markersize": 5}
        ax.plot(*((places, heights) if response_axis else (heights, places)), **own)
