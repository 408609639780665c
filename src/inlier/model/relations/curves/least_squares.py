"""Levenberg–Marquardt for many starts at once, on the parameters that are not linear."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.model.relations.curves.projection import Projected, Projection

_DAMPINGS = np.array([0.03, 1.0, 30.0, 0.03])  # the last trial moves by factors
_DIFFERENCE = 1e-5  # of the standardised curve, which a finite difference aims for
_MOST_E_FOLDS = 8.0


def descend(
    projection: Projection,
    starts: Projected,
    steps: int,
    *,
    moving: Ints | None = None,
    least_gain: float = 0.02,
    drop_laggards: bool = False,
) -> Projected:
    """Each start ends when a step gains less χ² than `least_gain`.

    `moving` are the parameters to vary. `drop_laggards` ends those that cannot catch the best.
    """
    moving = projection.nonlinear if moving is None else moving
    state = Projected(*(each.copy() for each in starts))
    going, rows = np.flatnonzero(np.isfinite(state.loss)), len(projection)
    if not len(moving):
        return state
    low, high = inner_limits(projection.limits[:, moving])[:, :, None]
    nudges = 1e-9 * np.abs(state.values[moving])
    nudges[nudges == 0] = 1e-9
    damping = np.full(len(state.loss), 1e-2)
    for step in range(steps):
        if not len(going):
            break
        values, weights = state.values[:, going], state.weights[:, going]
        here = values[moving]
        residuals, slopes, nudges[:, going] = _slopes(
            projection, values, weights, moving, nudges[:, going], high
        )
        before = (weights * residuals**2).sum(axis=0)
        dampings = _DAMPINGS[:, None] * damping[going]
        moves = _damped_steps(slopes, residuals, weights, dampings)
        # A rate or a width may be decades off, and cannot cross zero on the way.
        e_folds = (moves[:, -1] / here).clip(-_MOST_E_FOLDS, _MOST_E_FOLDS)
        by_factors = np.where(np.abs(e_folds) > 0.1, here * np.expm1(e_folds), moves[:, -1])
        moves[:, -1] = np.where(here == 0, moves[:, -1], by_factors)
        trials = np.repeat(values[:, None], len(_DAMPINGS), axis=1)
        trials[moving] = _within(here[:, None], moves, low[:, None], high[:, None])
        tried = projection(trials.reshape(len(values), -1), np.tile(weights, len(_DAMPINGS)))
        best = tried.squares.reshape(dampings.shape).argmin(axis=0) * len(going)
        best += np.arange(len(going))
        gains = (1 - tried.squares[best] / before) * rows
        better = (gains > 0) & np.isfinite(tried.loss[best])
        gains = np.where(
            better, np.maximum(gains, rows * (state.loss[going] - tried.loss[best])), 0
        )
        for own, new in zip(state, tried, strict=True):
            own[..., going[better]] = new[..., best[better]]
        damping[going] = np.where(better, dampings.ravel()[best].clip(1e-14), 3e3 * damping[going])
        lasts = np.where(better, gains > least_gain, damping[going] < 1e7) | (step == 0)
        # A small gain under heavy damping says nothing of what is left.
        lasts |= better & (best < len(going)) & (damping[going] > 1e-9) & (gains > least_gain / 30)
        if drop_laggards and step > 3:
            behind = rows * (state.loss[going] - state.loss.min())
            lasts &= behind < 10 + 4 * (steps - step) * gains
        going = going[lasts]
    return state


def inner_limits(limits: Floats) -> Floats:
    """Just inside, since a curve may not be defined on a bound."""
    margins = 1e-9 * np.minimum(limits[1] - limits[0], np.abs(limits))
    inner: Floats = limits + np.where(np.isfinite(limits), margins + 1e-300, 0.0) * [[1], [-1]]
    return inner


def _within(here: Floats, moves: Floats, low: Floats, high: Floats) -> Floats:
    """A move that would pass a bound goes most of the way to it."""
    return np.fmin(np.fmax(here + moves, low + 0.02 * (here - low)), high - 0.02 * (high - here))


def _slopes(
    projection: Projection,
    values: Floats,
    weights: Floats,
    moving: Ints,
    nudges: Floats,
    high: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Residuals, the fitted curve's slopes (row, parameter, start), and better nudges.

    No size of a parameter says how far to nudge it: a Julian date is large, and known closely.
    """
    here, size = values[moving], len(moving)
    nudged = np.where(here + nudges < high, here + nudges, here - nudges)
    points = np.repeat(values[:, None], size + 1, axis=1)
    points[moving, np.arange(1, size + 1)] = nudged
    found = projection(points.reshape(len(values), -1), np.tile(weights, size + 1)).residuals
    found = found.reshape(len(found), size + 1, -1)
    changes = found[:, :1] - found[:, 1:]
    effect = np.abs(changes).max(axis=0)
    slopes = np.where((effect > 1e-14) & (effect < np.inf), changes / (nudged - here), 0.0)
    factors = np.fmax(np.fmin(_DIFFERENCE / effect, 1e3), 1e-4)
    most = np.where(here == 0, np.inf, np.maximum(0.1 * np.abs(here), nudges))
    return found[:, 0], slopes, (nudges * factors).clip(1e-14 * np.abs(here), most)


def _damped_steps(slopes: Floats, residuals: Floats, weights: Floats, dampings: Floats) -> Floats:
    """(parameter, damping, start)"""
    scale = np.abs(slopes).max(axis=0) + 1e-300
    slopes = (slopes / scale).transpose(2, 1, 0)
    weighted = slopes * weights.T[:, None]
    information = weighted @ slopes.transpose(0, 2, 1)
    downhill = weighted @ residuals.T[:, :, None]
    diagonal = (np.einsum("sii->si", information) + 1e-30)[:, None] * np.eye(len(scale))
    systems = information + dampings[:, :, None, None] * diagonal
    steps = np.linalg.solve(systems, downhill[None])[..., 0].transpose(2, 0, 1) / scale[:, None]
    return np.where(np.isfinite(steps), steps, 0.0)


def slopes_at(projection: Projection, values: Floats) -> Floats:
    """(row, parameter) of the standardised curve at one vector, by central differences."""
    size, (low, high) = len(values), projection.limits
    nudges = np.where(values == 0, 1e-6, 1e-10 * np.abs(values))
    # A linear parameter can take a step of any length, and may stand at zero.
    whole = abs(projection.scaling.centre) + projection.scaling.scale
    nudges[projection.linear] = np.maximum(np.abs(values[projection.linear]), whole)
    for _ in range(8):
        ends = np.array([values + nudges, values - nudges]).clip(low, high)
        points = np.where(np.eye(size, dtype=bool), ends[:, :, None], values).reshape(-1, size)
        above, below = projection.curve(points.T, projection.x).reshape(2, size, -1)
        changes = (above - below) / projection.scaling.scale
        effect = np.abs(changes).max(axis=1)
        most = np.where(values == 0, 1e30, np.maximum(0.3 * np.abs(values), nudges))
        factors = np.where(np.isfinite(effect), np.fmin(_DIFFERENCE / effect, 1e4), 1e-3)
        better = (nudges * factors).clip(1e-14 * np.abs(values), most)
        better[projection.linear] = nudges[projection.linear]
        if ((better < 100 * nudges) & (better > nudges / 30)).all():
            break
        nudges = better
    slopes: Floats = changes.T / (ends[0] - ends[1])
    return np.where(np.isfinite(slopes), slopes, 0.0)


def standard_errors(slopes: Floats, precisions: Floats) -> Floats:
    """Of each parameter; infinite for one that the curve does not feel."""
    sizes = np.abs(slopes).max(axis=0).clip(1e-300)  # taken out first, as the product may overflow
    weighted = slopes / sizes * np.sqrt(precisions)[:, None]
    scale = np.abs(weighted).max(axis=0)
    _, strengths, axes = np.linalg.svd(weighted / (scale + 1e-300), full_matrices=False)
    strengths = np.where(np.abs(axes) @ (scale > 0) > 1e-6, np.maximum(strengths, 1e-12), 1.0)
    errors: Floats = np.linalg.norm(axes / strengths[:, None], axis=0) / scale / sizes
    return np.where(scale > 0, errors, np.inf)
