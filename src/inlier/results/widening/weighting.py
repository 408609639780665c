"""Whether the estimate depends on the weights by more than chance, as in Hausman (1978).

If the formula is right, any weights estimate the same relation. If not, uneven ones rest it on the
quiet rows, and it can miss the mean of the others by many times its own error.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from inlier.arrays import Floats
from inlier.model.constants import WEIGHTING_CHANCES
from inlier.model.robust import median
from inlier.results.widening.correlation import INDEPENDENT
from inlier.results.widening.linearised import Linearised

LABEL = "a misfit that weighting shows"
_LEAST_LENGTH = 1e-6  # of a pattern; weights by level do not move the levels' own means


class Weighting(NamedTuple):
    """The way from the weighted fit to one that takes the scatter as even, in the score."""

    probability: float  # that the formula is at fault
    shift: Floats  # (k,)
    root: Floats  # (k, k) of its variance

    @staticmethod
    def of(problem: Linearised) -> Weighting | None:
        """None if chance can account for the shift."""
        basis, residuals, variances = problem.basis, problem.residuals, problem.sds**2
        stated = problem.stated * variances
        gains = variances / (stated + median(variances - stated))  # of each row's weight
        pulls = np.linalg.lstsq((basis.T * gains) @ basis, basis.T * gains)[0]
        pulls -= basis.T
        # A few residuals can be small by chance, and the model's variance can be wrong.
        sds = np.sqrt((residuals**2 + problem.model_variance * problem.modelled) / 2)
        axes, lengths, _ = np.linalg.svd(pulls * sds, full_matrices=False)
        felt = lengths > _LEAST_LENGTH * math.sqrt(problem.model_variance)
        if not felt.any():
            return None
        shift = pulls @ residuals
        statistic = float(np.sum(((shift @ axes)[felt] / lengths[felt]) ** 2))
        surprise = -math.log(chdtrc(felt.sum(), statistic) + 1e-300)
        probability = float(np.interp(surprise, -np.log(WEIGHTING_CHANCES), (0, 1)))
        return Weighting(probability, shift, axes * lengths) if probability else None

    def joined_to(self, kinds: tuple[tuple[str, float], ...]) -> tuple[tuple[str, float], ...]:
        """Each kind of correlation, without this misfit and with it."""
        joined = []
        for label, chance in kinds or ((INDEPENDENT, 1.0),):
            both = LABEL if label == INDEPENDENT else f"{label}; {LABEL}"
            joined += [(label, chance * (1 - self.probability)), (both, chance * self.probability)]
        return tuple(each for each in joined if each[1])

    def scores(self, rng: np.random.Generator, count: int) -> Floats:
        """(k, draw). A third of the draws go to each fit, and the others lie between them."""
        levels = (rng.permutation(count) + 0.5) / count
        shares = self.probability * (3 * levels - 1).clip(0, 1)
        shifts = self.shift[:, None] + self.root @ rng.standard_normal((len(self.root), count))
        return np.asarray(shares * shifts)
