"""From rough fits of the relation to starting points in all of the sampler's coordinates."""

from __future__ import annotations

import math

import numpy as np

from inlier.arrays import Floats
from inlier.errors import InputError
from inlier.models.families.base import Guess, Split
from inlier.models.linear import PRIOR_SCALE, LinearMean
from inlier.models.posterior import Posterior
from inlier.models.row_kinds import Kind
from inlier.models.search import RoughFit

_FEW_ROWS = 60  # beyond this, "every row is an outlier" has no mass


def starts(posterior: Posterior) -> tuple[Floats, Floats]:
    """Centres (start, d) with a finite density, and square roots of their covariances."""
    best, *others = posterior.survey.fits
    pairs = [(best, guess) for guess in _guesses(posterior, best)]
    pairs += [(rough, _guesses(posterior, rough)[0]) for rough in others]
    centres, roots = _in_coordinates(posterior, pairs)
    with np.errstate(all="ignore"):
        heights = posterior.log_density(centres.T)
    if not np.isfinite(heights).any():
        raise InputError(_no_start(posterior))
    # Another relation may gain much from refining; another background for the same one, little.
    slack = np.where([rough is best for rough, _ in pairs], 0.002, 0.25) * posterior.rows
    slack[heights[: len(pairs) - len(others)].argmax()] = 0.25 * posterior.rows
    hopeful = heights > heights.max() - 30 - slack
    return centres[hopeful], roots[hopeful]


def plateaus(posterior: Posterior) -> tuple[Floats, Floats] | None:
    """Where most rows are outliers, so that the relation is all but free.

    Such a region has little mass, but is wide enough to carry much of a coefficient's variance.
    """
    family = posterior.family
    if not family.has_outliers or family.guarded or posterior.rows > _FEW_ROWS:
        return None
    best = posterior.survey.fits[0]
    nothing_fits = RoughFit(best.fit, best.root, best.scatter, np.zeros_like(best.inliers))
    guess = _guesses(posterior, nothing_fits)[0]
    centres, roots = _in_coordinates(posterior, [(best, guess)] * 3)
    size = len(best.fit)
    if not posterior.spec.start:
        roots[:, -size:, -size:] = np.array([0.2, 1.0, 6.0])[:, None, None] * np.eye(size)
    return centres, roots


def open_directions(posterior: Posterior) -> Floats:
    """(count, d): steps of the prior's scale that only limits can feel, as in a level of them."""
    mean, values = posterior.mean, posterior.observations.response.side == 0
    if values.all() or not isinstance(mean, LinearMean) or posterior.spec.user_priors:
        return np.empty((0, posterior.parameters.size))
    measured = mean.whitened[values]
    strengths, axes = np.linalg.eigh(measured.T @ measured)
    free = mean.values_of_fits(axes[:, strengths < 1e-10 * strengths[-1]]).T
    free *= PRIOR_SCALE * posterior.spec.prior_scale / np.linalg.norm(free, axis=1, keepdims=True)
    return np.pad(free, [(0, 0), (posterior.parameters.size - len(axes), 0)])


def has_ridges(posterior: Posterior) -> bool:
    """Whether a linear relation's posterior has long, thin tails.

    With few rows, the slope trades off against the width of true x. An outlier in a small category
    leaves that category's coefficient free to wander between its rows.
    """
    survey = posterior.survey
    doubtful = (posterior.kinds[survey.rows] == Kind.SPARSE) & ~survey.fits[0].inliers
    return bool((posterior.population and posterior.rows < 100) or doubtful.any())


def _guesses(posterior: Posterior, rough: RoughFit) -> list[Guess]:
    response, rows = posterior.observations.response, posterior.survey.rows
    missed, far = ~rough.inliers, posterior.far[rows] & posterior.family.guarded
    far_rows = int(posterior.far.sum()) * posterior.family.guarded
    split = Split(
        rows=posterior.rows - far_rows,
        outliers=posterior.y_unit.from_data(response.y[rows[missed]]),
        share=int((missed & ~far).sum()) / max(int((~far).sum()), 1),
        far_share=int((missed & far).sum()) / max(int(far.sum()), 1),
        far_rows=far_rows,
    )
    noise = float(response.sd[rows].mean()) / posterior.y_unit.scale
    relative = (1 + (noise / rough.scatter) ** 2) / math.sqrt(2 * posterior.rows)
    ratios = {"scatter": 1.0}
    if uneven := posterior.uneven:
        ratios, relative = dict(zip(uneven.names, uneven.ratios, strict=True)), 2 * relative
    scatter = {
        name: (ratio * rough.scatter, ratio * rough.scatter * min(relative, 0.7))
        for name, ratio in ratios.items()
    }
    return [scatter | guess for guess in posterior.family.guesses(split)]


def _in_coordinates(
    posterior: Posterior, pairs: list[tuple[RoughFit, Guess]]
) -> tuple[Floats, Floats]:
    d, size = posterior.parameters.size, len(posterior.mean.names)
    values, roots = np.empty((len(pairs), d)), np.zeros((len(pairs), d, d))
    diagonals, noise = np.einsum("sii->si", roots), len(posterior.noise)
    if noise:
        guessed = np.array([[guess[each.name] for each in posterior.noise] for _, guess in pairs])
        values[:, :noise], diagonals[:, :noise] = guessed[:, :, 0], guessed[:, :, 1]
    if posterior.population:
        values[:, noise:-size], diagonals[:, noise:-size] = posterior.population.guess()
    to_values = posterior.mean.values_of_fits
    values[:, -size:] = to_values(np.array([rough.fit for rough, _ in pairs]).T).T
    roots[:, -size:, -size:] = to_values(np.array([rough.root for rough, _ in pairs]))
    roots[:, -size:, -size:] *= posterior.survey.shrinkage

    errors = np.linalg.norm(roots, axis=2)
    both = posterior.parameters.coordinates_of(np.vstack([values, values + errors / 8]).T).T
    centres, nudged = both[: len(pairs)], both[len(pairs) :]
    steps = np.minimum(8 * np.abs(nudged - centres), 1.0)
    steps[steps == 0] = 0.5  # outside the prior's support
    return centres, roots * (steps / errors)[:, :, None]


def _no_start(posterior: Posterior) -> str:
    if posterior.family.guarded and not posterior.spec.scatter:
        return (
            "No relation passes within the error bars of half of the rows, so the error bars "
            "alone cannot describe these data. Allow scatter, or check yerr."
        )
    return "No parameter values were found that the data and the priors both allow."
