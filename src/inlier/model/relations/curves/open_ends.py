"""Whether a curve's default priors, and not the data, have set the end of an interval."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from inlier.arrays import Floats
from inlier.model.parameters import Parameter
from inlier.model.priors import LogNormal, Student2
from inlier.model.relations.curves import constants
from inlier.model.robust import INTERVAL, quantiles


def open_ends(
    parameters: Sequence[Parameter], unfelt: Collection[str], values: Floats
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
