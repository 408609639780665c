"""A Markov move among weighted candidates, which stays as seldom as any can."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats, Ints


def half_turn(log_weights: Floats, rng: np.random.Generator) -> Ints:
    """Each chain's choice among its candidates (candidate, chain). The first is its own state.

    They lie round a circle, on arcs in proportion to their weights. A half turn from anywhere on
    the first keeps those proportions, and stays there only if it outweighs all the others.
    """
    ends = np.exp(log_weights - log_weights.max(axis=0)).cumsum(axis=0)
    places = (rng.random(ends.shape[1]) * ends[0] + ends[-1] / 2) % ends[-1]
    return np.asarray((ends <= places).sum(axis=0))
