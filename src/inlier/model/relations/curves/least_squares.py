"""Levenberg–Marquardt for many starts at once."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.model.relations.curves.function import Curve
from inlier.model.scaling import Scaling

# In χ² for each e-fold. It stops a fit from running off along a ridge that the data leave open.
_PULL_TO_START = 0.3
_DAMPINGS = np.array([0.1, 1.0, 10.0])


class LeastSquares:
    """A curve, its rows and its bounds. Arrays of fits have a row for each start."""

    def __init__(
        self,
        curve: Curve,
        x: Floats,
        y: Floats,
        scaling: Scaling,
        start: Floats,
        limits: Floats,
        *,
        robust: bool,
    ) -> None:
        self._curve, self._x, self._y, self._scaling, self._robust = curve, x, y, scaling, robust
        self._typical = np.where(start == 0, 1.0, np.abs(start))
        self._low, self._high = limits
        self._margin = 1e-6 * np.minimum(self._high - self._low, self._typical)
        self._start = self._inside(start)

    def residuals(self, fits: Floats) -> Floats:
        return self._y - self._predict(fits, self._x)

    def jacobian(self, fits: Floats, residuals: Floats) -> Floats:
        """(start, parameter, row)"""
        count, size = fits.shape
        steps = 1e-7 * np.maximum(np.abs(fits), np.where(fits == 0, 1.0, 1e-3) * self._typical)
        steps = np.where(fits + steps < self._high, steps, -steps)
        moved = fits[:, None, :] + steps[:, :, None] * np.eye(size)
        changed = self.residuals(moved.reshape(-1, size)).reshape(count, size, -1)
        slopes = (residuals[:, None, :] - changed) / steps[:, :, None]
        return np.where(np.abs(slopes) < 1e140, slopes, 0.0)

    @cached_property
    def linear(self) -> Mask:
        """A set of parameters in which the curve is jointly linear."""
        linear = np.zeros(len(self._start), dtype=bool)
        # Off the start, whose zeros and equal values can hide a parameter or make it look linear.
        anywhere = self._start + self._typical * np.linspace(0.003, 0.01, len(linear))
        for j in range(len(linear)):
            trial = linear | (np.arange(len(linear)) == j)
            line = self._inside(anywhere + np.arange(3)[:, None] * 0.4 * self._typical * trial)
            first, second = np.diff(self._predict(line, self._x), axis=0)
            linear[j] = np.abs(second - first).max() < 1e-7 * np.abs(first).max()
        return linear

    def _predict(self, fits: Floats, x: Floats) -> Floats:
        standardised: Floats = self._scaling.from_data(self._curve(fits.T, x))
        return standardised

    def _inside(self, fits: Floats) -> Floats:
        return np.clip(fits, self._low + self._margin, self._high - self._margin)

    def _e_folds(self, fits: Floats) -> Floats:
        return np.arcsinh(3 * fits / self._typical) - np.arcsinh(3 * self._start / self._typical)

    def _distance(self, fits: Floats) -> Floats:
        """From the start, in about e-folds."""
        distance: Floats = (np.hypot(self._e_folds(fits), 1) - 1).sum(axis=-1)
        return distance

    def _distance_slope(self, fits: Floats) -> Floats:
        e_folds = self._e_folds(fits)
        return e_folds / np.hypot(e_folds, 1) / np.hypot(fits, self._typical / 3)

    def _solve_linear_part(self, fits: Floats, weights: Floats) -> Floats:
        """Amplitudes and offsets need no good start: they follow from the other parameters."""
        linear = self.linear
        for _ in range(2 * linear.any()):  # the second pass mends the rounding of a large change
            residuals = self.residuals(fits)
            jacobian = self.jacobian(fits, residuals) * linear[:, None]
            steps = _damped_steps(jacobian, residuals, weights, np.full((len(fits), 1), 1e-10))
            fits = self._inside(fits + steps[:, 0])
        return fits

    def _descend(
        self, fits: Floats, weights: Floats, huber: Mask, steps: int, *, projected: bool = False
    ) -> Floats:
        """`projected` solves for the linear parameters at each trial (Golub & Pereyra 1973)."""
        fits, damping = fits.copy(), np.full(len(fits), 1e-3)
        residuals = self.residuals(fits)
        going = np.flatnonzero(np.isfinite(residuals).all(axis=1))
        for step in range(steps):
            if not len(going):
                break
            current, used = residuals[going], weights[going]
            if huber.any():
                sizes = np.abs(current) * np.sqrt(used)
                middle = np.partition(sizes, 2 * sizes.shape[1] // 3)[:, [2 * sizes.shape[1] // 3]]
                used = used / np.where(huber[going, None], np.fmax(sizes / middle, 1.0), 1.0)
            before = (current**2 * used).sum(axis=1)
            rate = _PULL_TO_START * before / len(self._y)
            before += rate * self._distance(fits[going])
            pull = -rate[:, None] / 2 * self._distance_slope(fits[going])
            dampings = damping[going, None] * _DAMPINGS
            jacobian = self.jacobian(fits[going], current)
            moves = _damped_steps(jacobian, current, used, dampings, pull)
            trials = self._inside(fits[going, None] + moves)
            if projected:
                each_weights = used.repeat(len(_DAMPINGS), axis=0)
                flat = self._solve_linear_part(trials.reshape(len(each_weights), -1), each_weights)
                trials = flat.reshape(trials.shape)
            misses = self.residuals(trials.reshape(-1, fits.shape[1])).reshape(*dampings.shape, -1)
            losses = (misses**2 @ used[:, :, None])[:, :, 0] + rate[:, None] * self._distance(
                trials
            )
            each, best = np.arange(len(going)), np.fmin(losses, np.inf).argmin(axis=1)
            after = np.fmin(losses[each, best], np.inf)
            better = after < before
            fits[going[better]] = trials[each, best][better]
            residuals[going[better]] = misses[each, best][better]
            damping[going] = np.maximum(dampings[each, best], 1e-12) * np.where(better, 1.0, 300.0)
            # Stop at a small part of one row's share of the loss, less patiently as time passes.
            slight = np.abs(before - after) * len(self._y) < 0.2 * (1 + step) / steps * before
            going = going[~(slight & (better | (step > 2))) & (damping[going] < 1e9)]
        return fits


def _damped_steps(
    jacobian: Floats,
    residuals: Floats,
    weights: Floats,
    dampings: Floats,
    pull: Floats | float = 0.0,
) -> Floats:
    """(start, damping, parameter)"""
    weighted = jacobian * weights[:, None, :]
    information = weighted @ jacobian.transpose(0, 2, 1)
    scale = np.sqrt(np.einsum("sii->si", information)) + 1e-150
    correlation = np.nan_to_num(
        information / scale[:, :, None] / scale[:, None, :], posinf=0, neginf=0
    )
    downhill = ((weighted @ residuals[:, :, None])[:, :, 0] + pull) / scale
    systems = correlation[:, None] + dampings[:, :, None, None] * np.eye(scale.shape[1])
    steps = np.linalg.solve(systems, downhill[:, None, :, None])[..., 0] / scale[:, None, :]
    return np.where(np.isfinite(steps), steps, 0.0)
