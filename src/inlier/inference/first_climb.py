"""On very many rows, most of the climb from a rough start is made on a sample of them.

The search saw a few hundred rows, so its fits lie tens of standard deviations from the modes.
"""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats, Ints, evenly
from inlier.inference.posterior import Posterior
from inlier.model.initial_fits import InitialFits
from inlier.sampling.modes import Ellipsoids, find_modes
from inlier.sampling.target import Evaluator

_THINNING, _LEAST_ROWS, _RUNS = 16, 30_000, 16_000


def nearer_starts(
    evaluate: Evaluator, posterior: Posterior, initial: InitialFits, starts: Ellipsoids
) -> Ellipsoids:
    """Each moves only if all the rows find it better, and none is dropped on a sample's word."""
    few = posterior.rows < max(_LEAST_ROWS, _THINNING * len(initial.rows))
    if few or posterior.model.likelihood.tabulated:
        return starts
    thinned = Evaluator(ThinnedPosterior(posterior, initial.rows), evaluate.progress)
    centres, roots = starts.centres.copy(), starts.roots.copy()
    blur = posterior.precision.blur * _THINNING**0.5
    for at in np.flatnonzero(np.isfinite(thinned(centres.T))):
        found = find_modes(thinned, Ellipsoids(centres[[at]], roots[[at]]), _THINNING, blur)
        centres[at], roots[at] = found.centres[0], found.roots[0]
    before, after = evaluate(np.vstack([starts.centres, centres]).T).reshape(2, -1)
    worse = after < before
    centres[worse], roots[worse] = starts.centres[worse], starts.roots[worse]
    return Ellipsoids(centres, roots)


class ThinnedPosterior:
    """A target in which a sample of the rows stands for the rest, so that it is as narrow.

    The rows that were `searched` include every rare category, and stand only for themselves.
    """

    def __init__(self, whole: Posterior, searched: Ints) -> None:
        # Runs of neighbours are read from memory several times as fast as scattered rows.
        chosen = (np.random.default_rng(0).random(_RUNS) < 1 / _THINNING)[evenly(whole.rows, _RUNS)]
        chosen[searched] = False
        self._whole, self._sample = whole, np.concatenate([searched, np.flatnonzero(chosen)])
        self._ends = np.array([len(searched), len(self._sample)])
        self._weights = np.array([1.0, (whole.rows - len(searched)) / np.count_nonzero(chosen)])
        self.cost, self.rows, self.loose = whole.cost / _THINNING, whole.rows, whole.loose
        self.threads, self.log_volume, self.report = whole.threads, whole.log_volume, whole.report

    def log_density(self, points: Floats) -> Floats:
        model, (values, log_prior) = self._whole.model, self._whole.values_at(points)
        of_each, clear = model.likelihood.totals_by_run(values, self._sample, self._ends)
        totals = np.array([self._weights @ of_each, clear * self.rows / len(self._sample)])
        return model.log_density_from(totals, log_prior)
