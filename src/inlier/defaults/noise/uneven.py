"""Scatter that grows with the signal or a predictor, or that differs by category."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import betaln, logit

from inlier.arrays import Floats, Mask, finite
from inlier.defaults.noise.drivers import LEVEL_PENALTY, drivers_of
from inlier.defaults.noise.kind import Base, Departure
from inlier.defaults.noise.screening import RoughResiduals, normal_density, with_outliers
from inlier.model.constants import (
    LEAST_SCATTER_RATIO,
    SAMPLED_PROBABILITY,
    UNEVEN_PRIOR,
)
from inlier.model.initial_fits import InitialFits
from inlier.model.robust import median

_STEPS = 5
_WILD, _MOST_IN_A_STRETCH = 4.0, 0.28  # in standard deviations; a share of the rows
_RUN_LENGTH = 12.0  # a stretch of outliers has few good rows in it, unlike a noisy one
_SIGNAL_SHARE = 3  # noise follows the signal so many times as often as another driver


def uneven(base: Base) -> Departure | None:
    """The likeliest form. It stands for all that were tried, so it has their odds."""
    if not base.candidate.questions.spread:
        return None
    initial, sample = base.initial, base.sample
    drivers = drivers_of(base)
    if not drivers:
        return None
    profiles = np.vstack([np.ones(len(sample.rows)), *(each.profiles for each in drivers)])
    scores = _scores(sample, profiles, initial)
    shares = np.array([1 + (_SIGNAL_SHARE - 1) * (not each.form.driver) for each in drivers])
    shares = shares / shares.sum() * UNEVEN_PRIOR / (1 - UNEVEN_PRIOR)
    log_priors = np.concatenate(
        [np.log(s) + d.log_priors for s, d in zip(shares, drivers, strict=True)]
    )
    log_odds = finite(log_priors + scores[1:] - scores[0], -1e300)
    if base.censored:  # only the likelihood can tell against a profile
        log_odds = np.maximum(log_odds, log_priors)
    best, total = int(log_odds.argmax()), float(np.logaddexp.reduce(log_odds))
    driver, ratios = [(each, row) for each in drivers for row in each.ratios][best]
    prior = float(log_priors[best] + total - log_odds[best])
    if total > logit(SAMPLED_PROBABILITY) and (within := sample.within_replicates(initial)):
        # Errors that replicates share make some sets look noisy, but not the spread within them.
        scores = _scores(within, profiles, initial)
        undue = max(total - float(np.logaddexp.reduce(log_priors + scores[1:] - scores[0])), 0.0)
        prior, total = prior - undue, total - undue
    if not len(driver.form.knots):  # the levels' priors replace the quick estimate's penalty
        prior += LEVEL_PENALTY * (len(ratios) - 1)
    elif len(np.unique(driver.along)) > 2:  # or it is a category, and a stretch a whole level
        prior -= max(_gain_of_a_stretch(driver.along, each) for each in _missed(initial, sample))
    form = replace(driver.form, ratios=ratios)
    label = f"uneven {'along' if len(form.knots) else 'by'} {form.driver or 'the fitted value'}"
    return Departure(label, lambda: base.outline.with_scatter(form), total, prior)


def _scores(sample: RoughResiduals, profiles: Floats, initial: InitialFits) -> Floats:
    """The rough log evidence of each profile, after a few robust steps to its own fit."""
    tangent, errors, (rows, size) = sample.tangent, sample.errors, sample.tangent.shape
    outer = (tangent[:, :, None] * tangent[:, None, :]).reshape(rows, -1)
    squares, ridge = profiles**2, 1e-10 * np.eye(size)
    residuals = np.broadcast_to(sample.residuals, profiles.shape)
    least = (initial.best.scatter * LEAST_SCATTER_RATIO) ** 2 + initial.scatter_floor**2
    scales = np.fmax(
        (1.48 * median((np.abs(residuals) / profiles).T)) ** 2 - median(errors),
        initial.best.scatter**2 / 9,
    )
    freedom = rows / (rows - len(initial.best.fit))
    for _ in range(_STEPS):
        variances = errors + scales[:, None] * squares
        weights = 1.25 / (variances + residuals**2 / 4)  # those of Student's t with 4 degrees
        information = (weights @ outer).reshape(len(profiles), size, size)
        information += ridge * information.trace(axis1=1, axis2=2)[:, None, None]
        moves = np.linalg.solve(information, ((weights * residuals) @ tangent)[:, :, None])
        residuals = residuals - moves[:, :, 0] @ tangent.T
        pull = squares / variances
        excess = np.vecdot(pull, 1.25 * residuals**2 / (variances + residuals**2 / 4))
        scales = np.fmax(scales * (1.15 * freedom * excess / pull.sum(axis=1)) ** 1.5, least)
    variances = errors + scales[:, None] * squares
    z = residuals / np.sqrt(variances)
    densities = with_outliers(normal_density(z), z) - np.log(variances) / 2
    volume = np.linalg.slogdet((1 / variances @ outer).reshape(information.shape) + ridge)[1]
    return np.asarray(densities.sum(axis=1) - volume / 2)


def _missed(initial: InitialFits, sample: RoughResiduals) -> Iterator[Mask]:
    """The wild rows on each side, and on both. Many on both sides are noise, wherever they lie."""
    z = sample.standardised(initial)
    yield z > _WILD
    yield z < -_WILD
    if np.mean(np.abs(z) > _WILD) < _MOST_IN_A_STRETCH:
        yield np.abs(z) > _WILD


def _gain_of_a_stretch(along: Floats, missed: Mask) -> float:
    """The log evidence that even noise would gain if outliers were expected to come in runs.

    Uneven scatter gains by telling where the wild rows are, which a stretch of outliers also does.
    """
    flags = missed[along.argsort(kind="stable")]

    def log_chance(some: Mask, wild_before: float = 0.5) -> float:  # under a Beta prior
        wild = int(some.sum())
        return float(betaln(wild + wild_before, len(some) - wild + 0.5) - betaln(wild_before, 0.5))

    after_wild, after_tame = flags[1:][flags[:-1]], flags[1:][~flags[:-1]]
    in_runs = log_chance(after_wild, _RUN_LENGTH) + log_chance(after_tame)
    return max(in_runs - log_chance(flags[1:]), 0.0)
