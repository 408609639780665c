"""Where a prior or a bound, and not the data, has made a number."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from inlier.models.curves import CurveMean
from inlier.models.linear import PRIOR_SCALE
from inlier.models.priors import Student2
from inlier.results.result import Result
from inlier.results.summary import INTERVAL, ONE_SIGMA, quantiles

_SIDES = {(True, True): "on either side", (True, False): "from below", (False, True): "from above"}


def concerns_of_priors(result: Result) -> Iterator[str]:
    for name, sides in unbounded(result).items():
        yield (
            f"The data do not bound '{name}' {sides}: that end of its interval, and its mean and "
            "sd, come from the prior. Quote a limit, or give it a prior of your own."
        )
    if result.spec.user_priors or result.spec.bounds:
        yield from _overruled(result)


def unbounded(result: Result) -> dict[str, str]:
    """The relation's parameters that reach far into their default prior, and in which direction."""
    mean = result.posterior.mean
    ends = _open_ends_of_curve(result, mean) if isinstance(mean, CurveMean) else _open_ends(result)
    return {name: _SIDES[below, above] for name, below, above in ends if below or above}


def _open_ends_of_curve(result: Result, mean: CurveMean) -> Iterator[tuple[str, bool, bool]]:
    ends = quantiles(result.relation_draws(solution=0), INTERVAL).T.tolist()
    for parameter, (lower, upper) in zip(result.posterior.relation, ends, strict=True):
        if isinstance(prior := parameter.prior, Student2):
            below, above = lower < prior.centre - prior.scale, upper > prior.centre + prior.scale
            wide = upper - lower > 0.2 * prior.scale
            if parameter.name in mean.undetermined and wide and not (below or above):
                below, above = (math.isinf(end) for end in prior.support)
            yield parameter.name, below, above


def _open_ends(result: Result) -> Iterator[tuple[str, bool, bool]]:
    """Of a linear relation, which only limits or errors in x can leave open."""
    observations, mean = result.observations, result.posterior.mean
    if not (observations.x_errors or observations.response.side.any()) or result.spec.user_priors:
        return
    size = len(mean.names)
    steps = mean.to_data(np.eye(size)) - mean.to_data(np.zeros((size, 1)))
    scales = PRIOR_SCALE * result.spec.prior_scale * np.abs(steps).max(axis=1)
    levels = quantiles(result.relation_draws(solution=0), (0.5, *INTERVAL)).T
    for name, scale, (middle, lower, upper) in zip(mean.names, scales, levels, strict=True):
        if upper - lower > scale:
            down, up = middle - lower, upper - middle
            yield name, bool(2 * down > up), bool(2 * up > down)


def _overruled(result: Result) -> Iterator[str]:
    posterior, mean = result.posterior, result.posterior.mean
    levels = quantiles(result.relation_draws(solution=0), (0.5, *ONE_SIGMA)).T.tolist()
    described = dict(zip(mean.names, levels, strict=True))
    # The search ignores a linear relation's priors, so it shows what the data alone would say.
    rough = posterior.survey.fits[0]
    alone = mean.to_data(mean.values_of_fits(rough.fit[:, None] + np.c_[0 * rough.fit, rough.root]))
    errors = np.linalg.norm(alone[:, 1:] - alone[:, :1], axis=1)
    comparable = not (
        result.spec.start or posterior.population or result.observations.response.side.any()
    )
    for parameter in (each for each in posterior.relation if each.name in described):
        name, (middle, low, high) = parameter.name, described[parameter.name]
        position, ends = (
            mean.names.index(name),
            map(parameter.unit.to_data, parameter.prior.support),
        )
        bound = min(ends, key=lambda end: abs(end - middle))
        # The ratio is 0.55 for a peak that sits on the bound, and 0.42 for one far beyond it.
        if abs(middle - bound) < 0.47 * (high - low) and name not in unbounded(result):
            yield f"'{name}' presses on its bound of {bound:g}: the data would take it further."
        elif comparable and abs(middle - alone[position, 0]) > 6 * errors[position]:
            yield (
                f"The prior of '{name}' conflicts with the data, which alone would put it near "
                f"{alone[position, 0]:.3g}."
            )
