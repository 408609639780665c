"""Each row's probability of being an outlier, and the verdict on it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from inlier.arrays import Floats, Ints, evenly
from inlier.errors import InputError
from inlier.models.likelihood import Likelihood
from inlier.models.posterior import Posterior
from inlier.parallel import thread_map, tiles
from inlier.progress import Progress
from inlier.simd import WIDTH

OUTLIER = 0.95
INVESTIGATE = 0.25
_TOLERANCE = 0.002  # the Monte Carlo error at which a row needs no more draws


def outlier_probabilities(
    posterior: Posterior, likelihood: Likelihood, values: Floats, progress: Progress
) -> Floats:
    """The posterior mean of each row's responsibility.

    With many rows it barely varies between draws, so only rows where it does are given them all.
    """
    rows, threads = np.arange(len(likelihood.kinds)), posterior.threads
    if not posterior.family.has_outliers:
        return np.full(len(rows), np.nan)

    def moments(rows: Ints, count: int) -> Floats:
        count = -(-count // WIDTH) * WIDTH
        chosen = values.take(evenly(count, values.shape[1]), axis=1)
        progress.begin("Outlier probabilities", count)
        total = np.zeros((len(rows), 2))

        def sums(tile: slice) -> Floats:
            with np.errstate(all="ignore"):
                part = likelihood.responsibility_sums(posterior.split(chosen[:, tile]), rows)
            progress.advance(chosen[:, tile].shape[1])
            return part

        # A curve is evaluated on every row, however few are asked for.
        share = 1.0 if posterior.spec.start else len(rows) / len(likelihood.kinds)
        pieces = tiles(count, likelihood.cost * share)
        for first in range(0, len(pieces), threads):  # a few at a time, to hold few sums
            for part in thread_map(sums, pieces[first : first + threads], threads):
                total += part
        return total.T / count

    first = values.shape[1] if len(rows) <= 100 else 512 if len(rows) <= 5000 else 64
    mean, square = moments(rows, min(first, values.shape[1]))
    unsettled = np.flatnonzero(square - mean**2 > first * _TOLERANCE**2)
    if first < values.shape[1] and len(unsettled):
        mean[unsettled] = moments(unsettled, values.shape[1])[0]
    probabilities: Floats = mean.clip(0.0, 1.0)
    return probabilities


def checked_threshold(threshold: float) -> float:
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold is a probability between 0 and 1, not {threshold:g}.")
    return threshold


def verdicts(p_outlier: Floats, kept: Ints, threshold: float = OUTLIER) -> NDArray[np.object_]:
    """For every input row."""
    codes = np.zeros(len(p_outlier), dtype=int)
    codes[kept] = 1
    codes[p_outlier >= INVESTIGATE] = 2
    codes[p_outlier >= checked_threshold(threshold)] = 3
    return np.array(["dropped", "inlier", "investigate", "outlier"], dtype=object)[codes]
