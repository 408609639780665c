"""Separation: a direction of the coefficients along which counts fit ever better."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats

_STEPS = 18  # each gains about one unit of margin, and Newton's method converges in fewer
_GAINING = 0.3


def separating_direction(basis: Floats, ends: Floats) -> tuple[Floats, bool] | None:
    """A step along it, and whether it parts every row. None if there is none.

    `ends` is −1 for a count of zero, +1 where every trial succeeded, and else 0. Such a direction
    moves the first two kinds outward and holds the third (Albert & Anderson 1984). It exists just
    where the convex loss below has no minimum, so that Newton's steps do not die away.
    """
    at_end, fit = ends != 0, np.zeros(basis.shape[1])
    for _ in range(_STEPS):
        relation = basis @ fit
        weights = np.where(at_end, np.exp((-ends * relation).clip(-60, 60)), 1.0)
        information = (basis.T * weights) @ basis
        pull = basis.T @ np.where(at_end, ends * weights, -relation)
        step = np.linalg.lstsq(information, pull, rcond=1e-15)[0]
        fit += step
        gains = ends * (basis @ step)
        if gains.max() < _GAINING:
            return None
    return np.asarray(step, float), bool((gains > _GAINING).all())
