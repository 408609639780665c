"""A Gaussian mixture for points with known errors: extreme deconvolution (Bovy et al. 2011)."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats
from inlier.model.constants import (
    LEAST_COMPONENT_SHIFT,
    MAX_POPULATION_PARAMETERS,
    ROWS_FOR_A_COMPONENT,
)
from inlier.model.robust import even_sample

_MAX_ROWS = 2000


@dataclass(frozen=True)
class GaussianMixture:
    weights: Floats  # (component,)
    means: Floats  # (component, axis)
    covariances: Floats  # (component, axis, axis)


def choose_mixture(points: Floats, errors: Floats, *, single: bool = False) -> GaussianMixture:
    """Split components while the Bayesian information criterion improves, and it matters."""
    rows = even_sample(points[:, 0], _MAX_ROWS)
    points, errors = points[rows], errors[rows]
    n, m = points.shape
    parameters = 1 + m + m * (m + 1) // 2  # of a component
    price = parameters * math.log(n) / 2
    most = min(MAX_POPULATION_PARAMETERS // parameters, n // (ROWS_FOR_A_COMPONENT * (m + 1)))
    start = GaussianMixture(np.ones(1), points.mean(axis=0)[None], np.eye(m)[None])
    best, score, pulls = _improve(start, points, errors, 12)
    for size in () if single else range(2, most + 1):
        splits = [_split(best, k, axis) for k in range(size - 1) for axis in range(min(m, 2))]
        if len(splits) > 1:
            splits = [max((_improve(s, points, errors, 4) for s in splits), key=lambda r: r[1])[0]]
        larger, larger_score, new_pulls = _improve(splits[0], points, errors, 60)
        change = new_pulls - pulls
        shift = np.einsum("ni,nij,nj->", change, errors, change) / n  # squared, in error bars
        if larger_score < score + price or shift < LEAST_COMPONENT_SHIFT**2:
            break
        best, score, pulls = larger, larger_score, new_pulls
    return best


def _split(mixture: GaussianMixture, component: int, axis: int) -> GaussianMixture:
    variances, axes = np.linalg.eigh(mixture.covariances[component])
    step = 0.8 * math.sqrt(variances[-1 - axis]) * axes[:, -1 - axis]
    order = [*range(len(mixture.weights)), component]
    weights, means = mixture.weights[order], mixture.means[order]
    covariances = mixture.covariances[order]
    weights[[component, -1]] /= 2
    means[[component, -1]] += [step, -step]
    covariances[[component, -1]] -= np.outer(step, step)
    return GaussianMixture(weights, means, covariances)


def _improve(
    mixture: GaussianMixture, points: Floats, errors: Floats, steps: int
) -> tuple[GaussianMixture, float, Floats]:
    """Expectation–maximisation. Gives the mixture, its log likelihood, and each point's pull.

    A point's error covariance times its pull is how far it lies from its expected true place.
    """
    m, score = points.shape[1], -math.inf
    for _ in range(steps):
        total = mixture.covariances[:, None] + errors
        # LAPACK takes far longer to be called than to invert a number.
        inverse = 1 / total if m == 1 else np.linalg.inv(total)
        volume = total[:, :, 0, 0] if m == 1 else np.linalg.det(total)
        offsets = points - mixture.means[:, None]
        pulls = np.einsum("knij,knj->kni", inverse, offsets)
        heights = -(np.einsum("kni,kni->kn", pulls, offsets) + np.log(volume)) / 2
        peak = heights.max(axis=0)
        shares = mixture.weights[:, None] * np.exp(heights - peak)
        densities = shares.sum(axis=0)
        shares /= densities
        pull = np.einsum("kn,kni->ni", shares, pulls)
        previous, score = score, float((peak + np.log(densities)).sum())
        if abs(score - previous) < 0.01:
            break

        counts = shares.sum(axis=1) + 1e-9
        mean_pull = np.einsum("kn,kni->ki", shares, pulls) / counts[:, None]
        pulls -= mean_pull[:, None]
        surplus = (pulls * shares[:, :, None]).transpose(0, 2, 1) @ pulls
        surplus -= np.einsum("kn,knij->kij", shares, inverse)
        old = mixture.covariances
        spread = old * counts[:, None, None] + old @ surplus @ old
        spread = (spread + spread.transpose(0, 2, 1)) / 2  # each step would magnify any asymmetry
        mixture = GaussianMixture(
            counts / counts.sum(),
            mixture.means + np.einsum("kij,kj->ki", old, mean_pull),
            # A tenth of a row's worth of unit spread keeps a component off a single point.
            (spread + 0.1 * np.eye(m)) / (counts + 0.1)[:, None, None],
        )
    return mixture, score, pull
