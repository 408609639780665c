"""Finding the parameters that the data leave open, by their profile likelihood."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.model.relations.curves.constants import RIDGE_CHI2
from inlier.model.relations.curves.form import CurveForm
from inlier.model.relations.curves.labellings import in_order
from inlier.model.relations.curves.least_squares import descend
from inlier.model.relations.curves.projection import Projected, Projection
from inlier.model.relations.curves.trials import LENGTH, LOCATION

_ABSURD = 1e4


def off_open_ridges(
    projection: Projection,
    form: CurveForm,
    best: Projected,
    errors: Floats,
    ascending: tuple[tuple[int, int], ...],
) -> tuple[Projected, Ints]:
    """Bring each parameter that has run off back to where the data begin to feel it."""
    trials, floor = form.trials, best.loss[0]
    held: list[int] = []
    fixed = {*form.phases.tolist(), *(each.index for each in form.frequencies)}
    for j in projection.nonlinear.tolist():
        value, is_location = best.values[j, 0], trials.roles.get(j) == LOCATION
        if j in fixed or errors[j] < (trials.spans[0] if is_location else abs(value)):
            continue
        grid = trials.grid(j, value)
        is_length = trials.roles.get(j) == LENGTH
        grid = np.union1d(grid[grid * value > 0] if is_length else grid, [value])
        if not projection.curve.batched:
            grid = grid[np.abs(np.log(np.abs(grid / value))) < 5][::2]
            grid = np.union1d(grid, [value])
        points = best.values.repeat(len(grid), axis=1)
        points[j] = grid
        moving = np.setdiff1d(projection.nonlinear, [*held, j])
        profile = projection(points, best.weights, 2)
        profile = descend(projection, profile, 6, moving=moving, least_gain=0.1)
        rises = len(projection) * (profile.loss - floor)
        level = (rises < RIDGE_CHI2 * (1 + len(held))) & in_order(profile.values, ascending)
        amplitudes = np.abs(profile.values[projection.linear]).max(axis=0, initial=0.0)
        amplitudes += np.abs(projection.y).max()
        here = int(np.searchsorted(grid, value))
        end = _end_of_ridge(grid, here, level, np.isfinite(rises), amplitudes)
        if end is None and not is_location:  # beyond zero may lie only its mirror image
            own = np.flatnonzero(grid * value >= 0)
            end = _end_of_ridge(
                grid[own], here - own[0], level[own], np.isfinite(rises[own]), amplitudes[own]
            )
            end = None if end is None else int(own[end])
        if end is not None:
            held.append(j)
            best = best if end == here else profile.take(np.array([end]))
    return best, np.array(held, dtype=np.int64)


def _end_of_ridge(
    grid: Floats, here: int, level: Mask, finite: Mask, amplitudes: Floats
) -> int | None:
    """The last level point on the one side where the data object; None if they do on both."""
    steep = np.flatnonzero(~level)
    first = int(steep[steep < here].max(initial=-1)) + 1
    last = int(steep[steep > here].min(initial=len(grid))) - 1
    smallest = first + int(np.nan_to_num(amplitudes[first : last + 1], nan=np.inf).argmin())
    # Overflow and rounding end a ridge too, but only at absurd values.
    moderate = amplitudes < _ABSURD * amplitudes[smallest]
    ends = [
        end
        for end, beyond in ((first, first - 1), (last, last + 1))
        if 0 <= beyond < len(grid) and finite[beyond] and moderate[end]
    ]
    if len(ends) == 2 and np.abs(grid[ends]).max() > _ABSURD * np.abs(grid[ends]).min():
        return min(ends, key=lambda end: abs(float(grid[end])))
    if len(ends) == 1:
        return ends[0]
    return None if moderate[here] else smallest
