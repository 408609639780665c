"""The parts of a model before they are suited to a search of the data, and that search."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inlier.arrays import Mask
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.defaults.initial_fits import SearchSetting, initial_fits
from inlier.defaults.noise.candidate import Candidate, OpenQuestions
from inlier.defaults.noise.heaps import Heaps, heaped_rows
from inlier.defaults.reweighting import (
    LinkedSearch,
    link_scaling,
    with_natural_scaling,
    working_response,
)
from inlier.defaults.rough_levels import rough_levels
from inlier.model.choices import Choices
from inlier.model.constants import INSEPARABLE_FLOOR
from inlier.model.contamination import Contamination
from inlier.model.dependence import Dependence
from inlier.model.dependence.base import RoughLevels
from inlier.model.distributions import Distribution
from inlier.model.initial_fits import InitialFits
from inlier.model.leverage import EVERYWHERE, LeverageEllipsoid, find_ellipsoid, predictor_columns
from inlier.model.links import Link
from inlier.model.predictors import predictors_for
from inlier.model.relations import relation_for
from inlier.model.scaling import response_scaling
from inlier.model.scatter import NoScatter, Scatter

_REFINEMENTS = 2  # of a scatter whose profile depends on the fit

Searched = tuple[InitialFits, InitialFits]  # with lengths on the relation's scale, and the noise's


class Stated(NamedTuple):
    """The parts that follow from the options alone."""

    spec: Spec
    observations: Observations
    distribution: Distribution
    scatter: Scatter
    contamination: Contamination
    dependence: Dependence
    link: Link

    @property
    def robust(self) -> bool:
        return self.distribution.heavy_tails or self.contamination.has_outliers

    @property
    def robust_scaling(self) -> bool:
        return self.robust and not self.spec.gelman

    def ellipsoid(self) -> LeverageEllipsoid:
        observations = self.observations
        if observations.is_curve or not (self.robust_scaling or self.contamination.uses_leverage):
            return EVERYWHERE
        columns = [uses[0] for uses in predictor_columns(observations.design)]
        return find_ellipsoid(observations.x, np.array(columns, dtype=np.int64))


@dataclass(frozen=True)
class Outline:
    """What all the candidates for one table share."""

    stated: Stated
    parts: Choices
    setting: SearchSetting
    ellipsoid: LeverageEllipsoid
    questions: OpenQuestions
    fits_scatter: bool
    levels: RoughLevels | None = None

    @staticmethod
    def of(stated: Stated, *, fits_scatter: bool, good: Mask | None = None) -> Outline:
        """Scales the data, finds the rows of high leverage, and locates the relation.

        Robust estimates would take a large heap for all of the data, so rows that are known to be
        `good` have plain ones.
        """
        spec, observations, law, scatter, outliers, dependence, link = stated
        robust, response = stated.robust, working_response(observations.response, law, link)
        centred = observations.design.intercept or observations.is_curve
        sd = response.sd * scatter.trusts_error_bars
        if not link.is_plain:
            scaling = link_scaling(response, law, link.name, centred=centred, robust=robust)
            link = with_natural_scaling(link, observations.response, law, scaling, robust=robust)
        elif good is None:
            scaling = response_scaling(response, sd, centred=centred, robust=stated.robust_scaling)
        else:
            known = replace(response, y=response.y[good])
            scaling = response_scaling(known, sd[good], centred=centred, robust=False)
        ellipsoid = stated.ellipsoid()
        far = ellipsoid.is_far(observations.x)
        relation = relation_for(spec, observations, scaling, far, robust=stated.robust_scaling)
        questions = OpenQuestions.of(spec, observations, relation.names)
        if good is None and observations.is_curve and questions.shape:
            good = heaped_rows(observations)
        if good is None:
            relation = relation.located(observations, response, sd, robust=robust)
        else:  # like limits, the other rows stay out of the search
            only_good = replace(response, side=np.where(good, response.side, 1.0))
            relation = relation.located(observations, only_good, sd, robust=False)
        if relation.hidden_levels:
            dependence = relation.dependence(spec) or dependence
            response = relation.with_full_noise(observations, response)
            questions = questions._replace(correlation=False)
        outliers = outliers.on_rows(observations, relation, ellipsoid, np.empty((0, 2)))
        sparse = outliers.sparse_rows(observations)
        setting = SearchSetting(spec, observations, response, relation, far, sparse, robust, None)
        predictors = predictors_for(spec, observations)
        parts = Choices(relation, law, scatter, outliers, predictors, dependence, link)
        return Outline(stated, parts, setting, ellipsoid, questions, fits_scatter)

    @cached_property
    def searched(self) -> Searched:
        """With the scatter that was asked for."""
        return self._search(self.parts.scatter)

    def with_heaps(self, heaps: Heaps) -> Outline:
        found = self
        if not len(heaps.values):  # a pile, whose robust spread is small and not simply zero
            found = Outline.of(self.stated, fits_scatter=self.fits_scatter, good=heaps.on_scale)
        observations, parts = found.setting.observations, found.parts
        outliers = parts.contamination.on_rows(
            observations, parts.relation, found.ellipsoid, heaps.trusted
        )
        setting = replace(found.setting, sparse=outliers.sparse_rows(observations), heaps=heaps)
        return replace(found, parts=replace(parts, contamination=outliers), setting=setting)

    def with_rough_levels(self) -> Outline:
        """Its searches see the rows without their pooled effects."""
        setting, parts, scaling = self.setting, self.parts, self.parts.relation.scaling
        good = setting.heaps.on_scale if setting.heaps else None
        levels, y = rough_levels(
            parts.dependence, parts.relation, self.searched[0], good, robust=setting.robust
        )
        dependence = parts.dependence.with_rough_levels(levels, setting.spec, scaling.scale)
        response = replace(setting.response, y=scaling.to_data(y))
        return replace(
            self,
            parts=replace(parts, dependence=dependence),
            setting=replace(setting, response=response, floors=levels.floors),
            levels=levels,
        )

    @cached_property
    def plain(self) -> Candidate:
        """The model that was asked for."""
        found = self._candidate(self.parts.scatter, self.searched)
        predictors = self.parts.predictors.with_fit(found.initial, self.parts.relation)
        return replace(found, choices=replace(found.choices, predictors=predictors))

    def with_scatter(self, scatter: Scatter) -> Candidate:
        """Every kind of noise has the same model of x."""
        found = self._candidate(scatter, self._search(scatter))
        predictors = self.plain.choices.predictors
        return replace(found, choices=replace(found.choices, predictors=predictors))

    def with_law(self, base: Candidate, law: Distribution, initial: InitialFits) -> Candidate:
        scatter = base.choices.scatter
        choices = replace(
            base.choices,
            distribution=law.suited_to(initial),
            scatter=scatter.suited_to(initial) if self.questions.spread else scatter,
            contamination=self.parts.contamination.suited_to(initial),
        )
        return replace(base, choices=choices, initial=initial)

    def _search(self, scatter: Scatter) -> Searched:
        if not self.parts.link.is_plain:
            search = LinkedSearch(self.setting, self.parts.distribution, self.parts.link)
            return search.run(scatter, fits_scatter=self.fits_scatter)
        initial = initial_fits(self.setting, scatter, fits_scatter=self.fits_scatter)
        return initial, initial

    def _candidate(self, scatter: Scatter, searched: Searched) -> Candidate:
        parts, heaps, (of_relation, initial) = self.parts, self.setting.heaps, searched
        for _ in range(_REFINEMENTS):
            if (refined := scatter.refined(initial)) is None:
                break
            scatter, (of_relation, initial) = refined, self._search(refined)
        if self._has_no_repeats() and self.fits_scatter and not initial.sd.any():
            floor = max(INSEPARABLE_FLOOR * initial.best.scatter, initial.scatter_floor)
            initial = replace(initial, scatter_floor=floor, floor_cause="single rows")
        choices = replace(
            parts,
            relation=parts.relation.suited_to(of_relation),
            distribution=parts.distribution.suited_to(initial),
            scatter=scatter.suited_to(initial) if parts.distribution.takes_scatter else NoScatter(),
            contamination=parts.contamination.suited_to(initial),
            dependence=parts.dependence.suited_to(initial),
        )
        kinds = (heaps.label,) if heaps else ()
        return Candidate(choices, initial, self.questions, kinds, levels=self.levels)

    def _has_no_repeats(self) -> bool:
        """Whether some pooled group gives each row an intercept of its own."""
        observations = self.setting.observations
        return any(
            len(each.cells) == len(observations) and "Intercept" in each.terms
            for each in observations.groupings
        )
