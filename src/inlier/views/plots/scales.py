"""Linear and logarithmic axes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.scale import SymmetricalLogTransform

from inlier.arrays import Floats
from inlier.data.names import unknown
from inlier.errors import InputError

SCALES = ("linear", "log")
_DECADES = 1.5  # that values must span
_CROWDED = 0.16  # the share of a linear axis into which half of them would be squeezed


@dataclass(frozen=True)
class AxisScale:
    logarithmic: bool = False
    linear_within: float | None = None  # of zero, which gives a zero dose a place

    @staticmethod
    def of(values: Floats, asked: str | None, *, suits: bool = True) -> AxisScale:
        """As asked, or else logarithmic where that `suits` and `values` are spaced by factors."""
        if asked not in (None, *SCALES):
            raise InputError(unknown("scale", asked, SCALES))
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
        if not len(sizes) or asked == "linear":
            return AxisScale()
        distinct = np.unique(sizes)
        spaced = distinct[-1] > 10**_DECADES * distinct[0] and not (values < 0).any()
        if not (asked or (suits and spaced and np.median(distinct) < _CROWDED * distinct[-1])):
            return AxisScale()
        if not (values <= 0).any():
            return AxisScale(True)
        return AxisScale(True, 10.0 ** math.floor(math.log10(distinct[0]) + 1e-9))

    def position(self, values: Any) -> Floats:
        """Along the axis, where equal steps look equal."""
        if self.linear_within:
            return np.asarray(self._near_zero.transform_non_affine(np.ravel(values))).reshape(
                np.shape(values)
            )
        return np.asarray(np.log10(np.maximum(values, 1e-300)) if self.logarithmic else values)

    def value(self, positions: Any) -> Floats:
        if self.linear_within:
            inverse = self._near_zero.inverted()
            return np.asarray(inverse.transform_non_affine(np.ravel(positions)))
        return np.asarray(10.0 ** np.asarray(positions) if self.logarithmic else positions)

    def apply(self, ax: Axes, axis: str) -> None:
        """A linear one leaves the axes as the user has them."""
        change = ax.set_xscale if axis == "x" else ax.set_yscale
        if self.linear_within:
            change("symlog", linthresh=self.linear_within)
        elif self.logarithmic:
            change("log")

    @property
    def _near_zero(self) -> Any:
        return SymmetricalLogTransform(10, self.linear_within or 1.0, 1.0)
