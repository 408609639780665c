"""Values that let least squares fit the mean of rows with limits, or with errors in x."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from inlier.arrays import Floats, Mask
from inlier.data.observations import Observations
from inlier.model.predictors.base import errors_of
from inlier.results.residuals import typical_law
from inlier.results.result import Result

_LEVELS = (np.arange(32) + 0.5) / 32
_LEAST_LEVEL = 1e-9
_MOST_BLUR = 0.4  # of the variance of x; with more, the shape of its population matters


class StandIns(NamedTuple):
    x: Floats
    y: Floats


def stand_ins(result: Result, good: Mask) -> StandIns | None:
    """None where only the likelihood can say what the rows mean."""
    observations, response = result.observations, result.observations.response
    if response.window or (response.flux and response.flux.faint):
        return None
    y = _beyond_limits(result) if response.side.any() else response.y
    if not observations.x_errors:
        return StandIns(observations.x, y)
    return _calibrated(observations, y, good) if result.model.relation.linear else None


def _beyond_limits(result: Result) -> Floats:
    """Each limit is replaced by the mean of the noise beyond it, as in Buckley & James (1979)."""
    response, law = result.observations.response, typical_law(result)
    below, upper = ndtr(law.normal_scores(response.y[:, None])), response.side[:, None] > 0
    total = np.zeros_like(below)
    for level in _LEVELS:
        levels = np.where(upper, below * level, below + (1 - below) * level)
        total += law.quantiles(levels.clip(_LEAST_LEVEL, 1 - _LEAST_LEVEL))
    beyond = response.side * np.fmax(response.side * (response.y - total[:, 0] / len(_LEVELS)), 0)
    return np.asarray(response.y - beyond)


def _calibrated(observations: Observations, y: Floats, good: Mask) -> StandIns | None:
    """Regression calibration: x and y, less the errors that the measured x leads one to expect."""
    errors, x = errors_of(observations), observations.x.copy()
    exact = np.column_stack([np.ones(len(x)), np.delete(x, errors.columns, axis=1)])
    noisy = x[:, errors.columns] - x[good][:, errors.columns].mean(axis=0)
    exact[:, 1:] -= exact[good, 1:].mean(axis=0)
    noisy -= exact @ np.linalg.lstsq(exact[good], noisy[good])[0]
    sds = np.column_stack([errors.sd, observations.response.sd])
    covariances = (sds[:, :, None] * errors.correlation * sds[:, None])[:, :, :-1]
    measured, blur = noisy[good].T @ noisy[good] / good.sum(), covariances[good, :-1].mean(axis=0)
    if np.linalg.eigvals(np.linalg.lstsq(measured, blur)[0]).real.max() > _MOST_BLUR:
        return None
    pulls = np.linalg.solve(measured - blur + covariances[:, :-1], noisy[:, :, None])
    expected = (covariances @ pulls)[:, :, 0]
    x[:, errors.columns] -= expected[:, :-1]
    return StandIns(x, y - expected[:, -1])
