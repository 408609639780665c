"""Noise with one long tail."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from scipy.special import expit, ndtri

from inlier.arrays import Floats, Mask
from inlier.defaults.noise.candidate import Candidate
from inlier.defaults.noise.kind import Base, Departure
from inlier.defaults.noise.screening import RoughResiduals, normal_density, with_outliers
from inlier.model.constants import (
    EDGE_BLUR,
    FLOOR_ODDS,
    LOPSIDED_BACKGROUND_RATIO,
    MOST_EDGE_SHARE,
    SKEW_OFFSET,
    SKEW_PRIORS,
)
from inlier.model.distributions import Skewed
from inlier.model.distributions.skewed import SkewedShape
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.robust import median

_SKEWS = np.array([0.0, 0.25, 0.45, 0.8, 1.15])  # the first is the Gaussian, to compare with
_MATCHED = 0.1, 0.85  # the quantiles that set a law's place and width, from its short side
_ROWS_FOR_BOTH = 14  # to spare; in fewer, skew and uneven scatter together would explain any row
_TAME = 8.0  # in the rough fit's standard deviations
_WILD = 3.7  # as a Normal score


@dataclass(frozen=True)
class SkewedNoise:
    distribution: Skewed
    log_prior_odds: float  # against symmetric noise
    log_odds: float  # by the quick estimate
    mean: float  # of the residuals, in the rough fit's standard deviations
    sd: float

    def restarted(self, initial: InitialFits) -> InitialFits:
        """With a rough fit through the mean of the good rows, and not their mode."""
        best, fitter, side = initial.best, initial.fitter, self.distribution.side
        skew = np.array([self.distribution.first_skew])
        shape = SkewedShape.of(skew, np.zeros(1), side, self.distribution.offset)
        noise = np.hypot(initial.sd[initial.rows], initial.scatter_at(initial.rows))
        z = (fitter.residuals(best.fit[None])[0] / noise - self.mean) / self.sd
        low, high = shape.from_score(np.array([[-_WILD], [_WILD]]), 1)[:, 0]
        good = (z > min(low, -3)) & (z < max(high, 3))
        weights = (np.where(good, 1.0, 1e-9) / noise**2)[None]
        fit = fitter.refit(fitter.refit(best.fit[None], weights), weights)[0]
        rough = RoughFit(fit, best.root * self.sd, best.scatter * self.sd, good)
        return replace(
            initial,
            fits=[rough],
            precisions=weights[0] / self.sd**2,
            background_ratio=LOPSIDED_BACKGROUND_RATIO,
        )


def skewed(base: Base) -> Departure | None:
    if not base.candidate.questions.shape:
        return None
    found_uneven = base.parent and base.initial.profile is not None
    if found_uneven and len(base.sample.rows) < len(base.initial.best.fit) + _ROWS_FOR_BOTH:
        return None
    found = _likelier_side(base.sample, base.initial, base.gross)
    law = found.distribution

    def fitted() -> Candidate:
        rival = base.outline.with_law(base.candidate, law, found.restarted(base.initial))
        return replace(rival, skew=law.side)

    label = "skewed upwards" if law.side > 0 else "skewed downwards"
    favour = math.log(_favour_of_a_floor(base)) * (law.side > 0)
    return Departure(label, fitted, found.log_odds + favour, found.log_prior_odds + favour)


def _favour_of_a_floor(base: Base) -> float:
    """Amounts that vary by half of their size or more are seldom symmetric."""
    if not base.candidate.choices.scatter.adds_variance:
        return 1.0
    initial, sample = base.initial, base.sample
    response, sd = initial.observations.response, sample.sd(initial)
    # An amount can be measured below zero, but only by a few error bars.
    greatest = response.y[sample.rows] + _WILD * response.sd[sample.rows]
    if greatest[np.abs(sample.residuals) < _WILD * sd].min(initial=0.0) < 0:
        return 1.0
    heights = (initial.fitted[sample.rows] - initial.scaling.from_data(0.0)) / sd
    return float(np.interp(median(heights), *FLOOR_ODDS) ** (1 - sample.error_share(initial)))


def _likelier_side(sample: RoughResiduals, initial: InitialFits, gross: Mask) -> SkewedNoise:
    """The `gross` rows give no evidence for it."""
    least_sd = max(1.05 * initial.scatter_floor / initial.best.scatter, 1e-6)
    every, offset = sample.standardised(initial), _offset(sample.error_share(initial))
    z = np.sort(every[~gross[sample.rows]])
    # The tails may hold outliers, and the shoulders ties, so each may point the wrong way.
    leans = (z[k] + z[-1 - k] - 2 * z[len(z) // 2] for k in (len(z) // 25, len(z) // 7))
    sides = sorted({1.0 if lean >= 0 else -1.0 for lean in leans})
    on_side = partial(_on_side, least_sd=least_sd, offset=offset)
    found = max((on_side(z, side) for side in sides), key=lambda each: each.log_odds)
    if not gross.any():
        return found
    # The law's evidence will count what it gains by taking in the gross errors, which is not due.
    side = found.distribution.side
    reachable = every[~gross[sample.rows] | (side * every > 0)]
    undue = max(on_side(np.sort(reachable), side).log_odds - found.log_odds, 0.0)
    # That is a rough figure, and must not overturn what the other rows show by themselves.
    return replace(found, log_prior_odds=found.log_prior_odds - undue * expit(-found.log_odds))


def _offset(error_share: float) -> float:
    """Measurement errors soften the edge of the short side, as a lesser offset does."""
    edge = math.exp(-2 * SKEW_OFFSET) + EDGE_BLUR * min(error_share, MOST_EDGE_SHARE)
    return round(-math.log(edge) / 2, 1)


def _on_side(z: Floats, side: float, least_sd: float, offset: float) -> SkewedNoise:
    z = z if side > 0 else -z[::-1]
    shape, matched, quantiles = _quantiles(len(z), offset)
    centred = quantiles - quantiles.mean(axis=0)
    sds = z[matched] @ centred / (centred**2).sum(axis=0)
    means = z[matched].mean() - sds * quantiles.mean(axis=0)
    # Quantiles suit a smooth law. Where values are heaped, moments do better.
    tame = z.clip(-_TAME, _TAME)
    sds = np.array([sds, np.full_like(sds, tame.std())]).clip(least_sd)
    means = np.array([means, np.full_like(means, tame.mean())])
    standard = (z[:, None, None] - means) / sds
    score, slope = shape.normalised((standard, 1.0), np.arange(len(_SKEWS)))  # type: ignore[arg-type]
    scores = with_outliers(normal_density(score) * slope, standard).sum(axis=0) - len(z) * np.log(
        sds
    )
    better = scores.argmax(axis=0), np.arange(len(_SKEWS))
    scores, means, sds = scores[better], means[better], sds[better]
    prior = math.log(SKEW_PRIORS[side] / (1 - sum(SKEW_PRIORS.values())))
    gain = float(np.logaddexp.reduce(scores[1:] - scores[0])) - math.log(len(_SKEWS) - 1)
    best = 1 + int(scores[1:].argmax())
    law = Skewed(side, offset, first_skew=float(_SKEWS[best]))
    return SkewedNoise(law, prior, prior + gain, side * float(means[best]), float(sds[best]))


@lru_cache(maxsize=64)
def _quantiles(count: int, offset: float) -> tuple[SkewedShape, slice, Floats]:
    matched = slice(int(_MATCHED[0] * count), math.ceil(_MATCHED[1] * count))
    levels, shape = (
        (np.arange(count) + 0.5)[matched, None] / count,
        SkewedShape.of(_SKEWS, 0 * _SKEWS, 1.0, offset),
    )
    return shape, matched, shape.from_score(np.asarray(ndtri(levels), float), len(_SKEWS))
