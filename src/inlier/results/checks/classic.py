"""Outliers that a classic model cannot describe. Its posterior is still exact, but misleads."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inlier.model.initial_fits import InitialFits
from inlier.model.robust import median
from inlier.results.result import Result

_SURE = 0.9
_MOST_DOUBTED = 0.25  # the mean outlier probability of limits; more of them bias the relation
_REMEDY = 'model="mixture" allows for such rows.'


def concerns_of_classic_models(result: Result, initial: InitialFits) -> Iterator[str]:
    model = result.spec.model
    if model == "student" and np.mean(result.values.of("nu") < 1) > _SURE:
        yield (
            f"The tails are heavier than Cauchy's (nu is {median(result.values.of('nu')):.2g}), so "
            "a few wild rows have set the shape of the noise. Its peak is then too sharp for the "
            f"others, and the intervals may be far too narrow. {_REMEDY}"
        )
    side = result.observations.response.side
    for each in initial.passed_sides() if model == "hogg" else ():
        if (share := result.record.p_outlier[side == each].mean()) > _MOST_DOUBTED:
            yield (
                f"Outliers were measured beyond the limits, so {share:.0%} of those limits are "
                f"taken for outliers too. If they are good rows, the relation is biased. {_REMEDY}"
            )
