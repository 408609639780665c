"""The hypotheses of serial noise, as the variance that each adds to cosines along a predictor."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.model.constants import (
    CORRELATED_VARIANCES,
    LEAST_LONGEST_ROWS,
    LONGEST_CORRELATION,
    RANDOM_WALK_ROWS,
    RANDOM_WALK_SHARE,
    SERIAL_PRIOR_POWERS,
)

_MOST_BANDS, _LENGTHS = 48, 5
_FINE_STEP = 2.0  # between neighbouring variances, or lengths, where many rows can tell them apart
_WALKS = 10  # a step's variance, over the independent one, runs from this / rows² up to this


class Spectra(NamedTuple):
    starts: Ints  # of the bands of frequency
    added: Floats  # (hypothesis, band), over the independent variance
    shares: Floats  # of the prior probability


@lru_cache(maxsize=64)
def spectra(rows: int, count: int, *, error_bars: bool, fine: bool, regular: bool) -> Spectra:
    """First-order autoregressions, at the `count` lowest frequencies.

    Only at `regular` steps, as in a time series, may the noise be a random walk as well. Along any
    other predictor a slow wave is a misfit, under which the slope is still well defined.
    """
    starts = np.unique(np.r_[0, np.geomspace(1, count, _MOST_BANDS)[:-1].astype(np.int64)])
    sizes = np.diff(starts, append=count)
    cosines = np.cos(np.pi * (starts + (sizes - 1) / 2) / rows)
    longest = max(LONGEST_CORRELATION * rows, LEAST_LONGEST_ROWS)
    lengths, variances = np.geomspace(1, longest, _LENGTHS), np.array(CORRELATED_VARIANCES)
    if fine:
        lengths, variances = _finely(1, longest), _finely(*variances[[0, -1]])
    rho = np.exp(-1 / lengths)[:, None]
    shapes = (1 - rho**2) / (1 + rho**2 - 2 * rho * cosines)
    added = (variances[:, None, None] * shapes).reshape(-1, len(starts))
    # Error bars say that some of the noise is independent, so the strongest gets no more weight.
    power = np.interp(np.inf if error_bars else rows, *SERIAL_PRIOR_POWERS)
    shares = np.outer(variances, lengths).ravel() ** power
    shares /= shares.sum()
    if regular and rows >= RANDOM_WALK_ROWS:
        steps = _finely(_WALKS / rows**2, _WALKS)
        added = np.vstack([added, steps[:, None] / (2 - 2 * cosines + rows**-2)])
        of_walks = np.full(len(steps), RANDOM_WALK_SHARE / len(steps))
        shares = np.concatenate([(1 - RANDOM_WALK_SHARE) * shares, of_walks])
    return Spectra(starts, added, shares)


def _finely(low: float, high: float) -> Floats:
    return np.geomspace(low, high, 1 + int(np.ceil(np.log(high / low) / np.log(_FINE_STEP))))
