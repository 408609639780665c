"""A first look at the data: which rows to search, the rough fits, and the least scatter."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.measurements import Response
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.defaults.noise.heaps import Heaps
from inlier.defaults.search import Search, inverse_root
from inlier.model.constants import (
    BACKGROUND_RATIO,
    HEAP_FLOOR,
    LEAST_SCATTER,
    LOPSIDED_BACKGROUND_RATIO,
    MIN_LEVEL_ROWS,
)
from inlier.model.initial_fits import Fitter, InitialFits, RoughFit
from inlier.model.leverage import replicates
from inlier.model.relations import Relation
from inlier.model.robust import even_sample, median
from inlier.model.scaling import distinct_values, rounding_scatter
from inlier.model.scatter import Scatter

_CURVE_STEPS = 3
_EXACT = 1e-4
_REPEATS_FLOOR = 0.4  # of the rough scatter


@dataclass(frozen=True)
class SearchSetting:
    """What every search of one table shares."""

    spec: Spec
    observations: Observations
    response: Response  # on the scale of the relation
    relation: Relation
    far: Mask
    sparse: Mask
    robust: bool
    heaps: Heaps | None
    floors: tuple[float, float] = LEAST_SCATTER, 0.0  # of the scatter: by arithmetic, by rounding


def initial_fits(setting: SearchSetting, scatter: Scatter, *, fits_scatter: bool) -> InitialFits:
    observations, response, relation = setting.observations, setting.response, setting.relation
    scaling, rows = relation.scaling, rows_to_search(setting)
    every_y = scaling.from_data(response.y)
    every_sd = response.sd / scaling.scale * scatter.trusts_error_bars
    y, sd = every_y[rows], every_sd[rows]
    if not fits_scatter and not sd.all():
        sd = np.where(sd > 0, sd, sd.mean() or 0.1)
    profile = scatter.profile(observations, relation)
    factors = np.ones(len(rows)) if profile is None else profile[rows] ** 2
    fitter = relation.fitter(observations.x[rows], y, robust=setting.robust)
    kinds = ~setting.far[rows], setting.sparse[rows]

    def search(floor: float) -> list[RoughFit]:
        with np.errstate(all="ignore"):
            return Search(fitter, sd**2, factors, *kinds, floor, fits_scatter, setting.robust).run()

    least, hidden = setting.floors[0] + relation.resolution, setting.floors[1]
    fits = search(least)
    if every_sd[response.side == 0].all() or not fits_scatter:
        least = 0.0
    for rough in fits if least and setting.robust and not setting.heaps else []:
        if rough.is_exact(least) and rough.inliers.sum() > len(relation.names):
            misses = np.abs(fitter.residuals(rough.fit[None])[0])
            misses *= scaling.scale * (misses > 30 * rough.scatter)
            hidden = max(hidden, rounding_scatter(response.y[rows], misses) / scaling.scale)
    has_floor = hidden or setting.heaps or fits[0].is_exact(least)
    may_collapse = least and setting.robust and not has_floor
    if may_collapse and _are_mostly_repeats(observations.x[rows], y, len(relation.names)):
        hidden = _REPEATS_FLOOR * fits[0].scatter
    by_heaps = False
    if setting.heaps:
        on_scale, start = setting.heaps.on_scale[rows], fits[0]
        if not relation.linear:  # a curve that has collapsed onto a heap cannot find its way back
            plain = relation.fitter(observations.x[rows], y, robust=False)
            with np.errstate(all="ignore"):
                start = replace(start, fit=plain.first_fits(on_scale / factors, on_scale)[0])
        through = least_squares(fitter, start, on_scale, factors)
        share = _share_to_collapse_on(fitter, fits[0], observations.response.y[rows])
        under_heaps = max(HEAP_FLOOR * min(2 * share, 1.0) ** 2 * through.scatter, least)
        if by_heaps := under_heaps >= hidden:  # rounding within pooled levels can hide more
            hidden = under_heaps
        fits = [replace(through, scatter=max(through.scatter, 1.2 * hidden))]
    elif hidden:
        fits = search(hidden)
    return InitialFits(
        setting.spec,
        observations,
        scaling,
        every_y,
        every_sd,
        typical_error=float(median(every_sd)),
        fitter=fitter,
        rows=rows,
        fits=fits,
        precisions=fits[0].inliers / (sd**2 + fits[0].scatter ** 2 * factors),
        profile=profile,
        heaps=scaling.from_data(setting.heaps.values if setting.heaps else np.empty(0)),
        shrinkage=math.sqrt(len(rows) / len(observations)),
        scatter_floor=hidden or least,
        floor_cause="heaps" if by_heaps else "rounding" if hidden else "arithmetic",
        background_ratio=LOPSIDED_BACKGROUND_RATIO if setting.heaps else BACKGROUND_RATIO,
    )


def _are_mostly_repeats(x: Floats, y: Floats, coefficients: int) -> bool:
    """Whether a relation through as many points as it has coefficients can hold half of the rows.

    The search may miss that exact fit, but the sampler would not.
    """
    if len(y) <= 2 * coefficients or 2 * (len(y) - len(np.unique(y)) + coefficients) < len(y):
        return False
    counts = np.sort(replicates(np.column_stack([x, y]))[1])
    return bool(2 * counts[-coefficients:].sum() >= len(y))


def _share_to_collapse_on(fitter: Fitter, rough: RoughFit, y: Floats) -> float:
    """Of the rows that one relation passes through exactly: a level one, or a rough fit."""
    with np.errstate(all="ignore"):
        exact = np.abs(fitter.residuals(rough.fit[None])[0]) < _EXACT
    return float(max(exact.sum(), distinct_values(y)[1].max()) / len(y))


def least_squares(fitter: Fitter, start: RoughFit, rows: Mask, factors: Floats) -> RoughFit:
    """On some of the rows searched, whose variances are in proportion to `factors`."""
    weights, fit = (np.where(rows, 1.0, 1e-12) / factors)[None], start.fit[None]
    with np.errstate(all="ignore"):
        for _ in range(_CURVE_STEPS):
            fit = fitter.refit(fit, weights * rows)
        squares = fitter.residuals(fit)[0, rows] ** 2 / factors[rows]
        information = fitter.information(fit, weights)[0]
    scatter = math.sqrt(squares.sum() / max(len(squares) - len(start.fit), 1)) + LEAST_SCATTER
    return RoughFit(fit[0], inverse_root(information) * scatter, scatter, rows)


def rows_to_search(setting: SearchSetting) -> Ints:
    observations, relation = setting.observations, setting.relation
    every_row, size = np.arange(len(observations)), len(relation.names)
    if not relation.row_by_row:
        return every_row
    rows = np.flatnonzero(observations.response.side == 0)
    if len(rows) < 2 * size:
        rows = every_row
    most = max(256 if relation.linear else 1000, 10 * size)
    # Least squares heeds every wild row, and is quick on all of them.
    if len(rows) <= most or (relation.linear and not setting.robust):
        return rows
    y = setting.response.y[rows]
    # The background must reach the wildest values, so its start has to know of them.
    chosen = [rows[even_sample(y, most)], rows[[y.argmin(), y.argmax()]], relation.telling_rows]
    for column in observations.x.T:  # a rare category must not be missed
        if np.count_nonzero(column[chosen[0]]) < MIN_LEVEL_ROWS:
            chosen.append(np.flatnonzero(column)[: 2 * MIN_LEVEL_ROWS])
    return np.unique(np.concatenate(chosen))
