"""Predictors whose errors are in proportion to them, and so are Gaussian in their logarithm."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from inlier.arrays import Ints
from inlier.data.measurements import refuse_first
from inlier.data.observations import Observations
from inlier.data.transforms import carried_bars
from inlier.model.predictors.base import errors_of
from inlier.text import quoted

_LEAST_POWER = 0.7  # of x that its error bars follow
_LEAST_RANGE = 0.2  # the sd of log x; over less, the two scales are one


def log_axes(observations: Observations) -> Ints:
    """A formula states its own scale, so there only errors that are given as a share count."""
    errors, found = errors_of(observations), []
    for axis, column in enumerate(errors.columns):
        x, sd = observations.x[:, column], errors.sd[:, axis]
        if x.min() <= 0:
            continue
        logs = np.log([x[sd > 0], sd[sd > 0]])
        (spread, shared), _ = np.cov(logs, bias=True)
        follows = spread > _LEAST_RANGE**2 and shared > _LEAST_POWER * spread
        if np.isfinite(errors.shares[axis]) or (observations.is_curve and follows):
            found.append(axis)
    return np.array(found, dtype=np.int64)


def on_log_axes(observations: Observations, axes: Ints) -> Observations:
    """With those predictors and their error bars carried to the logarithm."""
    if not len(axes):
        return observations
    errors, x = errors_of(observations), observations.x.copy()
    lower, upper = errors.lower.copy(), errors.upper.copy()
    for axis, column in zip(axes, errors.columns[axes], strict=True):
        values, bars = observations.x[:, column], (errors.lower[:, axis], errors.upper[:, axis])
        spread = observations.for_every_input_row(values)
        name = quoted(observations.design.names[column])
        fault = f"{name} is {{:g}}, but this fit has its errors in proportion to a positive value"
        refuse_first(spread <= 0, observations.table, fault, spread)
        ends = (bars[0], bars[0]) if np.array_equal(*bars) else bars
        lower[:, axis], upper[:, axis] = carried_bars(np.log, values, 1 / values, *ends)
        x[:, column] = np.log(values)
    return replace(observations, x=x, x_errors=replace(errors, lower=lower, upper=upper))
