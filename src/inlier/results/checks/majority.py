"""A relation that most rows follow closely, and that the posterior has given up."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.robust import ONE_SIGMA, quantiles
from inlier.results.checks.flags import coefficients_of
from inlier.results.result import Result

_LEAST_SPARE_ROWS = 3
_MISS = 2.5  # the rms distance between the two relations, in the majority's own noise
_EXCLUDED = 4.0  # the posterior's standard deviations
_DOUBTED_SHARE = 0.3  # of the majority, on average


def concerns_of_majority(result: Result, initial: InitialFits) -> Iterator[str]:
    observations, relation = result.observations, result.model.relation
    # The search knows nothing of these, and a second solution has a warning of its own.
    excused = result.spec.user_priors or observations.response.window or observations.are_dependent
    plain = relation.linear and result.model.link.is_plain and not relation.symmetric
    if excused or not plain or result.record.solution.any():
        return
    tighter = (each for each in initial.fits if each.scatter * _MISS < initial.best.scatter)
    for rough in initial.best, *tighter:
        if _is_given_up(rough, result, initial):
            others = observations.name_rows(initial.rows[~rough.inliers])
            yield (
                f"Most rows lie much closer to another relation, with "
                f"{coefficients_of(relation, rough.fit)}. This fit gives that up for {others}. "
                "Check those, and fit without them for comparison."
            )
            return


def _is_given_up(rough: RoughFit, result: Result, initial: InitialFits) -> bool:
    rows, size = initial.rows[rough.inliers], len(rough.fit)
    if not max(len(initial.rows) / 2, size + _LEAST_SPARE_ROWS) <= len(rows) < len(initial.rows):
        return False
    own = initial.y[rows] - initial.fitter.residuals(rough.fit[None])[0, rough.inliers]
    scatter = initial.scatter_at(rows) * rough.scatter / initial.best.scatter
    offsets = initial.scaling.from_data(result.fitted[rows]) - own
    if np.mean(offsets**2 / (initial.sd[rows] ** 2 + scatter**2)) < _MISS**2:
        return False
    middle, low, high = quantiles(result.values.relation, (0.5, *ONE_SIGMA))
    distances = np.abs(middle - result.model.relation.values_of_fits(rough.fit[:, None])[:, 0])
    if result.record.p_outlier[rows].mean() > _DOUBTED_SHARE:
        return rough is initial.best  # any other is a fit that the outliers have captured
    return bool((distances > _EXCLUDED * (high - low) / 2).any())
