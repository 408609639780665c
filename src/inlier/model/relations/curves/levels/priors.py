"""The default priors of a curve with levels. Each level's is one curve's, about its own fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inlier.arrays import Floats
from inlier.model.constants import CURVE_PRIOR_SIZES
from inlier.model.parameters import Parameter
from inlier.model.priors import LogNormal, Student2, Uniform
from inlier.model.relations.curves import default_priors
from inlier.model.relations.curves.function import Curve, rows_by_cell
from inlier.model.relations.curves.least_squares import slopes_at
from inlier.model.relations.curves.levels.expansion import Expansion, LevelCells
from inlier.model.relations.curves.levels.location import LevelOptima
from inlier.model.relations.curves.parametrisation import Parametrisation, in_values
from inlier.model.relations.curves.projection import Projection


def level_parameters(
    parameters: Sequence[Parameter],
    expansion: Expansion,
    found: LevelOptima,
    projection: Projection,
    values: Floats,
    factor: float,
) -> tuple[tuple[Parameter, ...], tuple[str, ...]]:
    """About `values`. Also the names of those that the curve does not feel there.

    The level with the most signal sets the kind of each prior and its least width, since one that
    is flat says nothing of either.
    """
    location, errors, pilot = found.location, found.fits.errors, found.fits.pilot
    x, codes = expansion.split(projection.x)
    cells, fitted = LevelCells.of(codes), projection.curve(values[:, None], projection.x)[0]
    rows = max(rows_by_cell(cells.of_row), key=lambda rows: fitted[rows].var() * len(rows))
    clearest = expansion.positions_at(codes[:, rows[:1]])[:, 0]
    curve: Curve = in_values(pilot.projection.curve, Parametrisation(found.fits.shears))
    form, limits = pilot.location.form, location.limits[:, clearest]
    one = replace(projection, curve=curve, x=x, linear=form.linear, limits=limits)
    one = one if curve.row_by_row else one.on_rows(rows)
    best = default_priors.BestFit(
        one, values[clearest], slopes_at(one, values[clearest]), errors[clearest]
    )
    held = np.flatnonzero(np.isin(clearest, location.held))
    patterns, sizes = default_priors.suited_parameters(
        [parameters[position] for position in clearest],
        replace(pilot.location, limits=limits, held=held),
        best,
        factor,
    )
    suited, sizes = [], sizes[expansion.index_at]
    for position, j in enumerate(expansion.index_at.tolist()):
        pattern, value = patterns[j], float(values[position])
        prior, anchor, ends = pattern.prior, pattern.anchor, location.limits[:, position].tolist()
        if default_priors.span_if_location(j, float(values[clearest[j]]), form):
            anchor = value
        sizes[position] = max(abs(value - anchor), sizes[position] * isinstance(prior, Student2))
        if isinstance(prior, Uniform):
            prior = Uniform(*ends)
        elif isinstance(prior, LogNormal) and value > 0:
            prior = replace(prior, median=value, low=max(ends[0], 0.0), high=ends[1])
        else:
            least = prior.scale if isinstance(prior, Student2) else 0.0
            scale = max(least, factor * CURVE_PRIOR_SIZES[0] * sizes[position])
            prior = Student2(value, float(scale), *ends)
        each = replace(pattern, name=parameters[position].name, prior=prior, anchor=anchor)
        error, size = float(errors[position]), float(sizes[position])
        suited.append(default_priors.measured_from_bound(each, value, error, size))
    names = [each.name for each in parameters]
    return tuple(suited), default_priors.unfelt_names(names, errors, sizes)
