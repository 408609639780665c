"""Truncation in y changes the population of x, by as much as a first fit shows."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats
from inlier.data.observations import Observations
from inlier.model.layout import Values
from inlier.model.model import Model
from inlier.model.predictors import Predictors


def is_selected(model: Model) -> bool:
    return bool(model.observations.response.window and model.predictors.parameters)


def corrected_predictors(model: Model, mode: Values) -> Predictors:
    """That fit has the wrong slope against true x, but the right one against measured x."""
    observations = model.observations

    def log_kept(rows: Observations) -> Floats:
        return model.likelihood_of(rows).selection(mode, np.arange(len(rows)))[0][:, 0]

    covariates = observations.covariates.take(slice(1))
    errors = model.widths(mode, covariates, np.zeros((1, 1)), np.ones(1)).error_bar
    with np.errstate(all="ignore"):
        return model.choices.predictors.after_selection(observations, log_kept, errors.item())
