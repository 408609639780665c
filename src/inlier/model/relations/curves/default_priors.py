"""A curve's default priors, which the data scale, and whether they have made an interval's end."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from inlier.arrays import Floats
from inlier.model.constants import CURVE_PRIOR_ERRORS, CURVE_PRIOR_SIZES
from inlier.model.initial_fits import InitialFits
from inlier.model.parameters import UNBOUNDED, Parameter
from inlier.model.priors import LogNormal, Student2, Uniform
from inlier.model.relations.curves import constants
from inlier.model.relations.curves.fitter import CurveFitter
from inlier.model.relations.curves.form import CurveForm
from inlier.model.relations.curves.least_squares import standard_errors
from inlier.model.relations.curves.location import Location
from inlier.model.relations.curves.trials import LENGTH, LOCATION
from inlier.model.robust import INTERVAL, quantiles


def suited_parameters(
    parameters: Sequence[Parameter], location: Location, fitter: CurveFitter, initial: InitialFits
) -> tuple[tuple[Parameter, ...], tuple[str, ...]]:
    """Under priors about the best fit, wide beside each one's size and its standard error.

    Also the names of those that the curve does not feel there.
    """
    fit, form, factor = initial.best.fit, location.form, initial.spec.prior_scale
    slopes, roles = fitter.slopes(fit), form.trials.roles
    errors = standard_errors(slopes, initial.precisions) * initial.shrinkage
    origins = _origins(slopes, form.linear, initial.scaling.centre, initial.scaling.scale)
    height = max(float(np.ptp(fitter.relation_at(fit, fitter.projection.x.T))), 0.5)
    reaches = height / np.abs(slopes).max(axis=0)
    smooth, angles = _smooth_at_zero(fitter, fit), {each.index for each in form.angles}
    smooth[form.linear] = True
    suited, unfelt = [], []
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
        if span := _span_if_location(j, value, form):
            origin, size = value, span / 2
            knee = size
        scale = np.clip(CURVE_PRIOR_ERRORS * errors[j], *np.multiply(CURVE_PRIOR_SIZES, size))
        prior = Student2(value, factor * float(scale), low, high)
        each = replace(each, prior=prior, anchor=origin, log_beyond=knee)
        if j in angles:
            each = replace(each, prior=Uniform(low, high), domain=UNBOUNDED)
        elif roles.get(j) == LENGTH and value > 0 and not smooth[j]:
            sd = min(factor * constants.LENGTH_LOG_SD, 50.0)
            each = replace(each, prior=LogNormal(value, sd, low=max(low, 0.0), high=high))
        low, high = each.prior.support
        if math.isinf(low) != math.isinf(high):
            gap = abs(value - (high if math.isinf(low) else low))
            each = replace(each, log_beyond=max(gap, min(float(errors[j]), size)) or size)
        suited.append(each)
        unfelt += [each.name] * bool(errors[j] > 3 * size)
    return tuple(suited), tuple(unfelt)


def _span_if_location(index: int, value: float, form: CurveForm) -> float:
    """Where probing could not tell, one that lies amid an x with a far origin is a place in it."""
    trials = form.trials
    if trials.roles.get(index) == LOCATION:
        return float(trials.spans[0])
    for x, span in zip(trials.x, trials.spans, strict=False):
        if index not in form.linear and abs(value - x.mean()) < span < abs(value) / 10:
            return float(span)
    return 0.0


def _origins(slopes: Floats, linear: np.ndarray, centre: float, scale: float) -> Floats:
    """The values of the linear parameters that give the constant `centre`, if any do."""
    origins = np.zeros(slopes.shape[1])
    sizes = np.abs(slopes[:, linear]).max(axis=0) + 1e-300
    columns = slopes[:, linear] / sizes
    if len(linear):
        shares = np.linalg.lstsq(columns, np.ones(len(slopes)), rcond=1e-7)[0]
        if np.abs(columns @ shares - 1).max() < 1e-6:
            origins[linear] = np.where(np.abs(shares) > 1e-4, shares, 0.0) / sizes * centre / scale
    return origins


def _smooth_at_zero(fitter: CurveFitter, fit: Floats) -> np.ndarray:
    """False for a width, a time constant and the like, whose natural scale is logarithmic."""
    size, projection = len(fit), fitter.projection
    near_zero = np.array([-1e-4, 0, 1e-4])[:, None, None] * np.where(fit == 0, 1.0, fit)
    fits = np.where(np.eye(size, dtype=bool), near_zero, fit).reshape(-1, size)
    curves = projection.curve(fits.T, projection.x).reshape(3, size, -1)
    bend = np.abs(np.diff(curves, 2, axis=0)[0]).max(axis=1)
    return np.asarray(bend < 0.1 * np.abs(curves[2] - curves[0]).max(axis=1))


def open_ends(
    parameters: Sequence[Parameter], unfelt: Sequence[str], values: Floats
) -> Iterator[tuple[str, bool, bool]]:
    """An end is open if it lies far into the prior, and a wider prior would move it further."""
    scaled = [_standardised(each, drawn) for each, drawn in zip(parameters, values, strict=True)]
    widening = sum((gain for _, gain in filter(None, scaled)), np.zeros(values.shape[1]))
    weights = np.exp(np.fmin(widening, math.log(len(widening) / 40)))
    for parameter, own in zip(parameters, scaled, strict=True):
        if own is None:
            continue
        middle, lower, upper = quantiles(own[0][None], (0.5, *INTERVAL))[:, 0]
        below, above = bool(lower < -1), bool(upper > 1)
        if below or above:
            ends = np.quantile(own[0], INTERVAL, weights=weights, method="inverted_cdf")
            growth = (ends - middle) / (np.array([lower, upper]) - middle)
            below &= bool(growth[0] > constants.OPEN_END_GROWTH or lower < -3)
            above &= bool(growth[1] > constants.OPEN_END_GROWTH or upper > 3)
        elif parameter.name in unfelt and upper - lower > 1:
            below, above = (math.isinf(end) for end in parameter.prior.support)
        yield parameter.name, below, above


def vague(parameters: Sequence[Parameter], values: Floats) -> list[str]:
    scaled = {
        each.name: _standardised(each, row) for each, row in zip(parameters, values, strict=True)
    }
    return [
        name for name, own in scaled.items() if own and np.ptp(np.quantile(own[0], INTERVAL)) > 1
    ]


def _standardised(parameter: Parameter, values: Floats) -> tuple[Floats, Floats] | None:
    """Draws in units of a default prior's scale, and their log weights under a wider one."""
    prior, wider = parameter.prior, constants.WIDER_PRIORS
    if isinstance(prior, Student2):
        z = (values - prior.centre) / prior.scale
        return z, 1.5 * (np.log1p(z**2 / 2) - np.log1p((z / wider) ** 2 / 2))
    if isinstance(prior, LogNormal):
        z = np.log(values / prior.median) / prior.sd
        return z, (z**2 - (z / wider) ** 2) / 2
    return None
