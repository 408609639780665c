"""What each row contributes as a good row and as an outlier, where good rows are correlated."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from inlier.arrays import Floats
from inlier.model.readings import Value
from inlier.simd import WIDTH
from inlier.simd.jit import kernel
from inlier.simd.lanes import if_less, load, splat, sqrt, store
from inlier.simd.special import log


class FlagTerms(NamedTuple):
    """Lane tables, with a row for each observed row."""

    centres: Floats
    white: Floats  # the variance of the noise that is the row's own
    log_good: Floats  # the prior probability that it is good
    log_outlier: Floats  # that it is an outlier, times its density as one


@kernel
def tabulate_terms(
    relation: Any,
    scatter: Any,
    contamination: Any,
    y: Floats,
    errors: Floats,
    shared: Floats,
    count: int,
    out: FlagTerms,
) -> None:
    """`errors` are the variances of the error bars, and `shared` that of the correlated noise."""
    for block in range((count + WIDTH - 1) // WIDTH):
        at = block * WIDTH
        for row in range(len(y)):
            centre = relation.centre(row, at)
            added, inflation = scatter.variance_at(centre, row, at)
            white, residual = errors[row] * inflation + added, y[row] - centre
            inverse_sd = 1.0 / sqrt(white + load(shared, 0, at))
            exponent, good, outlier = contamination.mix(
                Value(y[row], errors[row] * inflation),
                (splat(0.0), splat(1.0)),
                centre,
                (residual * inverse_sd, inverse_sd),
                added + load(shared, 0, at),
                row,
                at,
            )
            store(out.centres, row, at, centre)
            store(out.white, row, at, white)
            store(out.log_good, row, at, exponent + log(good))
            store(out.log_outlier, row, at, if_less(0.0, outlier, exponent + log(outlier), -np.inf))
