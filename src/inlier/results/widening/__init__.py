"""Widening the default's intervals where the rows show that its likelihood is too sure.

The likelihood takes rows as independent, with the variance that it gives each. The residuals can
show otherwise. Each way in which they may be correlated is weighed by its evidence, and implies a
sandwich variance for the fitted parameters; so do the residuals' own sizes. What those add to the
model's variance is added to the draws.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from inlier.arrays import Floats
from inlier.defaults.noise.candidate import Candidate
from inlier.inference.record import Record
from inlier.model.constants import WIDENED_PROBABILITIES
from inlier.model.initial_fits import InitialFits
from inlier.model.layout import Values
from inlier.model.model import SAMPLED_RELATION
from inlier.model.robust import INTERVAL, quantiles
from inlier.options import OPTIONS
from inlier.results.result import Result
from inlier.results.widening.correlation import weigh_correlations
from inlier.results.widening.good_rows import Centring, GoodRows
from inlier.results.widening.linearised import Linearised
from inlier.results.widening.sampled_curve import refit
from inlier.results.widening.tilts import with_wider_tilts
from inlier.results.widening.weighting import Weighting

_LEAST_SPARE_ROWS = 3
_MOST_SKEWED_ROWS = 300  # the mean of more is near enough Normal
_MOST_BEND = 0.5
_STEP_SHARES = 1.0, 0.4, 0.1, 0.0
_MOST_LEVERAGE = 0.8  # past this, a row's residual says next to nothing of its noise


def widened(result: Result, candidate: Candidate) -> Record:
    """The record, with `noise` holding the kinds of correlation."""
    model, spec, record = result.model, result.spec, result.record
    if model.relation.symmetric and spec.model == OPTIONS["model"].default:
        return with_wider_tilts(result)
    tied = result.observations.are_dependent or model.relation.hidden_levels
    if not (questions := candidate.questions).of_good_rows or tied:
        return record
    with np.errstate(all="ignore"):
        good = GoodRows.of(result, _centring(result, candidate))
        if len(good.rows) <= len(model.relation.names):
            return record
        by_sampling = good.recentred and not model.relation.linear
        curve = refit(result, candidate, good) if by_sampling else None
        problem = Linearised.of(result, good, curve.result if curve else None)
    if problem is None or problem.spare_rows < _LEAST_SPARE_ROWS:
        return record
    rng, count = np.random.default_rng([spec.seed, 4]), result.values.size
    size = problem.basis.shape[1]
    variance = _jackknife(problem) if questions.spread else problem.model_variance * np.eye(size)
    if problem.least_variance is not None:
        variance = _at_least(variance, problem.least_variance)
    excess = _root_of_excess(variance, problem) @ rng.standard_normal((size, count))
    correlations = weigh_correlations(problem, result) if questions.correlation else None
    if correlations and correlations.probabilities.sum() > WIDENED_PROBABILITIES[0]:
        chosen = correlations.draw(rng, count)
        some = np.flatnonzero(chosen >= 0)
        used, which = np.unique(chosen[some], return_inverse=True)
        roots = _root_of_excess(correlations.variances[used], problem)
        excess[:, some] += correlations.shifts[chosen[some]].T
        for position, root in enumerate(roots):
            these = some[which == position]
            excess[:, these] += root @ rng.standard_normal((size, len(these)))
    if problem.afresh:
        excess += problem.model_variance**0.5 * _skewed(rng.standard_normal((size, count)), problem)
    if problem.doubtful:
        excess += problem.doubtful.scores(rng, count)
    found_uneven = questions.spread and candidate.initial.profile is not None
    weighting = Weighting.of(problem) if found_uneven else None
    kinds = correlations.kinds if correlations else ()
    record = replace(record, noise=weighting.joined_to(kinds) if weighting else kinds)
    if not (excess.any() or curve or weighting):
        return record
    excess /= np.sqrt(rng.chisquare(problem.spare_rows, count) / problem.spare_rows)
    if weighting:
        excess += weighting.scores(rng, count)
    values = Values(model.layout, result.values.table.copy())
    with np.errstate(all="ignore"):
        moved = _moved(result, curve.initial if curve else candidate.initial, problem, excess)
    np.copyto(values.relation, moved, where=model.relation.allows(moved))
    draws, size = model.draws_of(values), len(model.relation.names)
    # A curve's amplitude at a far origin spans decades, and its value amid the data does not.
    compared = result.flat_draws[:size], draws[:size]
    if not model.relation.linear:
        compared = result.values.relation, values.relation
    before, after = (np.ptp(quantiles(each, INTERVAL), axis=0) for each in compared)
    return replace(
        record,
        draws=draws.reshape(record.draws.shape),
        unreported=model.unreported(values) | {SAMPLED_RELATION: result.values.relation.copy()},
        solution=curve.result.record.solution if curve else record.solution,
        widening=float(np.max(after[before > 0] / before[before > 0], initial=0.0)) or 1.0,
    )


def _moved(result: Result, initial: InitialFits, problem: Linearised, excess: Floats) -> Floats:
    """The relation's values. A curve's step is cut short until it does what it was meant to."""
    relation = result.model.relation
    part = relation.linear_part(initial)
    shares, wild = np.ones(excess.shape[1]), np.zeros(excess.shape[1], dtype=bool)
    for share in _STEP_SHARES:
        shares[wild] = share
        moved = problem.moved(shares * excess)
        if part:
            moved = problem.along_ridges(moved, shares * excess, part)
        if relation.linear or not relation.row_by_row:
            break
        if not (wild := problem.overshoots(result, moved, excess)).any():
            break
    return moved


def _centring(result: Result, candidate: Candidate) -> Centring:
    """The formula means the mean of the good rows, which least squares finds whatever their law."""
    if candidate.initial.floor_cause == "heaps":
        # A floor bends the mean where the noise is least, so uneven weights would tilt the fit.
        return Centring.ORDINARY if candidate.questions.spread else Centring.WEIGHTED
    return Centring.POSTERIOR if result.model.distribution.symmetric else Centring.WEIGHTED


def _jackknife(problem: Linearised) -> Floats:
    """The variance of the score by HC3 (MacKinnon & White 1985), less what chance would add.

    The part of a row's variance that its error bar states needs no estimate from one residual.
    """
    basis, stated = problem.basis, problem.stated
    leverage = np.minimum(np.vecdot(basis, basis), _MOST_LEVERAGE)
    variances = (1 - stated) * (problem.residuals / (1 - leverage)) ** 2
    # HC3 overstates by the mean leverage. That caution suits a line, but not dozens of columns.
    variances *= 1 - max(basis.shape[1] - 2, 0) / len(basis)
    scores = basis * np.sqrt(variances + stated * problem.model_variance)[:, None]
    # Some direction always looks noisy by chance, and the more so the more there are.
    chance = ((basis.shape[1] - 1) / len(basis)) ** 0.5
    found = scores.T @ scores - chance * problem.model_variance * np.eye(basis.shape[1])
    if not problem.recentred:
        return np.asarray(found)
    # Least squares has given up weights that the model knows, and a few residuals may not show.
    known = problem.model_variance * (basis.T * problem.modelled) @ basis
    return _at_least(found, known)


def _at_least(variance: Floats, least: Floats) -> Floats:
    root = _positive_root(variance - least)
    return np.asarray(least + root @ root.T)


def _skewed(scores: Floats, problem: Linearised) -> Floats:
    """Standard Normal draws of the score, bent for skewed noise as in Hall (1992).

    A sample that lacks its long tail has too low a mean and too small a spread at once.
    """
    basis, unit = problem.basis, problem.residuals / np.sqrt(problem.modelled)
    if problem.spare_rows > _MOST_SKEWED_ROWS or not unit.any():
        return scores
    skewness = np.mean(unit**3) / np.mean(unit**2) ** 1.5 * len(basis) / problem.spare_rows
    pulls = skewness / 3 * problem.modelled[:, None] ** 1.5 * basis
    # Past its turning point the parabola would fold the short side back.
    bends = pulls.T @ (basis @ scores) ** 2
    lengths = np.linalg.norm(bends, axis=0) / np.linalg.norm(scores, axis=0)
    return np.asarray(scores + bends / np.maximum(lengths / _MOST_BEND, 1))


def _root_of_excess(variances: Floats, problem: Linearised) -> Floats:
    """A square root of what each variance of the score has over the model's."""
    return _positive_root(variances - problem.model_variance * np.eye(variances.shape[-1]))


def _positive_root(matrices: Floats) -> Floats:
    strengths, axes = np.linalg.eigh(matrices)
    return np.asarray(axes * np.sqrt(strengths.clip(0))[..., None, :])
