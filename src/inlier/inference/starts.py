"""From rough fits of the relation to starting points in all of the sampler's coordinates."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import product

import numpy as np

from inlier.arrays import Floats
from inlier.errors import InputError
from inlier.inference.posterior import Posterior
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.model import Model
from inlier.model.part import Guess
from inlier.sampling.modes import Ellipsoids

_FEW_ROWS = 60  # beyond this, "every row is an outlier" has no mass
_FEW_OUTLIERS = 6
_CLEAR_SPREAD = 15.0  # the log likelihood ratio at which true x is known to vary
_PLATEAU_WIDTHS = np.array([0.2, 1.0, 6.0])
# How far below the best start another may be, and be climbed: so much, and so much for each row.
# Another relation may gain much from refining; another background for the same one, little.
_SLACK, _SLACK_OF_A_RELATION, _SLACK_OF_A_BACKGROUND = 30, 0.25, 0.002
_WIDENINGS = (1.0, 3.0, 30.0, 1e3, 1e6)  # of the scatter, until a majority of the rows is within it
_MOST_RARER = 30.0  # beyond this, only error bars that are too small would need it


class NoStartError(InputError):
    """The density is zero at every start."""


def starts(posterior: Posterior, initial: InitialFits) -> Ellipsoids:
    """Each has a finite density."""
    model = posterior.model
    for widening in _WIDENINGS:
        best, *others = (replace(each, scatter=widening * each.scatter) for each in initial.fits)
        pairs = [(best, guess) for guess in noise_guesses(model, initial, best)]
        of_best = len(pairs)
        pairs += [(rough, _likeliest_guess(posterior, initial, rough)) for rough in others]
        pairs = [(rough, _with_fewer_outliers(guess, widening)) for rough, guess in pairs]
        with np.errstate(all="ignore"):
            found = _in_coordinates(posterior, initial, pairs)
            heights = posterior.log_density(found.centres.T)
        if np.isfinite(heights).any():
            break
    else:
        raise NoStartError(_no_start(model))
    slack = np.where(
        [rough is best for rough, _ in pairs], _SLACK_OF_A_BACKGROUND, _SLACK_OF_A_RELATION
    )
    slack[heights[:of_best].argmax()] = _SLACK_OF_A_RELATION
    hopeful = heights > heights.max() - _SLACK - slack * posterior.rows
    return Ellipsoids(found.centres[hopeful], found.roots[hopeful])


def _likeliest_guess(posterior: Posterior, initial: InitialFits, rough: RoughFit) -> Guess:
    """With many outliers, a poor background would cost a good relation more than the slack."""
    guesses = noise_guesses(posterior.model, initial, rough)
    if np.count_nonzero(~rough.inliers) <= _FEW_OUTLIERS:
        return guesses[0]
    with np.errstate(all="ignore"):
        found = _in_coordinates(posterior, initial, [(rough, each) for each in guesses])
        return guesses[int(np.fmax(posterior.log_density(found.centres.T), -np.inf).argmax())]


def _with_fewer_outliers(guess: Guess, factor: float) -> Guess:
    """Where there is no scatter to widen, this takes near misses back into the majority."""
    if "outlier_fraction" not in guess:
        return guess
    (fraction, error), factor = guess["outlier_fraction"], min(factor, _MOST_RARER)
    return guess | {"outlier_fraction": (fraction / factor, error / factor)}


def plateaus(posterior: Posterior, initial: InitialFits) -> Ellipsoids | None:
    """Where most rows are outliers, so that the relation is all but free.

    Such a region has little mass, but is wide enough to carry much of a coefficient's variance.
    """
    model, best, contamination = posterior.model, initial.best, posterior.model.contamination
    allowed = contamination.has_outliers and math.isinf(contamination.max_clear_outliers)
    if not allowed or len(initial.y) > _FEW_ROWS:
        return None
    guess = noise_guesses(model, initial, replace(best, inliers=np.zeros_like(best.inliers)))[0]
    found = _in_coordinates(posterior, initial, [(best, guess)] * len(_PLATEAU_WIDTHS))
    if model.relation.linear:
        rows = model.layout.relation
        found.roots[:, rows, rows] = _PLATEAU_WIDTHS[:, None, None] * np.eye(len(best.fit))
    return found


def open_directions(model: Model) -> Floats:
    """(count, d): steps of the prior's scale that only limits can feel, as in a level of them."""
    steps = model.relation.open_directions(model.observations)
    directions = np.zeros((len(steps), model.layout.size))
    directions[:, model.layout.relation] = steps
    return directions


def has_ridges(model: Model, initial: InitialFits) -> bool:
    """Whether a linear relation's posterior has long, thin tails.

    An outlier in a small category leaves that category's coefficient free to wander between its
    rows.
    """
    sparse = model.contamination.sparse_rows(model.observations)[initial.rows]
    return bool((sparse & ~initial.best.inliers).any() or _true_x_may_be_constant(initial))


def _true_x_may_be_constant(initial: InitialFits) -> bool:
    """Whether errors could explain all the spread of x in some direction. A slope then trades off
    against the width of true x."""
    if not (errors := initial.observations.x_errors):
        return False
    rows = initial.rows[initial.best.inliers]
    x = initial.observations.x[rows] - initial.observations.x[rows].mean(axis=0)
    own, others = x[:, errors.columns], np.delete(x, errors.columns, axis=1)
    own -= others @ np.linalg.lstsq(others, own)[0]
    own /= np.sqrt(np.mean(errors.sd[rows] ** 2, axis=0) * len(rows)) + 1e-100
    ratio = max(float(np.linalg.svd(own, compute_uv=False)[-1]), 1.0)
    log_odds = len(rows) / initial.shrinkage**2 * ((ratio * ratio - 1) / 2 - math.log(ratio))
    return log_odds < _CLEAR_SPREAD


def noise_guesses(model: Model, initial: InitialFits, rough: RoughFit) -> list[Guess]:
    by_part = (part.guesses(initial, rough) for part in model.noise_parts)
    return [
        {name: value for guess in each for name, value in guess.items()}
        for each in product(*by_part)
    ]


def _in_coordinates(
    posterior: Posterior, initial: InitialFits, pairs: list[tuple[RoughFit, Guess]]
) -> Ellipsoids:
    model, layout, relation = posterior.model, posterior.layout, posterior.layout.relation
    values, roots = (
        np.empty((len(pairs), layout.size)),
        np.zeros((len(pairs), layout.size, layout.size)),
    )
    diagonals = np.einsum("sii->si", roots)
    for start, (rough, guess) in enumerate(pairs):
        values[start, relation], roots[start, relation, relation] = posterior.relation_start(
            initial, rough
        )
        for name, rows in layout.rows.items():
            values[start, rows], diagonals[start, rows] = guess[name]

    errors = np.linalg.norm(roots, axis=2)
    if not model.relation.linear:
        values[:, relation] = _off_bounds(model, values[:, relation], errors[:, relation])
    both = layout.coordinates_of(np.vstack([values, values + errors / 8]).T).T
    centres, nudged = both[: len(pairs)], both[len(pairs) :]
    steps = np.minimum(8 * np.abs(nudged - centres), 1.0)
    steps[steps == 0] = 0.5  # outside the prior's support
    return Ellipsoids(centres, roots * (steps / errors)[:, :, None])


def _off_bounds(model: Model, values: Floats, errors: Floats) -> Floats:
    """A curve's best fit may lie on a bound, which its coordinate puts infinitely far away."""
    parameters = model.relation.parameters[: values.shape[1]]
    low, high = np.reshape([each.prior.support for each in parameters], (-1, 2)).T
    usual = np.minimum([each.log_beyond or np.inf for each in parameters], (high - low) / 10)
    margins = 0.1 * np.fmin(errors, usual)
    inside: Floats = values.clip(low + margins, high - margins)
    return inside


def _no_start(model: Model) -> str:
    if model.spec.user_priors or model.spec.bounds:
        return "No parameter values were found that the data and your priors or bounds both allow."
    if not model.spec.scatter and model.distribution.takes_scatter:
        return (
            "No relation passes within the error bars of half of the rows, so the error bars "
            "alone cannot describe these data. Allow scatter, or check yerr."
        )
    if not model.relation.linear and model.distribution.takes_scatter:
        return (
            "The search failed: the curve overflows near every fit that it found. If x is far from "
            "zero, as a date is, subtract an origin from it."
        )
    return (
        f"{model.distribution.formula} gives some rows no density near any rough fit. Check that "
        "it suits the range of the response and of the relation."
    )
