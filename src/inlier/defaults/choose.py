"""From a specification and its observations to the models that are worth weighing."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.defaults.initial_fits import SearchSetting, initial_fits
from inlier.defaults.uneven_scatter import noise_trends, uneven_form
from inlier.errors import InputError
from inlier.model.choices import Choices
from inlier.model.contamination import contamination_for
from inlier.model.distributions import distribution_for
from inlier.model.initial_fits import InitialFits
from inlier.model.leverage import EVERYWHERE, find_ellipsoid, predictor_columns
from inlier.model.predictors import predictors_for
from inlier.model.relations import coefficient_count, relation_for
from inlier.model.scaling import response_scaling
from inlier.model.scatter import EvenScatter, NoScatter, Scatter, scatter_for
from inlier.options import OPTIONS
from inlier.text import counted, unused_name

_REFINEMENTS = 2  # of a scatter whose profile depends on the fit


@dataclass(frozen=True)
class Candidate:
    choices: Choices
    initial: InitialFits  # hints for the sampler and the checks; never saved
    handicap: float = 0.0  # the log evidence by which it must beat the first candidate
    noise_is_even: bool = False  # whether a test of that has found no trend


def choose(spec: Spec, observations: Observations) -> list[Candidate]:
    """The model that was asked for, and then any rivals that the default adds."""
    distribution, contamination = distribution_for(spec, observations), contamination_for(spec)
    scatter = scatter_for(spec, observations) if distribution.takes_scatter else EvenScatter()
    fits_scatter = bool(spec.scatter) or not distribution.takes_scatter
    size = coefficient_count(spec, observations)
    _require_enough_rows(observations, size, fits_scatter)

    robust = distribution.heavy_tails or contamination.has_outliers
    robust_scaling, response = (
        robust and not spec.gelman,
        distribution.working_response(observations),
    )
    centred = observations.design.intercept or observations.is_curve
    sd = response.sd * scatter.trusts_error_bars
    scaling = response_scaling(response, sd, centred=centred, robust=robust_scaling)
    ellipsoid = EVERYWHERE
    if (robust_scaling or contamination.uses_leverage) and not observations.is_curve:
        columns = [uses[0] for uses in predictor_columns(observations.design)]
        ellipsoid = find_ellipsoid(observations.x, np.array(columns, dtype=np.int64))
    far = ellipsoid.is_far(observations.x)
    relation = relation_for(spec, observations, scaling, far, robust=robust_scaling)
    relation = relation.located(observations, response, sd, robust=robust)
    contamination = contamination.on_rows(observations, relation, ellipsoid)
    sparse = contamination.sparse_rows(observations)
    setting = SearchSetting(spec, observations, response, relation, far, sparse, robust)
    predictors = predictors_for(observations)

    def candidate(scatter: Scatter, handicap: float = 0.0) -> Candidate:
        initial = initial_fits(setting, scatter, fits_scatter=fits_scatter)
        for _ in range(_REFINEMENTS):
            if (refined := scatter.refined(initial)) is None:
                break
            scatter, initial = refined, initial_fits(setting, refined, fits_scatter=fits_scatter)
        choices = Choices(
            relation.suited_to(initial),
            distribution.suited_to(initial),
            scatter.suited_to(initial) if distribution.takes_scatter else NoScatter(),
            contamination.suited_to(initial),
            predictors,
        )
        return Candidate(choices, initial, handicap)

    asked = candidate(scatter)
    if not _may_be_uneven(asked):
        return [asked]
    if not (trends := noise_trends(asked.initial)):
        return [replace(asked, noise_is_even=True)]
    rival = uneven_form(trends, asked.initial, relation)
    return [asked, candidate(*rival)] if rival else [asked]


def _may_be_uneven(asked: Candidate) -> bool:
    """Whether uneven scatter is ours to seek, and the residuals could show it."""
    initial, choices = asked.initial, asked.choices
    spec, observations, floor = initial.spec, initial.observations, initial.scatter_floor
    own_prior = unused_name("scatter", choices.relation.names) in spec.user_priors
    stated = spec.even_scatter or isinstance(spec.scatter, str) or spec.gelman or own_prior
    # These shape the residuals of a rough fit, however even the scatter.
    shaped = observations.x_errors or observations.response.flux
    exact = initial.best.scatter < 2 * floor if initial.rounded else initial.best.is_exact(floor)
    is_default = spec.model == OPTIONS["model"].default and choices.scatter.adds_variance
    return is_default and not (stated or shaped or exact)


def _require_enough_rows(observations: Observations, size: int, scatter: bool) -> None:
    values = int((observations.response.side == 0).sum())
    if not values:
        raise InputError("Every row is a limit. A fit needs some measured values as well.")
    if values < size + scatter:
        limits = " that are not limits" if values < len(observations) else ""
        wanted = counted(size, "coefficient") + " and the scatter" * scatter
        raise InputError(
            f"Too few rows: fitting {wanted} takes at least {size + scatter} rows{limits}, "
            f"and there {'is' if values == 1 else 'are'} {values}."
        )
