"""The loop over rows and parameter vectors."""

from __future__ import annotations

from typing import Any

from inlier.arrays import Floats, Ints
from inlier.model.constants import CLEAR_ODDS
from inlier.simd import WIDTH
from inlier.simd.jit import kernel
from inlier.simd.lanes import binary_exponent, if_less, lane_sum, mantissa, splat, store, widened
from inlier.simd.special import LOG_2, log

TOTALS, MOMENTS, POINTWISE = range(3)
_SHORT_SUM = 64  # rows, over which narrow lanes keep their digits


@kernel
def scan_rows(
    predictors: Any,
    relation: Any,
    distribution: Any,
    contamination: Any,
    rows: Ints,
    ends: Ints,
    counted: Floats,
    count: int,
    mode: int,
    out: Floats,
) -> None:
    """Evaluate `rows` under `count` parameter vectors. `mode` says what goes into `out`.

    TOTALS: a lane table of the log likelihood of each run of rows, which stop at `ends`. Its last
    row sums `counted` over the clear outliers, unless that is empty.
    MOMENTS: for each row, the sum of its responsibility and of the square. Whole blocks only.
    POINTWISE: a lane table of each row's log density, then of each row's responsibility.
    """
    for block in range((count + WIDTH - 1) // WIDTH):
        at = block * WIDTH
        # The densities are multiplied, with the powers of two set aside, so one log serves many.
        exponents, twos, product, clear = splat(0.0), splat(0.0), splat(1.0), splat(0.0)
        run, total = 0, splat(0.0)
        for position in range(len(rows)):
            row = rows[position]
            exponent, inlier, outlier = predictors.density(
                relation, distribution, contamination, row, at
            )
            factor = inlier + outlier
            if mode == TOTALS:
                product *= factor
                twos += binary_exponent(product)
                product = mantissa(product)
                exponents += exponent
                if len(counted):
                    clear += if_less(CLEAR_ODDS * inlier, outlier, counted[row], 0.0)
                if position + 1 == ends[run] or not (position + 1) & (_SHORT_SUM - 1):
                    total += widened(exponents + log(product)) + widened(twos) * LOG_2
                    exponents, twos, product = splat(0.0), splat(0.0), splat(1.0)
                    if position + 1 == ends[run]:
                        store(out, run, at, total)
                        run, total = run + 1, splat(0.0)
                continue
            responsibility = outlier / factor
            if mode == MOMENTS:
                out[position, 0] += lane_sum(responsibility)
                out[position, 1] += lane_sum(responsibility * responsibility)
            else:
                store(out, position, at, exponent + log(factor))
                store(out, len(rows) + position, at, responsibility)
        if mode == TOTALS:
            store(out, len(ends), at, clear)
