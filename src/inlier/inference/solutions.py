"""Sorting draws into the distinct relations that they describe."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats, Ints, lower_root
from inlier.model.robust import median

_LEAST_SHARE = 0.02  # a lighter mode counts as the tail of its neighbour
_LEAST_DRAWS = 12
_STRAY = 50.0  # median absolute deviations
_GLANCE = 250  # so many draws are enough to hold some strays
_APART = 3.0  # standard deviations
_VALLEY = 0.25  # modes are distinct if the density between them falls below this share of both


def label_solutions(points: Floats, centres: Floats, roots: Floats) -> Ints:
    """Label draws (coefficient, count) from 0, by falling probability.

    `centres` and `roots` are the coefficients' rows of the modes that the sampler started from.
    """
    labels = np.zeros(points.shape[1], dtype=np.int64)
    if len(centres) == 1:
        return labels
    roots = lower_root(roots)
    inverses = np.linalg.inv(roots)
    # Modes that differ only in their population of outliers leave no room for a valley.
    if ((inverses @ (centres.T - centres[:, :, None])) ** 2).sum(axis=1).max() < _APART**2:
        return labels
    whitened = inverses @ (points - centres[:, :, None])
    costs = (len(points) + 8) / 2 * np.log1p(np.einsum("kdn,kdn->kn", whitened, whitened) / 8)
    costs += np.linalg.slogdet(roots)[1][:, None]
    shares = np.bincount(costs.argmin(axis=0), minlength=len(costs)) / len(labels)
    heavy = np.flatnonzero(
        shares >= min(max(_LEAST_SHARE, _LEAST_DRAWS / len(labels)), shares.max())
    )
    nearest = heavy[costs[heavy].argmin(axis=0)]

    def distinct(a: int, b: int) -> bool:
        covariance = roots[a] @ roots[a].T + roots[b] @ roots[b].T
        axis = np.linalg.lstsq(covariance, centres[a] - centres[b])[0]
        along = axis @ points
        # The draws of a mode that lies between them may be what fills the valley.
        own = ~np.isin(group[nearest], [each for each in leaders if each != a])
        ends = float(median(along[nearest == a])), float(median(along[nearest == b]))
        return _valley_between(ends, along[own])

    # Each mode joins the heaviest that it is one with. A wide mode under two peaks links neither.
    group = np.arange(len(centres))
    leaders: list[int] = []
    for mode in heavy[np.argsort(-shares[heavy], kind="stable")].tolist():
        group[mode] = next((each for each in leaders if not distinct(each, mode)), mode)
        if group[mode] == mode:
            leaders.append(mode)
    labels = group[nearest]
    ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    ranked: Ints = ranks[labels]
    return ranked


def with_strays_apart(points: Floats, labels: Ints) -> Ints:
    """Draws that lie far from a lone solution, with few between, are a second one.

    They come from a wide plateau, which has no mode for the search to find.
    """
    if labels.any():
        return labels

    def distances(some: Floats) -> Floats:
        offsets = np.abs(some - median(some.T)[:, None])
        return np.asarray((offsets / (median(offsets.T)[:, None] + 1e-300)).max(axis=0))

    if distances(points[:, :: 1 + len(labels) // _GLANCE]).max() < _STRAY:
        return labels
    found = distances(points)
    strays = found > _STRAY
    share, between = float(strays.mean()), float(np.mean((found > _STRAY / 3) & ~strays))
    is_second = max(_LEAST_SHARE, 2 * between) <= share < 0.5
    return strays.astype(np.int64) if is_second else labels


def _valley_between(ends: tuple[float, float], places: Floats) -> bool:
    width = abs(ends[0] - ends[1]) / 8
    if not width:
        return False
    edges = min(ends) + width * (np.arange(10) - 0.5)
    counts = np.histogram(places, edges)[0]
    lowest = 1 + int(counts[1:-1].argmin())
    peak = min(counts[:lowest].max(), counts[lowest + 1 :].max())
    return bool(counts[lowest] + 2 * np.sqrt(counts[lowest] + 1) < _VALLEY * peak)
