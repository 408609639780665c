"""The scale on which the response is fitted, and what rounding hides of its scatter."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.measurements import Response
from inlier.errors import InputError
from inlier.model.robust import median, spread_about
from inlier.model.schema import saved_as

_ROUNDING_ERROR = 1e-14  # of a few steps of arithmetic, as a share of the value
_STEPS_TRIED = 4
_MOST, _ON_GRID = 0.8, 0.6  # of all rows, and of those that are not at the commonest value


@saved_as("scaling", centre=float, scale=float)
@dataclass(frozen=True)
class Scaling:
    """A value in the data's units is `centre + scale * standardised`."""

    centre: float = 0.0
    scale: float = 1.0

    def to_data(self, value: Any) -> Any:
        return self.centre + self.scale * value

    def from_data(self, value: Any) -> Any:
        return (value - self.centre) / self.scale


def response_scaling(response: Response, sd: Floats, *, centred: bool, robust: bool) -> Scaling:
    """Two standard deviations about the mean (Gelman 2008), or their robust counterparts."""
    y = response.y
    centre = float(median(y) if robust else y.mean()) if centred else 0.0
    if robust:
        spread = max(spread_about(y, centre), float(median(sd)))
    else:
        spread = root_mean_square(y - centre, ddof=centred) if np.ptp(y) or not centred else 0.0
    spread = spread or float(sd.max())
    if not spread:
        raise InputError(
            f"'{response.name}' is constant ({y[0]:g} in every row) and has no error bars, "
            "so there is nothing to fit."
        )
    return Scaling(centre, 2 * spread)


def root_mean_square(values: Floats, ddof: int = 0) -> float:
    peak = float(np.abs(values).max()) or 1.0  # so that the squares cannot under- or overflow
    return peak * float(np.sqrt(((values / peak) ** 2).sum() / max(len(values) - ddof, 1)))


def rounding_scatter(y: Floats, misses: Floats) -> float:
    """The scatter that rounding hides, given how far each row misses a line; zero if it is on it.

    Rounded values often fall on a line by chance. A Normal of no width would explain those without
    limit, and call a row that is one step off an outlier.
    """
    step, on_grid = _grid(y)
    near = misses[on_grid & (misses > 0) & (misses < 1.5 * step)]
    return float(median(near)) / 2 if len(near) else 0.0


def distinct_values(y: Floats) -> tuple[Floats, Ints, Ints]:
    """The values, their counts and each row's. Arithmetic makes 0.1 + 0.2 differ from 0.3."""
    order, is_new, which = y.argsort(), np.ones(len(y), dtype=bool), np.empty(len(y), np.int64)
    ordered = y[order]
    is_new[1:] = ordered[1:] - ordered[:-1] > _ROUNDING_ERROR * np.abs(ordered[1:])
    which[order] = is_new.cumsum() - 1
    return ordered[is_new], np.bincount(which), which


def grid_step(y: Floats) -> float:
    """The largest step of which most differences in y are multiples; zero if there is none."""
    return _grid(y)[0]


def _grid(y: Floats) -> tuple[float, Mask]:
    """That step, and the rows on its grid. A gross error need not be rounded as the others are."""
    values, counts = np.unique(y, return_counts=True)
    with np.errstate(over="ignore"):
        single = (y == y.astype(np.float32)).all() and (y % 1).any()
    precision = 4 * float(np.finfo(np.float32 if single else float).eps)
    every_row, finest = np.ones(len(y), dtype=bool), _common_step(y, precision)
    if counts.max() < 2:
        return finest, every_row
    origin = values[counts.argmax()]
    offsets, noise = np.abs(y - origin), precision * (np.abs(y) + abs(origin))
    others = offsets > noise
    for step in np.unique(offsets[others])[:_STEPS_TRIED][::-1]:
        steps = np.round(offsets / step)
        on_grid = np.abs(offsets - steps * step) <= noise * (1 + steps)
        holds_most = on_grid[others].mean() > _ON_GRID and on_grid.mean() > _MOST
        if holds_most and (coarse := _common_step(y[on_grid], precision)) > finest:
            return coarse, on_grid
    return finest, every_row


def _common_step(y: Floats, precision: float) -> float:
    gaps, noise = np.diff(np.unique(y)), precision * np.abs(y).max()
    gaps = np.sort(gaps[gaps > noise])[:12]
    if len(gaps) < 2:  # of two values, a rare one may be wild, but a common one is a step away
        common = 0.22 < np.mean(y == y[0]) < 0.78
        return float(gaps.sum()) * bool(common)
    steps = gaps[0] / np.arange(1, 1001)[:, None]
    off_grid = np.abs(gaps - np.round(gaps / steps) * steps)
    fits = (off_grid <= noise * (1 + gaps / gaps[0])).all(axis=1)
    return float(steps[fits.argmax(), 0]) if fits.any() else 0.0
