"""From a specification and its observations to the models that are worth weighing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.defaults.initial_fits import SearchSetting
from inlier.defaults.noise.candidate import Candidate, OpenQuestions
from inlier.defaults.noise.heaps import find_heaps, heaped_rows
from inlier.defaults.noise.kind import Base
from inlier.defaults.noise.weighing import candidates
from inlier.defaults.orthogonal import check_orthogonal, orthogonal_candidate
from inlier.defaults.outline import Outline
from inlier.defaults.reweighting import (
    link_scaling,
    with_natural_scaling,
    working_response,
)
from inlier.errors import InputError
from inlier.model.choices import Choices
from inlier.model.contamination import Contamination, contamination_for
from inlier.model.dependence import Dependence, dependence_for
from inlier.model.distributions import Distribution, distribution_for, link_for
from inlier.model.leverage import EVERYWHERE, find_ellipsoid, predictor_columns
from inlier.model.links import Link
from inlier.model.predictors import predictors_for
from inlier.model.relations import coefficient_count, relation_for
from inlier.model.scaling import response_scaling
from inlier.model.scatter import EvenScatter, NoScatter, Scatter, scatter_for
from inlier.text import counted


def choose(spec: Spec, observations: Observations) -> list[Candidate]:
    """The model that was asked for, and then any rivals that the default adds."""
    if spec.decision_levels:
        observations.require_two_methods()
    if spec.orthogonal:
        check_orthogonal(spec, observations)
    dependence = dependence_for(spec, observations)
    if observations.response.window and dependence.populations and observations.x_errors:
        raise InputError("Truncation can go with pooled terms or with xerr, but not with both.")
    distribution = distribution_for(spec, observations)
    link = link_for(spec, observations, distribution)
    distribution.check(observations)
    contamination = contamination_for(spec, two_valued=distribution.two_valued)
    scatter: Scatter = NoScatter() if distribution.discrete else EvenScatter()
    if distribution.takes_scatter and (spec.scatter or not distribution.discrete):
        scatter = scatter_for(spec, observations)
    fits_scatter = bool(spec.scatter) if distribution.takes_scatter else not distribution.discrete
    size = coefficient_count(spec, observations)
    _require_enough_rows(observations, size, fits_scatter)
    if spec.orthogonal:
        return [orthogonal_candidate(spec, observations, distribution, scatter, contamination)]
    parts = distribution, scatter, contamination, dependence, link
    outline = _outline(spec, observations, *parts, fits_scatter=fits_scatter)
    heaps = None
    if (unheaped := outline).questions.shape:
        heaps = find_heaps(observations, lambda: unheaped.searched[1])
    if heaps:
        outline = outline.with_heaps(heaps)
    if outline.parts.dependence.populations:
        outline = outline.with_rough_levels()
    plain = Base(outline.plain, outline)
    if heaps and heaps.hold_all:
        return [plain.candidate]
    with np.errstate(all="ignore"):
        return candidates(plain)


def _outline(
    spec: Spec,
    observations: Observations,
    distribution: Distribution,
    scatter: Scatter,
    contamination: Contamination,
    dependence: Dependence,
    link: Link,
    *,
    fits_scatter: bool,
) -> Outline:
    """Scales the data, finds the rows of high leverage, and locates the relation."""
    robust = distribution.heavy_tails or contamination.has_outliers
    robust_scaling = robust and not spec.gelman
    response = working_response(observations.response, distribution, link)
    centred = observations.design.intercept or observations.is_curve
    sd = response.sd * scatter.trusts_error_bars
    if link.is_plain:
        scaling = response_scaling(response, sd, centred=centred, robust=robust_scaling)
    else:
        scaling = link_scaling(response, distribution, link.name, centred=centred, robust=robust)
        link = with_natural_scaling(
            link, observations.response, distribution, scaling, robust=robust
        )
    ellipsoid = EVERYWHERE
    if (robust_scaling or contamination.uses_leverage) and not observations.is_curve:
        columns = [uses[0] for uses in predictor_columns(observations.design)]
        ellipsoid = find_ellipsoid(observations.x, np.array(columns, dtype=np.int64))
    far = ellipsoid.is_far(observations.x)
    relation = relation_for(spec, observations, scaling, far, robust=robust_scaling)
    questions = OpenQuestions.of(spec, observations, relation.names)
    kept = heaped_rows(observations) if observations.is_curve and questions.shape else None
    if kept is None:
        relation = relation.located(observations, response, sd, robust=robust)
    else:
        # A robust search would take the largest heap for the curve. Like limits, the rest stay out.
        only_kept = replace(response, side=np.where(kept, response.side, 1.0))
        relation = relation.located(observations, only_kept, sd, robust=False)
    if relation.hidden_levels:
        dependence = relation.dependence(spec) or dependence
        response = relation.with_full_noise(observations, response)
        questions = questions._replace(correlation=False)
    contamination = contamination.on_rows(observations, relation, ellipsoid, np.empty((0, 2)))
    sparse = contamination.sparse_rows(observations)
    setting = SearchSetting(spec, observations, response, relation, far, sparse, robust, None)
    predictors = predictors_for(spec, observations)
    parts = Choices(relation, distribution, scatter, contamination, predictors, dependence, link)
    return Outline(parts, setting, ellipsoid, questions, fits_scatter)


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
