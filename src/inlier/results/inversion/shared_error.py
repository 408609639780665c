"""An error that replicates share, as they do when they come from one dilution."""

from __future__ import annotations

import numpy as np
from scipy.special import chdtri

from inlier.arrays import Floats
from inlier.results.residuals import standardised_residuals
from inlier.results.result import Result

_KIND = "shared among replicates"  # as the kinds of noise have it


def variance_parts(result: Result, count: int) -> tuple[Floats, Floats]:
    """For `count` draws: a reading's own variance and the shared one, over the model's.

    The model takes rows as independent. As many draws as the fit gave that kind of noise take
    their parts from an analysis of variance of the standards' residuals.
    """
    own, shared = np.ones(count), np.zeros(count)
    some = int(count * sum(chance for kind, chance in result.record.noise if _KIND in kind))
    if not some:
        return own, shared
    good = ~(result.record.p_outlier > 0.5) & (result.observations.response.side == 0)
    z = standardised_residuals(result)[0][good]
    _, groups, sizes = np.unique(
        result.observations.x[good], axis=0, return_inverse=True, return_counts=True
    )
    spare = len(sizes) - len(result.model.relation.names)
    if spare < 1 or len(z) == len(sizes):
        return own, shared
    means = np.bincount(groups, z) / sizes
    within = np.sum((z - means[groups]) ** 2) / (len(z) - len(sizes))
    between = sizes @ means**2 / chdtri(spare, (np.arange(some) + 0.5) / some)
    draws = np.random.default_rng([result.spec.seed, 7]).permutation(count)[:some]
    own[draws], shared[draws] = within, np.maximum(between - within, 0) / sizes.mean()
    return own, shared
