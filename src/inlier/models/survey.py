"""A first look at the data: which rows to search, the rough fits, and the least scatter."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.models.mean import Mean
from inlier.models.robust import even_sample
from inlier.models.row_kinds import MIN_LEVEL_ROWS
from inlier.models.scaling import rounding_scatter
from inlier.models.search import RoughFit, Search

_LEAST_SCATTER = 1e-10  # standardised; an exact fit would otherwise have infinite density


@dataclass(frozen=True)
class Survey:
    rows: Ints  # that were searched
    fits: list[RoughFit]
    precisions: Floats  # of those rows about the best fit; zero for its outliers
    shrinkage: float  # how much smaller errors are given every row than given these
    scatter_floor: float  # standardised
    rounded: bool  # whether the floor comes from the rounding of y, or only from arithmetic


def survey(
    spec: Spec,
    observations: Observations,
    mean: Mean,
    far: Mask,
    sparse: Mask,
    relative: Floats | None,
    *,
    robust: bool,
) -> Survey:
    """`relative` is each row's scatter as a multiple of a typical row's, if they differ."""
    response, unit = observations.response, mean.y_unit
    rows = _rows_to_search(spec, observations, mean, robust=robust)
    y, sd = unit.from_data(response.y[rows]), response.sd[rows] / unit.scale
    if not spec.scatter and not sd.all():
        sd = np.where(sd > 0, sd, sd.mean() or 0.1)
    factors = np.ones(len(rows)) if relative is None else relative[rows] ** 2
    fitter = mean.fitter(rows, y, robust=robust)

    def search(floor: float) -> list[RoughFit]:
        with np.errstate(all="ignore"):
            return Search(
                fitter, sd**2, factors, ~far[rows], sparse[rows], floor, spec.scatter, robust
            ).run()

    least, hidden = _LEAST_SCATTER + mean.resolution, 0.0
    fits = search(least)
    if response.sd[response.side == 0].all() or not spec.scatter:
        least = 0.0
    for rough in fits if least and robust else []:
        if rough.is_exact(least) and rough.inliers.sum() > len(mean.names):
            misses = np.abs(fitter.residuals(rough.fit[None])[0])
            misses = unit.scale * misses[misses > 30 * rough.scatter]
            hidden = max(hidden, rounding_scatter(response.y[rows], misses) / unit.scale)
    if hidden:
        fits = search(hidden)
    precisions = fits[0].inliers / (sd**2 + fits[0].scatter ** 2 * factors)
    shrinkage = math.sqrt(len(rows) / len(observations))
    return Survey(rows, fits, precisions, shrinkage, hidden or least, hidden > 0)


def _rows_to_search(spec: Spec, observations: Observations, mean: Mean, *, robust: bool) -> Ints:
    every_row, size = np.arange(len(observations)), len(mean.names)
    if not mean.row_by_row:
        return every_row
    rows = np.flatnonzero(observations.response.side == 0)
    if len(rows) < 2 * size:
        rows = every_row
    most = max(1000 if spec.start else 256, 10 * size)
    if len(rows) <= most or not (robust or spec.start):  # least squares heeds every wild row
        return rows
    y = observations.response.y[rows]
    # The background must reach the wildest values, so its start has to know of them.
    chosen = [rows[even_sample(y, most)], rows[[y.argmin(), y.argmax()]]]
    for column in observations.x.T:  # a rare category must not be missed
        if np.count_nonzero(column[chosen[0]]) < MIN_LEVEL_ROWS:
            chosen.append(np.flatnonzero(column)[: 2 * MIN_LEVEL_ROWS])
    return np.unique(np.concatenate(chosen))
