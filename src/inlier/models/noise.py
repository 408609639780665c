"""The parameters beside the relation's: the scatter, and those of the family."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from inlier.data.names import unknown
from inlier.errors import InputError
from inlier.models.families.base import Context
from inlier.models.parameters import Parameter
from inlier.models.priors import HalfCauchy, HalfNormal, Unit
from inlier.models.row_kinds import Kind
from inlier.models.scaling import grid_step
from inlier.models.scatter import LEAST_RATIO

if TYPE_CHECKING:
    from inlier.models.posterior import Posterior


def noise_parameters(posterior: Posterior) -> list[Parameter]:
    """With the user's priors in place of ours."""
    spec, observations, survey = posterior.spec, posterior.observations, posterior.survey
    y = posterior.y_unit.from_data(observations.response.y[survey.rows])
    gap = posterior.cloud.gap(observations.x) if (posterior.kinds == Kind.FAR).any() else None
    missed = y[~survey.fits[0].inliers]
    context = Context(
        spec.gelman, spec.prior_scale, posterior.rows, posterior.y_unit, gap, y, missed
    )
    parameters = _scatter_parameters(posterior) + posterior.family.parameters(context)

    ours = {posterior.public_name(each.name): each for each in parameters}
    for name, distribution in spec.user_priors.items():
        if name in ours:
            low, high = (ours[name].unit.to_data(end) for end in ours[name].prior.support)
            high = 1.0 if ours[name].name == "outlier_fraction" else high
            ours[name] = ours[name].with_prior(distribution, (low, high))
        elif name not in posterior.mean.names:
            raise InputError(unknown("parameter", name, [*posterior.mean.names, *ours]))
    return list(ours.values())


def _scatter_parameters(posterior: Posterior) -> list[Parameter]:
    spec, survey, unit = posterior.spec, posterior.survey, Unit(0.0, posterior.y_unit.scale)
    if not spec.scatter:
        return []
    error = math.sqrt(posterior.typical_variance)
    hidden, floor, rough = error * posterior.rows**-0.25 / 2, survey.scatter_floor, survey.fits[0]
    prior = (HalfNormal if spec.gelman else HalfCauchy)(spec.prior_scale, floor)
    parameters = [Parameter("scatter", prior, unit, knee=hidden)]
    if posterior.uneven:
        step = grid_step(posterior.observations.response.y[survey.rows]) / unit.scale
        floor = max(LEAST_RATIO * rough.scatter, step / math.sqrt(12)) if floor else 0.0
        near = HalfCauchy(spec.prior_scale * math.hypot(rough.scatter, error), floor)
        parameters += [
            Parameter(name, near, unit, knee=hidden) for name in posterior.uneven.names[1:]
        ]
    return parameters
