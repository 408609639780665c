"""Each row's probability of being an outlier."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats, Ints, evenly
from inlier.inference.posterior import threads_for
from inlier.model.layout import Values
from inlier.model.likelihood import Likelihood
from inlier.model.model import Model
from inlier.parallel import thread_map, tiles
from inlier.progress import Progress
from inlier.simd import WIDTH

_TOLERANCE = 0.002  # the Monte Carlo error at which a row needs no more draws


def outlier_probabilities(
    model: Model, likelihood: Likelihood, values: Values, progress: Progress
) -> Floats:
    """The posterior mean of each row's responsibility.

    With many rows it barely varies between draws, so only rows where it does are given them all.
    """
    rows, threads = likelihood.all_rows, threads_for(model)
    if not model.contamination.has_outliers:
        return np.full(len(rows), np.nan)

    def moments(rows: Ints, count: int) -> Floats:
        count = -(-count // WIDTH) * WIDTH
        chosen = values.take(evenly(count, values.size))
        progress.begin("Outlier probabilities", count)
        total = np.zeros((len(rows), 2))

        def sums(tile: slice) -> Floats:
            with np.errstate(all="ignore"):
                part = likelihood.responsibility_sums(chosen.take(tile), rows)
            progress.advance(chosen.take(tile).size)
            return part

        share = 1.0 if likelihood.tabulated else len(rows) / len(likelihood.all_rows)
        pieces = tiles(count, likelihood.cost * share)
        for first in range(0, len(pieces), threads):  # a few at a time, to hold few sums
            for part in thread_map(sums, pieces[first : first + threads], threads):
                total += part
        return total.T / count

    first = values.size if len(rows) <= 100 else 512 if len(rows) <= 5000 else 64
    mean, square = moments(rows, min(first, values.size))
    unsettled = np.flatnonzero(square - mean**2 > first * _TOLERANCE**2)
    if first < values.size and len(unsettled):
        mean[unsettled] = moments(unsettled, values.size)[0]
    probabilities: Floats = mean.clip(0.0, 1.0)
    return probabilities


def overlap(model: Model, point: Values) -> float:
    """The sum of p (1 − p), which counts the measured rows that may be good or outliers alike."""
    measured = np.flatnonzero(model.observations.response.side == 0)
    with np.errstate(all="ignore"):
        sums = model.likelihood.responsibility_sums(point.take(np.zeros(WIDTH, int)), measured)
    return float(np.nansum(sums[:, 0] - sums[:, 1])) / WIDTH
