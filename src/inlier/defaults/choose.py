"""From a specification and its observations to the models that are worth weighing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.defaults.initial_fits import SearchSetting, initial_fits
from inlier.defaults.noise.candidate import Candidate, OpenQuestions
from inlier.defaults.noise.heaps import find_heaps, heaped_rows
from inlier.defaults.noise.kind import Base
from inlier.defaults.noise.weighing import candidates
from inlier.defaults.orthogonal import check_orthogonal, orthogonal_candidate
from inlier.defaults.reweighting import (
    LinkedSearch,
    link_scaling,
    with_natural_scaling,
    working_response,
)
from inlier.defaults.rough_levels import rough_levels
from inlier.errors import InputError
from inlier.model.choices import Choices
from inlier.model.constants import INSEPARABLE_FLOOR
from inlier.model.contamination import contamination_for
from inlier.model.dependence import dependence_for
from inlier.model.distributions import Distribution, distribution_for, link_for
from inlier.model.initial_fits import InitialFits
from inlier.model.leverage import EVERYWHERE, find_ellipsoid, predictor_columns
from inlier.model.predictors import predictors_for
from inlier.model.relations import coefficient_count, relation_for
from inlier.model.scaling import response_scaling
from inlier.model.scatter import EvenScatter, NoScatter, Scatter, scatter_for
from inlier.text import counted

_REFINEMENTS = 2  # of a scatter whose profile depends on the fit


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

    robust = distribution.heavy_tails or contamination.has_outliers
    robust_scaling, response = (
        robust and not spec.gelman,
        working_response(observations.response, distribution, link),
    )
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
    if (
        observations.is_curve
        and questions.shape
        and (kept := heaped_rows(observations)) is not None
    ):
        # A robust search would take the largest heap for the curve. Like limits, the rest stay out.
        only_kept = replace(response, side=np.where(kept, response.side, 1.0))
        relation = relation.located(observations, only_kept, sd, robust=False)
    else:
        relation = relation.located(observations, response, sd, robust=robust)
    if relation.hidden_levels:
        dependence = relation.dependence(spec) or dependence
        response = relation.with_full_noise(observations, response)
        questions = questions._replace(correlation=False)
    contamination = contamination.on_rows(observations, relation, ellipsoid, np.empty((0, 2)))
    sparse = contamination.sparse_rows(observations)
    setting = SearchSetting(spec, observations, response, relation, far, sparse, robust, None)
    heaps = None
    if questions.shape:
        heaps = find_heaps(observations, lambda: initial_fits(setting, scatter, fits_scatter=True))
    if heaps:
        contamination = contamination.on_rows(observations, relation, ellipsoid, heaps.trusted)
        setting = replace(setting, sparse=contamination.sparse_rows(observations), heaps=heaps)
    predictors = predictors_for(spec, observations)

    def with_law(base: Candidate, law: Distribution, initial: InitialFits) -> Candidate:
        parts = replace(
            base.choices,
            distribution=law.suited_to(initial),
            scatter=base.choices.scatter.suited_to(initial)
            if questions.spread
            else base.choices.scatter,
            contamination=contamination.suited_to(initial),
        )
        return replace(base, choices=parts, initial=initial)

    def search(scatter: Scatter) -> tuple[InitialFits, InitialFits]:
        """With lengths on the relation's scale, and on that of the noise."""
        if not link.is_plain:
            return LinkedSearch(setting, distribution, link).run(scatter, fits_scatter=fits_scatter)
        initial = initial_fits(setting, scatter, fits_scatter=fits_scatter)
        return initial, initial

    def with_scatter(scatter: Scatter) -> Candidate:
        of_relation, initial = search(scatter)
        for _ in range(_REFINEMENTS):
            if (refined := scatter.refined(initial)) is None:
                break
            scatter, (of_relation, initial) = refined, search(refined)
        if _has_no_repeats(observations) and fits_scatter and not initial.sd.any():
            floor = max(INSEPARABLE_FLOOR * initial.best.scatter, initial.scatter_floor)
            initial = replace(initial, scatter_floor=floor, floor_cause="single rows")
        choices = Choices(
            relation.suited_to(of_relation),
            distribution.suited_to(initial),
            scatter.suited_to(initial) if distribution.takes_scatter else NoScatter(),
            contamination.suited_to(initial),
            predictors,
            dependence.suited_to(initial),
            link=link,
        )
        return Candidate(
            choices, initial, questions, (heaps.label,) if heaps else (), levels=levels
        )

    levels = None
    if dependence.populations:  # from here on, the search sees the rows without their effects
        good = heaps.on_scale if heaps else None
        levels, y = rough_levels(dependence, relation, search(scatter)[0], good, robust=robust)
        dependence = dependence.with_rough_levels(levels, spec, scaling.scale)
        response = replace(response, y=scaling.to_data(y))
        setting = replace(setting, response=response, floors=levels.floors)
    plain = with_scatter(scatter)
    # Once, so that every kind of noise has the same model of x.
    predictors = predictors.with_fit(plain.initial, relation)
    plain = replace(plain, choices=replace(plain.choices, predictors=predictors))
    if heaps and heaps.hold_all:
        return [plain]
    with np.errstate(all="ignore"):
        return candidates(Base(plain, with_scatter, with_law))


def _has_no_repeats(observations: Observations) -> bool:
    """Whether some pooled group gives each row an intercept of its own."""
    groups = observations.groupings
    return any(
        len(each.cells) == len(observations) and "Intercept" in each.terms for each in groups
    )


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
