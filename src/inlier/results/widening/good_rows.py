"""The rows that least squares takes as good, with their residuals and weights."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.model.constants import MAX_WEIGHT_RATIO
from inlier.model.robust import median
from inlier.results.outliers import OUTLIER
from inlier.results.residuals import (
    is_indirect,
    measurement_variance,
    score_residuals,
    standardised_residuals,
)
from inlier.results.result import Result
from inlier.results.widening.stand_ins import stand_ins

_PROBABLE_OUTLIER = 0.7
_LEAST_SHARPNESS = 0.3  # of a row among limits, beside a measured one


class Centring(Enum):
    """Where the estimate comes from."""

    POSTERIOR = auto()
    WEIGHTED = auto()  # least squares, with a bound on the weights
    ORDINARY = auto()  # least squares, with all rows alike


@dataclass(frozen=True)
class GoodRows:
    """Its arrays of values have every row of the fit."""

    rows: Ints
    left_out: Ints  # though they are not flagged
    x: Floats
    y: Floats
    z: Floats  # residuals, in the model's standard deviations
    modelled_sd: Floats
    sd: Floats  # as least squares weighs the rows
    stated: Floats  # the share of each row's variance that error bars account for
    recentred: bool

    @staticmethod
    def of(result: Result, centring: Centring) -> GoodRows:
        """Rows that need a likelihood to be read leave the estimate with the posterior."""
        observations, symmetric = result.observations, result.model.distribution.symmetric
        p_outlier, x, y = result.record.p_outlier, observations.x, observations.response.y
        indirect = is_indirect(observations)
        if (
            indirect
            and not symmetric
            and (found := stand_ins(result, p_outlier < _PROBABLE_OUTLIER))
        ):
            (x, y), indirect = found, False
        recentred = centring is not Centring.POSTERIOR and not indirect
        # Beside heaps a symmetric law is too short in the tails, and doubts many good rows.
        good = p_outlier < (OUTLIER if recentred and symmetric else _PROBABLE_OUTLIER)
        rows, left_out = np.flatnonzero(good), np.flatnonzero(~good & (p_outlier < OUTLIER))
        z, sd = standardised_residuals(result)
        stated = np.fmin(measurement_variance(result) * (result.model.scaling.scale / sd) ** 2, 1.0)
        if indirect:
            rows, z, sd = _by_their_scores(result, rows, sd)
        bounded = sd
        if recentred and len(rows):
            usual = float(median(sd[rows]))
            even = centring is Centring.ORDINARY
            bounded = np.full_like(sd, usual) if even else sd.clip(usual / MAX_WEIGHT_RATIO**0.5)
        return GoodRows(rows, left_out, x, y, z, sd, bounded, stated, recentred)


def _by_their_scores(result: Result, rows: Ints, sd: Floats) -> tuple[Ints, Floats, Floats]:
    """Those of the rows that tell anything, and every row's residual and width."""
    z, widths = np.zeros((2, len(sd)))
    z[rows], widths[rows] = score_residuals(result, rows, sd)
    telling = np.isfinite(widths) & (_LEAST_SHARPNESS * widths < np.maximum(sd, median(sd)))
    return rows[telling[rows]], z, widths
