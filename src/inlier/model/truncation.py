"""A truncated row's density: the model's own, over its probability of passing the thresholds."""

from __future__ import annotations

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from inlier.arrays import Floats
from inlier.data.spec import Spec
from inlier.model.terms import Spread, Term
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, at_least, splat
from inlier.text import quoted

# A mixture that holds its densities above 2⁻⁸⁰⁰ would divide one such floor by another.
_LEAST_PROBABILITY = 1e-200
_LEAST_LEVEL = 1e-4


def truncation_remark(spec: Spec) -> str:
    def place(threshold: Any) -> str:
        if isinstance(threshold, str):
            return quoted(threshold)
        return f"{threshold:.6g}" if isinstance(threshold, Real) else "each row's threshold"

    ends = {"below": spec.truncated_below, "above": spec.truncated_above}
    where = " and ".join(f"{word} {place(at)}" for word, at in ends.items() if at is not None)
    return f"The sample is truncated {where}. The fit is of the population before that selection."


def untruncated_scores(z: Floats, low: Floats, high: Floats) -> Floats:
    """Standard Normal ones, from Normal scores that were kept only between `low` and `high`."""
    side = np.where(low > -high, -1.0, 1.0)  # mirrored into the lower tail, which has the digits
    level, *ends = (ndtr(side * each) for each in (z, low, high))
    least, most = np.minimum(*ends), np.maximum(*ends)
    share = (level - least) / np.maximum(most - least, 1e-300)
    # A rounded value may sit on its threshold, and far out the truncation changes nothing.
    scores = ndtri(share.clip(_LEAST_LEVEL, 1 - _LEAST_LEVEL))
    is_far = (np.abs(scores) >= -ndtri(_LEAST_LEVEL) - 1e-6) & (np.abs(z) > np.abs(scores))
    return np.where(is_far & (side * z * scores > 0), z, side * scores)


class AnyResponse(NamedTuple):
    """A distribution's kernel for a window with no ends."""

    probability: float = 1.0

    @method
    def density_at(
        self, contamination: Any, centre: Lanes, spread: Spread, row: int, at: int
    ) -> Term:
        return splat(0.0), splat(self.probability), splat(0.0)


class TruncatedKernel(NamedTuple):
    """It stands in for the predictors' kernel, and gives y given both x and selection."""

    population: Any  # that kernel, of the rows before selection
    windows: Any  # the distribution's, of each row's window
    selected_x: Any  # that kernel, of x alone among the rows that were selected

    @method
    def density(
        self, relation: Any, distribution: Any, contamination: Any, row: int, at: int
    ) -> Term:
        own = self.population.density(relation, distribution, contamination, row, at)
        kept = self.population.density(relation, self.windows, contamination, row, at)
        of_x = self.selected_x.density(relation, distribution, contamination, row, at)
        factor = of_x[1] / at_least(kept[1] + kept[2], _LEAST_PROBABILITY)
        return own[0] - kept[0] + of_x[0], own[1] * factor, own[2] * factor
