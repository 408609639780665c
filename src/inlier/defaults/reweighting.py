"""Rough fits where there is a link, or where the noise follows the mean.

The usual search runs on the response carried to the link's scale. That is crude for small counts,
so each of its fits is then reweighted, as a GLM's is, on the rows that it suits.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inlier.arrays import Floats, Ints, Mask, finite
from inlier.data.measurements import Response
from inlier.defaults.initial_fits import SearchSetting, rows_to_search
from inlier.defaults.search import Search, inverse_root
from inlier.errors import InputError
from inlier.model.constants import LEAST_RELATIVE_SCATTER, MISLABELLED_PRIOR_FACTOR
from inlier.model.distributions import Distribution
from inlier.model.initial_fits import Fitter, InitialFits, RoughFit
from inlier.model.links import LINKS, Link
from inlier.model.relations import Relation
from inlier.model.robust import median, quantiles
from inlier.model.scaling import Scaling, response_scaling
from inlier.model.scatter import Scatter
from inlier.text import quoted

_STEPS, _HALVINGS = 8, 6
_LONGEST_STEP = 3.0  # of a log, logit or probit; the linearisation holds no further
_SETTLED = 0.3  # in χ²
_INLIER_DEVIANCE = 9.0
_INWARD = 0.1  # an observed mean at the end of its range moves so far to the rough one


def rough_means(response: Response, distribution: Distribution, link: Link) -> Floats:
    """Each row's own estimate of its mean, inside the link's range."""
    mean, (low, high) = distribution.rough_mean(response), link.mean_range
    inside = (mean > low) & (mean < high)
    if not (inside.any() or (math.isfinite(high) and np.isin(mean, (low, high)).all())):
        raise InputError(
            f"The {link.name} link keeps the mean between {low:g} and {high:g}, and no value of "
            f"{quoted(response.name)} lies there."
        )
    gaps = np.minimum(mean - low, high - mean)[inside]
    margin = quantiles(gaps[None], [0.1]).item() if len(gaps) else 0.25
    return np.where(inside, mean, mean.clip(low + margin, high - margin))


def working_response(response: Response, distribution: Distribution, link: Link) -> Response:
    """The response on the link's scale, with the error bars that it has without scatter."""
    if link.is_plain:
        return response
    mean, function = rough_means(response, distribution, link), LINKS[link.name]
    fixed = distribution.variance_terms(mean, response.sizes)[0]
    sd = np.sqrt(fixed + response.sd**2) * function.slope(mean)
    return replace(response, y=function.of_mean(mean), lower=sd, upper=sd)


def link_scaling(
    response: Response, distribution: Distribution, name: str, *, centred: bool, robust: bool
) -> Scaling:
    """Of a `working_response`. A log, logit or probit is a pure number, and keeps its unit."""
    if name == "identity":
        return response_scaling(response, response.sd, centred=centred, robust=robust)
    if distribution.two_valued:
        return Scaling(0.0, MISLABELLED_PRIOR_FACTOR if robust else 1.0)
    return Scaling(float(median(response.y)) if centred else 0.0)


def with_natural_scaling(
    link: Link, response: Response, distribution: Distribution, of_link: Scaling, *, robust: bool
) -> Link:
    natural = working_response(response, distribution, Link(link.natural, link.natural))
    scaling = link_scaling(natural, distribution, link.natural, centred=True, robust=robust)
    scaling = scaling if link.natural == "identity" else Scaling(scaling.centre)
    return replace(
        link, scaling=None if (link.name, of_link) == (link.natural, scaling) else scaling
    )


@dataclass(frozen=True)
class LinkedSearch:
    setting: SearchSetting
    distribution: Distribution
    link: Link

    def run(self, scatter: Scatter, *, fits_scatter: bool) -> tuple[InitialFits, InitialFits]:
        """The fits with their lengths on the link's scale, and then on the natural scale."""
        setting, link, observations = self.setting, self.link, self.setting.observations
        relation, response = setting.relation, observations.response
        scaling, rows = link.scaling or relation.scaling, rows_to_search(setting)
        mean = rough_means(response, self.distribution, link)
        profile = scatter.profile(observations, relation)
        weight = scaling.scale**2 * np.ones(len(mean)) * (1.0 if profile is None else profile**2)
        errors = (response.sd * scatter.trusts_error_bars) ** 2
        sample = _Sample(
            self.distribution,
            link,
            relation,
            observations.x[rows],
            response.per_unit[rows],
            mean[rows],
            response.sizes[rows],
            errors[rows],
            weight[rows],
            fits_scatter,
            setting.robust,
        )
        fitter = relation.fitter(
            sample.x, relation.scaling.from_data(setting.response.y[rows]), robust=setting.robust
        )
        with np.errstate(all="ignore"):
            starts, to_link = self._starts(sample, fitter, rows)
            scored = sorted((sample.reweighted(each, fitter) for each in starts), key=_by_score)
            fits, precisions = _distinct(scored, fitter), scored[0][2]

        fixed = self.distribution.variance_terms(mean, response.sizes)[0]
        sd = np.sqrt(fixed + errors) * LINKS[link.natural].slope(mean) / scaling.scale
        natural = InitialFits(
            setting.spec,
            observations,
            scaling,
            scaling.from_data(link.to_natural(mean) if fixed.any() else self._natural(response)),
            sd,
            typical_error=float(median(sd)),
            fitter=fitter,
            rows=rows,
            fits=fits,
            precisions=precisions,
            shrinkage=math.sqrt(len(rows) / len(observations)),
            scatter_floor=LEAST_RELATIVE_SCATTER if fits_scatter and not sd.all() else 0.0,
            in_y_units=link.natural == "identity",
            carried=lambda fitted: scaling.from_data(
                link.to_natural(link.mean(relation.scaling.to_data(fitted)))
            ),
        )
        linked = replace(
            natural,
            scaling=relation.scaling,
            y=relation.scaling.from_data(setting.response.y),
            sd=setting.response.sd / relation.scaling.scale,
            fits=[replace(each, scatter=each.scatter * to_link) for each in fits],
            carried=None,
        )
        return linked, natural

    def _natural(self, response: Response) -> Floats:
        return LINKS[self.link.natural].of_mean(response.y)

    def _starts(self, sample: _Sample, fitter: Fitter, rows: Ints) -> tuple[list[RoughFit], float]:
        """With the natural scale's scatter, and the factor that carries that to the link's."""
        setting = self.setting
        fixed, factor = sample.variance_terms(sample.rough)
        slope = LINKS[self.link.name].slope(sample.rough) / setting.relation.scaling.scale
        factor *= slope**2
        typical = float(median(factor[factor > 0])) if factor.any() else 1.0
        ordinary = ~setting.far[rows]
        # Every line through one of two values fits half of the rows exactly.
        robust = setting.robust and not self.distribution.two_valued
        search = Search(
            fitter,
            fixed * slope**2,
            np.maximum(factor / typical, 1e-12),
            ordinary,
            setting.sparse[rows],
            LEAST_RELATIVE_SCATTER * math.sqrt(typical),
            sample.fits_scatter,
            robust,
        )
        found = [replace(each, scatter=each.scatter / math.sqrt(typical)) for each in search.run()]
        return found, math.sqrt(typical)


Scored = tuple[float, RoughFit, Floats]  # a rough log likelihood, the fit, and its precisions


@dataclass(frozen=True)
class _Sample:
    """The rows that are searched. Means and variances are those of one trial or unit."""

    distribution: Distribution
    link: Link
    relation: Relation
    x: Floats
    observed: Floats
    rough: Floats
    size: Floats
    error_variance: Floats
    scatter_weight: Floats  # from the square of a standardised scatter to a row's dispersion
    fits_scatter: bool
    robust: bool

    def variance_terms(self, mean: Floats) -> tuple[Floats, Floats]:
        fixed, factor = self.distribution.variance_terms(mean, self.size)
        return fixed + self.error_variance, factor * self.scatter_weight

    def reweighted(self, start: RoughFit, fitter: Fitter) -> Scored:
        function, scaling = LINKS[self.link.name], self.relation.scaling
        fit, inliers, square = start.fit, start.inliers, start.scatter**2 * self.fits_scatter
        at_end = self._can_leave_range and np.isin(self.observed, self.link.mean_range)
        target = self.observed + _INWARD * at_end * (self.rough - self.observed)
        relation = self._relation_at(fit, fitter)
        for step in range(_STEPS):
            mean = self._mean(relation)
            fixed, factor = self.variance_terms(mean)
            if step and self.fits_scatter:
                square = self._squared_scatter(mean, fixed, factor, square, inliers, len(fit))
            if step and self.robust:
                inliers = self._deviance(mean, fixed + square * factor, square) < _INLIER_DEVIANCE
            slope = function.slope(mean) / scaling.scale
            precisions = finite(1 / ((fixed + square * factor) * slope**2))
            working = scaling.from_data(function.of_mean(mean)) + (target - mean) * slope
            # A trace of weight holds a category that has lost its rows.
            held = inliers | ~self._is_possible(relation)
            weights = precisions * np.where(held, 1.0, 1e-9) + 1e-12 * precisions.max()
            local = self.relation.fitter(self.x, finite(working), robust=False)
            moved = local.refit(fit[None], weights[None])[0]
            fit, before = self._limited(fit, moved, relation, fitter), relation
            relation = self._relation_at(fit, fitter)
            if step > 1 and ((relation - before) / scaling.scale) ** 2 @ weights < _SETTLED:
                break
        root = inverse_root(fitter.information(fit[None], weights[None])[0])
        rough = RoughFit(fit, root, math.sqrt(square) + LEAST_RELATIVE_SCATTER, inliers)
        score = self._score(relation, square, inliers) - float(fitter.penalty(fit[None])[0])
        return score, rough, precisions * inliers

    @cached_property
    def _can_leave_range(self) -> bool:
        function = LINKS[self.link.name]
        return (function.low, function.high) != self.link.mean_range

    def _relation_at(self, fit: Floats, fitter: Fitter) -> Floats:
        return np.asarray(self.relation.scaling.to_data(fitter.relation_at(fit, self.x)))

    def _is_possible(self, relation: Floats) -> Mask:
        mean, (low, high) = LINKS[self.link.name].inverse(relation), self.link.mean_range
        return np.asarray((mean >= low) & (mean <= high))

    def _mean(self, relation: Floats) -> Floats:
        """Off the ends of its range, where a weight would be infinite or zero."""
        low, high = self.link.mean_range
        margin = 1e-3 if self._can_leave_range else 1e-9
        top = high - margin * (high - self.rough) if math.isfinite(high) else 1e9 * self.rough.max()
        return self.link.mean(relation).clip(low + margin * (self.rough - low), top)

    def _limited(self, fit: Floats, moved: Floats, relation: Floats, fitter: Fitter) -> Floats:
        """The step, cut where it is too long or would make a possible mean impossible."""
        step = moved - fit
        if self.link.name != "identity":
            longest = np.abs(self._relation_at(moved, fitter) - relation).max()
            step *= min(1.0, _LONGEST_STEP / longest) if longest else 1.0
        if not (self._can_leave_range and self._is_possible(relation).all()):
            return fit + finite(step)
        for halving in range(_HALVINGS):
            trial: Floats = fit + step / 2**halving
            if self._is_possible(self._relation_at(trial, fitter)).all():
                return trial
        return fit

    def _deviance(self, mean: Floats, variance: Floats, square: float) -> Floats:
        if self.link.natural == "identity":
            return (self.observed - mean) ** 2 / variance
        dispersion = square * self.scatter_weight
        return self.distribution.deviance(self.observed, mean, self.size, dispersion)

    def _squared_scatter(
        self, mean: Floats, fixed: Floats, factor: Floats, square: float, inliers: Mask, size: int
    ) -> float:
        """A scoring step on the moments, and no less than the counting noise could hide."""
        count, variance = int(inliers.sum()), fixed + square * factor
        shares = finite(inliers * factor / variance)
        misses = (self.observed - mean) ** 2 * count / max(count - size, 0.5)
        information = float(shares @ shares) + 1e-300
        estimate = float(shares @ finite((misses - fixed) / variance)) / information
        least = 0.5 / math.sqrt(information) + LEAST_RELATIVE_SCATTER**2
        return min(max(estimate, least), 4 * square + 1.0)

    def _score(self, relation: Floats, square: float, inliers: Mask) -> float:
        """As the search has it: a mixture whose outliers are spread over a few natural units."""
        mean, natural = self._mean(relation), LINKS[self.link.natural]
        fixed, factor = self.variance_terms(mean)
        deviance = self._deviance(mean, fixed + square * factor, square)
        fixed, factor = self.variance_terms(self.rough)
        unit = (self.link.scaling or self.relation.scaling).scale
        variance = (fixed + square * factor) * (natural.slope(self.rough) / unit) ** 2
        count, share = int(inliers.sum()), float(np.clip(1 - inliers.mean(), 1e-9, 0.5))
        score = count * math.log1p(-share) + (len(mean) - count) * (math.log(share) - 2.0)
        score -= float((deviance + np.log(variance) + 1.8)[inliers].sum()) / 2
        score -= 1e6 * (not self._is_possible(relation).all()) + 1e5 * (2 * count < len(mean))
        return score if math.isfinite(score) else -math.inf


def _by_score(scored: Scored) -> float:
    return -scored[0]


def _distinct(scored: list[Scored], fitter: Fitter) -> list[RoughFit]:
    kept: list[Scored] = []
    for score, rough, precisions in scored:
        repeats = (
            fitter.same_relation(other.fit, rough.fit[None], weights)[0]
            and abs(math.log(other.scatter / rough.scatter)) < 0.75
            for _, other, weights in kept
        )
        if not any(repeats):
            kept.append((score, rough, precisions))
    return [rough for _, rough, _ in kept]
