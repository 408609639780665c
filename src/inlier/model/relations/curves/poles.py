"""Finding the fits that run to infinity between two rows, as a ratio can to reach an outlier."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from inlier.arrays import Floats, Mask
from inlier.model.relations.curves.projection import Projected, Projection

# Shares of the way from a row to its neighbour. One of them comes within a fifth of any pole.
_APPROACHES = np.geomspace(1e-5, 0.9, 35)
_OVERSHOOT = 3.0  # times the curve's range on that row and its neighbours


def has_pole(projection: Projection, fits: Projected) -> Mask:
    """Each fit is tried only about the row where it bends most sharply."""
    if len(projection.x) != 1 or not projection.curve.row_by_row:
        return np.zeros(len(fits.loss), dtype=bool)
    x, rows = np.unique(projection.x[0], return_index=True)
    misses = fits.residuals[rows] / projection.inverse_sd[rows, None]
    curves = projection.scaling.from_data(projection.y[rows, None]) - misses
    around = sliding_window_view(np.pad(np.arange(len(x)), 1, "reflect"), 3).T
    before, here, after = curves[around]
    sharpest, each = np.abs(before - 2 * here + after).argmax(axis=0), np.arange(len(fits.loss))
    places, which = np.unique(sharpest, return_inverse=True)
    steps = (x[around[::2, places]] - x[places]).T[:, :, None] * _APPROACHES
    between = projection.curve(fits.values, (x[places, None, None] + steps).reshape(1, -1))
    own: Floats = projection.scaling.from_data(between.reshape(len(each), len(places), -1))
    reach = np.abs(own[each, which] - here[sharpest, each, None])
    ranges = np.ptp(curves[around[:, sharpest], each], axis=0)
    return np.asarray((reach > _OVERSHOOT * ranges[:, None] + 1e-6).any(axis=1))
