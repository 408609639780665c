"""The parts of a model before they are suited to a search of the data, and that search."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from inlier.defaults.initial_fits import SearchSetting, initial_fits
from inlier.defaults.noise.candidate import Candidate, OpenQuestions
from inlier.defaults.noise.heaps import Heaps
from inlier.defaults.reweighting import LinkedSearch
from inlier.defaults.rough_levels import rough_levels
from inlier.model.choices import Choices
from inlier.model.constants import INSEPARABLE_FLOOR
from inlier.model.dependence.base import RoughLevels
from inlier.model.distributions import Distribution
from inlier.model.initial_fits import InitialFits
from inlier.model.leverage import LeverageEllipsoid
from inlier.model.scatter import NoScatter, Scatter

_REFINEMENTS = 2  # of a scatter whose profile depends on the fit

Searched = tuple[InitialFits, InitialFits]  # with lengths on the relation's scale, and the noise's


@dataclass(frozen=True)
class Outline:
    """What all the candidates for one table share."""

    parts: Choices
    setting: SearchSetting
    ellipsoid: LeverageEllipsoid
    questions: OpenQuestions
    fits_scatter: bool
    levels: RoughLevels | None = None

    @cached_property
    def searched(self) -> Searched:
        """With the scatter that was asked for."""
        return self._search(self.parts.scatter)

    def with_heaps(self, heaps: Heaps) -> Outline:
        observations, parts = self.setting.observations, self.parts
        outliers = parts.contamination.on_rows(
            observations, parts.relation, self.ellipsoid, heaps.trusted
        )
        setting = replace(self.setting, sparse=outliers.sparse_rows(observations), heaps=heaps)
        return replace(self, parts=replace(parts, contamination=outliers), setting=setting)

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
