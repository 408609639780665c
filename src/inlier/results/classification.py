"""Verdicts on new measurements, with no refit."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from inlier.data.observations import Observations
from inlier.inference.outlier_probabilities import outlier_probabilities
from inlier.progress import Progress
from inlier.results.result import BLOCK_FLOATS, Result, points_frame

if TYPE_CHECKING:
    import pandas as pd


def classify(result: Result, observations: Observations, threshold: float) -> pd.DataFrame:
    model, values, covariates = result.model, result.joint.sampled_values, observations.covariates
    likelihood = model.likelihood_of(replace(observations, levels=covariates.as_measured().levels))
    p_outlier = outlier_probabilities(model, likelihood, values, Progress())
    new = [codes < 0 for codes, _ in covariates.levels]
    new += [
        covariates.x[:, each.column] == len(each.levels) for each in model.relation.level_blocks
    ]
    unseen = np.flatnonzero(np.any(new, axis=0))
    step = max(1, BLOCK_FLOATS // values.size)
    # The row is all that is known of a new level, so its density weighs the draws of that.
    for rows in (unseen[first : first + step] for first in range(0, len(unseen), step)):
        with np.errstate(all="ignore"):
            log_density, responsibility = likelihood.pointwise(values, rows)
        weighed = (softmax(log_density, axis=1) * responsibility).sum(axis=1)
        p_outlier[rows] = weighed if result.has_outliers else np.nan
    return points_frame(observations, p_outlier, result.fitted_at(covariates), threshold)
