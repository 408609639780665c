"""Fitting a mixture to weighted points."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats
from inlier.sampling.proposal import StudentMixture
from inlier.simd.lanes import as_lanes

_STEPS_TO_SETTLE = 3  # new components need them; otherwise more steps only fit the noise


def refit(
    mixture: StudentMixture, points: Floats, weights: Floats, extra: int, rng: np.random.Generator
) -> StudentMixture:
    """Expectation–maximisation, after adding `extra` components."""
    if extra:
        mixture = _grow(mixture, points, weights, extra, rng)
    sample = as_lanes(points, weights)
    for _ in range(_STEPS_TO_SETTLE if extra else 1):
        mixture = _em_step(mixture, sample, len(weights))
    return mixture


def _grow(
    mixture: StudentMixture, points: Floats, weights: Floats, extra: int, rng: np.random.Generator
) -> StudentMixture:
    """Seed components where the weights are large, which is where the proposal is thin."""
    seeds = points[:, np.argsort(weights**2 / rng.exponential(size=len(weights)))[-extra:]]
    parents = mixture.shares(seeds).argmax(axis=0)
    added = StudentMixture(
        np.full(extra, 1 / extra), seeds.T, mixture.roots[parents], mixture.dofs[parents]
    )
    return StudentMixture.join((0.5, mixture), (0.5, added))


def _em_step(mixture: StudentMixture, sample: Floats, count: int) -> StudentMixture:
    d = len(sample) - 1
    masses, sizes, moments = mixture.moments(sample, count)
    centres, roots, dofs = mixture.centres, mixture.roots, mixture.dofs
    if not (alive := masses > 1e-4).all():
        masses, sizes, moments = masses[alive], sizes[alive], moments[alive]
        centres, roots, dofs = centres[alive], roots[alive], dofs[alive]

    # In each component's own coordinates, no change is a zero shift and an identity spread.
    shifts, identity = moments[:, d, :d], np.eye(d)
    change = moments[:, :d, :d] - shifts[:, :, None] * shifts[:, None, :] - identity
    if d > 8:
        shifts, change = _without_noise(shifts, change, (d - 8) ** 0.5 / sizes)
    trust = np.minimum(sizes / (sizes + min(d, 8)), 0.99)  # so that no axis can collapse
    change *= trust[:, None, None]
    try:
        growth = np.linalg.cholesky(identity + change)
    except np.linalg.LinAlgError:  # from rounding, where a component is very thin
        growth = np.linalg.cholesky(identity + _bounded(change))
    moved = centres + (roots @ shifts[:, :, None])[:, :, 0]
    return StudentMixture(masses / masses.sum(), moved, roots @ growth, dofs)


def _bounded(change: Floats) -> Floats:
    """So that the spread that results is a covariance."""
    growths, axes = np.linalg.eigh(change)
    bounded: Floats = (axes * growths.clip(-0.95, 1e6)[:, None, :]) @ axes.transpose(0, 2, 1)
    return bounded


def _without_noise(shifts: Floats, change: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Drop changes that are within the noise: in many dimensions they add up to a bad proposal."""
    identity = np.eye(shifts.shape[1])
    swelling = np.einsum("kii->k", change)[:, None, None] / len(identity) * identity
    change = swelling + _shrunk(change - swelling, noise[:, None, None] * (1 + identity))
    return _shrunk(shifts, noise[:, None]), _bounded(change)


def _shrunk(estimates: Floats, noise: Floats) -> Floats:
    return estimates * np.maximum(0.0, 1 - noise / (estimates**2 + 1e-300))
