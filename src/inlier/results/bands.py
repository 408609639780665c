"""The relation's mean and interval at some rows, and a new inlier's interval, from the draws."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from inlier.arrays import Floats, evenly
from inlier.data.covariates import Covariates
from inlier.inference.posterior import threads_for
from inlier.model.robust import INTERVAL, quantiles
from inlier.parallel import thread_map
from inlier.results.result import BLOCK_FLOATS, Result

COLUMNS = ("mean", "lower", "upper", "predictive_lower", "predictive_upper")


def bands(
    result: Result,
    covariates: Covariates,
    sd: Floats | None = None,
    *,
    solution: int | None = None,
    most_draws: int | None = None,
) -> Floats:
    """(column, row) with `COLUMNS`, at rows whose measurements have errors `sd`.

    They are for one trial or one unit of exposure. Rows that state neither have the median row's.
    """
    result = result.joint
    model, size, positions = result.model, len(covariates), np.arange(result.values.size)
    covariates = with_usual_size(result, covariates)
    if solution is not None:
        positions = result.solutions[solution].positions
    count = min(most_draws or len(positions), len(positions))
    whole = not model.relation.row_by_row
    if whole:  # its rows cannot go in blocks, so fewer draws bound the memory
        count = min(count, max(200, 8 * BLOCK_FLOATS // max(size, 1)))
    values = result.values.take(positions[evenly(count, len(positions))]).in_lanes()
    # One a draw. Shuffled quantiles add less noise than random numbers.
    levels = (np.random.default_rng([result.spec.seed, 2]).permutation(count) + 0.5) / count
    errors = np.zeros(1) if sd is None else (sd / model.scaling.scale) ** 2

    def block(rows: slice) -> Floats:
        these = covariates.take(rows)
        with np.errstate(all="ignore"):
            relation = model.relation_at(values, these.as_measured())
            law = model.law(values, these, relation, errors if sd is None else errors[rows])
            mean, new = law.mean, quantiles(law.sample(levels), INTERVAL)
            if these.levels:
                mean = model.relation_at(values, these) * these.sizes[:, None]
            new = np.rint(new) if model.distribution.discrete else new
            mean = mean / these.sizes[:, None]
            ends = quantiles(mean, INTERVAL), new / these.sizes
            return np.vstack([model.link.average(mean), *ends])

    floats = BLOCK_FLOATS // (1 if result.spec.function else 16)
    step = max(1, size if whole else floats // count)
    blocks = [slice(first, first + step) for first in range(0, size, step)]
    return np.hstack([np.empty((len(COLUMNS), 0)), *thread_map(block, blocks, threads_for(model))])


def with_usual_size(result: Result, covariates: Covariates) -> Covariates:
    if covariates.size is not None or (fitted := result.observations.response.size) is None:
        return covariates
    return replace(covariates, size=np.full(len(covariates), np.sort(fitted)[len(fitted) // 2]))
