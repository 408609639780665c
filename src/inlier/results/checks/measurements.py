"""Where the way that rows were measured or selected limits what a fit can say."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from inlier.arrays import evenly
from inlier.model.robust import INTERVAL, median, quantiles
from inlier.results.result import Result

_DRAWS, _ROWS = 256, 101
_LOOSEST_SHARE = 20.0  # the ratio of the ends of an interval for the share that is kept


def concerns_of_measurements(result: Result) -> Iterator[str]:
    yield from result.model.predictors.doubts()
    if result.observations.response.window and _is_unplaced(result):
        yield (
            "The data cannot place the relation: the rows may be only the tail of a population "
            "that lies mostly beyond the threshold. The answer rests on the priors and on the "
            "shape of the noise. Add rows that clear the threshold well, or give a prior."
        )


def _is_unplaced(result: Result) -> bool:
    """Whether it is unknown even roughly how many good rows were lost for a typical one kept."""
    values = result.sampled_values.take(evenly(_DRAWS, result.values.size))
    with np.errstate(all="ignore"):
        log_kept, outliers = result.model.likelihood.selection(values, evenly(_ROWS, result.n))
        typical = median(log_kept + np.log1p(-outliers.clip(max=1 - 1e-12)))
    return bool(np.ptp(quantiles(typical[None], INTERVAL)) > math.log(_LOOSEST_SHARE))
