"""A curve's default priors, which the data scale."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats
from inlier.model.constants import CURVE_PRIOR_ERRORS, CURVE_PRIOR_SIZES
from inlier.model.parameters import UNBOUNDED, Parameter
from inlier.model.priors import LogNormal, Student2, Uniform
from inlier.model.relations.curves import constants
from inlier.model.relations.curves.form import CurveForm
from inlier.model.relations.curves.location import CurveOptima
from inlier.model.relations.curves.projection import Projection
from inlier.model.relations.curves.trials import LENGTH, LOCATION


class BestFit(NamedTuple):
    projection: Projection
    values: Floats
    slopes: Floats  # (row, parameter)
    errors: Floats


def suited_parameters(
    parameters: Sequence[Parameter], location: CurveOptima, best: BestFit, factor: float
) -> tuple[tuple[Parameter, ...], Floats]:
    """Under priors about the best fit, wide beside each one's size and its standard error.

    Also those sizes.
    """
    (projection, fit, slopes, errors), form = best, location.form
    roles, scaling = form.trials.roles, projection.scaling
    origins = linear_origins(slopes, form.linear, scaling.centre, scaling.scale)
    curve = scaling.from_data(projection.curve(fit[:, None], projection.x))
    reaches = max(float(np.ptp(curve)), 0.5) / np.abs(slopes).max(axis=0)
    smooth, angles = _smooth_at_zero(projection, fit), {each.index for each in form.angles}
    smooth[form.linear] = True
    suited, sizes = [], []
    for j, each in enumerate(parameters):
        low, high = location.limits[:, j].tolist()
        value, origin, reach = float(fit[j]), float(origins[j]), float(reaches[j])
        size = abs(value - origin)
        # Where a small value is no special one, what counts is the change that the curve feels.
        if j in form.linear and math.isfinite(reach):
            size = max(size, reach)
        elif smooth[j] and j not in location.held and size < 3 * errors[j]:
            size = max(size, min(reach, 100 * size or 1.0))
        size = size or 1.0
        knee = size * (0.3 if smooth[j] or errors[j] > 30 * size else 1e-3)
        if smooth[j] and j not in form.linear:  # a ridge may take it through zero, unbent
            knee = size
        if span := span_if_location(j, value, form):
            origin, size = value, span / 2
            knee = size
        scale = np.clip(CURVE_PRIOR_ERRORS * errors[j], *np.multiply(CURVE_PRIOR_SIZES, size))
        prior = Student2(value, factor * float(scale), low, high)
        each = replace(each, prior=prior, anchor=origin, log_beyond=knee)
        if j in angles:
            each = replace(each, prior=Uniform(low, high), domain=UNBOUNDED)
        elif roles.get(j) == LENGTH and value > 0 and not smooth[j]:
            each = replace(each, prior=length_prior(value, factor, low, high))
        suited.append(measured_from_bound(each, value, float(errors[j]), size))
        sizes.append(size)
    return tuple(suited), np.array(sizes)


def length_prior(value: float, factor: float, low: float, high: float) -> LogNormal:
    sd = min(factor * constants.LENGTH_LOG_SD, 50.0)
    return LogNormal(value, sd, low=max(low, 0.0), high=high)


def measured_from_bound(parameter: Parameter, value: float, error: float, size: float) -> Parameter:
    """With a coordinate that suits its distance from its bound, if it has just one."""
    low, high = parameter.prior.support
    if math.isinf(low) == math.isinf(high):
        return parameter
    gap = abs(value - (high if math.isinf(low) else low))
    return replace(parameter, log_beyond=max(gap, min(error, size)) or size)


def unfelt_names(names: Sequence[str], errors: Floats, sizes: Floats) -> tuple[str, ...]:
    """Of the parameters that the curve does not feel at its best fit."""
    return tuple(compress(names, errors > 3 * sizes))


def span_if_location(index: int, value: float, form: CurveForm) -> float:
    """Where probing could not tell, one that lies amid an x with a far origin is a place in it."""
    trials = form.trials
    if trials.roles.get(index) == LOCATION:
        return float(trials.spans[0])
    for x, span in zip(trials.x, trials.spans, strict=False):
        if index not in form.linear and abs(value - x.mean()) < span < abs(value) / 10:
            return float(span)
    return 0.0


def linear_origins(slopes: Floats, linear: np.ndarray, centre: float, scale: float) -> Floats:
    """The values of the linear parameters that give the constant `centre`, if any do."""
    origins = np.zeros(slopes.shape[1])
    sizes = np.abs(slopes[:, linear]).max(axis=0) + 1e-300
    columns = slopes[:, linear] / sizes
    if len(linear):
        shares = np.linalg.lstsq(columns, np.ones(len(slopes)), rcond=1e-7)[0]
        if np.abs(columns @ shares - 1).max() < 1e-6:
            origins[linear] = np.where(np.abs(shares) > 1e-4, shares, 0.0) / sizes * centre / scale
    return origins


def _smooth_at_zero(projection: Projection, fit: Floats) -> np.ndarray:
    """False for a width, a time constant and the like, whose natural scale is logarithmic."""
    size = len(fit)
    near_zero = np.array([-1e-4, 0, 1e-4])[:, None, None] * np.where(fit == 0, 1.0, fit)
    fits = np.where(np.eye(size, dtype=bool), near_zero, fit).reshape(-1, size)
    curves = projection.curve(fits.T, projection.x).reshape(3, size, -1)
    bend = np.abs(np.diff(curves, 2, axis=0)[0]).max(axis=1)
    return np.asarray(bend < 0.1 * np.abs(curves[2] - curves[0]).max(axis=1))
