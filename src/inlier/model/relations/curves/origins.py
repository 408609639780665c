"""Finding the parameters that refer to x = 0, and so must be measured amid the data instead."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import compress, product

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.model.relations.curves.form import CurveForm
from inlier.model.relations.curves.parametrisation import Shear
from inlier.model.relations.curves.projection import Projection

_TIED = 0.995  # the correlation of two effects, past which one is an intercept far from the data
_MOST_E_FOLDS = np.log(np.finfo(float).max)


def origin_shears(
    projection: Projection,
    values: Floats,
    slopes: Floats,
    errors: Floats,
    excluded: Collection[int],
    form: CurveForm,
) -> tuple[Shear, ...]:
    """Each keeps the curve exactly as it is at one row, while its source moves a long way.

    `excluded` may be neither a target nor a source.
    """
    if not projection.curve.row_by_row:
        return ()
    candidates = [
        (shear, row)
        for shear, row in _candidates(projection, values, slopes, excluded)
        if shear.target not in form.trials.roles  # a place, a length or a rate has no origin
    ]
    if not candidates:
        return ()
    points = np.tile(values[:, None, None], (1, len(candidates), 4))
    for number, (shear, _) in enumerate(candidates):
        own, source = points[:, number], values[shear.source]
        moved = own[:, 1:]
        shear.apply(moved[:, :2], 1.0)
        # Far enough to tell a power of the source from its logarithm, short of any overflow.
        share = min(0.3, 20 / abs(shear.slope * source**shear.power))
        moved[shear.source] *= 1 + share * np.array([-1, 1, 1])
        shear.apply(moved[:, :2], -1.0)
    rows, position = np.unique([row for _, row in candidates], return_inverse=True)
    curves = projection.curve(points.reshape(len(values), -1), projection.x[:, rows])
    curves = curves.reshape(len(candidates), 4, -1)[np.arange(len(candidates)), :, position]
    changes = np.abs(curves[:, 1:] - curves[:, :1])
    effects = [abs(slopes[row, each.target] * values[each.target]) for each, row in candidates]
    scale = np.fmin(changes[:, 2], projection.scaling.scale * np.array(effects))
    exact: Mask = changes[:, :2].max(axis=1) < 2e-4 * scale
    # Failing those, an amplitude that its source's error moves by e-folds, as in a (1 + r)^year.
    nearly = [
        shear
        for shear, _ in candidates
        if shear.multiplies and shear.power == 1 and shear.target in projection.linear
        if _correlations(slopes)[shear.target, shear.source] > _TIED
        if 1 / abs(shear.slope) < errors[shear.source] < abs(values[shear.source]) / 3
    ]
    shears: list[Shear] = []
    for shear in [*compress((shear for shear, _ in candidates), exact), *nearly]:
        clash = any(
            shear.target == each.source
            or shear.source == each.target
            or (shear.target == each.target and shear.multiplies != each.multiplies)
            or (shear.target, shear.source) == (each.target, each.source)
            for each in shears
        )
        if not clash:
            shears.append(shear)
    return tuple(shears)


def ridge_shears(
    projection: Projection,
    values: Floats,
    slopes: Floats,
    sources: list[int],
    excluded: Collection[int],
) -> Iterator[Shear]:
    """Along an open ridge an amplitude grows as a power of a length, as vmax does with km.

    A flat prior on that amplitude would favour the far end, and overstate the length's lower limit.
    """
    linear = projection.linear
    for source in sources:
        effects = slopes[:, linear] * values[linear]
        powers = np.linalg.lstsq(effects, slopes[:, source] * values[source], rcond=1e-9)[0]
        for target, power in zip(linear.tolist(), powers.tolist(), strict=True):
            ends = projection.limits[:, target]
            if (
                0.3 < abs(power) < 5
                and target not in excluded
                and (np.isinf(ends) | (ends == 0)).all()
            ):
                yield Shear(target, source, 0, round(power, 2), True)


def _correlations(slopes: Floats) -> Floats:
    shapes = slopes / np.abs(slopes).max(axis=0)
    shapes /= np.linalg.norm(shapes, axis=0)
    return np.asarray(np.abs(shapes.T @ shapes))


def _candidates(
    projection: Projection, values: Floats, slopes: Floats, excluded: Collection[int]
) -> Iterator[tuple[Shear, int]]:
    """Each with its row, which is where the target has most effect."""
    sizes, correlations = np.abs(slopes).max(axis=0), _correlations(slopes)
    usable = [j for j in range(len(values)) if j not in excluded and sizes[j] and values[j]]
    for target, source in product(usable, repeat=2):
        if target == source or source in projection.linear:
            continue
        row, ends = int(np.abs(slopes[:, target]).argmax()), projection.limits[:, target]
        ratio = slopes[row, source] / slopes[row, target]
        adds = correlations[target, source] > _TIED and target not in projection.linear
        for power, multiplies in product((1, -1), (True, False)):
            slope = ratio / (power * values[source] ** (power - 1))
            slope /= values[target] if multiplies else 1.0
            unbounded = np.isinf(ends) | ((ends == 0) & multiplies)
            e_folds = abs(slope * values[source] ** power)
            matters = 0.2 < e_folds < _MOST_E_FOLDS if multiplies else adds
            if matters and unbounded.all() and np.isfinite(slope):
                yield Shear(target, source, power, float(slope), multiplies), row
